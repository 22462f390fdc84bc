//! Makes Tilery's own vertices again from what a saved program says of them.
//!
//! Files outlive releases, so a name and its parameters keep their meaning for ever. A vertex that
//! must behave differently takes a new name.

use tilery_ir::{Mapping, Param, Params};
use tilery_tensor::{DType, Number};

use crate::{linalg, scatter};

/// What a saved program says of one use of a vertex.
pub struct SavedVertex<'a> {
    /// The vertex's name.
    pub name: &'a str,
    /// Its parameters.
    pub params: &'a Params,
    /// The dtype of its first operand, or with no operands that of its first result.
    pub dtype: Option<DType>,
}

impl SavedVertex<'_> {
    /// The vertex, if it is one of Tilery's and its parameters are in order.
    pub fn restore(&self) -> Option<Mapping> {
        let vertex = match self.name.strip_prefix("scatter.") {
            Some(name) => scatter::restore::vertex(name, self),
            None => linalg::restore::vertex(self),
        };
        vertex.filter(|vertex| vertex.name() == self.name)
    }

    pub(crate) fn count(&self, name: &str) -> Option<usize> {
        count(self.params.get(name)?)
    }

    pub(crate) fn divisor(&self, name: &str) -> Option<usize> {
        self.count(name).filter(|&count| count > 0)
    }

    pub(crate) fn counts(&self, name: &str) -> Option<Vec<usize>> {
        let Param::List(items) = self.params.get(name)? else { return None };
        items.iter().map(count).collect()
    }
}

fn count(param: &Param) -> Option<usize> {
    let Param::Number(Number::Int(value)) = *param else { return None };
    value.try_into().ok()
}
