//! A sync and the exchanges that follow it: which tiles wait for each other, and for how long.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use tilery_ir::{Origin, Run, Runs, Spec, Tiles};
use tilery_tensor::stop_point;

use super::messages::Flow;
use super::{Load, Traffic, largest, total};
use crate::OpCost;

#[derive(Clone, Debug)]
pub(crate) struct Superstep {
    /// The transfers to and from the host. They share one link, and come first.
    pub host: Option<Group>,
    /// Disjoint sets of tiles, which don't wait for each other.
    pub groups: Vec<Group>,
    /// What each exchange would cost alone.
    pub calls: Vec<OpCost>,
    /// Empty for a barrier.
    pub exchanges: Arc<[Traffic]>,
}

/// Tiles that wait for the last of them, and then are busy for `cycles`.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    pub tiles: Tiles,
    pub cycles: u64,
}

impl Superstep {
    /// A sync with nothing after it, unless there are no tiles.
    pub fn sync(spec: &Spec, origin: &Arc<Origin>, tiles: &Tiles) -> Option<Self> {
        let cycles = spec.rates().sync_cycles;
        (!tiles.is_empty()).then(|| Self {
            host: None,
            groups: vec![Group { tiles: tiles.clone(), cycles }],
            calls: vec![OpCost { cycles, ..OpCost::once(origin) }],
            exchanges: Arc::default(),
        })
    }

    /// The superstep that the exchanges share, unless no byte leaves its tile.
    pub fn of(spec: &Spec, all: &Arc<[Traffic]>) -> Option<Self> {
        let exchanges: Vec<_> = all.iter().filter(|it| it.needs_sync()).collect();
        let calls =
            exchanges.iter().inspect(|it| stop_point(it.tiles.received.len())).map(|exchange| {
                OpCost {
                    cycles: host_cycles(spec, exchange.host_bytes)
                        .saturating_add(cycles(spec, &[exchange])),
                    exchange_bytes: total(&exchange.tiles.received),
                    host_bytes: exchange.host_bytes,
                    ..OpCost::once(&exchange.origin)
                }
            });
        let calls: Vec<_> = calls.collect();

        let host_bytes = calls.iter().map(|call| call.host_bytes).fold(0, u64::saturating_add);
        let host = (host_bytes > 0).then(|| Group {
            tiles: Tiles::union(
                exchanges.iter().flat_map(|it| &it.host_tiles).map(|(_, tiles)| tiles),
            ),
            cycles: host_cycles(spec, host_bytes),
        });
        let groups = connected(&exchanges).into_iter().map(|members| {
            let ranges: Runs =
                members.iter().flat_map(|it| participants(it)).map(Run::from).collect();
            Group { tiles: Tiles::union([&ranges.into()]), cycles: cycles(spec, &members) }
        });
        (!calls.is_empty()).then(|| Self {
            host,
            groups: groups.collect(),
            calls,
            exchanges: all.clone(),
        })
    }
}

fn participants(exchange: &Traffic) -> impl Iterator<Item = Range<usize>> {
    let Flow { sent, received } = &exchange.tiles;
    stop_point(sent.len() + received.len());
    sent.iter().chain(received).map(|(tiles, _)| tiles.clone())
}

/// Groups the exchanges between tiles that share a tile, directly or through others.
fn connected<'a>(exchanges: &[&'a Traffic]) -> Vec<Vec<&'a Traffic>> {
    if let [only] = exchanges {
        return Vec::from_iter((!only.tiles.received.is_empty()).then(|| vec![*only]));
    }
    let ranges = exchanges.iter().enumerate();
    let mut ranges: Vec<_> =
        ranges.flat_map(|(id, it)| participants(it).map(move |r| (r, id))).collect();
    ranges.sort_unstable_by_key(|(range, _)| counted(range.start));

    let mut parents: Vec<_> = (0..exchanges.len()).collect();
    let mut furthest = (0, 0);
    for (range, id) in &ranges {
        if range.start < furthest.0 {
            let joined = root(&mut parents, *id);
            parents[joined] = root(&mut parents, furthest.1);
        }
        furthest = furthest.max((range.end, *id));
    }

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (id, exchange) in exchanges.iter().enumerate() {
        if !exchange.tiles.received.is_empty() {
            groups.entry(root(&mut parents, id)).or_default().push(*exchange);
        }
    }
    groups.into_values().collect()
}

/// A sort's key, with a stop point: many exchanges on a pod have millions of ranges between them.
fn counted<T>(key: T) -> T {
    stop_point(1);
    key
}

fn root(parents: &mut [usize], mut id: usize) -> usize {
    while parents[id] != id {
        parents[id] = parents[parents[id]];
        id = parents[id];
    }
    id
}

/// Exchanges last as long as their busiest sender or receiver, be it a tile or a chip.
fn cycles(spec: &Spec, exchanges: &[&Traffic]) -> u64 {
    let rates = spec.rates();
    let busiest = |flow: fn(&Traffic) -> &Flow| {
        let flows = exchanges.iter().map(|exchange| flow(exchange));
        peak(flows.clone().map(|flow| &flow.sent)).max(peak(flows.map(|flow| &flow.received)))
    };
    let on_chip = match busiest(|exchange| &exchange.tiles) {
        0 => return 0,
        bytes => bytes.div_ceil(rates.exchange_bytes),
    };

    let chips = exchanges.iter().flat_map(|it| it.chips.sent.iter().chain(&it.chips.received));
    let reach =
        chips.map(|(chips, _)| chips.clone()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
    let latency = reach
        .map_or(0.0, |chips| rates.link_seconds + (chips.len() - 1) as f64 * rates.hop_seconds);
    let on_links = busiest(|exchange| &exchange.chips) as f64 / rates.link_bytes_per_second;
    (rates.sync_cycles + to_cycles(spec, latency))
        .saturating_add(on_chip.max(to_cycles(spec, on_links)))
}

fn host_cycles(spec: &Spec, bytes: u64) -> u64 {
    let rates = spec.rates();
    match bytes {
        0 => 0,
        _ => to_cycles(spec, rates.host_seconds + bytes as f64 / rates.host_bytes_per_second),
    }
}

fn to_cycles(spec: &Spec, seconds: f64) -> u64 {
    (seconds * spec.rates().clock_hz).round() as u64
}

/// The largest amount in the sum of the loads.
fn peak<'a>(mut loads: impl ExactSizeIterator<Item = &'a Load>) -> u64 {
    if loads.len() == 1 {
        return loads.next().map_or(0, largest);
    }
    let edges = loads.flatten().flat_map(|(range, amount)| {
        [(range.start, i128::from(*amount)), (range.end, -i128::from(*amount))]
    });
    let mut edges: Vec<_> = edges.collect();
    edges.sort_unstable_by_key(|&edge| counted(edge));
    let sums = edges.iter().scan(0, |sum, (_, change)| {
        *sum += change;
        Some(*sum)
    });
    sums.max().unwrap_or(0).try_into().unwrap_or(u64::MAX)
}
