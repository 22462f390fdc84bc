//! The ops that compare the elements along an axis.
//!
//! Each element gets an integer rank that settles where NaN and -0 belong.

use ndarray::{ArrayD, ArrayView1, Axis, Slice};
use tilery_ir::op::resolve_axis;
use tilery_tensor::{Result, Tensor, TensorType, stop_point};

use super::indexing::pick;
use super::value::{Bits, Element, bit_width, store_all};
use crate::arrays::{filled, list, mapped};

const HIGHEST: i128 = i128::MAX;
const LOWEST: i128 = i128::MIN;

/// Both zeros have one rank, and every NaN has the rank `nan`.
fn ranks(x: &Tensor, nan: i128) -> Result<ArrayD<i128>> {
    if !x.dtype().is_float() {
        return i128::load(x);
    }
    mapped(f64::load(x)?.view(), |value| match i128::from(value.abs().to_bits()) {
        _ if value.is_nan() => nan,
        magnitude if value < 0.0 => -magnitude,
        magnitude => magnitude,
    })
}

/// IEEE 754's total order, in which a float's bits are a sign and a magnitude.
fn total_ranks(x: &Tensor) -> Result<ArrayD<i128>> {
    if !x.dtype().is_float() {
        return i128::load(x);
    }
    let sign = 1 << (bit_width(x.dtype()) - 1);
    mapped(Bits::load(x)?.view(), |bits| match i128::from(bits) {
        negative if negative >= sign => -1 - (negative - sign),
        positive => positive,
    })
}

pub fn argmax(x: &Tensor, axis: isize, ty: &TensorType) -> Result<Tensor> {
    first_lowest(&mapped(ranks(x, HIGHEST)?.view(), |rank| -rank)?, axis, ty)
}

pub fn argmin(x: &Tensor, axis: isize, ty: &TensorType) -> Result<Tensor> {
    first_lowest(&ranks(x, LOWEST)?, axis, ty)
}

fn first_lowest(ranks: &ArrayD<i128>, axis: isize, ty: &TensorType) -> Result<Tensor> {
    let lanes = ranks.lanes(Axis(resolve_axis(axis, ranks.ndim())));
    let positions = lanes.into_iter().map(|lane| {
        (0..lane.len())
            .inspect(|_| stop_point(1))
            .min_by_key(|&position| lane[position])
            .expect("the axis isn't empty")
    });
    store_all(positions.map(|position| position as i128), ty)
}

pub fn sort(operands: &[Tensor], axis: isize, num_keys: usize) -> Result<Vec<Tensor>> {
    let axis = resolve_axis(axis, operands[0].ty().ndim());
    let keys = operands[..num_keys].iter().map(|x| ranks(x, HIGHEST));
    let order = ascending(&keys.collect::<Result<Vec<_>>>()?, Axis(axis))?;
    operands.iter().map(|x| pick(x, order.view(), axis, x.ty())).collect()
}

pub fn top_k(x: &Tensor, k: usize, axis: isize, results: &[TensorType]) -> Result<Vec<Tensor>> {
    let axis = resolve_axis(axis, x.ty().ndim());
    let order = ascending(&[mapped(total_ranks(x)?.view(), |rank| -rank)?], Axis(axis))?;
    let top = order.slice_axis(Axis(axis), Slice::from(..k));
    let positions = store_all(top.iter().map(|&position| position as i128), &results[1])?;
    Ok(vec![pick(x, top, axis, &results[0])?, positions])
}

/// The positions that put each lane in stable order by `keys`, of which the first decides first.
fn ascending(keys: &[ArrayD<i128>], axis: Axis) -> Result<ArrayD<usize>> {
    let mut order = filled(keys[0].shape(), 0)?;
    let mut key_lanes: Vec<_> = keys.iter().map(|key| key.lanes(axis).into_iter()).collect();
    for mut lane in order.lanes_mut(axis) {
        let keys: Vec<_> = key_lanes.iter_mut().flat_map(Iterator::next).collect();
        let mut positions = list(lane.len(), 0..)?;
        // Ties go by position, since a stable sort would allocate.
        positions.sort_unstable_by(|&a, &b| {
            stop_point(1);
            keys.iter().map(|key| key[a]).cmp(keys.iter().map(|key| key[b])).then(a.cmp(&b))
        });
        lane.assign(&ArrayView1::from(&positions));
    }
    Ok(order)
}
