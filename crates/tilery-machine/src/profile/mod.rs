//! What a stretch of work cost.

mod critical_path;
mod findings;
pub mod history;
mod link_log;
mod memory_log;
mod op_cost;
mod recorder;
mod routes;
pub mod scopes;
mod summary;
mod timeline;
mod value_log;
mod words;

use std::sync::{Arc, LazyLock};

pub use critical_path::CriticalOp;
pub use findings::Finding;
use history::History;
pub use op_cost::{Detail, OpCost};
pub(crate) use recorder::Recorder;
use tilery_ir::Flops;

type Deferred<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

/// The model's figures for a stretch of work. They don't depend on the host or its threads.
///
/// Every tile's clock starts at 0 when the recording does. `Display` prints the summary. Two
/// profiles are equal if their figures are, whatever arrays and values they recorded.
#[derive(Clone)]
pub struct Profile {
    figures: Figures,
    /// Worked out when a report asks, so that an estimate doesn't pay for it.
    history: Arc<Deferred<History>>,
}

/// The exact totals of a profile. Each `Vec` of numbers has an entry for every tile.
#[derive(Clone, Default, PartialEq)]
#[expect(missing_docs, reason = "the methods of `Profile` describe them")]
pub struct Figures {
    pub device: String,
    pub chips: usize,
    pub tile_bytes: u64,
    pub clock_hz: f64,
    /// The cycles of a sync on one chip. An early file has 0.
    pub sync_cycles: u64,
    pub device_cycles: u64,
    pub supersteps: u64,
    pub flops: Flops,
    /// A tile's operations a cycle, in `f16` and in any other dtype.
    pub peak_flops: [u64; 2],
    /// The part of `compute_cycles`, over all tiles, that copies within a tile.
    pub copy_cycles: u64,
    pub tile_cycles: Vec<u64>,
    pub compute_cycles: Vec<u64>,
    pub exchange_cycles: Vec<u64>,
    pub host_cycles: Vec<u64>,
    pub sent_bytes: Vec<u64>,
    pub received_bytes: Vec<u64>,
    pub peak_bytes: Vec<u64>,
    pub ops: Vec<OpCost>,
    pub assumptions: Vec<String>,
}

/// How the tiles that took part spent a profile's cycles, as fractions that add up to 1.
///
/// All are 0 if no time passed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Split {
    /// Running ops and vertices, and copying within a tile.
    pub compute: f64,
    /// In exchanges between tiles, their syncs included.
    pub exchange: f64,
    /// In transfers to and from the host.
    pub host: f64,
    /// At barriers, and waiting for other tiles or for the end.
    pub waiting: f64,
}

/// What the cycles of a profile's calls rest on, as fractions that add up to 1.
///
/// All are 0 if no time passed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Basis {
    /// Costs that are held against measurements of the hardware.
    pub measured: f64,
    /// A vendor's figures, those measured on a related chip, and vertices' own estimates.
    pub estimated: f64,
    /// Tilery's own choices where nothing is published, and guesses for vertices with no estimate.
    pub assumed: f64,
}

impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        self.figures == other.figures
    }
}

impl Profile {
    #[doc(hidden)]
    pub fn new(figures: Figures, history: impl FnOnce() -> History + Send + 'static) -> Self {
        Self { figures, history: Arc::new(LazyLock::new(Box::new(history))) }
    }

    #[doc(hidden)]
    pub fn figures(&self) -> &Figures {
        &self.figures
    }

    #[doc(hidden)]
    pub fn history(&self) -> &History {
        &self.history
    }

    /// The cycles until the last tile finishes.
    pub fn cycles(&self) -> u64 {
        self.figures.tile_cycles.iter().copied().max().unwrap_or(0)
    }

    /// The cycles if transfers to and from the host took no time.
    pub fn device_cycles(&self) -> u64 {
        self.figures.device_cycles
    }

    /// [`cycles`](Self::cycles) at the device's clock rate.
    pub fn seconds(&self) -> f64 {
        self.cycles() as f64 / self.figures.clock_hz
    }

    /// When each tile finishes.
    pub fn tile_cycles(&self) -> &[u64] {
        &self.figures.tile_cycles
    }

    /// The split into compute, exchange and waiting.
    pub fn split(&self) -> Split {
        let whole = self.cycles() as f64 * self.tiles_used() as f64;
        if whole == 0.0 {
            return Split::default();
        }
        let Figures { compute_cycles, exchange_cycles, host_cycles, .. } = &self.figures;
        let [compute, exchange, host] = [compute_cycles, exchange_cycles, host_cycles]
            .map(|cycles| cycles.iter().map(|&it| it as f64).sum::<f64>() / whole);
        Split { compute, exchange, host, waiting: (1.0 - compute - exchange - host).max(0.0) }
    }

    fn tiles_used(&self) -> usize {
        self.figures.tile_cycles.iter().filter(|&&cycles| cycles > 0).count()
    }

    /// The number of syncs, plus one if there is computing before the first.
    pub fn supersteps(&self) -> u64 {
        self.figures.supersteps
    }

    /// The bytes delivered from one tile to another. A multicast counts for each receiver.
    pub fn exchange_bytes(&self) -> u64 {
        self.total(|op| op.exchange_bytes)
    }

    /// The bytes delivered from one chip to another. A multicast counts once for each chip.
    pub fn link_bytes(&self) -> u64 {
        self.total(|op| op.link_bytes)
    }

    /// The useful arithmetic operations of built-in ops. A multiply-add is two.
    ///
    /// An op on global arrays counts what its shapes ask for, without padding or repeats on copies.
    /// An op on tile arrays counts every shard. A custom vertex counts none.
    pub fn flops(&self) -> u64 {
        self.figures.flops.f16.saturating_add(self.figures.flops.other)
    }

    /// [`flops`](Self::flops) as a share of what all the device's matrix units could do in
    /// [`cycles`](Self::cycles). Work in `f16` is held against that peak, and the rest against `f32`'s.
    pub fn utilisation(&self) -> f64 {
        self.share_of_peak(self.figures.flops, self.cycles())
    }

    /// Like [`utilisation`](Self::utilisation), for one call or total, in its own cycles.
    pub fn utilisation_of(&self, op: &OpCost) -> f64 {
        self.share_of_peak(op.detail.flops, op.cycles)
    }

    fn share_of_peak(&self, flops: Flops, cycles: u64) -> f64 {
        let Figures { peak_flops, tile_cycles, .. } = &self.figures;
        let at_peak = [flops.f16, flops.other].into_iter().zip(peak_flops);
        let at_peak: f64 = at_peak.map(|(flops, &peak)| flops as f64 / peak.max(1) as f64).sum();
        at_peak / (cycles.max(1) as f64 * tile_cycles.len() as f64)
    }

    /// How well the costs are known. [`OpCost::assumed_cycles`] says which calls are assumed.
    pub fn basis(&self) -> Basis {
        let whole = self.total(|op| op.cycles) as f64;
        if whole == 0.0 {
            return Basis::default();
        }
        let measured = self.total(|op| op.measured_cycles) as f64 / whole;
        let assumed = self.total(|op| op.assumed_cycles) as f64 / whole;
        Basis { measured, estimated: (1.0 - measured - assumed).max(0.0), assumed }
    }

    /// The bytes that crossed the link to the host, either way. A replicated value crosses once.
    pub fn host_bytes(&self) -> u64 {
        self.total(|op| op.host_bytes)
    }

    /// The bytes that tiles copied within their own memory, such as shared in-place operands.
    pub fn copied_bytes(&self) -> u64 {
        self.total(|op| op.copied_bytes)
    }

    /// The most memory in use on each tile, arrays from before the recording included.
    pub fn peak_bytes(&self) -> &[u64] {
        &self.figures.peak_bytes
    }

    /// The tile with the highest peak (the lowest of them in a tie), and that peak.
    pub fn fullest_tile(&self) -> (usize, u64) {
        let tiles = self.figures.peak_bytes.iter().copied().enumerate();
        tiles.rev().max_by_key(|&(_, bytes)| bytes).unwrap_or_default()
    }

    /// How far the fullest tile went beyond its capacity, which takes `allow_overflow`.
    pub fn excess_bytes(&self) -> u64 {
        self.fullest_tile().1.saturating_sub(self.figures.tile_bytes)
    }

    /// What each call in the user's program cost, in order of first use.
    pub fn ops(&self) -> &[OpCost] {
        &self.figures.ops
    }

    /// What an estimate assumed about loops and branches that depend on data.
    pub fn assumptions(&self) -> &[String] {
        &self.figures.assumptions
    }

    #[doc(hidden)]
    #[must_use]
    pub fn assuming(mut self, assumptions: Vec<String>) -> Self {
        self.figures.assumptions = assumptions;
        self
    }

    fn total(&self, figure: impl Fn(&OpCost) -> u64) -> u64 {
        self.figures.ops.iter().map(figure).fold(0, u64::saturating_add)
    }
}
