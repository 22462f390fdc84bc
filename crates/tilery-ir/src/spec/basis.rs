//! How well a cost is known.

/// What a cost rests on, from the weakest ground to the firmest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ground {
    /// A vertex gave no estimate, so its operands' sizes stand in for one.
    Guessed,
    /// Tilery's own choice, where nothing is published.
    Assumed,
    /// A vendor's figure, one that was measured on a related chip, or a vertex's own estimate.
    Estimated,
    /// Held against a measurement of the hardware.
    Measured,
}

/// A group of a spec's rates, which its file may mark as assumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subsystem {
    /// Ops, vertices and the cycle counter.
    Compute,
    /// Syncs and exchanges within a chip.
    Exchange,
    /// Syncs and exchanges between chips.
    Links,
    /// Transfers to and from the host.
    Host,
}

impl Subsystem {
    pub(super) const ALL: &[(&str, Self)] = &[
        ("compute", Self::Compute),
        ("exchange", Self::Exchange),
        ("links", Self::Links),
        ("host", Self::Host),
    ];
}
