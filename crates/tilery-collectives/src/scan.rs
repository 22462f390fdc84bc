//! Running reductions over the shards of a group.

use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_runtime::{TileShardedArray, library};
use tilery_tensor::Result;

use crate::groups::{Groups, Team};
use crate::reduction::narrow;
use crate::shards::{restore, select, send};
use crate::{Along, Reduction};

/// Shard `i` of the result is the reduction of shards 0 to `i` of its group.
///
/// Fails for the sum or product of bools.
#[track_caller]
pub fn scan(
    x: &TileShardedArray,
    op: Reduction,
    along: impl Into<Along>,
) -> Result<TileShardedArray> {
    library("scan", || inclusive(x, op, &Groups::of(x, &along.into())?))
}

/// Like [`scan`], without shard `i` itself. The first shard gets the value that changes nothing.
#[track_caller]
pub fn exclusive_scan(
    x: &TileShardedArray,
    op: Reduction,
    along: impl Into<Along>,
) -> Result<TileShardedArray> {
    library("scan", || {
        let groups = Groups::of(x, &along.into())?;
        let totals = inclusive(x, op, &groups)?;
        let firsts: Vec<_> = groups.iter().map(|group| group[0]).collect();
        let pairs = groups.iter().flat_map(|group| group.windows(2));
        let (sources, targets): (Vec<_>, Vec<_>) = pairs.map(|pair| (pair[0], pair[1])).unzip();

        let identity = Op::full(x.tile_shape().to_vec(), op.identity(x.dtype()), x.dtype());
        let identity = x.device().tile_map(identity.on(groups.tiles(&firsts)), ())?;
        let moved = send(&totals, sources, groups.tiles(&targets))?;
        let joined = TileShardedArray::concatenate([&identity, &moved])?;
        restore(&joined, firsts.into_iter().chain(targets))
    })
}

fn inclusive(x: &TileShardedArray, op: Reduction, groups: &Groups) -> Result<TileShardedArray> {
    op.check(x)?;
    if groups.size() == 1 {
        return Ok(x.clone());
    }
    narrow(by_stretches(op.widen(x.clone())?, op, groups)?, x.dtype())
}

/// Scans each stretch that lies on one chip, then the stretches' totals, and adds those back in.
fn by_stretches(x: TileShardedArray, op: Reduction, groups: &Groups) -> Result<TileShardedArray> {
    let same_chip = |&a: &usize, &b: &usize| groups.chip(a) == groups.chip(b);
    let stretches: Vec<Vec<Team>> =
        groups.iter().map(|group| group.chunk_by(same_chip).map(Team::from).collect()).collect();
    let last = |stretch: &Team| stretch[stretch.len() - 1];

    let within = doubling(x, op, &stretches.concat())?;
    let ends: Vec<Team> = stretches.iter().map(|all| all.iter().map(last).collect()).collect();
    let across = doubling(within, op, &ends)?;

    // The last shard of each stretch is finished. It hands the total before it to the others.
    let pairs = stretches.iter().flat_map(|all| all.windows(2)).filter(|pair| pair[1].len() > 1);
    let (before, after): (Vec<_>, Vec<_>) = pairs.map(|pair| (last(&pair[0]), &pair[1])).unzip();
    if before.is_empty() {
        return Ok(across);
    }
    let carried = send(&across, before, after.iter().map(|it| groups.tile(last(it))))?;
    let unfinished = after.iter().enumerate().flat_map(|(carry, stretch)| {
        stretch[..stretch.len() - 1].iter().map(move |&shard| (carry, shard))
    });
    merge_into(&across, op, &carried, unfinished.unzip())
}

/// Hillis and Steele's scan of each team: every round doubles how far back a shard has seen.
fn doubling(mut x: TileShardedArray, op: Reduction, teams: &[Team]) -> Result<TileShardedArray> {
    let longest = teams.iter().map(Vec::len).max().unwrap_or(0);
    for reach in (0..).map(|round| 1 << round).take_while(|&reach| reach < longest) {
        let pairs = teams.iter().flat_map(|team| team.iter().zip(team.iter().skip(reach)));
        x = merge_into(&x, op, &x, pairs.map(|(&from, &to)| (from, to)).unzip())?;
    }
    Ok(x)
}

/// `x`, with shard `sources[i]` of `extra` merged into shard `targets[i]`.
fn merge_into(
    x: &TileShardedArray,
    op: Reduction,
    extra: &TileShardedArray,
    (sources, targets): (Vec<usize>, Vec<usize>),
) -> Result<TileShardedArray> {
    let own = select(x, targets.iter().copied())?;
    let merged = op.merge(send(extra, sources, own.tiles())?, &own)?;
    let mut rows: Vec<_> = (0..x.num_tiles()).collect();
    targets.into_iter().enumerate().for_each(|(row, shard)| rows[shard] = x.num_tiles() + row);
    select(&TileShardedArray::concatenate([x, &merged])?, rows)
}
