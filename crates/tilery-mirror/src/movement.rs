//! Constants, views and exchanges: which element goes where.

use ndarray::{ArrayD, ArrayViewD, Axis, Slice};
use tilery_ir::{Affine, Constant, Exchange, Piece, Table, ValueType, View};
use tilery_tensor::{Element, IntoTensor, Result, Tensor, stop_point, with_element};

use crate::arrays::{collect, copy, filled};

pub(crate) fn constant(constant: &Constant, result: &ValueType) -> Result<Tensor> {
    match constant {
        Constant::Host(data) | Constant::Everywhere(data) | Constant::Sharded(data, _) => {
            Ok(data.clone())
        }
        Constant::Replicated(data, _) => replicate(data, result),
    }
}

pub(crate) fn view(view: &View, operands: &[Tensor], result: &ValueType) -> Result<Tensor> {
    let shape = result.whole().shape();
    match view {
        View::Reshape(_) => operands[0].reshape(shape),
        View::Slice { shards, window, .. } => with_element!(result.dtype(), T => {
            let mut windows = operands[0].view::<T>()?;
            for (axis, range) in window.iter().enumerate() {
                windows.slice_axis_inplace(Axis(axis + 1), Slice::from(range.clone()));
            }
            rows(windows, &mut shards.iter(), result)
        }),
        View::Concatenate => joined(operands, result),
    }
}

pub(crate) fn exchange(
    exchange: &Exchange,
    types: &[&ValueType],
    operands: &[Tensor],
    result: &ValueType,
) -> Result<Tensor> {
    with_element!(result.dtype(), T => match exchange {
        Exchange::Gather { rows: taken, .. } => rows(operands[0].view::<T>()?, &mut taken.iter(), result),
        Exchange::Pick { choices, .. } => {
            let scalars = operands[1..].iter().filter_map(|scalar| scalar.number(0)?.to_integer());
            let candidates = Exchange::rows(types[0].whole(), scalars)?;
            let mut taken = choices.iter().map(|choice| candidates.at(choice));
            rows(operands[0].view::<T>()?, &mut taken, result)
        }
        Exchange::Replicate(_) => replicate(&operands[0], result),
        Exchange::Take { table, fill, .. } => {
            let (source, row) = (operands[0].as_slice::<T>()?, table.row_size(result));
            let fill = fill.to_tensor(T::DTYPE)?.as_slice::<T>()?[0];
            let elements = table.origins().iter().flat_map(|&origin| {
                (0..row).map(move |at| match origin {
                    Table::FILLED => fill,
                    _ => source[origin as usize * row + at],
                })
            });
            collect(result.whole().shape(), elements)?.into_tensor()
        }
        Exchange::Pieces { pieces, fill, .. } => {
            let fill = fill.to_tensor(T::DTYPE)?.as_slice::<T>()?[0];
            let mut whole = filled(result.whole().shape(), fill)?;
            for piece in pieces {
                copy_piece(piece, operands[piece.operand].view()?, &mut whole);
            }
            whole.into_tensor()
        }
    })
}

fn replicate(data: &Tensor, result: &ValueType) -> Result<Tensor> {
    joined(std::iter::repeat_n(data, result.shard_count()), result)
}

/// The elements of `parts`, one after another.
fn joined<'a>(parts: impl IntoIterator<Item = &'a Tensor>, result: &ValueType) -> Result<Tensor> {
    Tensor::filled(result.whole().clone(), |whole| {
        let mut start = 0;
        for part in parts {
            copy(part.as_bytes(), &mut whole[start..])?;
            start += part.ty().nbytes();
        }
        Ok(())
    })
}

fn rows<T: Element>(
    source: ArrayViewD<T>,
    rows: &mut dyn Iterator<Item = usize>,
    result: &ValueType,
) -> Result<Tensor> {
    let elements = rows.flat_map(|row| source.index_axis(Axis(0), row));
    collect(result.whole().shape(), elements.copied())?.into_tensor()
}

fn copy_piece<T: Element>(piece: &Piece, source: ArrayViewD<T>, whole: &mut ArrayD<T>) {
    if piece.extents.contains(&0) {
        return;
    }
    let mut point = vec![0; piece.extents.len()];
    let (mut from, mut to) = (vec![0; piece.from.len()], vec![0; piece.to.len()]);
    loop {
        stop_point(1);
        locate(&piece.from, &point, &mut from);
        locate(&piece.to, &point, &mut to);
        whole[&to[..]] = source[&from[..]];

        // Count on, as an odometer does.
        let Some(digit) = (0..point.len()).rfind(|&at| point[at] + 1 < piece.extents[at]) else {
            break;
        };
        point[digit] += 1;
        point[digit + 1..].fill(0);
    }
}

fn locate(coordinates: &[Affine], point: &[usize], index: &mut [usize]) {
    for (Affine { offset, steps }, index) in coordinates.iter().zip(index) {
        let terms = steps.iter().zip(point).map(|(&step, &at)| step * at as i64);
        *index = (offset + terms.sum::<i64>()) as usize;
    }
}
