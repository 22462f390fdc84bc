//! Which dtype an op works in when its operands differ: NumPy's rules.
//!
//! Arrays are *strong*: the result holds the values of them all. Plain numbers, loop indices and
//! what is computed from those alone are *weak*: they take the arrays' dtype unless they are of a
//! higher kind, as a float is beside integers.

use tilery_ir::DTypeKind;
use tilery_runtime::Device;
use tilery_tensor::{DType, Number, Result};

use super::AnyTerm;
use crate::GlobalArray;

impl GlobalArray {
    /// The arrays in the one dtype that NumPy would promote them to.
    #[track_caller]
    pub fn promote<'a>(arrays: impl IntoIterator<Item = &'a Self>) -> Result<Vec<Self>> {
        let arrays: Vec<_> = arrays.into_iter().collect();
        let dtype = arrays.iter().map(|array| array.dtype()).fold(DType::Bool, join);
        let mut promoted = Vec::new();
        for array in arrays {
            promoted.push(array.converted(dtype)?);
        }
        Ok(promoted)
    }
}

/// The least dtype that holds the values of both, or else `f64`.
pub(crate) fn join(a: DType, b: DType) -> DType {
    let (low, high) = if DTypeKind::of(a) <= DTypeKind::of(b) { (a, b) } else { (b, a) };
    let wider = if low.width() > high.width() { low } else { high };
    match (DTypeKind::of(low), DTypeKind::of(high)) {
        (DTypeKind::Bool, _) => high,
        (DTypeKind::Integer, DTypeKind::Float) if 2 * low.width() <= high.width() => high,
        (DTypeKind::Integer, DTypeKind::Float) => float_for(low),
        (DTypeKind::Float, _) if low != high && low.width() == high.width() => DType::F32,
        _ if low.is_signed_integer() == high.is_signed_integer() => wider,
        _ => {
            let (signed, unsigned) =
                if low.is_signed_integer() { (low, high) } else { (high, low) };
            let holds_both = |it: &DType| it.width() >= signed.width().max(2 * unsigned.width());
            [DType::I16, DType::I32, DType::I64].into_iter().find(holds_both).unwrap_or(DType::F64)
        }
    }
}

/// The float in which NumPy computes a function such as `sqrt` of this dtype.
pub(super) fn float_for(dtype: DType) -> DType {
    match dtype.width() {
        _ if dtype.is_float() => dtype,
        1 => DType::F16,
        2 => DType::F32,
        _ => DType::F64,
    }
}

/// The dtype of the strong terms, if there are any.
pub(super) fn strong_dtypes(terms: &[AnyTerm]) -> impl Iterator<Item = DType> {
    terms.iter().filter_map(AnyTerm::as_array).filter(|it| !it.is_weak()).map(GlobalArray::dtype)
}

pub(crate) fn common_dtype(terms: &[AnyTerm]) -> DType {
    let weak = weak_dtype(terms);
    let dtype = match strong_dtypes(terms).reduce(join) {
        Some(strong) if DTypeKind::of(weak) <= DTypeKind::of(strong) => strong,
        strong => strong.map_or(weak, |strong| join(strong, weak)),
    };
    // NumPy's own integers never overflow on the way in.
    terms.iter().fold(dtype, |dtype, term| match *term {
        AnyTerm::Typed(number, own) if dtype.is_integer() && number.to_tensor(dtype).is_err() => {
            join(dtype, own)
        }
        _ => dtype,
    })
}

/// The highest kind among the weak terms decides. A term that has a dtype lends it to the others.
fn weak_dtype(terms: &[AnyTerm]) -> DType {
    let typed = terms.iter().filter_map(|term| match term {
        AnyTerm::Array(array) => array.is_weak().then(|| array.dtype()),
        AnyTerm::Number(_) => None,
        AnyTerm::Typed(_, dtype) => Some(*dtype),
    });
    let plain = terms.iter().filter_map(|term| match term {
        AnyTerm::Number(number) => Some(python_dtype(*number)),
        _ => None,
    });
    let typed = typed.fold(DType::Bool, join_weak);
    plain.fold(
        typed,
        |dtype, plain| if DTypeKind::of(plain) > DTypeKind::of(dtype) { plain } else { dtype },
    )
}

/// The dtype of two weak terms.
pub(crate) fn join_weak(a: DType, b: DType) -> DType {
    match DTypeKind::of(a).cmp(&DTypeKind::of(b)) {
        std::cmp::Ordering::Less => b,
        std::cmp::Ordering::Equal => join(a, b),
        std::cmp::Ordering::Greater => a,
    }
}

/// The dtype that NumPy gives one of Python's numbers.
pub(crate) fn python_dtype(number: Number) -> DType {
    match number {
        Number::Bool(_) => DType::Bool,
        Number::Int(_) => DType::I64,
        Number::Float(_) => DType::F64,
    }
}

/// A term as an array of `dtype`. A float that is too large for that becomes an infinity.
pub(crate) fn as_dtype(device: &Device, term: &AnyTerm, dtype: DType) -> Result<GlobalArray> {
    match term {
        AnyTerm::Array(array) if array.is_weak() => array.adopt(dtype),
        AnyTerm::Array(array) => array.converted(dtype),
        AnyTerm::Number(number) | AnyTerm::Typed(number, _) => {
            GlobalArray::known(device, *number, dtype).or_else(|error| match dtype.is_float() {
                true => GlobalArray::known(device, (number.to_f64() * f64::INFINITY).into(), dtype),
                false => Err(error),
            })
        }
    }
}
