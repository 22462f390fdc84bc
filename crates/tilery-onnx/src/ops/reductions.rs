//! Reductions, running sums and the largest elements.

use tilery_global::GlobalArray;
use tilery_ir::op::Op;
use tilery_tensor::{DType, Result, ensure, error};

use super::arrays::{flipped, kept, keyed, map, signed, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, resolve, resolve_all};

type Reduce = fn(&GlobalArray, &[usize]) -> Result<GlobalArray>;

const fn reduction(name: &'static str, lower: fn(&Step) -> Outputs) -> Operator {
    op(name, "axes keepdims noop_with_empty_axes", lower).fixing(&[1])
}

pub const OPERATORS: &[Operator] = &[
    reduction("ReduceSum", |it| reduce(it, sum)),
    reduction("ReduceSumSquare", |it| reduce(it, |x, axes| sum(&map(Op::Square, [x])?, axes))),
    reduction("ReduceL1", |it| reduce(it, |x, axes| sum(&map(Op::Abs, [x])?, axes))),
    reduction("ReduceL2", |it| {
        reduce(it, |x, axes| map(Op::Sqrt, [sum(&map(Op::Square, [widened(x)?])?, axes)?]))
    }),
    reduction("ReduceLogSum", |it| reduce(it, |x, axes| map(Op::Log, [sum(&widened(x)?, axes)?]))),
    reduction("ReduceLogSumExp", |it| reduce(it, log_sum_exp)),
    reduction("ReduceProd", |it| reduce(it, |x, axes| x.prod(signed(axes)))),
    reduction("ReduceMean", |it| reduce(it, |x, axes| x.mean(signed(axes)))),
    reduction("ReduceMin", |it| reduce(it, |x, axes| extreme(x, axes, f64::INFINITY))),
    reduction("ReduceMax", |it| reduce(it, |x, axes| extreme(x, axes, f64::NEG_INFINITY))),
    op("ArgMax", "axis keepdims select_last_index", |it| position(it, GlobalArray::argmax)),
    op("ArgMin", "axis keepdims select_last_index", |it| position(it, GlobalArray::argmin)),
    op("CumSum", "exclusive reverse", cumsum),
    op("TopK", "axis k largest sorted", top_k).fixing(&[1]),
];

fn reduce(step: &Step, reduce: Reduce) -> Outputs {
    let (x, axes) = (step.input(0)?, step.ints(1, "axes")?.filter(|axes| !axes.is_empty()));
    let none = step.flag("noop_with_empty_axes", false)?.then(Vec::new);
    let axes = resolve_all(axes.or(none), x.ndim())?;
    let reduced = reduce(&x, &axes)?.astype(x.dtype())?;
    one(if step.flag("keepdims", true)? { kept(&reduced, &x, &axes) } else { Ok(reduced) })
}

fn sum(x: &GlobalArray, axes: &[usize]) -> Result<GlobalArray> {
    x.sum(signed(axes))
}

/// The minimum or the maximum, by which infinity that of nothing is.
fn extreme(x: &GlobalArray, axes: &[usize], of_nothing: f64) -> Result<GlobalArray> {
    match (axes.iter().any(|&axis| x.shape()[axis] == 0), of_nothing > 0.0) {
        (true, is_min) => {
            let shape =
                (0..x.ndim()).filter(|axis| !axes.contains(axis)).map(|axis| x.shape()[axis]);
            // Converting an infinity to an integer saturates.
            let value = if x.dtype() == DType::Bool { f64::from(is_min) } else { of_nothing };
            GlobalArray::full(x.device(), shape.collect::<Vec<_>>(), value, DType::F64)
        }
        (false, true) => x.min(signed(axes)),
        (false, false) => x.max(signed(axes)),
    }
}

fn log_sum_exp(x: &GlobalArray, axes: &[usize]) -> Result<GlobalArray> {
    let x = widened(x)?;
    let greatest = extreme(&x, axes, f64::NEG_INFINITY)?.astype(x.dtype())?;
    let shift = map(Op::IsFinite, [&greatest])?.select(&greatest, 0)?;
    let total = sum(&map(Op::Exp, [(&x - kept(&shift, &x, axes)?)?])?, axes)?;
    map(Op::Log, [total])? + shift
}

fn position(step: &Step, find: fn(&GlobalArray, isize) -> Result<GlobalArray>) -> Outputs {
    let x = step.input(0)?;
    let axis = step.axis(0, x.ndim())?;
    let found = match step.flag("select_last_index", false)? {
        true => from_far_end(find(&flipped(&x, axis)?, axis as isize)?, x.shape()[axis])?,
        false => find(&x, axis as isize)?,
    };
    one(if step.flag("keepdims", true)? { kept(&found, &x, &[axis]) } else { Ok(found) })
}

fn from_far_end(positions: GlobalArray, len: usize) -> Result<GlobalArray> {
    map(Op::Sub, (len as i64 - 1, positions))
}

fn cumsum(step: &Step) -> Outputs {
    let (x, exclusive, reverse) =
        (step.input(0)?, step.flag("exclusive", false)?, step.flag("reverse", false)?);
    let along = |axis: usize| {
        let turn = |x: &GlobalArray| if reverse { flipped(x, axis) } else { Ok(x.clone()) };
        let mut terms = turn(&x)?;
        if exclusive {
            let widths: Vec<_> = (0..x.ndim()).map(|it| (usize::from(it == axis), 0)).collect();
            terms = keyed(&terms.pad(widths, 0)?, axis, ..x.shape()[axis])?;
        }
        turn(&terms.cumsum(axis as isize)?)
    };
    if let Some(axis) = step.number(1)?.and_then(|axis| axis.to_integer()) {
        return one(along(resolve(axis as i64, x.ndim())?));
    }
    // The axis is known only at run time, so the sums along each are made, and one is taken.
    let each = (0..x.ndim()).map(|axis| keyed(&along(axis)?, 0, ndarray::NewAxis));
    let each = GlobalArray::concatenate(&each.collect::<Result<Vec<_>>>()?, 0)?;
    one(each.take(&step.input(1)?.reshape([0usize; 0])?, 0))
}

fn top_k(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let axis = step.axis(-1, x.ndim())?;
    let k = match step.opset {
        ..10 => step.required("k")?,
        _ => *step.required_ints(1, "K")?.first().ok_or_else(|| error!(Shape, "K is empty"))?,
    };
    let len = x.shape()[axis];
    ensure!((0..=len as i64).contains(&k), Shape, "k is {k}, but the axis has {len} entries");

    let sorted = match step.flag("largest", true)? {
        // Reversing before and after a stable sort leaves equal values with the lower position
        // first.
        true => {
            let reversed = flipped(&x, axis)?;
            let order = from_far_end(reversed.argsort(axis as isize)?, len)?;
            [flipped(&reversed.sort(axis as isize)?, axis)?, flipped(&order, axis)?]
        }
        false => [x.sort(axis as isize)?, x.argsort(axis as isize)?],
    };
    sorted.iter().map(|all| keyed(all, axis, ..k as usize)).collect()
}
