//! Keeps the generated parts of `docs/ops.md` current. `UPDATE_DOCS=1` rewrites them.

use std::{env, fs};

use tilery_ir::Ground;
use tilery_ir::op::{ElementCost, OpInfo, catalog};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ops.md");

fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| {
        let cells =
            cells.map(|cell| cell.replace("\n\n", " ").replace('\n', " ").replace('|', "\\|"));
        format!("| {} |\n", cells.join(" | "))
    };
    [header, ["---"; N]]
        .map(|cells| cells.map(str::to_owned))
        .into_iter()
        .chain(rows)
        .map(line)
        .collect()
}

fn call(info: &OpInfo) -> String {
    format!("`{}`", info.signature())
}

fn expressions() -> String {
    let rows = catalog().iter().filter_map(|info| {
        let (cost, tolerance) = (info.element_cost()?.estimated_for, info.tolerance.to_string());
        Some([call(info), info.description(), info.dtypes_in_words(), tolerance, cost.to_owned()])
    });
    table(["Op", "Meaning", "Dtypes", "Tolerance", "Costs as"], rows)
}

fn structured() -> String {
    let entry = |info: &OpInfo| {
        let OpInfo { name, tolerance, .. } = info;
        let (call, meaning, dtypes) = (call(info), info.description(), info.dtypes_in_words());
        format!("### {name}\n\n{call}\n\n{meaning}\n\nDtypes: {dtypes}. Tolerance: {tolerance}.\n")
    };
    let entries: Vec<_> =
        catalog().iter().filter(|info| info.element_cost().is_none()).map(entry).collect();
    entries.join("\n")
}

fn costs() -> String {
    let rows = ElementCost::ALL.iter().map(|cost| {
        let [f32, f16, i32] = [cost.f32, cost.f16, cost.i32].map(|(cycles, ground)| match ground {
            Ground::Measured => format!("**{cycles}**"),
            Ground::Estimated => cycles.to_string(),
            Ground::Assumed | Ground::Guessed => format!("({cycles})"),
        });
        [cost.estimated_for.to_owned(), f32, f16, i32]
    });
    table(["Work", "f32", "f16", "i32"], rows)
}

#[test]
fn the_manual_is_current() {
    let saved = fs::read_to_string(PATH).unwrap().replace("\r\n", "\n");
    let mut current = saved.clone();
    for (name, text) in
        [("expressions", expressions()), ("structured", structured()), ("costs", costs())]
    {
        let opening = format!("<!-- generated: {name} -->\n");
        let start = current.find(&opening).expect(name) + opening.len();
        let end = start + current[start..].find("<!-- end -->").expect(name);
        current.replace_range(start..end, &format!("\n{text}\n"));
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(PATH, current).unwrap();
    }
    assert!(
        saved == current,
        "docs/ops.md is stale: UPDATE_DOCS=1 cargo test -p tilery-ir --test ops"
    );
}
