//! A sync and the exchanges that follow it: which tiles wait for each other, and for how long.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use tilery_ir::{Cycles, Ground, Origin, Run, Runs, Spec, Subsystem, Tiles};
use tilery_tensor::stop_point;

use super::messages::Flow;
use super::network::{Level, channels};
use super::prices::Bottlenecks;
use super::{Load, Prices, Traffic, largest, total};
use crate::{Detail, OpCost};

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
    /// The [`channels`] that they wait for too, and then hold.
    pub channels: Vec<Range<usize>>,
}

impl Group {
    pub fn new(tiles: Tiles, cycles: u64) -> Self {
        Self { tiles, cycles, channels: Vec::new() }
    }
}

impl Superstep {
    /// A sync with nothing after it, unless there are no tiles.
    pub fn sync(spec: &Spec, origin: &Arc<Origin>, tiles: &Tiles) -> Option<Self> {
        let chip = |tile: usize| tile / spec.tiles_per_chip();
        let (first, last) =
            (tiles.spans().first()?.tiles.start, tiles.spans().last()?.tiles.end - 1);
        let crosses = chip(first) != chip(last);
        let cycles = if crosses { Prices(spec).sync_across_chips() } else { Prices(spec).sync() };
        Some(Self {
            host: None,
            groups: vec![Group::new(tiles.clone(), cycles)],
            calls: vec![OpCost::once(origin).taking(Cycles::new(cycles, ground(spec, crosses)))],
            exchanges: Arc::default(),
        })
    }

    /// The superstep that the exchanges share, unless no byte leaves its tile.
    pub fn of(spec: &Spec, all: &Arc<[Traffic]>) -> Option<Self> {
        let exchanges: Vec<_> = all.iter().filter(|it| it.needs_sync()).collect();
        let calls: Vec<_> = exchanges.iter().map(|exchange| alone(spec, exchange)).collect();

        let host_bytes = calls.iter().map(|call| call.host_bytes).fold(0, u64::saturating_add);
        let host_tiles = exchanges.iter().flat_map(|it| &it.host_tiles).map(|(_, tiles)| tiles);
        let host = (host_bytes > 0)
            .then(|| Group::new(Tiles::union(host_tiles), Prices(spec).host(host_bytes)));
        let groups = connected(spec, &exchanges).into_iter().map(|members| {
            let ranges: Runs =
                members.iter().flat_map(|it| participants(it)).map(Run::from).collect();
            let channels =
                members.iter().flat_map(|it| channels(spec, &it.tiles, &it.chips)).collect();
            Group {
                tiles: Tiles::union([&ranges.into()]),
                cycles: cycles(spec, &members),
                channels,
            }
        });
        (!calls.is_empty()).then(|| Self {
            host,
            groups: groups.collect(),
            calls,
            exchanges: all.clone(),
        })
    }
}

/// What an exchange would cost with a superstep to itself.
fn alone(spec: &Spec, exchange: &Traffic) -> OpCost {
    let Traffic { origin, tiles, chips, host_bytes, .. } = exchange;
    stop_point(tiles.ports.received.len());
    let on_host_link = Cycles::new(
        Prices(spec).host(*host_bytes),
        spec.ground(Subsystem::Host, Ground::Estimated),
    );
    let exchange_cycles = cycles(spec, &[exchange]);
    let port = largest(&tiles.ports.sent).max(largest(&tiles.ports.received));
    let on_ports =
        Prices(spec).exchange(Bottlenecks { port, link: 0, hops: 0 }, Bottlenecks::default());
    OpCost {
        detail: Detail {
            sent_bytes: total(&tiles.ports.sent),
            host_cycles: on_host_link.total(),
            link_cycles: exchange_cycles.saturating_sub(on_ports),
            ..Detail::default()
        },
        exchange_cycles,
        exchange_bytes: total(&tiles.ports.received),
        link_bytes: total(&chips.ports.received),
        host_bytes: *host_bytes,
        ..OpCost::once(origin)
            .taking(on_host_link.and(exchange_cycles, ground(spec, chips.hops > 0)))
    }
}

/// No chip has had all its figures between chips measured, and no IPU has links between tiles.
fn ground(spec: &Spec, crosses_chips: bool) -> Ground {
    let is_crossbar = spec.tile_grids().next().is_none();
    match crosses_chips {
        true => spec.ground(Subsystem::Links, Ground::Estimated),
        false if is_crossbar => spec.ground(Subsystem::Exchange, Ground::Measured),
        false => spec.ground(Subsystem::Exchange, Ground::Estimated),
    }
}

fn participants(exchange: &Traffic) -> impl Iterator<Item = Range<usize>> {
    let Flow { sent, received } = &exchange.tiles.ports;
    stop_point(sent.len() + received.len());
    sent.iter().chain(received).map(|(tiles, _)| tiles.clone())
}

/// The tiles of an exchange, and then its channels, as ranges that say which of the two they
/// number.
fn resources(spec: &Spec, exchange: &Traffic) -> impl Iterator<Item = (bool, Range<usize>)> {
    let channels = channels(spec, &exchange.tiles, &exchange.chips).map(|it| (true, it));
    participants(exchange).map(|tiles| (false, tiles)).chain(channels)
}

/// Groups the exchanges that share a tile or a channel, directly or through others.
fn connected<'a>(spec: &Spec, exchanges: &[&'a Traffic]) -> Vec<Vec<&'a Traffic>> {
    if let [only] = exchanges {
        return Vec::from_iter((!only.tiles.ports.received.is_empty()).then(|| vec![*only]));
    }
    let ranges = exchanges.iter().enumerate();
    let mut ranges: Vec<_> =
        ranges.flat_map(|(id, it)| resources(spec, it).map(move |r| (r, id))).collect();
    ranges.sort_unstable_by_key(|((kind, range), _)| counted((*kind, range.start)));

    let mut parents: Vec<_> = (0..exchanges.len()).collect();
    let mut furthest = ((false, 0), 0);
    for ((kind, range), id) in &ranges {
        if (*kind, range.start) < furthest.0 {
            let joined = root(&mut parents, *id);
            parents[joined] = root(&mut parents, furthest.1);
        }
        furthest = furthest.max(((*kind, range.end), *id));
    }

    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (id, exchange) in exchanges.iter().enumerate() {
        if !exchange.tiles.ports.received.is_empty() {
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

/// Exchanges that run together share every port and every link.
fn cycles(spec: &Spec, exchanges: &[&Traffic]) -> u64 {
    let bottlenecks = |level: fn(&Traffic) -> &Level| {
        let levels = exchanges.iter().map(|exchange| level(exchange));
        let busiest = |load: fn(&Level) -> &Load| peak(levels.clone().map(load));
        Bottlenecks {
            port: busiest(|it| &it.ports.sent).max(busiest(|it| &it.ports.received)),
            link: busiest(|it| &it.links),
            hops: levels.clone().map(|it| it.hops).max().unwrap_or(0),
        }
    };
    match bottlenecks(|exchange| &exchange.tiles) {
        Bottlenecks { port: 0, .. } => 0,
        tiles => Prices(spec).exchange(tiles, bottlenecks(|exchange| &exchange.chips)),
    }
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
