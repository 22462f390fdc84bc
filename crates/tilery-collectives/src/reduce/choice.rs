//! Picks an algorithm by estimating each one.
//!
//! The choice depends on the spec and the types alone, and not on what else the tiles hold, so that
//! a sum has the same bits eager, compiled and on the mirror.

use std::cell::RefCell;
use std::collections::VecDeque;

use tilery_ir::{Spec, ValueType};
use tilery_runtime::{Device, Placeholder, TileShardedArray};
use tilery_tensor::Result;

use super::{Algorithm, Task, ring};

const REMEMBERED: usize = 32;

type Question = (Task, ValueType, Spec);

thread_local! {
    /// The latest choices, since an eager loop asks for the same one on every trip.
    static CHOICES: RefCell<VecDeque<(Question, Algorithm)>> = RefCell::default();
}

/// The algorithm with the fewest cycles among those that fit, or else the nearest to fitting.
pub(super) fn cheapest(task: &Task, x: &TileShardedArray, size: usize) -> Result<Algorithm> {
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
    // A long ring is slow to trace, and its syncs alone usually rule it out.
    let syncs = (2 * (size as u64 - 1)).saturating_mul(spec.rates().sync_cycles);
    let beaten = costs.iter().any(|&(excess, cycles, _)| excess == 0 && cycles <= syncs);
    if task.root.is_none() && size <= ring::MAX_SHARDS && !beaten {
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
