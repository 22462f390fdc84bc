//! Reductions, running sums and the largest elements.

use tilery_global::{Axes, GlobalArray, nn};
use tilery_tensor::{DType, Result, ensure, error};

use super::arrays::{keyed, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, resolve, resolve_all};

type Reduce = fn(&GlobalArray, Reduced) -> Result<GlobalArray>;

/// The axes of a reduction, and its attribute `keepdims`.
struct Reduced {
    axes: Vec<usize>,
    are_kept: bool,
}

impl Axes for Reduced {
    fn resolve(self, _: &[usize]) -> Result<Vec<usize>> {
        Ok(self.axes)
    }

    fn are_kept(&self) -> bool {
        self.are_kept
    }
}

const fn reduction(name: &'static str, lower: fn(&Step) -> Outputs) -> Operator {
    op(name, "axes keepdims noop_with_empty_axes", lower).fixing(&[1])
}

pub const OPERATORS: &[Operator] = &[
    reduction("ReduceSum", |it| reduce(it, GlobalArray::sum)),
    reduction("ReduceSumSquare", |it| reduce(it, |x, axes| x.square()?.sum(axes))),
    reduction("ReduceL1", |it| reduce(it, |x, axes| x.abs()?.sum(axes))),
    reduction("ReduceL2", |it| reduce(it, |x, axes| x.norm(2.0, axes))),
    reduction("ReduceLogSum", |it| reduce(it, |x, axes| widened(x)?.sum(axes)?.log())),
    reduction("ReduceLogSumExp", |it| reduce(it, |x, axes| nn::logsumexp(&widened(x)?, axes))),
    reduction("ReduceProd", |it| reduce(it, GlobalArray::prod)),
    reduction("ReduceMean", |it| reduce(it, GlobalArray::mean)),
    reduction("ReduceMin", |it| reduce(it, |x, axes| extreme(x, axes, f64::INFINITY))),
    reduction("ReduceMax", |it| reduce(it, |x, axes| extreme(x, axes, f64::NEG_INFINITY))),
    op("ArgMax", "axis keepdims select_last_index", |it| position(it, GlobalArray::argmax)),
    op("ArgMin", "axis keepdims select_last_index", |it| position(it, GlobalArray::argmin)),
    op("CumSum", "exclusive reverse", |it| running(it, GlobalArray::cumsum, 0)),
    op("CumProd", "exclusive reverse", |it| running(it, GlobalArray::cumprod, 1)),
    op("LogCumSumExp", "axis", running_log_sum),
    op("TopK", "axis k largest sorted", top_k).fixing(&[1]),
];

fn reduce(step: &Step, reduce: Reduce) -> Outputs {
    let (x, axes) = (step.input(0)?, step.ints(1, "axes")?.filter(|axes| !axes.is_empty()));
    let none = step.flag("noop_with_empty_axes", false)?.then(Vec::new);
    let axes = resolve_all(axes.or(none), x.ndim())?;
    one(reduce(&x, Reduced { axes, are_kept: step.flag("keepdims", true)? })?.astype(x.dtype()))
}

/// The minimum or the maximum, by which infinity that of nothing is.
fn extreme(x: &GlobalArray, reduced: Reduced, of_nothing: f64) -> Result<GlobalArray> {
    match (reduced.axes.iter().any(|&axis| x.shape()[axis] == 0), of_nothing > 0.0) {
        (true, is_min) => {
            // Converting an infinity to an integer saturates.
            let value = if x.dtype() == DType::Bool { f64::from(is_min) } else { of_nothing };
            x.astype(DType::F64)?.sum(reduced)? + value
        }
        (false, true) => x.min(reduced),
        (false, false) => x.max(reduced),
    }
}

fn position(step: &Step, find: Reduce) -> Outputs {
    let x = step.input(0)?;
    let axis = step.axis(0, x.ndim())?;
    let reduced = Reduced { axes: vec![axis], are_kept: step.flag("keepdims", true)? };
    one(match step.flag("select_last_index", false)? {
        true => find(&x.flip(axis as isize)?, reduced)?.affine(-1, x.shape()[axis] as i64 - 1),
        false => find(&x, reduced),
    })
}

/// Each round adds the sums that lie twice as far back, so no term is scaled by a distant maximum.
fn running_log_sum(step: &Step) -> Outputs {
    let mut sums = widened(&step.input(0)?)?;
    let axis = step.axis(0, sums.ndim())?;
    let len = sums.shape()[axis];
    for back in (0..usize::BITS).map(|it| 1 << it).take_while(|&it| it < len) {
        let widths: Vec<_> =
            (0..sums.ndim()).map(|it| (if it == axis { back } else { 0 }, 0)).collect();
        sums = sums.logaddexp(keyed(&sums, axis, ..len - back)?.pad(widths, f64::NEG_INFINITY)?)?;
    }
    one(sums.astype(step.ty(0)?.dtype()))
}

fn running(
    step: &Step,
    scan: fn(&GlobalArray, isize) -> Result<GlobalArray>,
    identity: i32,
) -> Outputs {
    let (x, exclusive, reverse) =
        (step.input(0)?, step.flag("exclusive", false)?, step.flag("reverse", false)?);
    let along = |axis: usize| {
        let turn = |x: &GlobalArray| if reverse { x.flip(axis as isize) } else { Ok(x.clone()) };
        let mut terms = turn(&x)?;
        if exclusive {
            let widths: Vec<_> = (0..x.ndim()).map(|it| (usize::from(it == axis), 0)).collect();
            terms = keyed(&terms.pad(widths, identity)?, axis, ..x.shape()[axis])?;
        }
        turn(&scan(&terms, axis as isize)?)
    };
    if let Some(axis) = step.number(1)?.and_then(|axis| axis.to_integer()) {
        return one(along(resolve(axis as i64, x.ndim())?));
    }
    // The axis is known only at run time, so the sums along each are made, and one is taken.
    let each = GlobalArray::stack(&(0..x.ndim()).map(along).collect::<Result<Vec<_>>>()?, 0)?;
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

    let is_largest = step.flag("largest", true)?;
    let oriented = |x: GlobalArray| match x.dtype().is_float() {
        _ if is_largest => Ok(x),
        true => -x,
        false => !x,
    };
    // The two zeros are a tie here, so -0 becomes +0.
    let x = if x.dtype().is_float() { (x + 0)? } else { x };
    let [values, positions] = nn::top_k(&oriented(x)?, k as usize, axis as isize)?;
    let values = oriented(values)?;
    Ok(vec![values, positions.astype(DType::I64)?])
}
