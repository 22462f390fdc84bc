//! What one call cost.

use std::sync::Arc;

use tilery_ir::{Cycles, Ground, Origin};
use tilery_tensor::SourceLine;

#[cfg(doc)]
use super::Profile;

/// The total cost of one call in the user's program, over all the times that it ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpCost {
    pub(crate) origin: Arc<Origin>,
    /// How many times it computed or synced. A call that only copies within tiles has 0.
    pub calls: u64,
    /// The cycles on its busiest tile, as if nothing overlapped it.
    pub cycles: u64,
    /// Whether any of its computing has an assumed cost, or none but a guess from its sizes.
    pub guessed: bool,
    /// The part of `cycles` that is assumed or guessed. See [`Profile::basis`].
    pub assumed_cycles: u64,
    #[doc(hidden)]
    pub measured_cycles: u64,
    /// The part of `cycles` in exchanges between tiles.
    #[doc(hidden)]
    pub exchange_cycles: u64,
    /// The part of `cycles` that is work in `f64`, beyond the launches.
    #[doc(hidden)]
    pub software_cycles: u64,
    /// Whether it is a vertex that gave no estimate.
    #[doc(hidden)]
    pub lacks_estimate: bool,
    #[doc(hidden)]
    pub link_bytes: u64,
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
            assumed_cycles: 0,
            measured_cycles: 0,
            exchange_cycles: 0,
            software_cycles: 0,
            lacks_estimate: false,
            link_bytes: 0,
            exchange_bytes: 0,
            host_bytes: 0,
            copied_bytes: 0,
            forced_bytes: 0,
        }
    }

    pub(crate) fn taking(self, cycles: Cycles) -> Self {
        Self {
            cycles: cycles.total(),
            assumed_cycles: cycles.on(Ground::Assumed).saturating_add(cycles.on(Ground::Guessed)),
            measured_cycles: cycles.on(Ground::Measured),
            lacks_estimate: cycles.on(Ground::Guessed) > 0,
            ..self
        }
    }

    /// What a table adds to its name, if its cycles are doubtful.
    pub(crate) fn mark(&self) -> &'static str {
        match self {
            Self { lacks_estimate: true, .. } => " (guessed)",
            Self { assumed_cycles: 1.., .. } => " (assumed)",
            _ => "",
        }
    }

    pub(crate) fn add(&mut self, other: &Self, times: u64) {
        let add =
            |total: &mut u64, each: u64| *total = total.saturating_add(each.saturating_mul(times));
        add(&mut self.calls, other.calls);
        add(&mut self.cycles, other.cycles);
        add(&mut self.software_cycles, other.software_cycles);
        add(&mut self.exchange_bytes, other.exchange_bytes);
        add(&mut self.host_bytes, other.host_bytes);
        add(&mut self.copied_bytes, other.copied_bytes);
        add(&mut self.forced_bytes, other.forced_bytes);
        add(&mut self.assumed_cycles, other.assumed_cycles);
        add(&mut self.measured_cycles, other.measured_cycles);
        add(&mut self.exchange_cycles, other.exchange_cycles);
        add(&mut self.link_bytes, other.link_bytes);
        self.guessed |= other.guessed;
        self.lacks_estimate |= other.lacks_estimate;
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
