//! The operators. Each module has a table of its own, and lowers them to global-array ops.

mod activations;
mod arrays;
mod attention;
mod elementwise;
mod images;
mod indexing;
mod layers;
mod movement;
mod norms;
mod quantised;
mod recurrent;
mod reductions;
mod resize;
mod selecting;
mod signal;
mod sources;
mod windows;

use crate::operator::{Operator, op};

/// The walk lowers these itself, since it has their bodies.
const CONTROL: &[Operator] = &[
    op("If", "else_branch then_branch", |_| Ok(Vec::new())),
    op("Loop", "body", |_| Ok(Vec::new())),
    op(
        "Scan",
        "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes \
         scan_output_directions",
        |_| Ok(Vec::new()),
    ),
];

const KINDS: [(&str, &[&[Operator]]); 13] = [
    ("Element-wise", &[elementwise::OPERATORS]),
    ("Activations", &[activations::OPERATORS]),
    ("Reductions", &[reductions::OPERATORS]),
    ("Layers", &[layers::OPERATORS, windows::OPERATORS, resize::OPERATORS, recurrent::OPERATORS]),
    ("Norms and losses", &[norms::OPERATORS]),
    ("Language models", &[attention::OPERATORS]),
    ("Quantised", &[quantised::OPERATORS]),
    ("Images", &[images::OPERATORS]),
    ("Signals", &[signal::OPERATORS]),
    ("Shapes from data", &[selecting::OPERATORS]),
    ("Control flow", &[CONTROL]),
    ("Data movement", &[movement::OPERATORS, indexing::OPERATORS]),
    ("Sources", &[sources::OPERATORS]),
];

pub(crate) fn find(name: &str) -> Option<&'static Operator> {
    KINDS.iter().flat_map(|(_, tables)| tables.iter().copied().flatten()).find(|it| it.name == name)
}

/// Whether it is more than arithmetic on shapes would use.
pub(crate) fn is_layer(operator: &Operator) -> bool {
    let tables = [
        layers::OPERATORS,
        windows::OPERATORS,
        recurrent::OPERATORS,
        attention::OPERATORS,
        quantised::OPERATORS,
    ];
    tables.into_iter().flatten().any(|it| it.name == operator.name)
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
