//! Tensors as `ndarray` arrays of `f64`, `i128` or bits, and back.

use std::sync::Arc;

use ndarray::{ArrayD, ArrayViewD};
use tilery_tensor::{
    Buffer, DType, Result, Tensor, TensorType, bf16, cast_slice, cast_slice_mut, f16, stop_point,
};

use crate::arrays::{BATCH, collect, mapped};

/// The bits of an element of any dtype.
pub type Bits = u64;

/// What the elements of a tensor are seen as.
pub trait Element: Copy + Default {
    /// Loses nothing, except that an `f64` may not keep a NaN's payload.
    fn load(tensor: &Tensor) -> Result<ArrayD<Self>>;

    /// Takes `values` in row-major order, whatever their shape.
    fn store(values: ArrayViewD<Self>, ty: &TensorType) -> Result<Tensor>;
}

/// Evaluates `$body` with `$V` naming the type that arithmetic on `$dtype` is done in.
macro_rules! with_value {
    ($dtype:expr, $V:ident => $body:expr) => {
        if $dtype.is_float() {
            type $V = f64;
            $body
        } else {
            type $V = i128;
            $body
        }
    };
}
pub(super) use with_value;

impl Element for Bits {
    fn load(tensor: &Tensor) -> Result<ArrayD<Self>> {
        match tensor.dtype().width() {
            1 => widen::<u8, _>(tensor),
            2 => widen::<u16, _>(tensor),
            4 => widen::<u32, _>(tensor),
            _ => widen::<u64, _>(tensor),
        }
    }

    fn store(values: ArrayViewD<Self>, ty: &TensorType) -> Result<Tensor> {
        match ty.dtype().width() {
            1 => narrow(values, ty, |bits| bits as u8),
            2 => narrow(values, ty, |bits| bits as u16),
            4 => narrow(values, ty, |bits| bits as u32),
            _ => narrow(values, ty, |bits| bits),
        }
    }
}

impl Element for i128 {
    fn load(tensor: &Tensor) -> Result<ArrayD<Self>> {
        match tensor.dtype() {
            DType::I8 => widen::<i8, _>(tensor),
            DType::I16 => widen::<i16, _>(tensor),
            DType::I32 => widen::<i32, _>(tensor),
            DType::I64 => widen::<i64, _>(tensor),
            _ => mapped(Bits::load(tensor)?.view(), i128::from),
        }
    }

    /// Integers wrap, and anything but 0 is true.
    fn store(values: ArrayViewD<Self>, ty: &TensorType) -> Result<Tensor> {
        match ty.dtype() {
            DType::Bool => narrow(values, ty, |value| u8::from(value != 0)),
            _ => Bits::store(mapped(values, |value| value as Bits)?.view(), ty),
        }
    }
}

impl Element for f64 {
    fn load(tensor: &Tensor) -> Result<ArrayD<Self>> {
        match tensor.dtype() {
            DType::F16 => widen::<f16, _>(tensor),
            DType::BF16 => widen::<bf16, _>(tensor),
            DType::F32 => widen::<f32, _>(tensor),
            _ => widen::<f64, _>(tensor),
        }
    }

    /// `f16` and `bf16` go by way of `f32`, in which they are computed. Anything but 0 is true.
    fn store(values: ArrayViewD<Self>, ty: &TensorType) -> Result<Tensor> {
        match ty.dtype() {
            DType::Bool => narrow(values, ty, |value| u8::from(value != 0.0)),
            DType::F16 => narrow(values, ty, |value| f16::from_f32(value as f32)),
            DType::BF16 => narrow(values, ty, |value| bf16::from_f32(value as f32)),
            DType::F32 => narrow(values, ty, |value| value as f32),
            _ => narrow(values, ty, |value| value),
        }
    }
}

/// Stores values that come in row-major order.
pub fn store_all<E: Element>(
    values: impl IntoIterator<Item = E>,
    ty: &TensorType,
) -> Result<Tensor> {
    E::store(collect(&[ty.size()], values)?.view(), ty)
}

/// Rounds a step within an op to the precision that `dtype` is computed in.
///
/// An `f64` has over twice the digits of an `f32`, so a sum, product, quotient or square root that
/// is rounded to the first and then to the second is exactly the `f32` operation.
pub fn rounded_step(value: f64, dtype: DType) -> f64 {
    if dtype == DType::F64 { value } else { (value as f32).into() }
}

/// The lowest and highest values of an integer dtype or of `bool`.
pub fn integer_range(dtype: DType) -> (i128, i128) {
    let count = 1 << bit_width(dtype);
    let lowest = if dtype.is_signed_integer() { -count / 2 } else { 0 };
    (lowest, lowest + count - 1)
}

pub fn bit_width(dtype: DType) -> u32 {
    if dtype == DType::Bool { 1 } else { 8 * dtype.width() as u32 }
}

fn widen<Stored, Wide>(tensor: &Tensor) -> Result<ArrayD<Wide>>
where
    Stored: tilery_tensor::Element + Into<Wide>,
{
    let values = cast_slice::<Stored>(tensor.as_bytes()).iter().map(|&stored| stored.into());
    collect(tensor.shape(), values)
}

fn narrow<Wide: Copy, Stored: tilery_tensor::Element>(
    values: ArrayViewD<Wide>,
    ty: &TensorType,
    convert: impl Fn(Wide) -> Stored,
) -> Result<Tensor> {
    assert_eq!((values.len(), size_of::<Stored>()), (ty.size(), ty.dtype().width()));
    let mut buffer = Buffer::stale(ty.nbytes())?;
    let mut values = values.iter();
    for batch in cast_slice_mut(&mut buffer).chunks_mut(BATCH) {
        stop_point(batch.len());
        batch.iter_mut().zip(&mut values).for_each(|(stored, &value)| *stored = convert(value));
    }
    Ok(Tensor::from_buffer(ty.clone(), Arc::new(buffer)))
}
