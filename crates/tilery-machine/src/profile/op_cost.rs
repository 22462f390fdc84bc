//! What one call cost.

use std::sync::Arc;

use tilery_ir::{Cycles, Flops, Ground, Origin};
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
    #[doc(hidden)]
    pub detail: Detail,
}

/// Why a call costs what it does. The cycles are parts of the call's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Detail {
    /// The useful operations.
    pub flops: Flops,
    /// The bytes that leave tiles. It is less than those delivered if there are multicasts.
    pub sent_bytes: u64,
    /// Transfers to and from the host.
    pub host_cycles: u64,
    /// What links add to exchanges, beyond the time that the tiles' ports take.
    pub link_cycles: u64,
    /// Copies that spare an array that is still in use.
    pub forced_cycles: u64,
    /// See [`Overheads`](tilery_ir::Overheads).
    pub launch_cycles: u64,
    /// Likewise.
    pub padding_cycles: u64,
    /// Likewise.
    pub repeated_cycles: u64,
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
            detail: Detail::default(),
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

    #[doc(hidden)]
    pub fn add(&mut self, other: &Self, times: u64) {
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
        let (own, more) = (&mut self.detail, &other.detail);
        own.flops = own.flops.plus(more.flops, times);
        add(&mut own.sent_bytes, more.sent_bytes);
        add(&mut own.host_cycles, more.host_cycles);
        add(&mut own.link_cycles, more.link_cycles);
        add(&mut own.forced_cycles, more.forced_cycles);
        add(&mut own.launch_cycles, more.launch_cycles);
        add(&mut own.padding_cycles, more.padding_cycles);
        add(&mut own.repeated_cycles, more.repeated_cycles);
        self.guessed |= other.guessed;
        self.lacks_estimate |= other.lacks_estimate;
    }

    #[doc(hidden)]
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// What takes most of its cycles: `"compute"`, `"exchange"`, `"links"` or `"host"`.
    ///
    /// An exchange is limited by the tiles' own ports. `"links"` is what a mesh, or the links
    /// between chips, add to that.
    pub fn bound(&self) -> &'static str {
        let (host, links) = (self.host_cycles(), self.detail.link_cycles);
        let parts = [
            ("host", host),
            ("links", links),
            ("exchange", self.exchange_cycles.saturating_sub(links)),
            ("compute", self.cycles.saturating_sub(self.exchange_cycles).saturating_sub(host)),
        ];
        parts.into_iter().max_by_key(|&(_, cycles)| cycles).map_or("compute", |(name, _)| name)
    }

    /// An early file doesn't tell transfers from the rest of a call.
    pub(crate) fn host_cycles(&self) -> u64 {
        match self.detail.host_cycles {
            0 if self.host_bytes > 0 => self.cycles.saturating_sub(self.exchange_cycles),
            cycles => cycles,
        }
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
