//! Simulated time: what an operation costs, and how costs move the tiles' clocks.

mod charge;
mod clocks;
mod listed;
mod messages;
mod multicasts;
mod network;
mod prices;
mod routing;
mod superstep;
mod traffic;

use std::ops::Range;

pub(crate) use charge::ChargeKind;
pub use charge::{Charge, link_loads};
pub(crate) use clocks::{Clocks, HostLink};
pub(crate) use messages::{Flow, Message};
pub(crate) use network::channel_counts;
pub use prices::{Prices, Shuffle};
pub(crate) use routing::Router;
pub(crate) use superstep::{Group, Superstep};
pub(crate) use traffic::Traffic;

/// An amount for each tile (or chip, or link) that has one, as ascending ranges of equal amounts.
pub(crate) type Load = Vec<(Range<usize>, u64)>;

/// The load whose amounts, from `first` on, are `dense`.
fn compress(first: usize, dense: &[u64]) -> Load {
    let mut end = first;
    let runs = dense.chunk_by(PartialEq::eq).map(|equal| {
        end += equal.len();
        (end - equal.len()..end, equal[0])
    });
    runs.filter(|&(_, amount)| amount > 0).collect()
}

pub(crate) fn total(load: &Load) -> u64 {
    let amounts = load.iter().map(|(range, amount)| amount.saturating_mul(range.len() as u64));
    amounts.fold(0, u64::saturating_add)
}

fn largest(load: &Load) -> u64 {
    load.iter().map(|&(_, amount)| amount).max().unwrap_or(0)
}
