//! Operators that index by an array.

use tilery_algorithms::{Scatter, ScatterReduction, scatter_reduce};
use tilery_global::{GlobalArray, Key};
use tilery_ir::op::Op;
use tilery_tensor::{DType, Result, ensure, error};

use super::arrays::{check_rank, flattened, keyed, map, positions};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::Step;

pub const OPERATORS: &[Operator] = &[
    op("Gather", "axis", gather),
    op("GatherElements", "axis", gather_elements),
    op("GatherND", "batch_dims", gather_slices),
    op("ScatterElements", "axis reduction", scatter_elements),
    op("Scatter", "axis", scatter_elements),
    op("ScatterND", "reduction", scatter_slices),
    op("OneHot", "axis", one_hot).fixing(&[1]),
];

fn gather(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let axis = step.axis(0, x.ndim())?;
    match step.number(1)?.and_then(|index| index.to_integer()?.try_into().ok()) {
        Some::<isize>(index) if step.ty(1)?.ndim() == 0 => one(keyed(&x, axis, index)),
        _ => one(x.take(&step.input(1)?, axis as isize)),
    }
}

/// The attribute `axis`, along which each index picks one element from a lane of its own.
fn lane_axis(step: &Step, x: &GlobalArray, indices: &GlobalArray) -> Result<usize> {
    let axis = step.axis(0, x.ndim())?;
    let within = |it: usize| it == axis || indices.shape()[it] <= x.shape()[it];
    ensure!(
        indices.ndim() == x.ndim() && (0..x.ndim()).all(within),
        Shape,
        "the indices {} don't suit {}",
        indices.aval(),
        x.aval()
    );
    Ok(axis)
}

fn gather_elements(step: &Step) -> Outputs {
    let (x, indices) = (step.input(0)?, step.input(1)?);
    let axis = lane_axis(step, &x, &indices)?;
    let lanes = |it| if it == axis { Key::from(..) } else { Key::from(..indices.shape()[it]) };
    let lanes: Vec<_> = (0..x.ndim()).map(lanes).collect();
    one(x.index(lanes)?.take_along_axis(&indices, axis as isize))
}

/// An array of coordinates for each leading axis of `x`: those of the batch, and then those that
/// the last axis of `indices` lists.
fn coordinates(x: &GlobalArray, indices: &GlobalArray, batch: usize) -> Result<Vec<GlobalArray>> {
    check_rank(indices, batch.saturating_add(1)..)?;
    let last = indices.ndim() - 1;
    let depth = batch + indices.shape()[last];
    ensure!(
        depth <= x.ndim() && depth > batch && indices.shape()[..batch] == x.shape()[..batch],
        Shape,
        "the indices {} don't suit {}",
        indices.aval(),
        x.aval()
    );
    let coordinate = |axis: usize| match axis.checked_sub(batch) {
        Some(entry) => keyed(indices, last, entry),
        None => keyed(&positions(indices, axis)?, last, 0),
    };
    (0..depth).map(coordinate).collect()
}

fn gather_slices(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let keys = coordinates(&x, &step.input(1)?, step.get_or("batch_dims", 0usize)?)?;
    one(x.index(keys.iter().map(Key::from).collect::<Vec<_>>()))
}

fn scatter_elements(step: &Step) -> Outputs {
    let (x, indices) = (step.input(0)?, step.input(1)?);
    ensure!(
        step.ty(2)?.shape() == indices.shape(),
        Shape,
        "the updates {} don't suit the indices {}",
        step.ty(2)?,
        indices.aval()
    );
    let axis = lane_axis(step, &x, &indices)?;
    let coordinate = |it| if it == axis { Ok(indices.clone()) } else { positions(&indices, it) };
    scatter(step, &x, &(0..x.ndim()).map(coordinate).collect::<Result<Vec<_>>>()?)
}

fn scatter_slices(step: &Step) -> Outputs {
    let x = step.input(0)?;
    scatter(step, &x, &coordinates(&x, &step.input(1)?, 0)?)
}

/// Folds the updates into the slices of `x` that have these leading coordinates.
fn scatter(step: &Step, x: &GlobalArray, coordinates: &[GlobalArray]) -> Outputs {
    let reduction = match step.choice("reduction", &["none", "add", "mul", "max", "min", "mean"])? {
        "add" => ScatterReduction::Sum,
        name => name.parse()?,
    };
    let rows = GlobalArray::ravel_multi_index(coordinates, x.shape().to_vec())?.ravel()?;
    let numeric = if x.dtype() == DType::Bool { DType::U32 } else { x.dtype() };
    let matrix = flattened(&x.astype(numeric)?, coordinates.len())?;
    let updates = step.input(2)?.astype(numeric)?.reshape([rows.size(), matrix.shape()[1]])?;
    let options = Scatter::new(reduction).axis(0).initial(&matrix);
    one(scatter_reduce(&updates, &rows, &options)?
        .released()?
        .reshape(x.shape())?
        .astype(x.dtype()))
}

fn one_hot(step: &Step) -> Outputs {
    let (indices, values) = (step.input(0)?.astype(DType::I64)?, step.input(2)?.reshape([2])?);
    let depth = step.numbers(1)?.and_then(|it| it.first().map(|depth| depth.to_f64()));
    let depth = depth
        .filter(|&depth| depth >= 0.0)
        .ok_or_else(|| error!(Shape, "the depth is missing or negative"))? as usize;
    let axis = step.axis(-1, indices.ndim() + 1)?;
    let classes =
        GlobalArray::arange(step.device(), depth, DType::I64)?.along(axis, indices.ndim() + 1)?;
    let from_start = map(Op::Lt, (&indices, 0))?.select((&indices + depth)?, &indices)?;
    let is_hot = from_start.expand_dims([axis as isize])?.equal(classes)?;
    one(is_hot.select(keyed(&values, 0, 1)?, keyed(&values, 0, 0)?))
}
