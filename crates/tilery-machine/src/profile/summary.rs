//! A profile as text.

use std::cmp::Reverse;
use std::fmt;

use super::words::{count, percent};
use super::{Basis, Figures, Finding, OpCost, Profile, Split};

const OPS_SHOWN: usize = 20;
const TOTALS_SHOWN: usize = 8;
/// How many names of a scope are tried, for a level at which no scope has most of the cycles.
const DEEPEST_SCOPE: usize = 4;
const MAP_COLUMNS: usize = 32;
const MAP_ROWS: usize = 6;
/// For nothing at all, and then for each quarter of the largest amount.
const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];

impl Profile {
    /// The totals, a small chip map, the findings, and the costliest scopes, ops and calls, as text.
    pub fn summary(&self) -> String {
        self.to_string()
    }

    fn write_totals(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Figures { device, tile_bytes, .. }, (tile, peak)) =
            (&self.figures, self.fullest_tile());
        let guessed =
            if self.ops().iter().any(|op| op.lacks_estimate) { ", partly guessed" } else { "" };
        let time = std::time::Duration::try_from_secs_f64(self.seconds()).unwrap_or_default();
        writeln!(f, "device        {device}, {} tiles", self.tile_cycles().len())?;
        writeln!(f, "cycles        {} ({time:.3?}){guessed}", self.cycles())?;
        writeln!(f, "  on device   {}", self.device_cycles())?;
        let Split { compute, exchange, host, waiting } = self.split();
        let copying = match self.figures.copy_cycles {
            0 => String::new(),
            cycles => {
                let share = cycles as f64 / self.cycles() as f64 / self.tiles_used() as f64;
                format!(" ({} copying)", percent(share))
            }
        };
        let [compute, exchange, host, waiting] = [compute, exchange, host, waiting].map(percent);
        writeln!(
            f,
            "  split       {compute} compute{copying}, {exchange} exchange, {host} host, {waiting} waiting"
        )?;
        let Basis { measured, estimated, assumed } = self.basis();
        if assumed > 0.0 {
            let [measured, estimated, assumed] = [measured, estimated, assumed].map(percent);
            writeln!(
                f,
                "  basis       {measured} measured, {estimated} estimated, {assumed} assumed"
            )?;
        }
        if self.flops() > 0 {
            let share = self.utilisation() * 100.0;
            writeln!(f, "flops         {}, {share:.1}% of the peak", self.flops())?;
        }
        writeln!(f, "supersteps    {}", self.supersteps())?;
        writeln!(f, "exchanged     {} bytes", self.exchange_bytes())?;
        if self.figures.chips > 1 {
            writeln!(f, "chip links    {} bytes", self.link_bytes())?;
        }
        writeln!(f, "host link     {} bytes", self.host_bytes())?;
        writeln!(f, "copied        {} bytes", self.copied_bytes())?;
        write!(f, "fullest tile  {peak} of {tile_bytes} bytes, on tile {tile}")?;
        match self.excess_bytes() {
            0 => Ok(()),
            excess => write!(f, ": over capacity by {excess} bytes"),
        }
    }

    /// Two maps side by side, in which a cell shows the largest of its tiles.
    fn write_chip_map(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let band = self.peak_bytes().len().div_ceil(MAP_COLUMNS * MAP_ROWS);
        let [memory, compute] = [self.peak_bytes(), &self.figures.compute_cycles].map(|amounts| {
            let largest = |amounts: &[u64]| amounts.iter().copied().max().unwrap_or(0);
            let top = largest(amounts).max(1) as f64;
            let shade = |cell| SHADES[(largest(cell) as f64 / top * 4.0).ceil() as usize];
            let rows = amounts.chunks(band * MAP_COLUMNS);
            rows.map(|row| row.chunks(band).map(shade).collect()).collect::<Vec<String>>()
        });
        write!(f, "\n\n{:>8}  {:MAP_COLUMNS$}  compute", "tile", "memory")?;
        for (row, (memory, compute)) in memory.iter().zip(&compute).enumerate() {
            write!(f, "\n{:>8}  {memory:MAP_COLUMNS$}  {compute}", row * band * MAP_COLUMNS)?;
        }
        let cell = if band == 1 { "a tile".into() } else { format!("up to {band} tiles") };
        write!(f, "\n{:8}  a cell is {cell}, from · (none) to █ (the most)", "")
    }

    fn write_findings(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.findings().iter().try_for_each(|Finding { text, remedy, cycles, .. }| match cycles {
            0 => write!(f, "\n- {text}\n  {remedy}"),
            _ => write!(f, "\n- {text}\n  Up to {} at stake. {remedy}", count(*cycles, "cycle")),
        })
    }

    /// The outermost level that tells the scopes apart, since a model often has one around all.
    fn telling_scopes(&self) -> Vec<(String, OpCost)> {
        let half = self.total(|op| op.cycles) / 2;
        let mut levels = (1..=DEEPEST_SCOPE).map(|depth| self.by_scope(depth));
        levels.find(|totals| totals[0].1.cycles <= half).unwrap_or_else(|| self.by_scope(1))
    }

    fn write_shares(
        &self,
        f: &mut fmt::Formatter<'_>,
        what: &str,
        totals: &[(String, OpCost)],
    ) -> fmt::Result {
        if totals.len() < 2 {
            return Ok(());
        }
        let whole = self.total(|op| op.cycles).max(1) as f64;
        write!(
            f,
            "\n\n{:>14} {:>8} {:>14} {:>14}  {what}",
            "cycles", "share", "bound by", "utilisation"
        )?;
        for (name, total) in totals.iter().take(TOTALS_SHOWN) {
            let (share, used) =
                (percent(total.cycles as f64 / whole), self.utilisation_of(total) * 100.0);
            let name = if name.is_empty() { "(none)" } else { name };
            write!(
                f,
                "\n{:>14} {share:>8} {:>14} {used:>13.1}%  {name}",
                total.cycles,
                total.bound()
            )?;
        }
        match totals.len().saturating_sub(TOTALS_SHOWN) {
            0 => Ok(()),
            hidden => write!(f, "\nand {hidden} cheaper"),
        }
    }

    fn write_ops(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ops: Vec<_> = self.ops().iter().collect();
        ops.sort_by_key(|op| Reverse(op.cycles));
        write!(
            f,
            "\n\n{:>14} {:>8} {:>14} {:>14}  call",
            "cycles", "calls", "bytes moved", "bytes copied"
        )?;
        for op in ops.iter().take(OPS_SHOWN) {
            let OpCost { origin, calls, cycles, copied_bytes: copied, .. } = op;
            let (moved, mark) = (op.exchange_bytes.saturating_add(op.host_bytes), op.mark());
            write!(f, "\n{cycles:>14} {calls:>8} {moved:>14} {copied:>14}  {origin}{mark}")?;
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
        self.assumptions().iter().try_for_each(|assumed| write!(f, "\nassumed       {assumed}"))?;
        if self.ops().is_empty() {
            return Ok(());
        }
        self.write_chip_map(f)?;
        writeln!(f)?;
        self.write_findings(f)?;
        self.write_shares(f, "scope", &self.telling_scopes())?;
        self.write_shares(f, "kind of op", &self.by_operation())?;
        self.write_ops(f)
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
