//! A row of the operator tables: what an operator takes, and the function that lowers it.

use tilery_global::GlobalArray;
use tilery_tensor::Result;

use crate::step::Step;

pub(crate) type Outputs = Result<Vec<GlobalArray>>;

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

pub(crate) const fn op(
    name: &'static str,
    attributes: &'static str,
    lower: fn(&Step) -> Outputs,
) -> Operator {
    Operator { name, attributes, fixed: &[], unread: &[], lower }
}

pub(crate) fn one(output: Result<GlobalArray>) -> Outputs {
    output.map(|array| vec![array])
}

impl Operator {
    pub const fn fixing(self, fixed: &'static [usize]) -> Self {
        Self { fixed, ..self }
    }

    pub const fn not_reading(self, unread: &'static [usize]) -> Self {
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
