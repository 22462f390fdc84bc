//! The collectives that only move data.

use tilery_ir::op::Op;
use tilery_ir::{IntoTiles, Run};
use tilery_runtime::{LoopIndex, TileShardedArray, library};
use tilery_tensor::{DType, Result};

use crate::gradient::differentiable;
use crate::groups::Groups;
use crate::shards::{restore, select, send, send_runs};
use crate::transfer::{Meeting, leaders, meet, spread, spread_over_chips};
use crate::{Along, Reduction, reduce_scatter};

/// Gives each shard all the shards of its group, stacked along a new first axis.
///
/// Like every collective, it fails if `x` has no shards or isn't on the tiles of the mesh, if the
/// mesh lacks an axis, or if a tile is out of memory.
#[track_caller]
pub fn all_gather(x: &TileShardedArray, along: impl Into<Along>) -> Result<TileShardedArray> {
    library("all_gather", || gather(x, along.into()))
}

fn gather(x: &TileShardedArray, along: Along) -> Result<TileShardedArray> {
    let groups = Groups::of(x, &along)?;
    let pullback = move |_: &_, g: &_| reduce_scatter(g, Reduction::Sum, along.clone());
    differentiable("all_gather", x, |x| gather_within(x, &groups), pullback)
}

fn gather_within(x: &TileShardedArray, groups: &Groups) -> Result<TileShardedArray> {
    let stacked = x.tile_aval().stacked(groups.size())?;
    // Between chips a multicast is sent once for each listener, so only one listens on each.
    let listeners = groups.by_chip(0).into_iter().map(|chips| match &chips[..] {
        [team] => team.iter().map(|&shard| vec![shard]).collect(),
        _ => chips,
    });
    let listeners: Vec<Vec<_>> = listeners.collect();
    let meetings = groups.iter().zip(&listeners).map(|(group, teams)| Meeting {
        senders: group.to_vec(),
        receivers: teams.iter().map(|team| groups.tile(team[0])).collect(),
    });
    let heard = meet(x, &meetings.collect::<Vec<_>>(), |batch| batch.collect(stacked.size()))?;
    spread(&heard, groups, listeners.iter().flatten())?.tile_reshape(stacked.shape())
}

/// Row `j` of shard `i` of the result is row `i` of shard `j`.
///
/// Fails unless each shard has one row for each shard of its group.
#[track_caller]
pub fn all_to_all(x: &TileShardedArray, along: impl Into<Along>) -> Result<TileShardedArray> {
    library("all_to_all", || deal(x, along.into()))
}

fn deal(x: &TileShardedArray, along: Along) -> Result<TileShardedArray> {
    let groups = Groups::of(x, &along)?;
    groups.check_rows(x)?;
    let pullback = move |_: &_, g: &_| all_to_all(g, along.clone());
    differentiable("all_to_all", x, |x| deal_within(x, &groups), pullback)
}

fn deal_within(x: &TileShardedArray, groups: &Groups) -> Result<TileShardedArray> {
    let meeting =
        |group: &[usize]| Meeting { senders: group.to_vec(), receivers: groups.tiles(group) };
    let meetings: Vec<_> = groups.iter().map(meeting).collect();
    let dealt = meet(x, &meetings, |batch| batch.deal(x.tile_aval().row().size()))?;
    restore(&dealt, groups.members().iter().copied())?.tile_reshape(x.tile_shape())
}

/// Shard `i` of the result is shard `i - by`, around the ring of its group.
#[track_caller]
pub fn shift(x: &TileShardedArray, by: isize, along: impl Into<Along>) -> Result<TileShardedArray> {
    library("shift", || {
        let (along, count) = (along.into(), x.num_tiles());
        // One ring of all the shards is two ranges, however long it is.
        if along == Along::ALL && count > 0 {
            let wrap = count - by.rem_euclid(count as isize) as usize;
            let rows = [wrap..count, 0..wrap].into_iter().map(Run::from).collect();
            return send_runs(x, rows, x.tiles().clone());
        }
        let groups = Groups::of(x, &along)?;
        let by = by.rem_euclid(groups.size() as isize) as usize;
        let mut rows = vec![0; x.num_tiles()];
        for group in groups.iter() {
            let targets = group[by..].iter().chain(&group[..by]);
            targets.zip(group).for_each(|(&target, &source)| rows[target] = source);
        }
        send(x, rows, x.tiles())
    })
}

/// Gives each shard the one at position `root` of its group. Fails if there is none.
#[track_caller]
pub fn broadcast(
    x: &TileShardedArray,
    root: impl Root,
    along: impl Into<Along>,
) -> Result<TileShardedArray> {
    library("broadcast", || root.broadcast(x, &along.into()))
}

/// A position in a group: a `usize`, or a `&LoopIndex`.
pub trait Root {
    #[doc(hidden)]
    fn broadcast(self, x: &TileShardedArray, along: &Along) -> Result<TileShardedArray>;
}

impl Root for usize {
    fn broadcast(self, x: &TileShardedArray, along: &Along) -> Result<TileShardedArray> {
        let groups = Groups::of(x, along)?;
        let root = groups.check_root(self)?;
        let roots = select(x, groups.iter().map(|group| group[root]))?;
        spread_over_chips(&roots, &groups, &groups.by_chip(root))
    }
}

impl Root for &LoopIndex {
    fn broadcast(self, x: &TileShardedArray, along: &Along) -> Result<TileShardedArray> {
        let (device, groups) = (x.device(), Groups::of(x, along)?);
        let count = groups.iter().len();
        // With the groups interleaved, a root that is out of range can't land in another group.
        let members = (0..groups.size()).flat_map(|at| groups.iter().map(move |group| group[at]));
        let interleaved = select(x, members)?;
        let wide = if self.dtype().is_integer() { self.astype(DType::I64)? } else { self.clone() };
        let first = device.index_map(Op::Mul, (wide, count))?;
        let rows = (0..count).map(|group| Ok((&first + group)?.as_value().clone()));
        let rows = rows.collect::<Result<Vec<_>>>()?;

        let mut teams = groups.by_chip(0);
        if teams.iter().all(|chips| chips.len() == 1) {
            teams = groups.iter().map(|group| group.iter().map(|&it| vec![it]).collect()).collect();
        }
        let (choices, tiles) = leaders(&groups, &teams);
        let picked = device.call("tile_gather", |call| {
            call.pick(
                interleaved.as_value(),
                &rows,
                choices.into_iter().collect(),
                tiles.into_tiles()?,
            )
        })?;
        spread(&TileShardedArray::from_value(picked), &groups, teams.iter().flatten())
    }
}
