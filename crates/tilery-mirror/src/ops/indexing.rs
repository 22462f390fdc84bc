//! The ops that take positions as data.

use ndarray::{Array3, ArrayD, ArrayViewD, Slice, Zip};
use tilery_ir::op::{Op, index_out_of_range, resolve_axis};
use tilery_tensor::{Result, Tensor, TensorType, stop_point};

use super::layout::{self, gather, grouped};
use super::value::{Bits, Element, store_all};
use crate::arrays::{assign, filled, mapped};

/// Fails at the first index that is out of range. The functions below rely on it.
pub fn check_indices(op: &Op, operands: &[Tensor]) -> Result<()> {
    let (Op::Take { axis }
    | Op::TakeAlongAxis { axis }
    | Op::Scatter { axis }
    | Op::ScatterAdd { axis }
    | Op::ScatterMul { axis }
    | Op::ScatterMin { axis }
    | Op::ScatterMax { axis }) = *op
    else {
        return Ok(());
    };
    let (x, indices) = (&operands[0], &operands[1]);
    let len = x.shape()[resolve_axis(axis, x.ty().ndim())];
    let valid = -(len as i128)..len as i128;
    let numbered = i128::load(indices)?.into_iter().enumerate();
    match numbered.inspect(|_| stop_point(1)).find(|(_, index)| !valid.contains(index)) {
        Some((position, index)) => Err(index_out_of_range(position, indices.shape(), index, len)),
        None => Ok(()),
    }
}

pub fn select<'a>(
    which: &Tensor,
    cases: impl IntoIterator<Item = &'a Tensor, IntoIter: ExactSizeIterator>,
    ty: &TensorType,
) -> Result<Tensor> {
    let cases = cases.into_iter();
    let last = cases.len() as i128 - 1;
    let which = mapped(i128::load(which)?.view(), |which| which.clamp(0, last) as usize)?;
    let mut chosen = filled(ty.shape(), 0)?;
    for (number, case) in cases.enumerate() {
        let case = Bits::load(case)?;
        let elements = Zip::from(&mut chosen).and_broadcast(&which).and_broadcast(&case);
        elements.for_each(|chosen, &which, &case| {
            stop_point(1);
            if which == number {
                *chosen = case;
            }
        });
    }
    Bits::store(chosen.view(), ty)
}

pub fn dynamic_slice(x: &Tensor, starts: &[Tensor], ty: &TensorType) -> Result<Tensor> {
    layout::slice(x, &block_corner(x, ty.shape(), starts)?, None, ty)
}

pub fn dynamic_update_slice(x: &Tensor, update: &Tensor, starts: &[Tensor]) -> Result<Tensor> {
    let corner = block_corner(x, update.shape(), starts)?;
    let range = |axis: usize| Slice::from(corner[axis]..corner[axis] + update.shape()[axis]);
    let mut bits = Bits::load(x)?;
    assign(bits.slice_each_axis_mut(|each| range(each.axis.index())), &Bits::load(update)?);
    Bits::store(bits.view(), x.ty())
}

/// Where a block of shape `sizes` starts, once it is moved to lie inside `x`.
fn block_corner(x: &Tensor, sizes: &[usize], starts: &[Tensor]) -> Result<Vec<usize>> {
    let inside = |(axis, start): (usize, i128)| {
        let (len, size) = (x.shape()[axis] as i128, sizes[axis] as i128);
        (if start < 0 { start + len } else { start }).clamp(0, len - size) as usize
    };
    let starts = starts.iter().map(i128::load).collect::<Result<Vec<_>>>()?;
    Ok(starts.into_iter().flatten().enumerate().map(inside).collect())
}

pub fn take(x: &Tensor, indices: &Tensor, axis: isize, ty: &TensorType) -> Result<Tensor> {
    let bits = around_axis::<Bits>(x, resolve_axis(axis, x.ty().ndim()))?;
    let (before, len, after) = bits.dim();
    let positions = positions(indices, len)?.into_flat();
    let places = ndarray::indices((before, positions.len(), after)).into_iter();
    store_all(places.map(|(i, index, k)| bits[[i, positions[index], k]]), ty)
}

pub fn take_along_axis(
    x: &Tensor,
    indices: &Tensor,
    axis: isize,
    ty: &TensorType,
) -> Result<Tensor> {
    let axis = resolve_axis(axis, x.ty().ndim());
    let positions = positions(indices, x.shape()[axis])?;
    pick(x, positions.broadcast(ty.shape()).expect("the indices broadcast"), axis, ty)
}

/// For each of `positions`, that element of the lane of `x` along `along`.
pub fn pick(
    x: &Tensor,
    positions: ArrayViewD<usize>,
    along: usize,
    ty: &TensorType,
) -> Result<Tensor> {
    let source = |at: &[usize], axis: usize| {
        Some(if axis == along { positions[at] } else { at[axis] % x.shape()[axis] })
    };
    gather(x, ty, &source, 0)
}

/// Replaces the elements that `take` would read with `combine(element, update)`, one at a time.
pub fn scatter<E: Element>(
    operands: &[Tensor],
    axis: isize,
    combine: impl Fn(E, E) -> E,
) -> Result<Tensor> {
    let [x, indices, updates] = operands else { unreachable!("a scatter has three operands") };
    let axis = resolve_axis(axis, x.ty().ndim());
    let mut values = around_axis::<E>(x, axis)?;
    let (before, len, after) = values.dim();
    let positions = positions(indices, len)?.into_flat();

    let taken_shape = [&x.shape()[..axis], indices.shape(), &x.shape()[axis + 1..]].concat();
    let updates = E::load(updates)?;
    let updates = updates.broadcast(taken_shape).expect("the updates broadcast");
    let targets = ndarray::indices((before, positions.len(), after));
    for ((i, index, k), &update) in targets.into_iter().zip(&updates) {
        stop_point(1);
        let element = &mut values[[i, positions[index], k]];
        *element = combine(*element, update);
    }
    E::store(values.into_dyn().view(), x.ty())
}

/// `x` with three axes: all those before `axis`, `axis` itself, and all those after it.
fn around_axis<E: Element>(x: &Tensor, axis: usize) -> Result<Array3<E>> {
    let axes: Vec<_> = (0..x.ty().ndim()).collect();
    grouped(x, [&axes[..axis], &[axis], &axes[axis + 1..]])
}

/// A negative index counts from the end.
fn positions(indices: &Tensor, len: usize) -> Result<ArrayD<usize>> {
    mapped(i128::load(indices)?.view(), |index| index.rem_euclid(len as i128) as usize)
}
