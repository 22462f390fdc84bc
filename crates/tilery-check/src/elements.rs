//! Elements of any dtype, as plain numbers.

use tilery_tensor::{DType, Number, Result, Tensor, TensorType, bf16, f16};

/// A tensor of the given numbers, with integers wrapped and floats rounded to fit.
pub(crate) fn tensor_of(ty: TensorType, numbers: impl Iterator<Item = Number>) -> Result<Tensor> {
    let mut bytes = Vec::with_capacity(ty.nbytes());
    for number in numbers.take(ty.size()) {
        let (float, integer) = (number.to_f64(), number.to_integer());
        let integer = integer.unwrap_or(float as i128);
        match ty.dtype() {
            DType::Bool => bytes.push(integer as u8 & 1),
            DType::I8 | DType::U8 => bytes.push(integer as u8),
            DType::I16 | DType::U16 => bytes.extend((integer as u16).to_ne_bytes()),
            DType::I32 | DType::U32 => bytes.extend((integer as u32).to_ne_bytes()),
            DType::I64 | DType::U64 => bytes.extend((integer as u64).to_ne_bytes()),
            DType::F16 => bytes.extend(f16::from_f64(float).to_ne_bytes()),
            DType::BF16 => bytes.extend(bf16::from_f64(float).to_ne_bytes()),
            DType::F32 => bytes.extend((float as f32).to_ne_bytes()),
            DType::F64 => bytes.extend(float.to_ne_bytes()),
            other => unreachable!("no elements are drawn for {other}"),
        }
    }
    Tensor::from_bytes(ty, &bytes)
}

/// The elements, row-major.
pub(crate) fn numbers(tensor: &Tensor) -> impl Iterator<Item = Number> {
    (0..).map_while(|position| tensor.number(position))
}

/// The positive landmarks of a float dtype.
pub(crate) struct FloatRange {
    pub least: f64,
    pub least_normal: f64,
    pub greatest: f64,
}

impl FloatRange {
    pub fn of(dtype: DType) -> Self {
        let [least, least_normal, greatest] = match dtype {
            DType::F16 => [f16::from_bits(1), f16::MIN_POSITIVE, f16::MAX].map(f64::from),
            DType::BF16 => [bf16::from_bits(1), bf16::MIN_POSITIVE, bf16::MAX].map(f64::from),
            DType::F32 => [f32::from_bits(1), f32::MIN_POSITIVE, f32::MAX].map(f64::from),
            _ => [f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX],
        };
        Self { least, least_normal, greatest }
    }
}

/// The finite values at the edges of a dtype.
pub(crate) fn extremes(dtype: DType) -> Vec<Number> {
    if dtype.is_float() {
        let FloatRange { least, least_normal, greatest } = FloatRange::of(dtype);
        let sizes = [0.0, least, least_normal, greatest];
        return sizes.into_iter().flat_map(|size| [size.into(), (-size).into()]).collect();
    }
    let top_bit = 1 << (8 * dtype.width() - 1);
    [0, -1, top_bit - 1, top_bit].map(Number::Int).into()
}

/// NaN and the infinities, if the dtype has them.
pub(crate) fn non_finite(dtype: DType) -> Vec<Number> {
    let all = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(Number::from);
    if dtype.is_float() { all.into() } else { Vec::new() }
}
