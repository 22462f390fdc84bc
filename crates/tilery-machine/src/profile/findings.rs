//! What stands out in a profile, in plain words.

use std::cmp::Reverse;
use std::fmt;

use tilery_tensor::DType;

use super::{OpCost, Profile};
use crate::Prices;

/// The busiest tile must compute this many times the average to be worth a word.
const IMBALANCE: f64 = 1.25;
/// The share of the cycles above which the host link is worth a word.
const HOST_BOUND: f64 = 0.25;
/// The share of the cycles above which assumed computing is worth a word.
const DOUBTFUL: f64 = 0.1;
/// The share of the cycles on the tiles above which `f64` is worth a word.
const SOFTWARE_BOUND: f64 = 0.5;
const OPS_NAMED: usize = 3;

/// Something that stands out in a profile. `Display` prints the sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// `overflow`, `imbalance`, `exchange`, `host`, `f64`, `copy`, `idle` or `guess`.
    pub topic: &'static str,
    /// What it is, with the figures and the user's line.
    pub text: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Profile {
    /// What stands out: imbalance, the costliest exchange, forced copies, idle tiles and so on.
    pub fn findings(&self) -> Vec<Finding> {
        let found = [
            ("overflow", self.overflow()),
            ("imbalance", self.imbalance()),
            ("exchange", self.costliest_exchange()),
            ("host", self.host_link()),
            ("f64", self.software_floats()),
            ("copy", self.forced_copies()),
            ("idle", self.idle_tiles()),
            ("guess", self.guesses().or_else(|| self.assumed_costs())),
        ];
        found.into_iter().filter_map(|(topic, text)| Some(Finding { topic, text: text? })).collect()
    }

    fn overflow(&self) -> Option<String> {
        let ((tile, peak), capacity) = (self.fullest_tile(), self.figures.tile_bytes);
        let over = self.peak_bytes().iter().filter(|&&bytes| bytes > capacity).count();
        (over > 0).then(|| {
            format!(
                "The program doesn't fit on {}. Tile {tile} needs {}, which is {} too many.",
                count(over as u64, "tile"),
                count(peak, "byte"),
                grouped(self.excess_bytes()),
            )
        })
    }

    fn imbalance(&self) -> Option<String> {
        let cycles = &self.figures.compute_cycles;
        let (tile, &most) = cycles.iter().enumerate().rev().max_by_key(|&(_, cycles)| cycles)?;
        let mean = cycles.iter().map(|&it| it as f64).sum::<f64>() / self.tiles_used() as f64;
        let ratio = most as f64 / mean;
        let guessed =
            if self.ops().iter().any(|op| op.lacks_estimate) { " (partly guessed)" } else { "" };
        (ratio >= IMBALANCE).then(|| {
            format!(
                "The work is uneven. Tile {tile} computes for {}{guessed}, {ratio:.1} times the \
                 average, and the tiles wait for {} of the time.",
                count(most, "cycle"),
                percent(self.split().waiting),
            )
        })
    }

    fn costliest_exchange(&self) -> Option<String> {
        let op = self.largest(|op| op.exchange_cycles)?;
        let copies = match op.copied_bytes {
            0 => String::new(),
            bytes => format!(
                " The call also copies {} within tiles, and takes {} in all.",
                count(bytes, "byte"),
                count(op.cycles, "cycle"),
            ),
        };
        Some(format!(
            "The costliest exchange is {}. It moves {} in {} and takes {}.{copies}",
            op.origin,
            count(op.exchange_bytes, "byte"),
            count(op.calls, "call"),
            count(op.exchange_cycles, "cycle"),
        ))
    }

    fn host_link(&self) -> Option<String> {
        let share = 1.0 - self.device_cycles() as f64 / self.cycles() as f64;
        let op = self.largest(|op| op.host_bytes).filter(|_| share >= HOST_BOUND)?;
        Some(format!(
            "Transfers to and from the host take {} of the time. The largest share, {}, is from {}.",
            percent(share),
            count(op.host_bytes, "byte"),
            op.origin,
        ))
    }

    fn software_floats(&self) -> Option<String> {
        let on_tiles =
            self.total(|op| if op.host_bytes > 0 { op.software_cycles } else { op.cycles });
        let share = self.total(|op| op.software_cycles) as f64 / on_tiles as f64;
        let op = self.largest(|op| op.software_cycles).filter(|_| share >= SOFTWARE_BOUND)?;
        Some(format!(
            "Work in f64 takes {} of the cycles on the tiles, most of all in {}. The chip does \
             f64 in software, about {} times as slowly as f32, so use f32 where that is enough.",
            percent(share),
            op.origin,
            Prices::slowdown(DType::F64),
        ))
    }

    fn forced_copies(&self) -> Option<String> {
        let op = self.largest(|op| op.forced_bytes)?;
        let others = match self.ops().iter().filter(|op| op.forced_bytes > 0).count() - 1 {
            0 => String::new(),
            others => format!(" So did {}.", count(others as u64, "other call")),
        };
        Some(format!(
            "{} had to copy {} rather than work in place, because the array is still in use.{others}",
            op.origin,
            count(op.forced_bytes, "byte"),
        ))
    }

    fn idle_tiles(&self) -> Option<String> {
        let (all, used) = (self.tile_cycles().len() as u64, self.tiles_used() as u64);
        let verb = if all - used == 1 { "is" } else { "are" };
        (used > 0 && used < all).then(|| {
            format!("{} of {} {verb} idle throughout.", grouped(all - used), count(all, "tile"))
        })
    }

    fn guesses(&self) -> Option<String> {
        let op = self.largest(|op| if op.lacks_estimate { op.cycles } else { 0 })?;
        Some(format!(
            "The {} of {} are guessed, because the vertex gives no estimate.",
            count(op.cycles, "cycle"),
            op.origin,
        ))
    }

    fn assumed_costs(&self) -> Option<String> {
        let computing = self.total(|op| if op.guessed { op.assumed_cycles } else { 0 });
        if computing == 0 || (computing as f64) < DOUBTFUL * self.total(|op| op.cycles) as f64 {
            return None;
        }
        let mut ops: Vec<_> = self.ops().iter().filter(|op| op.assumed_cycles > 0).collect();
        ops.sort_by_key(|op| Reverse(op.assumed_cycles));
        let named = ops.iter().take(OPS_NAMED);
        let named = named.map(|op| format!("{} in {}", grouped(op.assumed_cycles), op.origin));
        Some(format!(
            "{} of the cycles rest on assumed costs, which no published figure backs: {}{}.",
            percent(self.basis().assumed),
            named.collect::<Vec<_>>().join("; "),
            if ops.len() > OPS_NAMED { "; and more" } else { "" },
        ))
    }

    /// The first call with the most of a figure, if any has some.
    fn largest(&self, figure: impl Fn(&OpCost) -> u64) -> Option<&OpCost> {
        self.ops().iter().rev().max_by_key(|op| figure(op)).filter(|op| figure(op) > 0)
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn count(amount: u64, unit: &str) -> String {
    format!("{} {unit}{}", grouped(amount), if amount == 1 { "" } else { "s" })
}

fn grouped(amount: u64) -> String {
    match amount {
        0..1000 => amount.to_string(),
        _ => format!("{},{:03}", grouped(amount / 1000), amount % 1000),
    }
}
