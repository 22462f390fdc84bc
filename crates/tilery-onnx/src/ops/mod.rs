//! The operators. Each module has a table of its own, and lowers them to global-array ops.

mod activations;
mod arrays;
mod elementwise;
mod indexing;
mod layers;
mod movement;
mod recurrent;
mod reductions;
mod resize;
mod sources;
mod windows;

use crate::operator::Operator;

const KINDS: [(&str, &[&[Operator]]); 6] = [
    ("Element-wise", &[elementwise::OPERATORS]),
    ("Activations", &[activations::OPERATORS]),
    ("Reductions", &[reductions::OPERATORS]),
    ("Layers", &[layers::OPERATORS, windows::OPERATORS, resize::OPERATORS, recurrent::OPERATORS]),
    ("Data movement", &[movement::OPERATORS, indexing::OPERATORS]),
    ("Sources", &[sources::OPERATORS]),
];

pub(crate) fn find(name: &str) -> Option<&'static Operator> {
    KINDS.iter().flat_map(|(_, tables)| tables.iter().copied().flatten()).find(|it| it.name == name)
}

/// The table of operators in `docs/onnx.md`.
#[doc(hidden)]
pub fn operator_table() -> String {
    let entry = |operator: &Operator| {
        let fixed: Vec<_> = operator.fixed.iter().map(usize::to_string).collect();
        if fixed.is_empty() {
            operator.name.into()
        } else {
            format!("{} [{}]", operator.name, fixed.join(" "))
        }
    };
    let rows = KINDS.map(|(kind, tables)| {
        let mut entries: Vec<_> = tables.iter().copied().flatten().map(entry).collect();
        entries.sort();
        format!("| {kind} | {} |\n", entries.join(", "))
    });
    format!("| Kind | Operators |\n| --- | --- |\n{}", rows.concat())
}
