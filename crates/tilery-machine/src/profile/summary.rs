//! A profile as text.

use std::cmp::Reverse;
use std::fmt;

use super::{OpCost, Profile};

const OPS_SHOWN: usize = 20;

impl Profile {
    /// The totals and the costliest calls, as text.
    pub fn summary(&self) -> String {
        self.to_string()
    }

    fn write_totals(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (spec, (tile, peak)) = (&self.spec, self.fullest_tile());
        let guessed = if self.ops.iter().any(|op| op.guessed) { ", partly guessed" } else { "" };
        let time = std::time::Duration::try_from_secs_f64(self.seconds()).unwrap_or_default();
        writeln!(f, "device        {}, {} tiles", spec.name(), spec.num_tiles())?;
        writeln!(f, "cycles        {} ({time:.3?}){guessed}", self.cycles())?;
        writeln!(f, "  on device   {}", self.device_cycles)?;
        writeln!(f, "supersteps    {}", self.supersteps)?;
        writeln!(f, "exchanged     {} bytes", self.exchange_bytes())?;
        writeln!(f, "host link     {} bytes", self.host_bytes())?;
        writeln!(f, "copied        {} bytes", self.copied_bytes())?;
        write!(f, "fullest tile  {peak} of {} bytes, on tile {tile}", spec.tile_bytes())?;
        match self.excess_bytes() {
            0 => Ok(()),
            excess => write!(f, ": over capacity by {excess} bytes"),
        }
    }

    fn write_ops(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ops: Vec<_> = self.ops.iter().collect();
        ops.sort_by_key(|op| Reverse(op.cycles));
        write!(f, "\n\n{:>14} {:>8} {:>14}  call", "cycles", "calls", "bytes moved")?;
        for op in ops.iter().take(OPS_SHOWN) {
            let OpCost { origin, calls, cycles, .. } = op;
            let moved =
                op.exchange_bytes.saturating_add(op.host_bytes).saturating_add(op.copied_bytes);
            let guessed = if op.guessed { " (guessed)" } else { "" };
            write!(f, "\n{cycles:>14} {calls:>8} {moved:>14}  {origin}{guessed}")?;
        }
        match ops.len().saturating_sub(OPS_SHOWN) {
            0 => Ok(()),
            hidden => write!(f, "\nand {hidden} cheaper calls"),
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_totals(f)?;
        self.assumptions.iter().try_for_each(|assumed| write!(f, "\nassumed       {assumed}"))?;
        if self.ops.is_empty() { Ok(()) } else { self.write_ops(f) }
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
