//! The formulas of the cost model. Charges and planners both get their cycles here.

use tilery_ir::op::SOFTWARE_F64;
use tilery_ir::{Grid, GridAxis, Spec};
use tilery_tensor::DType;

/// The cycles that each kind of work takes on a device.
#[derive(Clone, Copy)]
pub struct Prices<'a>(pub &'a Spec);

/// What limits an exchange on one level of the machine.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bottlenecks {
    /// The bytes through the busiest port, in its busier direction.
    pub port: u64,
    /// The bytes on the busiest link.
    pub link: u64,
    /// The links on the longest route.
    pub hops: usize,
}

/// An exchange that a planner has in mind, before it knows who sends what to whom.
///
/// It is priced as if its messages went evenly between the device's first `tiles` tiles.
#[derive(Clone, Copy, Debug)]
pub struct Shuffle {
    /// The tiles that take part.
    pub tiles: usize,
    /// The most bytes that leave one of them.
    pub sent: u64,
    /// The bytes that reach each.
    pub received: u64,
    /// The bytes that move in all, counting a multicast once. No link carries more.
    pub distinct: u64,
}

impl Shuffle {
    /// Each tile sends and receives `bytes`, with no multicast.
    pub fn even(tiles: usize, bytes: u64) -> Self {
        Self { tiles, sent: bytes, received: bytes, distinct: bytes.saturating_mul(tiles as u64) }
    }
}

impl Prices<'_> {
    /// A sync of tiles on one chip.
    pub fn sync(self) -> u64 {
        self.0.rates().sync_cycles
    }

    /// A sync of tiles on several chips. It has wires of its own, so it costs one hop at any
    /// distance.
    pub fn sync_across_chips(self) -> u64 {
        self.sync() + self.latency_between_chips(1)
    }

    /// The bytes that a tile could receive in the time of a sync.
    pub fn bytes_in_a_sync(self) -> u64 {
        self.sync().max(1) * self.0.rates().exchange_bytes * self.0.tile_networks()
    }

    /// Bringing `bytes` from other chips into one.
    pub fn onto_one_chip(self, bytes: u64) -> u64 {
        self.exchange(Bottlenecks::default(), Bottlenecks { port: bytes, link: 0, hops: 1 })
    }

    /// Copying bytes within a tile.
    pub fn copy(self, bytes: u64) -> u64 {
        self.0.rates().launch_cycles.saturating_add(bytes.div_ceil(self.0.rates().copy_bytes))
    }

    /// A vertex whose instructions keep all the workers busy.
    pub fn vertex(self, instructions: u64) -> u64 {
        self.0.vertex_cycles(instructions, self.0.workers())
    }

    /// How many instructions it takes in `dtype` to do the arithmetic of one in `f32`.
    pub fn slowdown(dtype: DType) -> u64 {
        if dtype == DType::F64 { SOFTWARE_F64 } else { 1 }
    }

    /// A transfer to or from the host. No bytes take no time.
    pub fn host(self, bytes: u64) -> u64 {
        let rates = self.0.rates();
        match bytes {
            0 => 0,
            _ => self.cycles(rates.host_seconds + bytes as f64 / rates.host_bytes_per_second),
        }
    }

    /// An exchange that is only known in outline, with its sync.
    pub fn shuffle(self, Shuffle { tiles, sent, received, distinct }: Shuffle) -> u64 {
        let on_a_chip = tiles.min(self.0.tiles_per_chip());
        let level = |grids: &mut dyn Iterator<Item = Grid>, nodes: usize, port: u64, each: u64| {
            let start = Bottlenecks { port, link: 0, hops: 0 };
            grids.map(|grid| evenly(&grid, nodes)).fold(start, |so_far, (share, hops)| {
                Bottlenecks {
                    port,
                    link: so_far.link.max((each as f64 * share) as u64).min(distinct),
                    hops: so_far.hops.max(hops),
                }
            })
        };
        let within = level(&mut self.0.tile_grids(), on_a_chip, sent.max(received), received);
        let between = match tiles.div_ceil(self.0.tiles_per_chip()) {
            ..=1 => Bottlenecks::default(),
            chips => {
                let each = received.saturating_mul(on_a_chip as u64).min(distinct);
                let from_others = each - each / chips as u64;
                let routed = level(&mut self.0.chip_grid().into_iter(), chips, from_others, each);
                Bottlenecks { hops: routed.hops.max(1), ..routed }
            }
        };
        self.exchange(within, between)
    }

    /// A sync, the longest route, and the bytes of the busiest port or link on either level.
    pub(super) fn exchange(self, tiles: Bottlenecks, chips: Bottlenecks) -> u64 {
        let (rates, networks) = (self.0.rates(), self.0.tile_networks());
        let latency =
            (tiles.hops as u64 * rates.tile_hop_cycles).max(self.latency_between_chips(chips.hops));
        let on_a_link = (chips.port as f64 / rates.chip_ports as f64).max(chips.link as f64);
        let transfer = (tiles.port.div_ceil(rates.exchange_bytes * networks))
            .max(tiles.link.div_ceil(rates.tile_link_bytes * networks))
            .max(self.cycles(on_a_link / rates.link_bytes_per_second));
        self.sync().saturating_add(latency).saturating_add(transfer)
    }

    fn latency_between_chips(self, hops: usize) -> u64 {
        let rates = self.0.rates();
        if hops == 0 {
            0
        } else {
            self.cycles(rates.link_seconds + hops as f64 * rates.hop_seconds)
        }
    }

    fn cycles(self, seconds: f64) -> u64 {
        (seconds * self.0.rates().clock_hz).round() as u64
    }
}

/// When a grid's first `nodes` all send evenly to each other: the bytes on the busiest link for
/// each byte that a node receives, and the longest route.
fn evenly(grid: &Grid, nodes: usize) -> (f64, usize) {
    let far_corner = nodes.max(1).next_multiple_of(nodes.clamp(1, grid.columns)) - 1;
    let on_axis = |(axis, last): (&GridAxis, usize)| {
        let (used, reach) = (last as f64 + 1.0, axis.ahead.max(axis.behind));
        match axis.ahead.min(axis.behind) {
            _ if last == 0 => (0.0, 0),
            // Every other message goes the long way round.
            0 if axis.wraps => (used / 2.0, reach),
            // Half of the messages that cross the middle take the link that wraps round.
            _ if axis.wraps && last + 1 == axis.len => (used / 8.0, reach),
            _ => (used / 4.0, last.min(reach)),
        }
    };
    let axes = grid.axes.iter().zip(grid.place(far_corner)).map(on_axis);
    axes.fold((0.0, 0), |(most, all), (share, hops)| (share.max(most), all + hops))
}
