//! Concatenation, padding and updates, each of which is one exchange.

use tilery_collectives::assemble;
use tilery_ir::Piece;
use tilery_ir::global::ShardingHints;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{Number, Result};

use crate::GlobalArray;
use crate::fetch::{Window, fetch};
use crate::plan::{Read, ShardingRule};

pub(super) fn concatenate(arrays: &[GlobalArray], axis: usize) -> Result<GlobalArray> {
    let mut shape = arrays[0].shape().to_vec();
    shape[axis] = 0;
    let mut parts = Vec::new();
    for array in arrays {
        let mut corner = vec![0; shape.len()];
        corner[axis] = shape[axis];
        parts.push((array, corner));
        shape[axis] += array.shape()[axis];
    }
    paste(&parts, &shape, Number::Int(0))
}

pub(super) fn pad(x: &GlobalArray, widths: &[(usize, usize)], fill: Number) -> Result<GlobalArray> {
    let grown = x.shape().iter().zip(widths).map(|(len, (before, after))| before + len + after);
    let corner = widths.iter().map(|&(before, _)| before).collect();
    paste(&[(x, corner)], &grown.collect::<Vec<_>>(), fill)
}

pub(super) fn update(
    x: &GlobalArray,
    update: &GlobalArray,
    corner: &[usize],
) -> Result<GlobalArray> {
    let Some(layout) = x.form.layout.as_ref().filter(|_| x.form.views.is_empty()) else {
        return paste(
            &[(x, vec![0; x.ndim()]), (update, corner.into())],
            x.shape(),
            Number::Int(0),
        );
    };
    // An overlay, which leaves the rest of each block where it is.
    let base = x.stored()?;
    let windows = x.block_windows(layout).into_iter().zip(corner);
    let windows: Vec<_> =
        windows.map(|(window, &at)| Window { start: -(at as i64), ..window }).collect();
    let mut pieces = vec![Piece::identity(base.ty().whole().shape())];
    pieces.extend(
        update
            .pieces(Some(layout), &windows)?
            .into_iter()
            .map(|piece| Piece { operand: 1, ..piece }),
    );
    let sources = [&base, &update.stored()?];
    let blocks =
        assemble(x.device(), "update", &sources, base.ty().clone(), pieces, Number::Int(0))?;
    let hints = ShardingHints { is_weight: false, ..x.form.hints.clone() };
    GlobalArray::on_tiles(&TileShardedArray::from_value(blocks), x.shape(), layout.clone(), hints)?
        .padded_with(x.form.padding)
}

/// An array of `shape` with each part at its corner, and `fill` elsewhere. Later parts win.
fn paste(
    parts: &[(&GlobalArray, Vec<usize>)],
    shape: &[usize],
    fill: Number,
) -> Result<GlobalArray> {
    let reads = parts.iter().map(|(array, corner)| {
        let mut read = Read::whole(array);
        let maps = read.maps.iter_mut().flatten();
        maps.zip(corner).for_each(|(map, &at)| map.start = -(at as i64));
        read
    });
    let reads: Vec<_> = reads.collect();

    // The parts share one block, so the largest stands for them all in the plan.
    let largest = reads.iter().max_by_key(|read| (read.array.form.hints.given, read.array.size()));
    let rule = ShardingRule {
        device: parts[0].0.device(),
        lens: shape.into(),
        reads: Vec::from_iter(largest.cloned()),
        dtype: parts[0].0.dtype(),
        fold: None,
        cost: None,
    };
    let partitioning = rule.plan()?;
    let windows = reads.iter().map(|it| (&it.array, it.windows(partitioning.block()).collect()));
    let blocks = fetch(&windows.collect::<Vec<_>>(), partitioning.layout(), Some(fill))?;
    partitioning.result(&blocks)?.padded_with(Some(fill))
}
