//! The report: one page that holds its data, its style and its script.
//!
//! Users' text reaches the page only as JSON, and the script only ever makes text nodes of it.

mod totals;

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};
use tilery_machine::{OpCost, Profile};
use tilery_tensor::escape_markup;

use super::ProfileDiff;
use super::json::{self, v1};

/// A loop with a scope for each trip has as many calls as trips, so the tables keep the costliest.
const MOST_ROWS: usize = 2000;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = concat!(
    include_str!("widgets.js"),
    include_str!("cursor.js"),
    include_str!("table.js"),
    include_str!("data.js"),
    include_str!("summary.js"),
    include_str!("totals.js"),
    include_str!("source.js"),
    include_str!("raster.js"),
    include_str!("events.js"),
    include_str!("timeline.js"),
    include_str!("chip.js"),
    include_str!("memory.js"),
    include_str!("exchange.js"),
    include_str!("links.js"),
    include_str!("steps.js"),
    include_str!("ops.js"),
    include_str!("diff.js"),
    include_str!("main.js"),
);

#[derive(Serialize)]
struct Data {
    profile: v1::Document,
    summary: Value,
    diff: Option<Value>,
    totals: Value,
    /// For each of the profile's ops: what it is bound by, its utilisation, its cycles on the critical
    /// path, and the tiles that it ran on there.
    calls: Vec<(&'static str, f64, u64, usize)>,
}

pub(super) fn html(profile: &Profile, diff: Option<&ProfileDiff>) -> String {
    let mut document = json::document(profile);
    let (kept, path) = (drop_cheap_ops(&mut document), profile.critical_path());
    document.critical_path.clear();
    let critical: HashMap<_, _> =
        path.iter().map(|it| (it.position, (it.cycles, it.tiles))).collect();
    let calls = kept.into_iter().map(|position| {
        let (op, (waited, tiles)) =
            (&profile.ops()[position], critical.get(&position).copied().unwrap_or_default());
        (op.bound(), profile.utilisation_of(op), waited, tiles)
    });
    let data = Data {
        profile: document,
        summary: summary(profile),
        diff: diff.map(difference),
        totals: totals::all(profile, &path),
        calls: calls.collect(),
    };
    // With no `<`, nothing in the data can end its element or start a comment.
    let data = json::text(&data).replace('<', "\\u003c");
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>Tilery report</title>
<style>
{STYLE}</style>
<body>
<noscript>This report draws itself with JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
<script type="module">
{SCRIPT}</script>
</body>
</html>
"#
    )
}

/// `page` as an element of another page, such as a notebook, from which it is kept apart.
pub fn inline_frame(page: &str) -> String {
    let style = "width: 100%; height: 720px; border: 0; resize: vertical";
    let page = escape_markup(page);
    format!(
        r#"<iframe title="Tilery report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>"#
    )
}

fn summary(profile: &Profile) -> Value {
    let (split, basis, findings) = (profile.split(), profile.basis(), profile.findings());
    json!({
        "split": [split.compute, split.exchange, split.host, split.waiting],
        "findings": findings.iter().map(|it| json!({ "topic": it.topic, "text": it.text, "remedy": it.remedy, "cycles": it.cycles })).collect::<Vec<_>>(),
        "guessed": profile.ops().iter().any(|op| op.lacks_estimate),
        "basis": [basis.measured, basis.estimated, basis.assumed],
        "flops": profile.flops(),
        "utilisation": profile.utilisation(),
        "link_bytes": profile.link_bytes(),
        "ops": profile.ops().len(),
        "exchange_bytes": profile.exchange_bytes(),
        "host_bytes": profile.host_bytes(),
    })
}

fn difference(diff: &ProfileDiff) -> Value {
    let ops = diff.ops();
    let rows = ops.iter().take(MOST_ROWS).filter_map(|pair| {
        let both = |figure: fn(&OpCost) -> u64| pair.map(|op| op.map(figure));
        let origin = pair[1].or(pair[0])?.origin();
        Some(json!({
            "label": origin.label(),
            "source": origin.line.to_string(),
            "guessed": pair.iter().flatten().any(|op| op.lacks_estimate),
            "cycles": both(|op| op.cycles),
            "bytes": both(|op| op.exchange_bytes.saturating_add(op.host_bytes).saturating_add(op.copied_bytes)),
        }))
    });
    json!({
        "totals": diff.totals(),
        "rows": rows.collect::<Value>(),
        "ops": ops.len(),
        "baseline": summary(&diff.baseline),
    })
}

/// Keeps the costliest calls and those on the timeline, and gives their positions.
fn drop_cheap_ops(v1::Document { ops, timeline, .. }: &mut v1::Document) -> Vec<usize> {
    use v1::Event::{Barrier, Compute, Copy, Exchange, Host, Stretch};
    let parts = timeline.iter_mut().flat_map(|event| match event {
        Compute(it) | Copy(it) | Barrier(it) | Exchange(it) | Host(it) => &mut it.parts[..],
        Stretch(_) => &mut [],
    });
    let parts: Vec<_> = parts.collect();
    let mut kept: Vec<_> = (0..ops.len()).collect();
    kept.sort_by_key(|&op| Reverse(ops[op].cycles));
    kept.truncate(MOST_ROWS);
    kept.extend(parts.iter().map(|part| part.op));
    kept.sort_unstable();
    kept.dedup();
    parts.into_iter().for_each(|part| part.op = kept.partition_point(|&op| op < part.op));
    let mut positions = 0..;
    ops.retain(|_| positions.next().is_some_and(|op| kept.binary_search(&op).is_ok()));
    kept
}
