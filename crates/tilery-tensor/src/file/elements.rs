//! The raw elements that follow a header, in any byte order and memory order.

use std::io::Read;
use std::sync::Arc;

use ndarray::{ArrayView, ShapeBuilder};

use super::{check_present, io_error};
use crate::{Buffer, DType, Element, IntoTensor, Result, Tensor, TensorType, cast_slice, error};

/// The type that a header states. One beyond the limits is the file's fault.
pub(super) fn stated_type(dtype: DType, shape: &[usize]) -> Result<TensorType> {
    TensorType::new(dtype, shape).map_err(|limit| error!(File, "{}", limit.message()))
}

/// Reads straight into the tensor's buffer, from a reader that has `left` bytes to give.
pub(super) fn read(
    reader: &mut dyn Read,
    left: u64,
    ty: TensorType,
    big_endian: bool,
) -> Result<Tensor> {
    check_present(&ty, ty.nbytes() as u64, left)?;
    let mut buffer = Buffer::stale(ty.nbytes())?;
    reader.read_exact(&mut buffer).map_err(io_error)?;
    if big_endian != cfg!(target_endian = "big") {
        swap_bytes(&mut buffer, ty.dtype());
    }
    if ty.dtype() == DType::Bool {
        buffer.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(Tensor::from_buffer(ty, Arc::new(buffer)))
}

pub(super) fn swap_bytes(bytes: &mut [u8], dtype: DType) {
    fn swap<const WIDTH: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<WIDTH>().0.iter_mut().for_each(|element| element.reverse());
    }
    match dtype.width() {
        1 => {}
        2 => swap::<2>(bytes),
        4 => swap::<4>(bytes),
        _ => swap::<8>(bytes),
    }
}

/// Reorders a tensor whose elements were stored with the first axis varying fastest.
pub(super) fn from_column_major(stored: &Tensor) -> Result<Tensor> {
    fn reorder<Bits: Element>(stored: &Tensor) -> Result<Tensor> {
        ArrayView::from_shape(stored.shape().f(), cast_slice::<Bits>(stored.as_bytes()))
            .expect("the data fits the shape")
            .into_tensor()
    }
    let bits = match stored.dtype().width() {
        1 => reorder::<u8>(stored),
        2 => reorder::<u16>(stored),
        4 => reorder::<u32>(stored),
        _ => reorder::<u64>(stored),
    }?;
    Ok(Tensor::from_buffer(stored.ty().clone(), bits.buffer().clone()))
}
