//! Exchanges by a table, and indexing by constants. Each row of the source gets the sum of the
//! cotangents of its copies.

use tilery_collectives::{Summation, terms_by_origin};
use tilery_ir::{Table, ValueType};
use tilery_runtime::TileShardedArray;
use tilery_tensor::{IntoTensor, Result};

use super::other_axes;
use crate::grad::array::Array;
use crate::lower::accumulator;
use crate::{AsGlobal, GlobalArray};

/// A round pads each sum to this many terms, so few keep it small.
const FAN_IN: usize = 4;

/// The cotangent of `source`, from which `table` made the array whose cotangent is `g`.
pub(super) fn untaken(g: &Array, table: &Table, source: &ValueType) -> Result<Array> {
    let (row, size) = (table.row_size(g.0.ty()), source.whole().size());
    let wide = TileShardedArray::from_value(g.astype(accumulator(g.dtype()))?.0);
    // The cotangent of host data is a global array, which may lie anywhere.
    let tiles = source.tiles().unwrap_or(wide.tiles());
    let shape = [tiles.len(), (size / row).div_ceil(tiles.len())];
    let summation = Summation::new(terms_by_origin(table)?, shape, wide.num_tiles(), FAN_IN)?;
    let sums = summation.run(&wide, &[row], tiles)?;
    let sums: Array = match source.tiles() {
        Some(_) => Array(sums.as_value().clone()),
        None => sums.array().ravel()?.narrow(0, 0..size)?.into(),
    };
    sums.reshape(source.shard().shape())?.astype(g.dtype())
}

/// The cotangent of a global array of `shape`, from that of its slices at `positions` along `axis`.
pub(super) fn of_constant_take(
    g: &Array,
    axis: usize,
    positions: &Table,
    shape: &[usize],
) -> Result<Array> {
    let listed =
        g.reshape(&[&shape[..axis], &[positions.origins().len()], &shape[axis + 1..]].concat())?;
    let order = [vec![axis], other_axes(&listed, &[axis])].concat();
    let mut rows = GlobalArray::of(listed.permute(&order)?.astype(accumulator(g.dtype()))?.0);
    for table in Summation::new(terms_by_origin(positions)?, [1, shape[axis]], 1, FAN_IN)?.rounds()
    {
        // A group that is short of terms takes a row of zeros, which is added at the end.
        let zeros = rows.shape()[0] as u32;
        let indices: Vec<_> = table.origins().iter().map(|&origin| origin.min(zeros)).collect();
        let indices = indices.into_tensor()?.reshape(&table.tensor().shape()[1..])?;
        let widths: Vec<_> = (0..rows.ndim()).map(|axis| (0, usize::from(axis == 0))).collect();
        rows = rows.pad(widths, 0)?.take(indices, 0)?.sum(1)?;
    }
    Array::from(rows).astype(g.dtype())?.unpermute(&order)
}
