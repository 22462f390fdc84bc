//! The values that statistics describe, read as `f64` one block at a time.

use std::ops::Range;

use rayon::prelude::*;
use tilery_tensor::{Interrupts, Number, Tensor, cast_slice, stop_point, with_element};

use crate::{Errors, Measure};

/// The elements that are widened at once, few enough to stay in the first-level cache.
pub(crate) const BLOCK: usize = 1024;
/// The elements that one task takes.
const CHUNK: usize = 256 * BLOCK;

/// A tensor's elements, or one measure of the errors between two tensors.
#[derive(Clone)]
pub(crate) enum Series {
    Values(Tensor),
    Errors(Errors, Measure),
}

impl Series {
    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Values(tensor) => tensor.shape(),
            Self::Errors(errors, _) => errors.shape(),
        }
    }

    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Shows `visit` each block of `range`, with the position of its first element.
    pub fn scan(&self, range: Range<usize>, mut visit: impl FnMut(usize, &[f64])) {
        let mut block = [0.0; BLOCK];
        for part in split(range, BLOCK) {
            let block = &mut block[..part.len()];
            match self {
                Self::Values(tensor) => widen(tensor, part.start, block),
                Self::Errors(errors, measure) => errors.read(*measure, part.start, block),
            }
            visit(part.start, block);
        }
    }

    /// Folds each chunk's blocks into a `T` of its own, and returns those in order.
    pub fn fold<T: Default + Send>(&self, add: impl Fn(&mut T, usize, &[f64]) + Sync) -> Vec<T> {
        let fold_chunk = |chunk| {
            let mut total = T::default();
            self.scan(chunk, |start, block| add(&mut total, start, block));
            total
        };
        chunks(self.len()).map(fold_chunk).collect()
    }
}

/// Cuts `0..len` into tasks, in the same places on any number of threads.
///
/// Each starts with a stop point, which heeds the interrupts of the thread that called this.
pub(crate) fn chunks(len: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    let interrupts = Interrupts::current();
    (0..len).into_par_iter().step_by(CHUNK).map(move |start| {
        let chunk = start..len.min(start + CHUNK);
        interrupts.apply(|| stop_point(chunk.len()));
        chunk
    })
}

pub(crate) fn split(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// Fills `block` with the elements from position `start` on.
pub(crate) fn widen(tensor: &Tensor, start: usize, block: &mut [f64]) {
    // Only these bytes are cast, since a cast to `bool` checks every one.
    let width = tensor.dtype().width();
    let bytes = start * width..(start + block.len()) * width;
    with_element!(tensor.dtype(), T => {
        let elements = cast_slice::<T>(&tensor.as_bytes()[bytes]);
        for (wide, &element) in block.iter_mut().zip(elements) {
            *wide = Number::from(element).to_f64();
        }
    });
}
