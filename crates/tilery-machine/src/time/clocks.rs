//! A clock for each tile, and for each link.

use tilery_ir::Spec;
use tilery_tensor::stop_point;

use super::network::channel_counts;
use super::superstep::Group;
use super::{Charge, ChargeKind};

/// Whether transfers to and from the host take time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HostLink {
    Timed,
    Free,
}

#[derive(Clone)]
pub(crate) struct Clocks {
    tiles: Vec<u64>,
    /// When each link, and each port of a chip, is next free.
    channels: Vec<u64>,
    /// When the link to the host is next free, if it is timed.
    host: Option<u64>,
}

impl Clocks {
    pub fn new(spec: &Spec, link: HostLink) -> Self {
        Self {
            tiles: vec![0; spec.num_tiles()],
            channels: vec![0; channel_counts(spec).iter().sum()],
            host: (link == HostLink::Timed).then_some(0),
        }
    }

    pub fn tiles(&self) -> &[u64] {
        &self.tiles
    }

    /// The tiles' clocks, then the channels', then the host link's.
    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut u64> {
        self.tiles.iter_mut().chain(&mut self.channels).chain(&mut self.host)
    }

    pub fn latest(&self) -> u64 {
        self.tiles.iter().copied().max().unwrap_or(0)
    }

    pub fn apply(&mut self, spec: &Spec, charges: &[Charge]) {
        for Charge(work) in charges {
            stop_point(self.tiles.len());
            match work {
                ChargeKind::Compute { .. } | ChargeKind::Copy { .. } => {
                    work.local_cycles(spec, |tiles, cycles| {
                        advance(&mut self.tiles[tiles.clone()], cycles)
                    });
                }
                ChargeKind::Superstep(superstep) => {
                    superstep.host.iter().for_each(|group| self.use_host_link(group));
                    for group in &superstep.groups {
                        self.align(group, 0);
                    }
                }
                ChargeKind::Repeat { body, trips } => self.repeat(spec, body, *trips),
            }
        }
    }

    pub fn use_host_link(&mut self, group: &Group) {
        self.host = self.host.map(|free| self.align(group, free));
    }

    /// Returns when the group finishes, having started no sooner than `earliest`.
    pub fn align(&mut self, Group { tiles, cycles, channels }: &Group, earliest: u64) -> u64 {
        let latest = |clocks: &[u64]| clocks.iter().fold(0, |a, &b| b.max(a));
        let ready = tiles.spans().iter().map(|span| latest(&self.tiles[span.tiles.clone()]));
        let free = channels.iter().map(|it| latest(&self.channels[it.clone()]));
        let end = ready.chain(free).fold(earliest, u64::max).saturating_add(*cycles);
        tiles.spans().iter().for_each(|span| self.tiles[span.tiles.clone()].fill(end));
        channels.iter().for_each(|it| self.channels[it.clone()].fill(end));
        end
    }

    /// Runs trips until the clocks settle into a period, and then skips whole periods.
    ///
    /// A trip only adds to clocks and takes maxima within groups. So once some trips have moved
    /// all the tiles of each group by the same amount, as many again will do the same. The
    /// checkpoint moves at powers of two, which finds a period of any length.
    fn repeat(&mut self, spec: &Spec, body: &[Charge], trips: u64) {
        let (mut checkpoint, mut checkpoint_trip) = (self.clone(), 0);
        for trip in 1..=trips {
            self.apply(spec, body);
            if self.kept_step(&checkpoint, body) {
                let (period, left) = (trip - checkpoint_trip, trips - trip);
                for (now, &mut then) in self.all_mut().zip(checkpoint.all_mut()) {
                    *now = now.saturating_add((*now - then).saturating_mul(left / period));
                }
                return (0..left % period).for_each(|_| self.apply(spec, body));
            }
            if trip.is_power_of_two() {
                (checkpoint, checkpoint_trip) = (self.clone(), trip);
            }
        }
    }

    /// Whether the members of each group in `body` have all moved equally since `before`.
    pub fn kept_step(&self, before: &Self, body: &[Charge]) -> bool {
        let equal = |Group { tiles, channels, .. }: &Group, host: Option<u64>| {
            let tiles = tiles.spans().iter().flat_map(|span| span.tiles.clone());
            let channels = channels
                .iter()
                .cloned()
                .flatten()
                .map(|it| self.channels[it] - before.channels[it]);
            let mut moves =
                tiles.map(|tile| self.tiles[tile] - before.tiles[tile]).chain(channels).chain(host);
            moves.next().is_none_or(|first| moves.all(|moved| moved == first))
        };
        let link = self.host.zip(before.host).map(|(now, then)| now - then);
        body.iter().all(|Charge(work)| match work {
            ChargeKind::Compute { .. } | ChargeKind::Copy { .. } => true,
            ChargeKind::Superstep(superstep) => {
                superstep.groups.iter().all(|group| equal(group, None))
                    && superstep.host.iter().all(|group| link.is_none() || equal(group, link))
            }
            ChargeKind::Repeat { body, trips } => *trips == 0 || self.kept_step(before, body),
        })
    }
}

fn advance(clocks: &mut [u64], cycles: u64) {
    clocks.iter_mut().for_each(|clock| *clock = clock.saturating_add(cycles));
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tilery_ir::{Cycles, Flops, Ground, IntoTiles, Origin};
    use tilery_tensor::SourceLine;

    use super::super::superstep::Superstep;
    use super::*;

    fn charge() -> impl Strategy<Value = Charge> {
        let tiles = prop::collection::vec(0..6usize, 1..4);
        (0..3, tiles, 0..50u64, prop::option::of(0..3usize)).prop_map(
            |(kind, tiles, cycles, channel)| {
                let origin = Arc::new(Origin {
                    operation: "f".into(),
                    line: SourceLine::caller(),
                    scope: None,
                });
                let tiles = tiles.into_tiles().unwrap();
                let channels = Vec::from_iter(channel.map(|it| it..it + 1));
                let sync = |host, groups| {
                    ChargeKind::Superstep(Superstep {
                        host,
                        groups,
                        calls: Vec::new(),
                        exchanges: Arc::default(),
                    })
                };
                Charge(match kind {
                    0 => ChargeKind::Compute {
                        is_software: false,
                        uneven: None,
                        overheads: Default::default(),
                        origin,
                        tiles,
                        cycles: Cycles::new(cycles, Ground::Measured),
                        flops: Flops::default(),
                    },
                    1 => sync(None, vec![Group { tiles, cycles, channels }]),
                    _ => sync(Some(Group::new(tiles, cycles)), Vec::new()),
                })
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_folded_loop_equals_its_trips(
            before in prop::collection::vec(charge(), 0..5),
            body in prop::collection::vec(charge(), 0..8),
            trips in 0..60u64,
        ) {
            let spec = Spec::mk2().with_tiles(3).unwrap().with_chips(2).unwrap();
            for link in [HostLink::Timed, HostLink::Free] {
                let mut folded = Clocks::new(&spec, link);
                folded.apply(&spec, &before);
                let mut stepped = folded.clone();
                folded.repeat(&spec, &body, trips);
                (0..trips).for_each(|_| stepped.apply(&spec, &body));
                prop_assert_eq!((folded.tiles, folded.host), (stepped.tiles, stepped.host));
            }
        }
    }
}
