//! What a stretch of work cost.

mod recorder;
mod summary;

use std::sync::Arc;

pub(crate) use recorder::Recorder;
use tilery_ir::{Origin, Spec};
use tilery_tensor::SourceLine;

/// The model's figures for a stretch of work. They don't depend on the host or its threads.
///
/// Every tile's clock starts at 0 when the recording does. `Display` prints the summary.
#[derive(Clone, PartialEq)]
pub struct Profile {
    spec: Spec,
    tile_cycles: Vec<u64>,
    device_cycles: u64,
    supersteps: u64,
    peak_bytes: Vec<u64>,
    ops: Vec<OpCost>,
    assumptions: Vec<String>,
}

impl Profile {
    /// The cycles until the last tile finishes.
    pub fn cycles(&self) -> u64 {
        self.tile_cycles.iter().copied().max().unwrap_or(0)
    }

    /// The cycles if transfers to and from the host took no time.
    pub fn device_cycles(&self) -> u64 {
        self.device_cycles
    }

    /// [`cycles`](Self::cycles) at the device's clock rate.
    pub fn seconds(&self) -> f64 {
        self.cycles() as f64 / self.spec.rates().clock_hz
    }

    /// When each tile finishes.
    pub fn tile_cycles(&self) -> &[u64] {
        &self.tile_cycles
    }

    /// The number of syncs, plus one if there is computing before the first.
    pub fn supersteps(&self) -> u64 {
        self.supersteps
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
        &self.peak_bytes
    }

    /// The tile with the highest peak (the lowest of them in a tie), and that peak.
    pub fn fullest_tile(&self) -> (usize, u64) {
        let tiles = self.peak_bytes.iter().copied().enumerate();
        tiles.rev().max_by_key(|&(_, bytes)| bytes).unwrap_or_default()
    }

    /// How far the fullest tile went beyond its capacity, which takes `allow_overflow`.
    pub fn excess_bytes(&self) -> u64 {
        self.fullest_tile().1.saturating_sub(self.spec.tile_bytes())
    }

    /// What each call in the user's program cost, in order of first use.
    pub fn ops(&self) -> &[OpCost] {
        &self.ops
    }

    /// What an estimate assumed about loops and branches that depend on data.
    pub fn assumptions(&self) -> &[String] {
        &self.assumptions
    }

    #[doc(hidden)]
    #[must_use]
    pub fn assuming(self, assumptions: Vec<String>) -> Self {
        Self { assumptions, ..self }
    }

    fn total(&self, figure: fn(&OpCost) -> u64) -> u64 {
        self.ops.iter().map(figure).fold(0, u64::saturating_add)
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
}

impl OpCost {
    pub(crate) fn once(origin: &Arc<Origin>) -> Self {
        Self {
            origin: origin.clone(),
            calls: 1,
            cycles: 0,
            guessed: false,
            exchange_bytes: 0,
            host_bytes: 0,
            copied_bytes: 0,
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
        self.guessed |= other.guessed;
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
