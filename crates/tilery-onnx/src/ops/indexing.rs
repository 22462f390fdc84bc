//! Operators that index by an array. Each works out positions in a flattened array.

use ndarray::NewAxis;
use tilery_algorithms::{Scatter, ScatterReduction, scatter_reduce};
use tilery_global::GlobalArray;
use tilery_ir::op::Op;
use tilery_tensor::{DType, Result, ensure, error};

use super::arrays::{along, check_rank, flattened, keyed, map, positions};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::Step;

pub const OPERATORS: &[Operator] = &[
    op("Gather", "axis", gather),
    op("GatherElements", "axis", |it| {
        let (x, indices) = (it.input(0)?, it.input(1)?);
        one(x.reshape([x.size()])?.take(&elements(it, &x, &indices)?, 0))
    }),
    op("GatherND", "batch_dims", gather_slices),
    op("ScatterElements", "axis reduction", scatter_elements),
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

/// The row-major position in `shape` of the elements with these coordinates, which broadcast.
fn raveled(
    coordinates: impl Iterator<Item = Result<GlobalArray>>,
    shape: &[usize],
) -> Result<GlobalArray> {
    let mut position = None;
    for (coordinate, &len) in coordinates.zip(shape) {
        position = Some(match position {
            Some(outer) => map(Op::ScaledAdd, (coordinate?, outer, len))?,
            None => coordinate?,
        });
    }
    position.ok_or_else(|| error!(Shape, "the indices have no coordinates"))
}

/// Indices counted from the start, as `i64`. One that is out of range fails the run.
fn checked(indices: &GlobalArray, len: usize) -> Result<GlobalArray> {
    GlobalArray::arange(indices.device(), len, DType::I64)?.take(indices, 0)
}

/// The positions in `x` of elements that have the indices' own coordinates, but for that on the
/// axis.
fn elements(step: &Step, x: &GlobalArray, indices: &GlobalArray) -> Result<GlobalArray> {
    let axis = step.axis(0, x.ndim())?;
    let within = |it: usize| it == axis || indices.shape()[it] <= x.shape()[it];
    ensure!(
        indices.ndim() == x.ndim() && (0..x.ndim()).all(within),
        Shape,
        "the indices {} don't suit {}",
        indices.aval(),
        x.aval()
    );
    let coordinate =
        |it| if it == axis { checked(indices, x.shape()[it]) } else { positions(indices, it) };
    raveled((0..x.ndim()).map(coordinate), x.shape())
}

/// The rows that `indices` name when `x` is a matrix, and the number of its axes that make the
/// rows.
fn slices(x: &GlobalArray, indices: &GlobalArray, batch: usize) -> Result<(GlobalArray, usize)> {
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
        Some(entry) => checked(&keyed(indices, last, entry)?, x.shape()[axis]),
        None => keyed(&positions(indices, axis)?, last, 0),
    };
    Ok((raveled((0..depth).map(coordinate), x.shape())?, depth))
}

fn gather_slices(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let (rows, depth) = slices(&x, &step.input(1)?, step.get_or("batch_dims", 0usize)?)?;
    one(flattened(&x, depth)?.take(&rows, 0)?.reshape([rows.shape(), &x.shape()[depth..]].concat()))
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
    scatter(step, &x, &elements(step, &x, &indices)?, x.ndim())
}

fn scatter_slices(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let (rows, depth) = slices(&x, &step.input(1)?, 0)?;
    scatter(step, &x, &rows, depth)
}

/// Folds the updates into some rows of the matrix whose rows are the first `depth` axes of `x`.
fn scatter(step: &Step, x: &GlobalArray, rows: &GlobalArray, depth: usize) -> Outputs {
    let reduction = match step.choice("reduction", &["none", "add", "mul", "max", "min", "mean"])? {
        "add" => ScatterReduction::Sum,
        name => name.parse()?,
    };
    let numeric = if x.dtype() == DType::Bool { DType::U32 } else { x.dtype() };
    let matrix = flattened(&x.astype(numeric)?, depth)?;
    let updates = step.input(2)?.astype(numeric)?.reshape([rows.size(), matrix.shape()[1]])?;
    let options = Scatter::new(reduction).axis(0).initial(&matrix);
    one(scatter_reduce(&updates, &rows.reshape([rows.size()])?, &options)?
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
        along(&GlobalArray::arange(step.device(), depth, DType::I64)?, axis, indices.ndim() + 1)?;
    let from_start = map(Op::Lt, (&indices, 0))?.select((&indices + depth)?, &indices)?;
    let is_hot = map(Op::Eq, (keyed(&from_start, axis, NewAxis)?, classes))?;
    one(is_hot.select(keyed(&values, 0, 1)?, keyed(&values, 0, 0)?))
}
