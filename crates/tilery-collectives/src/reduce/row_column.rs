//! The all-reduce that follows a network's rows, and then its columns.

use tilery_ir::{Mesh, Spec, squarest_width};
use tilery_runtime::TileShardedArray;
use tilery_tensor::Result;

use super::Task;
use super::ring::Ring;
use super::scatter::Chunks;
use crate::Reduction;
use crate::groups::{Groups, Team};
use crate::reduction::narrow;
use crate::shards::{restore, select};
use crate::transfer::{Meeting, meet};

/// Each group in rows of equal length, which lie side by side in the network, if it has such rows.
///
/// The nearest neighbours come first: a row of tiles, then a chip, and then a row of chips.
pub(super) fn network_rows(spec: &Spec, groups: &Groups) -> Option<Vec<Vec<Team>>> {
    let chip = spec.tiles_per_chip();
    let tile_row = spec.tile_grids().next().map(|grid| (chip, grid.columns));
    let chip_row = spec.chip_grid().map(|grid| (chip * grid.columns, usize::MAX));
    [tile_row, Some((chip, chip)), chip_row].into_iter().flatten().find_map(|(outer, inner)| {
        let rows = groups.split_by(|tile| (tile / outer, tile % outer / inner));
        let width = rows[0][0].len();
        let is_even = rows.iter().flatten().all(|row| row.len() == width);
        (is_even && 1 < width && width < groups.size()).then_some(rows)
    })
}

/// Each row reduces chunks among its members, each column all-reduces one chunk in whatever way is
/// cheapest for it, and each row shares the results.
///
/// A row as a ring loads each link less than its members do by sending straight to each other, but
/// takes more syncs.
pub(super) fn all_reduce(
    x: &TileShardedArray,
    op: Reduction,
    groups: &Groups,
    rows_are_rings: bool,
) -> Result<TileShardedArray> {
    let rows = network_rows(x.device().spec(), groups).unwrap_or_else(|| {
        let width = squarest_width(groups.size());
        groups.iter().map(|group| group.chunks(width).map(Team::from).collect()).collect()
    });
    let (size, each_row) = (x.tile_aval().size(), rows.iter().flatten());
    let len = size.div_ceil(rows[0][0].len());
    let count = size.div_ceil(len);

    let partial = if rows_are_rings {
        let (width, order) = (rows[0][0].len(), rows.concat().concat());
        let chunks = Ring(width).reduce_scatter(x, op, &order)?;
        select(&chunks, (0..order.len()).filter(|shard| shard % width < count))?
    } else {
        let meeting =
            |row: &Team| Meeting { senders: row.clone(), receivers: groups.tiles(&row[..count]) };
        meet(x, &each_row.clone().map(meeting).collect::<Vec<_>>(), |batch| {
            x.device().tile_map(op.over(vec![0]), op.widen(batch.deal(len)?)?)
        })?
    };
    let axes = [("groups", rows.len()), ("rows", rows[0].len()), ("chunks", count)];
    let columns = Task { op, along: Mesh::new(partial.tiles(), axes)?.along(["rows"]), root: None };
    let reduced = narrow(columns.run(&partial, None)?, x.dtype())?;
    drop(partial);

    let joined =
        Chunks { reduced, count }.join(x, each_row.clone().map(|row| groups.tiles(row)))?;
    restore(&joined, each_row.flatten().copied())
}
