//! Conversion between dtypes.

use tilery_tensor::{DType, Result, Tensor, TensorType};

use super::float_format::FloatFormat;
use super::value::{Element, integer_range, store_all};

pub fn convert(x: &Tensor, ty: &TensorType) -> Result<Tensor> {
    if x.dtype().is_float() {
        from_floats(f64::load(x)?, ty)
    } else {
        from_integers(i128::load(x)?, ty)
    }
}

pub fn from_floats(values: impl IntoIterator<Item = f64>, ty: &TensorType) -> Result<Tensor> {
    let values = values.into_iter();
    match ty.dtype() {
        DType::Bool => store_all(values, ty),
        dtype if dtype.is_float() => {
            store_all(values.map(|x| FloatFormat::of(dtype).nearest(x)), ty)
        }
        dtype => {
            let (lowest, highest) = integer_range(dtype);
            // `as` rounds towards zero, and takes NaN to 0.
            store_all(values.map(|x| (x as i128).clamp(lowest, highest)), ty)
        }
    }
}

pub fn from_integers(values: impl IntoIterator<Item = i128>, ty: &TensorType) -> Result<Tensor> {
    let values = values.into_iter();
    match ty.dtype() {
        DType::F64 => store_all(values.map(|n| n as f64), ty),
        dtype if dtype.is_float() => from_floats(values.map(keeping_ties_apart), ty),
        _ => store_all(values, ty),
    }
}

/// An `f64` that rounds to a narrower float as the 64-bit integer `n` does.
///
/// The nearest `f64` could be a tie that `n` is not. So the 11 bits that may not fit are folded
/// into the one above them, which is still far below the last digit of an `f32`.
fn keeping_ties_apart(n: i128) -> f64 {
    const LOW_BITS: i128 = (1 << 11) - 1;
    let is_exact = n.abs() < 1 << f64::MANTISSA_DIGITS || n & LOW_BITS == 0;
    (if is_exact { n } else { (n & !LOW_BITS) | (LOW_BITS + 1) }) as f64
}
