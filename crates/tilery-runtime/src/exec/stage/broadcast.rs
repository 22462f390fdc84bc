//! Repeats each shard of an operand to the shape of a result, as NumPy does.

use std::iter::once;

use smallvec::SmallVec;
use tilery_kernels::{CopyAxis, copy_strided};
use tilery_tensor::{TensorType, row_major_strides};

use super::wiring::{Chunk, Wire};

pub(super) struct Broadcast {
    operand: Wire,
    width: usize,
    axes: Vec<CopyAxis>,
}

impl Broadcast {
    pub fn new(operand: Wire, from: &TensorType, to: &TensorType) -> Self {
        let own = from.shape().iter().zip(row_major_strides(from.shape())).rev();
        let mut strides = own.map(|(&len, stride)| if len == 1 { 0 } else { stride as isize });
        let axes = to.shape().iter().zip(row_major_strides(to.shape())).rev();
        let axes = axes.map(|(&len, to)| CopyAxis {
            len,
            from: strides.next().unwrap_or(0),
            to: to as isize,
        });
        let mut axes: Vec<_> = axes.collect();
        axes.reverse();
        Self { operand, width: from.dtype().width(), axes }
    }

    pub fn run(&self, chunk: &Chunk, result: &mut [u8]) {
        let (width, mut shards) = (self.width, chunk.shards.clone());
        let size = result.len() / shards.len() / width;
        while !shards.is_empty() {
            let (buffer, starts) = chunk.locate(self.operand, shards.clone().into());
            let across =
                CopyAxis { len: starts.len, from: starts.step / width as isize, to: size as isize };
            let axes: SmallVec<[_; 6]> = once(across).chain(self.axes.iter().copied()).collect();
            let first = (shards.start - chunk.shards.start) * size;
            copy_strided(width, &axes, buffer, starts.first / width, result, first);
            shards.start += starts.len;
        }
    }
}
