//! Reductions and running totals. None divides by an element, so all are right at zeros.

use tilery_ir::op::Op;
use tilery_tensor::Result;

use super::{lengths, other_axes};
use crate::grad::array::{Array, map};

/// An axis, and whether it is walked from its far end.
type Direction = (usize, bool);

/// The cotangent of `x`, where `z` is its reduction over `axes`.
pub(super) fn reduction(op: &Op, x: &Array, z: &Array, g: &Array, axes: &[usize]) -> Result<Array> {
    let kept = (0..x.ndim()).map(|axis| if axes.contains(&axis) { 1 } else { x.shape()[axis] });
    let kept: Vec<_> = kept.collect();
    match op {
        Op::ReduceSum { .. } => g.reshape(&kept)?.broadcast_to(x.shape()),
        Op::ReduceProd { .. } => g.reshape(&kept)?.mul(&products_of_others(x, axes)?),
        _ => {
            let wins = x.equal(&z.reshape(&kept)?)?.astype(x.dtype())?;
            g.div(&wins.sum(axes)?)?.reshape(&kept)?.mul(&wins)
        }
    }
}

fn products_of_others(x: &Array, axes: &[usize]) -> Result<Array> {
    let outer = other_axes(x, axes);
    let order = [&outer, axes].concat();
    let lane = lengths(x, axes).iter().product();
    let lanes = x.permute(&order)?.reshape(&[lengths(x, &outer), vec![lane]].concat())?;
    let others = |reverse| {
        let direction = (outer.len(), reverse);
        accumulate(&previous(&lanes, direction, 1.0)?, direction, |axis, reverse| Op::Cumprod {
            axis,
            reverse,
        })
    };
    others(false)?.mul(&others(true)?)?.reshape(&lengths(x, &order))?.unpermute(&order)
}

/// The cotangent of `x`, where `z` is a running total of it.
pub(super) fn running(
    op: &Op,
    x: &Array,
    z: &Array,
    g: &Array,
    direction: Direction,
) -> Result<Array> {
    let (axis, reverse) = direction;
    match op {
        Op::Cumsum { .. } => {
            accumulate(g, (axis, !reverse), |axis, reverse| Op::Cumsum { axis, reverse })
        }
        Op::Cumprod { .. } => carried_back(g, x, direction)?.mul(&previous(z, direction, 1.0)?),
        _ => {
            // Each step is a `max` of the total so far and an element, which share a tie.
            let is_kept = previous(z, direction, f64::NAN)?.equal(z)?.astype(x.dtype())?;
            let kept = is_kept.div(&x.equal(z)?.astype(x.dtype())?.add(&1)?)?;
            carried_back(g, &kept, direction)?.mul(&map(Op::Sub, &[&1, &kept])?)
        }
    }
}

/// Global arrays only run forwards, but are flipped for free.
fn accumulate(x: &Array, (axis, reverse): Direction, op: fn(isize, bool) -> Op) -> Result<Array> {
    match reverse && x.global().is_some() {
        true => x.flip(&[axis])?.unary(op(axis as isize, false))?.flip(&[axis]),
        false => x.unary(op(axis as isize, reverse)),
    }
}

/// Each element's predecessor, with `first` for the one that has none.
fn previous(x: &Array, (axis, reverse): Direction, first: f64) -> Result<Array> {
    x.shift(axis, if reverse { -1 } else { 1 }, first.into())
}

/// Solves `a[i] = g[i] + slopes[i + 1] * a[i + 1]`. Every round doubles how far each has seen.
fn carried_back(g: &Array, slopes: &Array, (axis, reverse): Direction) -> Result<Array> {
    let later =
        |x: &Array, by: usize| x.shift(axis, by as isize * if reverse { 1 } else { -1 }, 0.into());
    let (len, mut total, mut slopes) = (g.shape()[axis], g.clone(), later(slopes, 1)?);
    for reach in (0..).map(|round| 1 << round).take_while(|&reach| reach < len) {
        total = total.add(&slopes.mul(&later(&total, reach)?)?)?;
        if 2 * reach < len {
            slopes = slopes.mul(&later(&slopes, reach)?)?;
        }
    }
    Ok(total)
}
