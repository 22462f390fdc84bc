//! The raw elements that follow a header, in any byte order and memory order.

use std::io::Read;
use std::sync::Arc;

use ndarray::{ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, ShapeBuilder};

use super::stream::BYTES_AT_ONCE;
use super::{check_present, file_error};
use crate::{
    Buffer, DType, Element, Result, Tensor, TensorType, cast_slice, cast_slice_mut,
    check_interrupt, error,
};

/// The type that a header states. One beyond the limits is the file's fault.
pub(super) fn stated_type(dtype: DType, shape: &[usize], is_complex: bool) -> Result<TensorType> {
    let parts: &[usize] = if is_complex { &[2] } else { &[] };
    TensorType::new(dtype, [shape, parts].concat())
        .map_err(|limit| error!(File, "{}", limit.message()))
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
    for part in buffer.chunks_mut(BYTES_AT_ONCE) {
        check_interrupt()?;
        reader.read_exact(part).map_err(file_error)?;
        if big_endian != cfg!(target_endian = "big") {
            swap_bytes(part, ty.dtype());
        }
        if ty.dtype() == DType::Bool {
            part.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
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
    fn reorder<Bits: Element>(stored: &Tensor, target: &mut [u8]) -> Result<()> {
        let source =
            ArrayView::from_shape(stored.shape().f(), cast_slice::<Bits>(stored.as_bytes()));
        let target = ArrayViewMut::from_shape(stored.shape(), cast_slice_mut(target));
        copy(source.expect("the data fits the shape"), target.expect("and so does the buffer"))
    }
    Tensor::filled(stored.ty().clone(), |target| match stored.dtype().width() {
        1 => reorder::<u8>(stored, target),
        2 => reorder::<u16>(stored, target),
        4 => reorder::<u32>(stored, target),
        _ => reorder::<u64>(stored, target),
    })
}

/// Halves the longest axis until a block is quick to copy.
fn copy<T: Element>(source: ArrayViewD<T>, mut target: ArrayViewMutD<T>) -> Result<()> {
    const BLOCK: usize = 1 << 16;
    let longest = (0..source.ndim()).map(Axis).max_by_key(|&axis| source.len_of(axis));
    let Some(axis) = longest.filter(|_| source.len() > BLOCK) else {
        target.assign(&source);
        return check_interrupt();
    };
    let middle = source.len_of(axis) / 2;
    let (sources, targets) = (source.split_at(axis, middle), target.split_at(axis, middle));
    copy(sources.0, targets.0)?;
    copy(sources.1, targets.1)
}
