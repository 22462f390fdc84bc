//! Reductions in which each tile owns a chunk of the result.

use tilery_runtime::TileShardedArray;
use tilery_tensor::Result;

use super::tree::fold;
use crate::Reduction;
use crate::groups::{Groups, Team};
use crate::reduction::narrow;
use crate::shards::{restore, send};
use crate::transfer::{Meeting, meet};

/// Each group's reduction, in `count` chunks that are dealt over the tiles of its first team.
pub(super) struct Chunks {
    pub reduced: TileShardedArray,
    pub count: usize,
}

/// Row `i` of the reduction, on the tile of shard `i`.
pub(super) fn rows(
    x: &TileShardedArray,
    op: Reduction,
    groups: &Groups,
) -> Result<TileShardedArray> {
    let (chips, row) = (groups.by_chip(0), x.tile_aval().row());
    let size = groups.size();
    // On the chip where a row must end up, its owner is the tile where it must end up.
    let owner = |group: usize, team: &Team, chunk: usize| {
        let target = groups.members()[group * size + chunk];
        if groups.chip(target) == groups.chip(team[0]) { target } else { team[chunk % team.len()] }
    };
    let home = |group: usize, chunk: usize| {
        let chip = groups.chip(groups.members()[group * size + chunk]);
        chips[group].iter().position(|team| groups.chip(team[0]) == chip).unwrap_or(0)
    };
    let reduced = in_chunks(x, op, groups, &chips, (size, row.size()), owner, home)?;
    restore(&reduced, groups.members().iter().copied())?.tile_reshape(row.shape())
}

pub(super) fn reduce(
    x: &TileShardedArray,
    op: Reduction,
    groups: &Groups,
    chips: &[Vec<Team>],
) -> Result<TileShardedArray> {
    let roots = chips.iter().map(|teams| vec![groups.tile(teams[0][0])]);
    Chunks::of(x, op, groups, chips)?.join(x, roots)
}

pub(super) fn all_reduce(
    x: &TileShardedArray,
    op: Reduction,
    groups: &Groups,
    chips: &[Vec<Team>],
) -> Result<TileShardedArray> {
    let Chunks { reduced, count } = Chunks::of(x, op, groups, chips)?;
    let (mut rows, mut owners) = (Vec::new(), Vec::new());
    for (group, teams) in chips.iter().enumerate() {
        for team in teams {
            rows.extend(group * count..(group + 1) * count);
            owners.extend(team.iter().cycle().take(count).map(|&shard| groups.tile(shard)));
        }
    }
    let on_each_chip = Chunks { reduced: send(&reduced, rows, owners)?, count };
    drop(reduced);
    let teams = chips.iter().flatten();
    let joined = on_each_chip.join(x, teams.clone().map(|team| groups.tiles(team)))?;
    restore(&joined, teams.flatten().copied())
}

impl Chunks {
    fn of(
        x: &TileShardedArray,
        op: Reduction,
        groups: &Groups,
        chips: &[Vec<Team>],
    ) -> Result<Self> {
        let largest = chips.iter().flatten().map(Vec::len).max().unwrap_or(1);
        let len = x.tile_aval().size().div_ceil(largest);
        let count = x.tile_aval().size().div_ceil(len);
        let owner = |_, team: &Team, chunk: usize| team[chunk % team.len()];
        Ok(Self { reduced: in_chunks(x, op, groups, chips, (count, len), owner, |_, _| 0)?, count })
    }

    /// Joins each set of chunks into a shard like those of `x`, on each tile of its audience.
    pub fn join(
        self,
        x: &TileShardedArray,
        audiences: impl Iterator<Item = Vec<usize>>,
    ) -> Result<TileShardedArray> {
        let meetings = audiences.enumerate().map(|(set, receivers)| Meeting {
            senders: (set * self.count..(set + 1) * self.count).collect(),
            receivers,
        });
        let size = x.tile_aval().size();
        meet(&self.reduced, &meetings.collect::<Vec<_>>(), |batch| batch.collect(size))?
            .tile_reshape(x.tile_shape())
    }
}

/// Reduces `count` chunks of `len` elements: on each chip at the shard that `owner` names, and then
/// across the chips towards the team that `home` names. The result has each group's chunks in turn.
fn in_chunks(
    x: &TileShardedArray,
    op: Reduction,
    groups: &Groups,
    chips: &[Vec<Team>],
    (count, len): (usize, usize),
    owner: impl Fn(usize, &Team, usize) -> usize,
    home: impl Fn(usize, usize) -> usize,
) -> Result<TileShardedArray> {
    let (mut meetings, mut across_chips) = (Vec::new(), Vec::new());
    for (group, teams) in chips.iter().enumerate() {
        let first = meetings.len();
        meetings.extend(teams.iter().map(|team| Meeting {
            senders: team.clone(),
            receivers: (0..count).map(|chunk| groups.tile(owner(group, team, chunk))).collect(),
        }));
        across_chips.extend((0..count).map(|chunk| {
            let mut owners: Team = (first..meetings.len()).map(|it| it * count + chunk).collect();
            owners.rotate_left(home(group, chunk));
            owners
        }));
    }
    // One op rounds only its result, so a group on one chip has no partial results to widen.
    let spans_chips = chips.iter().any(|teams| teams.len() > 1);
    let on_each_chip = meet(x, &meetings, |batch| {
        let dealt = batch.deal(len)?;
        x.device().tile_map(op.over(vec![0]), if spans_chips { op.widen(dealt)? } else { dealt })
    })?;
    narrow(fold(&on_each_chip, op, across_chips)?, x.dtype())
}
