//! The ops that rearrange elements in a fixed pattern.

use ndarray::{Array, Axis, Dim, Dimension, IntoDimension, Slice};
use tilery_ir::op::resolve_axis;
use tilery_tensor::{Result, Tensor, TensorType};

use super::value::{Bits, Element, store_all};
use super::window::unpadded;
use crate::arrays::{assign, filled, list};

pub fn transpose(x: &Tensor, permutation: &[isize], ty: &TensorType) -> Result<Tensor> {
    Bits::store(Bits::load(x)?.permuted_axes(resolve_axes(x, permutation)).view(), ty)
}

pub fn reverse(x: &Tensor, axes: &[isize]) -> Result<Tensor> {
    let mut bits = Bits::load(x)?;
    for axis in resolve_axes(x, axes) {
        bits.invert_axis(Axis(axis));
    }
    Bits::store(bits.view(), x.ty())
}

pub fn broadcast_in_dim(x: &Tensor, along: &[isize], ty: &TensorType) -> Result<Tensor> {
    let along: Vec<_> = along.iter().map(|&axis| resolve_axis(axis, ty.ndim())).collect();
    let source = |at: &[usize], axis: usize| Some(at[along[axis]] % x.shape()[axis]);
    gather(x, ty, &source, 0)
}

pub fn pad(
    x: &Tensor,
    value: &Tensor,
    config: &[(isize, isize, usize)],
    ty: &TensorType,
) -> Result<Tensor> {
    let source = |at: &[usize], axis: usize| {
        let (low, _, interior) = config[axis];
        unpadded(at[axis], low, interior + 1, x.shape()[axis])
    };
    gather(x, ty, &source, Bits::load(value)?[[]])
}

pub fn slice(
    x: &Tensor,
    starts: &[usize],
    strides: Option<&[usize]>,
    ty: &TensorType,
) -> Result<Tensor> {
    let stride = |axis: usize| strides.map_or(1, |strides| strides[axis]);
    gather(x, ty, &|at, axis| Some(starts[axis] + at[axis] * stride(axis)), 0)
}

pub fn concatenate(operands: &[Tensor], axis: isize, ty: &TensorType) -> Result<Tensor> {
    let axis = Axis(resolve_axis(axis, ty.ndim()));
    let mut joined = filled(ty.shape(), 0)?;
    let mut start = 0;
    for x in operands {
        let end = start + x.shape()[axis.index()];
        assign(joined.slice_axis_mut(axis, Slice::from(start..end)), &Bits::load(x)?);
        start = end;
    }
    Bits::store(joined.view(), ty)
}

/// Given coordinates in a result and an axis of its operand, the coordinate to read on that axis.
pub type SourceCoordinate<'a> = dyn Fn(&[usize], usize) -> Option<usize> + 'a;

/// Reads each element of the result from `x`, or takes `fill` where `source` has no coordinate.
pub fn gather(
    x: &Tensor,
    ty: &TensorType,
    source: &SourceCoordinate,
    fill: Bits,
) -> Result<Tensor> {
    let bits = Bits::load(x)?.into_flat();
    let gathered = ndarray::indices(ty.shape()).into_iter().map(|at| {
        let position = (x.shape().iter().enumerate())
            .try_fold(0, |position, (axis, len)| Some(position * len + source(at.slice(), axis)?));
        position.map_or(fill, |position| bits[position])
    });
    store_all(gathered, ty)
}

/// `x` in row-major layout, with each group of its axes merged into one.
pub fn grouped<E: Element, const N: usize>(
    x: &Tensor,
    groups: [&[usize]; N],
) -> Result<Array<E, Dim<[usize; N]>>>
where
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
    Dim<[usize; N]>: Dimension,
{
    let shape = groups.map(|group| group.iter().map(|&axis| x.shape()[axis]).product::<usize>());
    let elements = list(x.ty().size(), E::load(x)?.permuted_axes(groups.concat()).iter().copied())?;
    Ok(Array::from_shape_vec(shape, elements).expect("the groups have each axis once"))
}

pub fn resolve_axes(x: &Tensor, axes: &[isize]) -> Vec<usize> {
    axes.iter().map(|&axis| resolve_axis(axis, x.ty().ndim())).collect()
}

/// The axes of `x` that are not among `axes`, in order.
pub fn other_axes(x: &Tensor, axes: &[usize]) -> Vec<usize> {
    (0..x.ty().ndim()).filter(|axis| !axes.contains(axis)).collect()
}
