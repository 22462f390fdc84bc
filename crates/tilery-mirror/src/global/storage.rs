//! Between a whole array and its carrier, one element or one row at a time.

use ndarray::{Dimension, indices};
use tilery_ir::ValueType;
use tilery_ir::global::{Layout, ViewChain, ViewMap};
use tilery_tensor::{Number, Result, Shape, Tensor, TensorType, stop_point};

/// The array of type `ty` that `carrier` holds.
pub(super) fn load(ty: &ValueType, carrier: &Tensor) -> Result<Tensor> {
    let Some(form) = ty.form() else { return Ok(carrier.clone()) };
    let (views, width) = (&form.views, ty.dtype().width());
    let stored = match &form.layout {
        Some(layout) if layout.tiles().len() > 1 => {
            Tensor::filled(TensorType::new(ty.dtype(), &views.stored)?, |whole| {
                for_each_row(layout, &views.stored, |in_blocks, in_whole, len| {
                    copy(width, len, (carrier.as_bytes(), in_blocks), (whole, in_whole));
                });
                Ok(())
            })?
        }
        _ => carrier.clone(),
    };
    if views.chain.iter().all(|view| view.map == ViewMap::Reshape) {
        return stored.reshape(views.shape());
    }
    Tensor::filled(ty.whole().clone(), |seen| {
        for position in 0..ty.whole().size() {
            copy(width, 1, (stored.as_bytes(), stored_position(views, position)), (seen, position));
        }
        Ok(())
    })
}

/// The carrier of `whole`, as an array of type `ty`.
pub(super) fn store(ty: &ValueType, whole: Tensor) -> Result<Tensor> {
    let Some(form) = ty.form() else { return Ok(whole) };
    let (views, width) = (&form.views, ty.dtype().width());
    let stored = match views.is_empty() {
        true => whole,
        false => Tensor::filled(TensorType::new(ty.dtype(), &views.stored)?, |stored| {
            stored.fill(0);
            for position in 0..ty.whole().size() {
                let target = stored_position(views, position);
                copy(width, 1, (whole.as_bytes(), position), (stored, target));
            }
            Ok(())
        })?,
    };
    match &form.layout {
        Some(layout) => cut(&stored, layout, form.carrier.whole(), form.padding),
        None => Ok(stored),
    }
}

/// The blocks of `whole`, as a tensor of type `blocks`. The default padding is zeros.
pub(super) fn cut(
    whole: &Tensor,
    layout: &Layout,
    blocks: &TensorType,
    padding: Option<Number>,
) -> Result<Tensor> {
    if layout.tiles().len() == 1 {
        return whole.reshape(blocks.shape());
    }
    let padding = padding.unwrap_or(Number::Int(0)).to_tensor(whole.dtype())?;
    let width = whole.dtype().width();
    Tensor::filled(blocks.clone(), |blocks| {
        for position in 0..blocks.len() / width {
            copy(width, 1, (padding.as_bytes(), 0), (blocks, position));
        }
        for_each_row(layout, whole.shape(), |in_blocks, in_whole, len| {
            copy(width, len, (whole.as_bytes(), in_whole), (blocks, in_blocks));
        });
        Ok(())
    })
}

fn copy(width: usize, len: usize, source: (&[u8], usize), target: (&mut [u8], usize)) {
    stop_point(len);
    let bytes = len * width;
    target.0[target.1 * width..][..bytes].copy_from_slice(&source.0[source.1 * width..][..bytes]);
}

/// Visits each row of each block, without its padding: where it starts among the blocks, where it
/// starts in the whole array, and its length. The first copy of a block is visited last.
fn for_each_row(layout: &Layout, shape: &[usize], mut visit: impl FnMut(usize, usize, usize)) {
    if shape.contains(&0) {
        return;
    }
    let (mesh, block) = (layout.mesh().shape(), layout.block_shape(shape));
    let (row_len, row_grid) = block.split_last().map_or((1, &[][..]), |(&len, grid)| (len, grid));
    for shard in (0..layout.tiles().len()).rev() {
        let place = unravel(shard, mesh);
        let part =
            |axis: usize| layout.splits[axis].iter().fold(0, |it, &m| it * mesh[m] + place[m]);
        let corner: Vec<_> = (0..shape.len()).map(|axis| part(axis) * block[axis]).collect();
        for (row, within) in indices(row_grid).into_iter().enumerate() {
            let mut first = corner.clone();
            first.iter_mut().zip(within.slice()).for_each(|(at, offset)| *at += offset);
            if first.iter().zip(shape).all(|(at, len)| at < len) {
                let left = first.last().zip(shape.last()).map_or(1, |(at, len)| len - at);
                let in_blocks = shard * block.iter().product::<usize>() + row * row_len;
                visit(in_blocks, ravel(first, shape), left.min(row_len));
            }
        }
    }
}

/// Where the element at a row-major `position` of the view lies in the stored array.
fn stored_position(views: &ViewChain, position: usize) -> usize {
    views.chain.iter().enumerate().rev().fold(position, |position, (depth, view)| {
        let ViewMap::Strided(coords) = &view.map else { return position };
        let seen = unravel(position, &view.shape);
        let source = coords.iter().map(|coord| {
            let terms = seen.iter().enumerate().map(|(axis, &at)| coord.step(axis) * at as i64);
            (coord.offset + terms.sum::<i64>()) as usize
        });
        ravel(source, views.source_shape(depth))
    })
}

fn ravel(coordinates: impl IntoIterator<Item = usize>, shape: &[usize]) -> usize {
    coordinates.into_iter().zip(shape).fold(0, |position, (at, len)| position * len + at)
}

fn unravel(mut position: usize, shape: &[usize]) -> Shape {
    let mut coordinates = Shape::from(shape);
    for at in coordinates.iter_mut().rev() {
        (*at, position) = (position % *at, position / *at);
    }
    coordinates
}
