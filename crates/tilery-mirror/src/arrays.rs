//! Making arrays. `ndarray`'s own constructors abort when the host is out of memory, and can't be
//! interrupted, so every array whose size follows the data is made here.

use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD};
use tilery_tensor::{Result, check_interrupt, stop_point, try_with_capacity};

/// The elements between two chances to stop.
pub(crate) const BATCH: usize = 1 << 12;

/// The first `len` of `values`.
pub(crate) fn list<T>(len: usize, values: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let (mut all, mut values) = (try_with_capacity(len)?, values.into_iter());
    for start in (0..len).step_by(BATCH) {
        let count = BATCH.min(len - start);
        stop_point(count);
        all.extend(values.by_ref().take(count));
    }
    Ok(all)
}

/// Takes `values` in row-major order.
pub(crate) fn collect<T>(
    shape: &[usize],
    values: impl IntoIterator<Item = T>,
) -> Result<ArrayD<T>> {
    let elements = list(shape.iter().product(), values)?;
    Ok(ArrayD::from_shape_vec(shape, elements).expect("there is a value for each element"))
}

pub(crate) fn filled<T: Copy>(shape: &[usize], value: T) -> Result<ArrayD<T>> {
    collect(shape, std::iter::repeat(value))
}

pub(crate) fn mapped<T: Copy, U>(array: ArrayViewD<T>, map: impl Fn(T) -> U) -> Result<ArrayD<U>> {
    collect(array.shape(), array.iter().copied().map(map))
}

/// Copies between arrays of one shape.
pub(crate) fn assign<T: Copy>(mut target: ArrayViewMutD<T>, source: &ArrayD<T>) {
    target.zip_mut_with(source, |target, &value| {
        stop_point(1);
        *target = value;
    });
}

/// Copies `source` to the start of `target`.
pub(crate) fn copy(source: &[u8], target: &mut [u8]) -> Result<()> {
    const BYTES_AT_ONCE: usize = 16 << 20;
    for (source, target) in source.chunks(BYTES_AT_ONCE).zip(target.chunks_mut(BYTES_AT_ONCE)) {
        check_interrupt()?;
        target[..source.len()].copy_from_slice(source);
    }
    Ok(())
}
