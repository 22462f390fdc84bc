//! Named parameters of ops and vertices, as plain data.

use std::collections::BTreeMap;
use std::fmt;

use tilery_tensor::{DType, Number, Tuple};

/// Parameters by name.
pub type Params = BTreeMap<String, Param>;

/// The value of one parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Param {
    /// No value.
    None,
    /// A number or a flag.
    Number(Number),
    /// A dtype.
    DType(DType),
    /// A word, such as the name of a mode.
    Text(String),
    /// A list, such as a shape.
    List(Vec<Param>),
}

impl<T: Into<Number>> From<T> for Param {
    fn from(number: T) -> Self {
        Self::Number(number.into())
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Number(number) => number.fmt(f),
            Self::DType(dtype) => dtype.fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(items) => Tuple(items).fmt(f),
        }
    }
}
