//! Operators whose data decides their result's shape. The count is read back, so they can't be
//! traced.

use tilery_global::{GlobalArray, Keep, Scan};
use tilery_tensor::{DType, Result, ensure};

use super::arrays::{check_rank, flattened, keyed, positions};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, resolve};

pub const OPERATORS: &[Operator] = &[
    op("NonZero", "", |it| match it.input(0)? {
        x if x.ndim() == 0 => one(x.flatnonzero()?.expand_dims([0])),
        x => one(GlobalArray::stack(&x.nonzero()?, 0)),
    }),
    op("Compress", "axis", |it| {
        let (x, axis) = along_axis(it)?;
        one(x.take(&it.input(1)?.flatnonzero()?, axis))
    }),
    op("Unique", "axis sorted", unique),
    op("NonMaxSuppression", "center_point_box", suppress).fixing(&[2]),
];

/// With no axis, the input is flattened.
fn along_axis(step: &Step) -> Result<(GlobalArray, isize)> {
    match (step.input(0)?, step.get("axis")?) {
        (x, Some(axis)) => resolve(axis, x.ndim()).map(|axis| (x, axis as isize)),
        (x, None) => Ok((x.ravel()?, 0)),
    }
}

fn unique(step: &Step) -> Outputs {
    let (x, axis) = along_axis(step)?;
    let slices = flattened(&x.moveaxis(axis, 0)?, 1)?;
    let mut keys =
        (0..slices.shape()[1]).map(|it| keyed(&slices, 1, it)).collect::<Result<Vec<_>>>()?;
    if keys.is_empty() {
        keys.push(GlobalArray::full(step.device(), &slices.shape()[..1], 0, DType::I32)?);
    }
    let found = GlobalArray::unique_by(&keys)?;
    let (mut first, mut inverse, mut counts) = (found.first, found.inverse, found.counts);
    if !step.flag("sorted", true)? {
        let order = first.argsort(0)?;
        (first, counts) = (first.take(&order, 0)?, counts.take(&order, 0)?);
        inverse = order.argsort(0)?.take(&inverse, 0)?;
    }
    Ok(vec![x.take(&first, axis)?, first, inverse, counts])
}

/// Each trip takes the best box that is left, in every class, and drops those that overlap it.
fn suppress(step: &Step) -> Outputs {
    let (boxes, scores) = (step.input(0)?, step.input(1)?);
    check_rank(&scores, 3..=3)?;
    let &[batch, classes, count] = scores.shape() else { unreachable!("it has three axes") };
    ensure!(
        boxes.shape() == [batch, count, 4],
        Shape,
        "the boxes {} don't suit the scores {}",
        boxes.aval(),
        scores.aval()
    );
    let most = step
        .ints(2, "the limit")?
        .and_then(|it| it.first().copied())
        .unwrap_or(0)
        .clamp(0, count as i64) as usize;
    if most == 0 || scores.size() == 0 {
        return one(GlobalArray::full(step.device(), [0, 3], 0, DType::I64));
    }
    let threshold = |position| {
        step.optional(position)?.filter(|it| it.size() == 1).map(|it| it.reshape([1])).transpose()
    };
    let most_overlap =
        threshold(3)?.map_or_else(|| GlobalArray::full(step.device(), [], 0, boxes.dtype()), Ok)?;
    let pair = |first: usize| {
        keyed(&boxes, 2, first..first + 2)?
            .expand_dims([1])?
            .broadcast_to([batch, classes, count, 2])
    };
    let (low, high) = match (pair(0)?, pair(2)?, step.flag("center_point_box", false)?) {
        (centre, size, true) => ((&centre - (&size / 2)?)?, (&centre + (&size / 2)?)?),
        (one, other, false) => (one.minimum(&other)?, one.maximum(&other)?),
    };
    let area = |low: &GlobalArray, high: &GlobalArray| (high - low)?.maximum(0)?.prod(3);
    let (areas, numbers) = (area(&low, &high)?, positions(&scores, 2)?);
    let take_best = |is_left: GlobalArray, ()| {
        let best = is_left.select(&scores, f64::NEG_INFINITY)?.argmax(Keep(2))?;
        let of_best = |corners: &GlobalArray| corners.take_along_axis(&best.expand_dims([3])?, 2);
        let shared = area(&low.maximum(of_best(&low)?)?, &high.minimum(of_best(&high)?)?)?;
        let either = ((&areas + areas.take_along_axis(&best, 2)?)? - &shared)?;
        let is_dropped = ((shared / either)?.greater(&most_overlap)? | numbers.equal(&best)?)?;
        Ok(((&is_left & (!is_dropped)?)?, vec![best.squeeze(2)?, is_left.any(2)?]))
    };
    let is_left = match threshold(4)? {
        Some(least) => scores.greater(least)?,
        None => GlobalArray::full(step.device(), scores.shape(), true, DType::Bool)?,
    };
    let (_, found) = Scan::over(()).length(most).run(step.device(), is_left, take_best)?;
    let kept = found[1].moveaxis(0, 2)?.flatnonzero()?;
    let mut columns = kept.unravel_index([batch, classes, most])?;
    columns[2] = found[0].moveaxis(0, 2)?.ravel()?.take(&kept, 0)?;
    one(GlobalArray::stack(&columns, 1))
}
