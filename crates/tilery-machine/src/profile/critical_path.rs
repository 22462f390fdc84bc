//! The chain of work that decides when a run ends.
//!
//! It is followed backwards from the tile that finishes last. At a sync it crosses to the tile that
//! came last, since that is what the others waited for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::history::{Activity, Event, Phase, Stretch};
use super::{OpCost, Profile};

/// A call that a run had to wait for. See [`Profile::critical_path`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CriticalOp {
    /// The call, with all its cycles.
    pub op: OpCost,
    /// Its cycles on the critical path.
    pub cycles: u64,
    /// The fewest tiles that it ran on there.
    pub tiles: usize,
    /// Its place in [`Profile::ops`].
    #[doc(hidden)]
    pub position: usize,
}

/// By call: the cycles, and the fewest tiles.
type Shares = BTreeMap<usize, (u64, usize)>;

/// The place that the path has reached, going backwards.
#[derive(Clone, Copy)]
struct Cursor {
    tile: usize,
    cycle: u64,
}

impl Profile {
    /// The calls on the *critical path*, the chain of work that the end of the run waited for. Those
    /// with the most cycles come first. Making any other call faster gains nothing.
    ///
    /// Their cycles add up to [`cycles`](Self::cycles), unless the run is so long that its timeline
    /// sums up a part of it.
    pub fn critical_path(&self) -> Vec<CriticalOp> {
        let (events, mut shares) = (&self.history().events, Shares::new());
        let last = self.tile_cycles().iter().position(|&end| end == self.cycles());
        follow(events, Cursor { tile: last.unwrap_or(0), cycle: self.cycles() }, &mut shares);
        let each = shares.into_iter().filter(|(_, (cycles, _))| *cycles > 0);
        let mut path: Vec<_> = each
            .map(|(position, (cycles, tiles))| CriticalOp {
                op: self.ops()[position].clone(),
                cycles,
                tiles,
                position,
            })
            .collect();
        path.sort_by_key(|it| Reverse(it.cycles));
        path
    }
}

fn follow(events: &[Event], mut cursor: Cursor, shares: &mut Shares) {
    for (position, event) in events.iter().enumerate().rev() {
        match event {
            Event::Phase(phase) => cursor = through_phase(phase, cursor, shares).unwrap_or(cursor),
            Event::Stretch(stretch) => {
                cursor =
                    through_stretch(stretch, &events[..position], cursor, shares).unwrap_or(cursor);
            }
        }
    }
}

/// Where the path leaves a phase, if it goes through it.
fn through_phase(
    Phase { activity, parts, spans, .. }: &Phase,
    cursor: Cursor,
    shares: &mut Shares,
) -> Option<Cursor> {
    // Other tiles' transfers hold up this one's too, by using the same link.
    let is_local = matches!(activity, Activity::Compute | Activity::Copy);
    let (_, times) = spans.iter().find(|(tiles, times)| {
        times.end == cursor.cycle
            && (tiles.contains(&cursor.tile) || (!is_local && cursor.tile == ON_A_LINK))
    })?;
    let tiles = spans.iter().map(|(tiles, _)| tiles.len()).sum();
    share_out(
        times.end - times.start,
        parts.iter().map(|part| (part.op, part.bytes.max(1), tiles)),
        shares,
    );
    let latest = spans.iter().find(|(_, others)| others.ready == times.start);
    let tile =
        if is_local { cursor.tile } else { latest.map_or(ON_A_LINK, |(tiles, _)| tiles.start) };
    Some(Cursor { tile, cycle: times.start })
}

/// The cursor's tile while the path waits for a link, rather than for a tile.
const ON_A_LINK: usize = usize::MAX;

/// The folded trips of a loop divide their cycles as its last listed trip does.
fn through_stretch(
    stretch: &Stretch,
    before: &[Event],
    cursor: Cursor,
    shares: &mut Shares,
) -> Option<Cursor> {
    let (tiles, sums) = stretch
        .spans
        .iter()
        .find(|(tiles, _)| tiles.contains(&cursor.tile) || cursor.tile == ON_A_LINK)?;
    let start = Cursor {
        tile: cursor.tile.clamp(tiles.start, tiles.end - 1),
        cycle: sums.start.min(cursor.cycle),
    };
    if let Some((events, _)) = stretch.repeats {
        let mut trip = Shares::new();
        follow(&before[before.len() - events..], start, &mut trip);
        let weights = trip.iter().map(|(&op, &(cycles, tiles))| (op, cycles, tiles));
        share_out(cursor.cycle - start.cycle, weights, shares);
    }
    Some(start)
}

/// Divides `cycles` among some calls, each with a weight and its tiles, and loses none to rounding.
fn share_out(
    cycles: u64,
    calls: impl Iterator<Item = (usize, u64, usize)> + Clone,
    shares: &mut Shares,
) {
    let (mut left, mut weight_left) =
        (cycles, calls.clone().map(|it| u128::from(it.1)).sum::<u128>());
    for (op, weight, tiles) in calls.filter(|it| it.1 > 0) {
        let own = (u128::from(left) * u128::from(weight) / weight_left) as u64;
        (left, weight_left) = (left - own, weight_left - u128::from(weight));
        let share = shares.entry(op).or_insert((0, tiles));
        *share = (share.0.saturating_add(own), share.1.min(tiles));
    }
}
