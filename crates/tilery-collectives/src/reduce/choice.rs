//! Picks an algorithm by estimating each one.
//!
//! The choice depends on the spec and the types alone, and not on what else the tiles hold, so that
//! a sum has the same bits eager, compiled and on the mirror.

use std::cell::RefCell;
use std::collections::VecDeque;

use tilery_ir::{Spec, ValueType, squarest_width};
use tilery_machine::{Prices, Shuffle};
use tilery_runtime::{Device, Placeholder, TileShardedArray};
use tilery_tensor::Result;

use super::{Algorithm, Method, Task, ring, row_column};
use crate::groups::Groups;

const REMEMBERED: usize = 32;
/// A ring is only tried if tracing it lists at most this many shards.
const MOST_RING_VISITS: usize = 1 << 24;
/// Rows and columns take several estimates, so large calls try them only on a 2-D network.
const MOST_SHARDS_IN_ROWS: usize = 1 << 16;
const MOST_SHARDS_FOLDED: usize = 1 << 12;

type Question = (Task, ValueType, Spec, Option<Algorithm>);

thread_local! {
    /// The latest choices, since an eager loop asks for the same one on every trip.
    static CHOICES: RefCell<VecDeque<(Question, Method)>> = RefCell::default();
}

/// The method with the fewest cycles among those that fit, or else the nearest to fitting.
///
/// With `only`, which may be the row-column algorithm, it is one of that algorithm's.
pub(super) fn cheapest(
    task: &Task,
    x: &TileShardedArray,
    groups: &Groups,
    only: Option<Algorithm>,
) -> Result<Method> {
    let spec = x.device().spec();
    let question = (task.clone(), x.as_value().ty().clone(), spec.clone(), only);
    let known = CHOICES.with_borrow(|all| all.iter().find(|it| it.0 == question).map(|it| it.1));
    if let Some(method) = known {
        return Ok(method);
    }

    let device = Device::builder(spec.clone()).allow_overflow(true).build()?;
    let mut best: Option<((u64, u64), Method)> = None;
    for (method, least_cycles) in candidates(task, x, groups, only) {
        if best.is_some_and(|(cost, _)| cost <= (0, least_cycles)) {
            continue;
        }
        let argument = Placeholder::sharded(x.dtype(), x.shape(), x.tiles())?;
        let profile =
            device.compile(|_, x| task.run_by(x, groups, method), argument)?.estimate()?;
        let cost = (profile.excess_bytes(), profile.cycles());
        best = best.filter(|it| it.0 <= cost).or(Some((cost, method)));
    }

    let (_, method) = best.expect("some method always applies");
    CHOICES.with_borrow_mut(|choices| {
        choices.truncate(REMEMBERED - 1);
        choices.push_front((question, method));
    });
    Ok(method)
}

/// The methods that apply, each with cycles that it can't beat. A long ring is slow to trace, and
/// its syncs alone usually rule it out.
fn candidates(
    task: &Task,
    x: &TileShardedArray,
    groups: &Groups,
    only: Option<Algorithm>,
) -> Vec<(Method, u64)> {
    let spec = x.device().spec();
    let (size, prices, members) = (groups.size(), Prices(spec), groups.members());
    let is_short = |len: usize| len <= ring::MAX_SHARDS && len * members.len() <= MOST_RING_VISITS;
    let mut candidates = Vec::new();
    if only.is_none() {
        let tree = (Algorithm::Tree.into(), least_tree_cycles(task, x, size));
        let chunks = (Algorithm::ScatterGather.into(), 0);
        // The first wins a tie, but on a pod it matters more that the tree can be ruled out unseen.
        candidates.extend(if size > MOST_SHARDS_IN_ROWS { [chunks, tree] } else { [tree, chunks] });
    }
    let width = row_column::network_rows(spec, groups).map(|rows| rows[0][0].len());
    let crosses = members[..size].iter().any(|&it| groups.chip(it) != groups.chip(members[0]));
    let is_mesh = spec.tile_grids().next().is_some();
    let is_planar = is_mesh || spec.chip_grid().is_some_and(|it| it.columns < spec.chips());
    let has_rows = width.is_some() && (is_planar || members.len() <= MOST_SHARDS_IN_ROWS);
    // Where links are shared, even a line gains by being folded into rows.
    let can_fold = (crosses || is_mesh)
        && members.len() <= MOST_SHARDS_FOLDED
        && (3..size).contains(&squarest_width(size));
    if only.is_some() || (task.root.is_none() && (has_rows || can_fold)) {
        let method = Method::from(Algorithm::RowColumn);
        candidates.push((method, 0));
        let syncs = |width: usize| (width as u64).saturating_mul(prices.sync());
        let by_rings = Method { rows_are_rings: true, ..method };
        candidates.extend(width.filter(|&it| is_short(it)).map(|it| (by_rings, syncs(it))));
    }
    if only.is_none() && task.root.is_none() && is_short(size) {
        let sync = if crosses { prices.sync_across_chips() } else { prices.sync() };
        candidates.push((Algorithm::Ring.into(), (2 * (size as u64 - 1)).saturating_mul(sync)));
    }
    candidates
}

/// Each level of a tree merges two whole shards, of which one crosses unless tiles repeat.
fn least_tree_cycles(task: &Task, x: &TileShardedArray, size: usize) -> u64 {
    let (spec, shard) = (x.device().spec(), [x.tile_aval().clone()]);
    let merge = task.op.binary().cycles(spec, &[shard[0].clone(), shard[0].clone()], &shard);
    let is_apart = x.tiles().spans().iter().all(|it| it.shards == 1);
    let send = is_apart.then(|| Prices(spec).shuffle(Shuffle::even(1, shard[0].nbytes() as u64)));
    merge.saturating_add(send.unwrap_or(0)).saturating_mul(size.ilog2().into())
}
