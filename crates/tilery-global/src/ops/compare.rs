//! Comparisons, exact and within a tolerance.

use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{DType, Number, Result};

use super::elementwise::device_of;
use super::promote::{common_dtype, join};
use super::ufunc::{cast, float_or_f64, plain};
use super::{AnyTerm, Term};
use crate::GlobalArray;

impl GlobalArray {
    /// NumPy's `isclose`: whether `|self - other| <= atol + rtol * |other|`.
    ///
    /// Infinities are close only to themselves, and NaNs only with `equal_nan`.
    #[track_caller]
    pub fn isclose(&self, other: impl Term, rtol: f64, atol: f64, equal_nan: bool) -> Result<Self> {
        let terms = [self.into_any(), other.into_any()];
        library("isclose", || {
            let operands = cast(&terms, float_or_f64(common_dtype(&terms)))?;
            let (x, y) = (&operands[0], &operands[1]);
            let is_near = (x - y)?.abs()?.less_equal((y.abs()?.multiply(rtol)? + atol)?)?;
            let is_close = ((is_near & y.isfinite()?)? | x.equal(y)?)?;
            if equal_nan { is_close | (x.isnan()? & y.isnan()?)? } else { Ok(is_close) }
        })
    }
}

/// Integers compare by value, even where no dtype holds both.
pub(super) fn compare(op: Op, terms: &[AnyTerm]) -> Result<GlobalArray> {
    let dtypes = terms.iter().map(|term| match term {
        AnyTerm::Array(array) => Some(array.dtype()).filter(|dtype| !dtype.is_float()),
        _ => term.as_number().filter(|it| !matches!(it, Number::Float(_))).map(|_| DType::Bool),
    });
    let Some(dtypes) = dtypes.collect::<Option<Vec<_>>>() else { return plain(op, terms) };
    // What the op gives when the first operand is the lesser, and when the second is.
    let when_lesser =
        [matches!(op, Op::Lt | Op::Le | Op::Ne), matches!(op, Op::Gt | Op::Ge | Op::Ne)];

    let dtype = join(dtypes[0], dtypes[1]);
    if dtype.is_float() {
        let side = usize::from(dtypes[1].is_signed_integer());
        let signed = terms[side].as_array().expect("only an array has a signed dtype");
        let unsigned = terms.iter().flat_map(AnyTerm::as_array).map(|it| it.converted(DType::U64));
        let as_unsigned = GlobalArray::map(op, unsigned.collect::<Result<Vec<_>>>()?)?;
        return GlobalArray::map(Op::Lt, (signed, 0))?.select(when_lesser[side], as_unsigned);
    }
    for (side, term) in terms.iter().enumerate() {
        if let Some(number) = term.as_number().filter(|it| it.to_tensor(dtype).is_err()) {
            device_of(terms)?;
            let array = terms[1 - side].as_array().expect("the other is an array");
            let lesser = if number.to_f64() < 0.0 { side } else { 1 - side };
            return GlobalArray::map(if when_lesser[lesser] { Op::Eq } else { Op::Ne }, [array; 2]);
        }
    }
    GlobalArray::map(op, cast(terms, dtype)?)
}
