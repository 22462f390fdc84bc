//! What a stretch of work cost.

mod findings;
pub mod history;
mod memory_log;
mod recorder;
mod routes;
mod summary;
mod timeline;
mod value_log;

use std::sync::{Arc, LazyLock};

pub use findings::Finding;
use history::History;
pub(crate) use recorder::Recorder;
use tilery_ir::Origin;
use tilery_tensor::SourceLine;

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

/// The exact totals of a profile. Each list of numbers has an entry for every tile.
#[derive(Clone, Default, PartialEq)]
#[expect(missing_docs, reason = "the methods of `Profile` describe them")]
pub struct Figures {
    pub device: String,
    pub chips: usize,
    pub tile_bytes: u64,
    pub clock_hz: f64,
    pub device_cycles: u64,
    pub supersteps: u64,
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

    fn total(&self, figure: fn(&OpCost) -> u64) -> u64 {
        self.figures.ops.iter().map(figure).fold(0, u64::saturating_add)
    }
}

/// The total cost of one call in the user's program, over all the times that it ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpCost {
    pub(crate) origin: Arc<Origin>,
    /// How many times it computed or synced. A call that only copies within tiles has 0.
    pub calls: u64,
    /// The cycles on its busiest tile, as if nothing overlapped it.
    pub cycles: u64,
    /// Whether the cycles are a guess, because a vertex gave no estimate.
    pub guessed: bool,
    /// See [`Profile::exchange_bytes`].
    pub exchange_bytes: u64,
    /// See [`Profile::host_bytes`].
    pub host_bytes: u64,
    /// See [`Profile::copied_bytes`].
    pub copied_bytes: u64,
    /// The part of `copied_bytes` that was copied only because an array was still in use.
    pub forced_bytes: u64,
}

impl OpCost {
    #[doc(hidden)]
    pub fn once(origin: &Arc<Origin>) -> Self {
        Self {
            origin: origin.clone(),
            calls: 1,
            cycles: 0,
            guessed: false,
            exchange_bytes: 0,
            host_bytes: 0,
            copied_bytes: 0,
            forced_bytes: 0,
        }
    }

    fn add(&mut self, other: &Self, times: u64) {
        let add =
            |total: &mut u64, each: u64| *total = total.saturating_add(each.saturating_mul(times));
        add(&mut self.calls, other.calls);
        add(&mut self.cycles, other.cycles);
        add(&mut self.exchange_bytes, other.exchange_bytes);
        add(&mut self.host_bytes, other.host_bytes);
        add(&mut self.copied_bytes, other.copied_bytes);
        add(&mut self.forced_bytes, other.forced_bytes);
        self.guessed |= other.guessed;
    }

    #[doc(hidden)]
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The function, op or vertex.
    pub fn operation(&self) -> &str {
        &self.origin.operation
    }

    /// The labels of the enclosing scopes, joined by `/`.
    pub fn scope(&self) -> Option<&str> {
        self.origin.scope.as_deref()
    }

    /// The user's line.
    pub fn source_line(&self) -> &SourceLine {
        &self.origin.line
    }
}
