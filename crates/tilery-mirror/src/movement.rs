//! Constants, views and exchanges: which element goes where.

use ndarray::{ArrayD, ArrayViewD, Axis, Slice};
use tilery_ir::{Affine, Constant, Exchange, Piece, ValueType, View};
use tilery_tensor::{Element, IntoTensor, Result, Tensor, with_element};

use crate::Poll;

const ELEMENTS_BETWEEN_POLLS: usize = 1 << 16;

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
            rows(windows, &mut shards.iter())?.reshape(shape)
        }),
        View::Concatenate => {
            let bytes: Vec<_> = operands.iter().map(Tensor::as_bytes).collect();
            Tensor::from_bytes(result.whole().clone(), &bytes.concat())
        }
    }
}

pub(crate) fn exchange(
    exchange: &Exchange,
    types: &[&ValueType],
    operands: &[Tensor],
    result: &ValueType,
    poll: Poll,
) -> Result<Tensor> {
    with_element!(result.dtype(), T => match exchange {
        Exchange::Gather { rows: taken, .. } => rows(operands[0].view::<T>()?, &mut taken.iter()),
        Exchange::Pick { choices, .. } => {
            let scalars = operands[1..].iter().filter_map(|scalar| scalar.number(0)?.to_integer());
            let candidates = Exchange::rows(types[0].whole(), scalars)?;
            rows(operands[0].view::<T>()?, &mut choices.iter().map(|choice| candidates.at(choice)))
        }
        Exchange::Replicate(_) => replicate(&operands[0], result),
        Exchange::Pieces { pieces, fill, .. } => {
            let fill = fill.to_tensor(T::DTYPE)?.as_slice::<T>()?[0];
            let mut whole = ArrayD::from_elem(result.whole().shape(), fill);
            for piece in pieces {
                copy_piece(piece, operands[piece.operand].view()?, &mut whole, poll)?;
            }
            whole.into_raw_vec_and_offset().0.into_tensor()?.reshape(result.whole().shape())
        }
    })
}

fn replicate(data: &Tensor, result: &ValueType) -> Result<Tensor> {
    Tensor::from_bytes(result.whole().clone(), &data.as_bytes().repeat(result.shard_count()))
}

fn rows<T: Element>(
    source: ArrayViewD<T>,
    rows: &mut dyn Iterator<Item = usize>,
) -> Result<Tensor> {
    let (mut shape, mut elements) = (source.shape().to_vec(), Vec::<T>::new());
    shape[0] = 0;
    for row in rows {
        elements.extend(source.index_axis(Axis(0), row));
        shape[0] += 1;
    }
    elements.into_tensor()?.reshape(shape)
}

fn copy_piece<T: Element>(
    piece: &Piece,
    source: ArrayViewD<T>,
    whole: &mut ArrayD<T>,
    poll: Poll,
) -> Result<()> {
    if piece.extents.contains(&0) {
        return Ok(());
    }
    let mut point = vec![0; piece.extents.len()];
    let (mut from, mut to) = (vec![0; piece.from.len()], vec![0; piece.to.len()]);
    for count in 0.. {
        if count % ELEMENTS_BETWEEN_POLLS == 0 {
            poll()?;
        }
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
    Ok(())
}

fn locate(coordinates: &[Affine], point: &[usize], index: &mut [usize]) {
    for (Affine { offset, steps }, index) in coordinates.iter().zip(index) {
        let terms = steps.iter().zip(point).map(|(&step, &at)| step * at as i64);
        *index = (offset + terms.sum::<i64>()) as usize;
    }
}
