//! The ops that rearrange a shard in a fixed pattern.

use tilery_tensor::{Shape, TensorType, row_major_strides};

use super::{Lanes, Plan};
use crate::strided::{Axes, CopyAxis, copy_strided, merge};

/// A strided view of one array, to be copied out in row-major order.
pub struct Rearrangement {
    width: usize,
    start: usize,
    axes: Vec<CopyAxis>,
}

impl Rearrangement {
    /// The view of `shape` whose axis `i` steps by `stride(i)` elements from `start`.
    fn new(width: usize, start: usize, shape: &[usize], stride: impl Fn(usize) -> usize) -> Self {
        let mut axes: Axes = (shape.iter().zip(row_major_strides(shape)).enumerate())
            .map(|(axis, (&len, to))| CopyAxis::new(len, stride(axis), to))
            .collect();
        merge(&mut axes);
        Self { width, start, axes: axes.to_vec() }
    }

    /// `order` may leave out axes of length 1.
    pub fn transpose(x: &TensorType, order: &[usize]) -> Self {
        let strides = row_major_strides(x.shape());
        let shape: Shape = order.iter().map(|&axis| x.shape()[axis]).collect();
        Self::new(x.dtype().width(), 0, &shape, |axis| strides[order[axis]])
    }

    pub fn broadcast(x: &TensorType, shape: &[usize], along: &[usize]) -> Self {
        let strides = broadcast_strides(x.shape());
        let stride = |axis| along.iter().position(|&to| to == axis).map_or(0, |own| strides[own]);
        Self::new(x.dtype().width(), 0, shape, stride)
    }

    pub fn reverse(x: &TensorType, reversed: &[usize]) -> Self {
        let mut strides = row_major_strides(x.shape());
        let start = reversed.iter().map(|&axis| (x.shape()[axis] - 1) * strides[axis]).sum();
        reversed.iter().for_each(|&axis| strides[axis] = strides[axis].wrapping_neg());
        Self::new(x.dtype().width(), start, x.shape(), |axis| strides[axis])
    }

    pub fn slice(
        x: &TensorType,
        shape: &[usize],
        starts: &[usize],
        steps: Option<&[usize]>,
    ) -> Self {
        let strides = row_major_strides(x.shape());
        let start = starts.iter().zip(&strides).map(|(start, stride)| start * stride).sum();
        // A step that overflows leaves one element on its axis, and so is never taken.
        let stride = |axis: usize| strides[axis].wrapping_mul(steps.map_or(1, |steps| steps[axis]));
        Self::new(x.dtype().width(), start, shape, stride)
    }

    /// Whether the view reads its array from the start and in order.
    pub fn is_identity(&self) -> bool {
        self.start == 0 && matches!(self.axes[..], [] | [CopyAxis { from: 1, .. }])
    }

    pub fn bytes(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product::<usize>() * self.width
    }

    pub fn apply(&self, source: &[u8], target: &mut [u8]) {
        copy_strided(self.width, &self.axes, source, self.start, target, 0);
    }

    pub fn into_plan(self) -> Plan {
        Plan::new(move |call| self.apply(call.inputs[0], call.outputs[0]))
    }
}

/// Row-major strides, but 0 on the axes of length 1, so that they repeat.
pub fn broadcast_strides(shape: &[usize]) -> Shape {
    let strides = row_major_strides(shape).into_iter().zip(shape);
    strides.map(|(stride, &len)| if len == 1 { 0 } else { stride }).collect()
}

pub fn concatenate(operands: &[TensorType], result: &TensorType, dimension: isize) -> Plan {
    let row = |x| {
        let Lanes { len, inner, .. } = Lanes::along(x, dimension);
        len * inner
    };
    let (rows, whole): (Vec<_>, _) = (operands.iter().map(row).collect(), row(result));
    let (outer, width) = (result.size() / whole, result.dtype().width());
    Plan::new(move |call| {
        let mut start = 0;
        for (input, &row) in call.inputs.iter().zip(&rows) {
            let axes = [CopyAxis::new(outer, row, whole), CopyAxis::new(row, 1, 1)];
            copy_strided(width, &axes, input, 0, call.outputs[0], start);
            start += row;
        }
    })
}
