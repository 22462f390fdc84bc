//! The kinds of dtype, which decide what a plain number becomes beside an array.

use tilery_tensor::DType;

/// In rising order. A plain number takes the dtype of an array of its own kind or a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DTypeKind {
    /// `bool`.
    Bool,
    /// Signed and unsigned integers.
    Integer,
    /// Floats.
    Float,
}

impl DTypeKind {
    /// The kind of `dtype`.
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Bool,
            _ if dtype.is_float() => Self::Float,
            _ => Self::Integer,
        }
    }
}
