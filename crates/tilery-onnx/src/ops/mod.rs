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

use tilery_global::GlobalArray;
use tilery_tensor::Result;

use crate::step::Step;

type Outputs = Result<Vec<GlobalArray>>;

pub(crate) struct Operator {
    pub name: &'static str,
    /// The attributes that it knows, over all opsets. Any other is refused.
    attributes: &'static str,
    /// The inputs whose values decide a shape.
    pub fixed: &'static [usize],
    /// The inputs of which it needs only the type.
    unread: &'static [usize],
    pub lower: fn(&Step) -> Outputs,
}

const fn op(name: &'static str, attributes: &'static str, lower: fn(&Step) -> Outputs) -> Operator {
    Operator { name, attributes, fixed: &[], unread: &[], lower }
}

fn one(output: Result<GlobalArray>) -> Outputs {
    output.map(|array| vec![array])
}

impl Operator {
    const fn fixing(self, fixed: &'static [usize]) -> Self {
        Self { fixed, ..self }
    }

    const fn not_reading(self, unread: &'static [usize]) -> Self {
        Self { unread, ..self }
    }

    pub fn takes(&self, attribute: &str) -> bool {
        self.attributes.split_whitespace().any(|known| known == attribute)
    }

    /// Whether its results depend on the values of an input.
    pub fn reads(&self, position: usize) -> bool {
        !self.unread.contains(&position)
    }

    pub fn is_random(&self) -> bool {
        self.name.starts_with("Random")
    }
}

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
