//! The operands of element-wise ops.

use tilery_runtime::{Operand, Supplied};
use tilery_tensor::{DType, Number};

use crate::GlobalArray;

/// An operand of an element-wise op: a global array, a loop index or a plain number.
///
/// A number or a loop index takes the dtype of the other operands, if it fits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a global array, a loop index or a number",
    note = "an op returns a `Result`: add `?` after it, as in `((&x * &y)? + 1)?`",
    note = "make host data an array first, with `into_global` or `shard`"
)]
pub trait Term {
    #[doc(hidden)]
    fn into_any(self) -> AnyTerm;
}

/// A term, whatever its Rust type.
#[derive(Clone)]
pub enum AnyTerm {
    /// An array, or a scalar that every tile knows.
    Array(GlobalArray),
    /// A number with no dtype yet.
    Number(Number),
    /// One of NumPy's scalars: a number whose dtype counts only against a lower kind.
    Typed(Number, DType),
}

impl AnyTerm {
    pub(crate) fn as_array(&self) -> Option<&GlobalArray> {
        if let Self::Array(array) = self { Some(array) } else { None }
    }

    pub(crate) fn as_number(&self) -> Option<Number> {
        match *self {
            Self::Array(_) => None,
            Self::Number(number) | Self::Typed(number, _) => Some(number),
        }
    }
}

#[doc(hidden)]
impl Term for AnyTerm {
    fn into_any(self) -> AnyTerm {
        self
    }
}

impl Term for GlobalArray {
    fn into_any(self) -> AnyTerm {
        AnyTerm::Array(self)
    }
}

impl Term for &GlobalArray {
    fn into_any(self) -> AnyTerm {
        AnyTerm::Array(self.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<O: Operand> Term for O {
    fn into_any(self) -> AnyTerm {
        match self.into_supplied() {
            Supplied::Number(number) => AnyTerm::Number(number),
            Supplied::Value(value) => AnyTerm::Array(GlobalArray::of(value)),
        }
    }
}

/// An array or a vector of [`Term`]s, or a tuple of two or three.
pub trait Terms {
    #[doc(hidden)]
    fn into_vec(self) -> Vec<AnyTerm>;
}

impl<T: Term, const N: usize> Terms for [T; N] {
    fn into_vec(self) -> Vec<AnyTerm> {
        self.map(T::into_any).into()
    }
}

impl<T: Term> Terms for Vec<T> {
    fn into_vec(self) -> Vec<AnyTerm> {
        self.into_iter().map(T::into_any).collect()
    }
}

impl<A: Term, B: Term> Terms for (A, B) {
    fn into_vec(self) -> Vec<AnyTerm> {
        vec![self.0.into_any(), self.1.into_any()]
    }
}

impl<A: Term, B: Term, C: Term> Terms for (A, B, C) {
    fn into_vec(self) -> Vec<AnyTerm> {
        vec![self.0.into_any(), self.1.into_any(), self.2.into_any()]
    }
}
