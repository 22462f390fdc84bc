//! Picks an algorithm by estimating each one.
//!
//! The choice depends on the spec and the types alone, and not on what else the tiles hold, so that
//! a sum has the same bits eager, compiled and on the mirror.

use std::cell::RefCell;
use std::collections::VecDeque;

use tilery_ir::{Spec, ValueType};
use tilery_machine::Prices;
use tilery_runtime::{Device, Placeholder, TileShardedArray};
use tilery_tensor::Result;

use super::{Algorithm, Task, ring, row_column};
use crate::groups::Groups;

const REMEMBERED: usize = 32;
/// A ring is only tried if tracing it lists at most this many shards.
const MOST_RING_VISITS: usize = 1 << 24;

type Question = (Task, ValueType, Spec);

thread_local! {
    /// The latest choices, since an eager loop asks for the same one on every trip.
    static CHOICES: RefCell<VecDeque<(Question, Algorithm)>> = RefCell::default();
}

/// The algorithm with the fewest cycles among those that fit, or else the nearest to fitting.
pub(super) fn cheapest(task: &Task, x: &TileShardedArray, groups: &Groups) -> Result<Algorithm> {
    let spec = x.device().spec();
    let question = (task.clone(), x.as_value().ty().clone(), spec.clone());
    let known = CHOICES.with_borrow(|all| all.iter().find(|it| it.0 == question).map(|it| it.1));
    if let Some(algorithm) = known {
        return Ok(algorithm);
    }

    let device = Device::builder(spec.clone()).allow_overflow(true).build()?;
    let cost = |algorithm| -> Result<_> {
        let argument = Placeholder::sharded(x.dtype(), x.shape(), x.tiles())?;
        let profile = device.compile(|_, x| task.run(x, Some(algorithm)), argument)?.estimate()?;
        Ok((profile.excess_bytes(), profile.cycles(), algorithm))
    };
    let mut costs = vec![cost(Algorithm::Tree)?, cost(Algorithm::ScatterGather)?];
    if task.root.is_none() && row_column::network_rows(spec, groups).is_some() {
        costs.push(cost(Algorithm::RowColumn)?);
    }
    // A long ring is slow to trace, and its syncs alone usually rule it out.
    let (size, prices, members) = (groups.size(), Prices(spec), groups.members());
    let crosses =
        members[..size].iter().any(|&shard| groups.chip(shard) != groups.chip(members[0]));
    let sync = if crosses { prices.sync_across_chips() } else { prices.sync() };
    let syncs = (2 * (size as u64 - 1)).saturating_mul(sync);
    let beaten = costs.iter().any(|&(excess, cycles, _)| excess == 0 && cycles <= syncs);
    let is_short = size <= ring::MAX_SHARDS && size * members.len() <= MOST_RING_VISITS;
    if task.root.is_none() && is_short && !beaten {
        costs.push(cost(Algorithm::Ring)?);
    }
    costs.sort_by_key(|&(excess, cycles, _)| (excess, cycles));

    let algorithm = costs[0].2;
    CHOICES.with_borrow_mut(|choices| {
        choices.truncate(REMEMBERED - 1);
        choices.push_front((question, algorithm));
    });
    Ok(algorithm)
}
