//! Operators that rearrange data in a fixed way. Most are lazy views.

use ndarray::Slice;
use tilery_global::{AnyTerm, GlobalArray, IntoGlobal, PadMode};
use tilery_ir::op::Op;
use tilery_tensor::{DType, IntoTensor, MAX_RANK, Number, Tuple, ensure, error};

use super::arrays::{check_rank, flattened, keyed, map, positions, signed};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, lengths, resolve, resolve_all};

pub const OPERATORS: &[Operator] = &[
    op("Shape", "start end", shape).not_reading(&[0]),
    op("Size", "", |it| one(it.constant(it.ty(0)?.size() as i64))).not_reading(&[0]),
    op("Concat", "axis", |it| {
        one(GlobalArray::concatenate(&it.all_inputs()?, it.required::<i64>("axis")? as isize))
    }),
    op("Slice", "starts ends axes", slice).fixing(&[1, 2, 3, 4]),
    op("Split", "axis num_outputs split", split).fixing(&[1]),
    op("Pad", "mode pads value", pad).fixing(&[1, 3]),
    op("Transpose", "perm", |it| match (it.input(0)?, it.get::<Vec<i64>>("perm")?) {
        (x, None) => Ok(vec![x.t()]),
        (x, order) => one(x.transpose(signed(&resolve_all(order, x.ndim())?))),
    }),
    op("Squeeze", "axes", squeeze).fixing(&[1]),
    op("Unsqueeze", "axes", unsqueeze).fixing(&[1]),
    op("Reshape", "allowzero", reshape).fixing(&[1]),
    op("Flatten", "axis", |it| {
        let (x, axis) = (it.input(0)?, it.get_or::<i64>("axis", 1)?);
        one(flattened(&x, resolve(axis, x.ndim() + usize::from(axis >= 0))?))
    }),
    op("Tile", "", tile).fixing(&[1]),
    op("Expand", "", expand).fixing(&[1]),
    op("Trilu", "upper", triangle),
];

fn shape(step: &Step) -> Outputs {
    let shape = step.ty(0)?.shape();
    let rank = shape.len() as i64;
    let bound = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let kept = shape.get(bound(step.get_or("start", 0)?)..bound(step.get_or("end", rank)?));
    one(step.constant(kept.unwrap_or_default().iter().map(|&len| len as i64).collect::<Vec<_>>()))
}

fn slice(step: &Step) -> Outputs {
    let mut x = step.input(0)?;
    let (starts, ends) = (step.required_ints(1, "starts")?, step.required_ints(2, "ends")?);
    let axes = step.ints(3, "axes")?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = step.ints(4, "steps")?.unwrap_or_else(|| vec![1; starts.len()]);
    ensure!(
        [ends.len(), axes.len(), steps.len()] == [starts.len(); 3] && !steps.contains(&0),
        Shape,
        "its starts, ends, axes and steps differ in length, or a step is 0"
    );
    for (at, axis) in resolve_all(Some(axes), x.ndim())?.into_iter().enumerate() {
        let len = x.shape()[axis] as i64;
        let [start, end] = [starts[at], ends[at]].map(|it| if it < 0 { it + len } else { it });
        let (low, high) = match steps[at] {
            1.. => (start.clamp(0, len), end.clamp(0, len)),
            _ => (end.clamp(-1, len - 1) + 1, start.max(0).min(len - 1) + 1),
        };
        x = keyed(&x, axis, Slice::new(low as isize, Some(high as isize), steps[at] as isize))?;
    }
    Ok(vec![x])
}

fn split(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let (axis, count) = (step.axis(0, x.ndim())?, step.output_names.len());
    let len = x.shape()[axis];
    let sizes = match step.ints(1, "split")? {
        Some(sizes) => lengths(&sizes)?,
        None => {
            let most = len.div_ceil(count);
            (0..count).map(|part| most.min(len.saturating_sub(part * most))).collect()
        }
    };
    ensure!(
        sizes.len() == count && sizes.iter().copied().fold(0, usize::saturating_add) == len,
        Shape,
        "{len} entries can't be split as {} into {count} outputs",
        Tuple(&sizes)
    );
    let cuts = sizes[..count - 1].iter().scan(0, |end, &size| {
        *end += size as isize;
        Some(*end)
    });
    x.split_at(cuts.collect::<Vec<_>>(), axis as isize)
}

fn pad(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let (pads, axes) =
        (step.required_ints(1, "pads")?, resolve_all(step.ints(3, "axes")?, x.ndim())?);
    ensure!(
        pads.len() == 2 * axes.len(),
        Shape,
        "the pads {} don't suit {} axes",
        Tuple(&pads),
        axes.len()
    );
    // A negative amount crops.
    let [widths, crops] = [1, -1].map(|sign| {
        let amount = |at: usize| pads[at].saturating_mul(sign).max(0) as usize;
        let ends = |at: usize| (amount(at), amount(axes.len() + at));
        let of_axis = |axis| axes.iter().position(|&it| it == axis).map_or((0, 0), ends);
        (0..x.ndim()).map(of_axis).collect::<Vec<_>>()
    });
    let cropped = |x: GlobalArray| {
        crops.iter().enumerate().try_fold(x, |x, (axis, &(low, high))| {
            keyed(&x, axis, low..x.shape()[axis].saturating_sub(high))
        })
    };

    let mode = match step.choice("mode", &["constant", "edge", "reflect", "wrap"])? {
        "edge" => Some(PadMode::Edge),
        "reflect" => Some(PadMode::Reflect),
        "wrap" => Some(PadMode::Wrap),
        _ => None,
    };
    if let Some(mode) = mode {
        return one(cropped(x)?.pad_with(widths, mode));
    }
    let value = match step.has_input(2) {
        true => step.term(2, x.aval())?,
        false => {
            // It is converted as a cast would, so it may become an infinity.
            let value = step.float("value", 0.0)?.into_tensor()?.into_global(step.folder)?;
            AnyTerm::Number(
                value.astype(x.dtype())?.to_tensor()?.number(0).unwrap_or(Number::Int(0)),
            )
        }
    };
    if let AnyTerm::Number(number) = value {
        return one(cropped(x.pad(widths, number)?));
    }
    let is_data = GlobalArray::full(step.device(), x.shape(), true, DType::Bool)?;
    one(cropped(is_data.pad(&widths, false)?.select(x.pad(&widths, 0)?, value)?))
}

fn squeeze(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let axes = match step.ints(1, "axes")? {
        None => (0..x.ndim()).filter(|&axis| x.shape()[axis] == 1).collect(),
        given => resolve_all(given, x.ndim())?,
    };
    one(x.squeeze(signed(&axes)))
}

fn unsqueeze(step: &Step) -> Outputs {
    let (x, axes) = (step.input(0)?, step.required_ints(1, "axes")?);
    let rank = x.ndim() + axes.len();
    ensure!(rank <= MAX_RANK, Limit, "the result has {rank} axes, and the limit is {MAX_RANK}");
    one(x.expand_dims(signed(&resolve_all(Some(axes), rank)?)))
}

fn reshape(step: &Step) -> Outputs {
    let (x, mut shape) = (step.input(0)?, step.required_ints(1, "shape")?);
    if !step.flag("allowzero", false)? {
        for (axis, len) in shape.iter_mut().enumerate().filter(|(_, len)| **len == 0) {
            *len = *x
                .shape()
                .get(axis)
                .ok_or_else(|| error!(Shape, "{} has no axis {axis} to copy", x.aval()))?
                as i64;
        }
    }
    one(x.reshape(shape))
}

fn tile(step: &Step) -> Outputs {
    let (x, repeats) = (step.input(0)?, lengths(&step.required_ints(1, "repeats")?)?);
    ensure!(
        repeats.len() == x.ndim(),
        Shape,
        "the repeats {} don't suit {}",
        Tuple(&repeats),
        x.aval()
    );
    one(x.tile(repeats))
}

/// Unlike a plain broadcast, a length of 1 in the shape keeps the input's.
fn expand(step: &Step) -> Outputs {
    let (x, given) = (step.input(0)?, lengths(&step.required_ints(1, "shape")?)?);
    let mut shape = [vec![1; x.ndim().saturating_sub(given.len())], given].concat();
    let pairs = shape.iter_mut().rev().zip(x.shape().iter().rev());
    pairs.filter(|(len, _)| **len == 1).for_each(|(len, &own)| *len = own);
    one(x.broadcast_to(shape))
}

fn triangle(step: &Step) -> Outputs {
    let x = step.input(0)?;
    check_rank(&x, 2..)?;
    let is_upper = step.flag("upper", true)?;
    let known = if step.has_input(1) { step.number(1)? } else { Some(0.into()) };
    if let Some(k) = known.and_then(|k| k.to_integer()?.try_into().ok()) {
        return one(if is_upper { x.triu(k) } else { x.tril(k) });
    }
    // The diagonal is known only at run time.
    let above = (positions(&x, x.ndim() - 1)? - positions(&x, x.ndim() - 2)?)?;
    one(map(if is_upper { Op::Ge } else { Op::Le }, (above, step.input(1)?))?.select(x, 0))
}
