//! What stands out in a profile, in plain words, and what to do about it.

use std::cmp::Reverse;
use std::fmt;

use tilery_tensor::DType;

use super::words::{count, grouped, percent};
use super::{OpCost, Profile, scopes};
use crate::Prices;

/// The busiest tile must compute this many times the average to be worth a word.
const IMBALANCE: f64 = 1.25;
/// The share of the cycles above which the host link is worth a word.
const HOST_BOUND: f64 = 0.25;
/// The share of the calls' cycles above which waste, or assumed computing, is worth a word.
const NOTABLE: f64 = 0.1;
/// The share of the cycles on the tiles above which `f64` or launches are worth a word.
const DOMINANT: f64 = 0.5;
/// Fewer calls than this are no loop, and leave nothing to batch.
const MANY_CALLS: u64 = 4;
const OPS_NAMED: usize = 3;

/// Something that stands out in a profile. `Display` prints its `text`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// One word for its kind, such as `imbalance`. `docs/report.md` lists them.
    pub topic: &'static str,
    /// What it is, with the figures and the user's line.
    pub text: String,
    /// What to change.
    pub remedy: &'static str,
    /// The cycles at stake: about the most that the remedy could save.
    pub cycles: u64,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Gives the cycles at stake and the text, if a profile has that finding.
type Detector = fn(&Profile) -> Option<(u64, String)>;

#[rustfmt::skip]
const KINDS: [(&str, Detector, &str); 14] = [
    ("overflow", Profile::overflow,
        "Spread the largest arrays over more tiles or chips, use a narrower dtype, or work in place."),
    ("imbalance", Profile::imbalance,
        "Give each tile the same work. The critical path shows which calls run on few tiles."),
    ("reshard", Profile::avoidable_reshard,
        "Give its operands one layout from the start, or let jit choose them together with \
         plan=\"program\". Program.explain() says why each moves."),
    ("links", Profile::traffic_between_chips,
        "Keep arrays that meet on one chip, or split them over chips along an axis that no op crosses."),
    ("exchange", Profile::costliest_exchange,
        "Keep data on the tiles that use it, send a narrower dtype, or exchange more at a time and less often."),
    ("transfers", Profile::transfers_in_a_loop,
        "Put the data on the tiles once, before the loop, and read results once, after it."),
    ("host", Profile::host_link,
        "Keep arrays on the device between calls, and make them there where you can."),
    ("f64", Profile::software_floats, "Convert the inputs to float32, since NumPy makes float64 by default."),
    ("padding", Profile::padding,
        "Split an axis whose length is a multiple of its number of parts, or change that number."),
    ("repeats", Profile::work_on_copies,
        "Split an axis of the array over every axis of the mesh, and replicate only the result that needs it."),
    ("launches", Profile::launches,
        "Give each op more elements, or compile: jit fuses element-wise ops on global arrays, and a \
         traced vertex fuses those on shards."),
    ("copy", Profile::forced_copies,
        "Drop other references to the array before the call, or donate it to the compiled function."),
    ("idle", Profile::idle_tiles, "Spread the arrays over more tiles, if each would still have enough to do."),
    ("guess", Profile::doubtful_costs,
        "Give a vertex a cycles rule, or trace it. Treat assumed cycles as rough."),
];

impl Profile {
    /// What stands out, such as imbalance or padding, with the most cycles at stake first.
    pub fn findings(&self) -> Vec<Finding> {
        let found = KINDS.into_iter().filter_map(|(topic, detect, remedy)| {
            let (cycles, text) = detect(self)?;
            Some(Finding { topic, text, remedy, cycles: cycles.min(self.cycles()) })
        });
        let mut findings: Vec<_> = found.collect();
        findings.sort_by_key(|finding| Reverse(finding.cycles));
        findings
    }

    /// A program that doesn't fit can't run, so all of it is at stake.
    fn overflow(&self) -> Option<(u64, String)> {
        let ((tile, peak), capacity) = (self.fullest_tile(), self.figures.tile_bytes);
        let over = self.peak_bytes().iter().filter(|&&bytes| bytes > capacity).count();
        let text = format!(
            "The program doesn't fit on {}. Tile {tile} needs {}, which is {} too many.",
            count(over as u64, "tile"),
            count(peak, "byte"),
            grouped(self.excess_bytes()),
        );
        (over > 0).then(|| (self.cycles(), text))
    }

    fn imbalance(&self) -> Option<(u64, String)> {
        let cycles = &self.figures.compute_cycles;
        let (tile, &most) = cycles.iter().enumerate().rev().max_by_key(|&(_, cycles)| cycles)?;
        let (mean, is_guessed) =
            (self.mean_compute(), self.ops().iter().any(|op| op.lacks_estimate));
        let (ratio, guessed) =
            (most as f64 / mean, if is_guessed { " (partly guessed)" } else { "" });
        let text = format!(
            "The work is uneven. Tile {tile} computes for {}{guessed}, {ratio:.1} times the \
             average, and the tiles wait for {} of the time.",
            count(most, "cycle"),
            percent(self.split().waiting),
        );
        (ratio >= IMBALANCE).then(|| (most - mean as u64, text))
    }

    /// An operand that goes from one set of tiles to another, with no multicast, could have been
    /// there already. A second split in the scope is that of merging partial sums, which can't.
    fn avoidable_reshard(&self) -> Option<(u64, String)> {
        let cycles = |op: &OpCost| {
            let splits =
                scopes::parts(op.scope().unwrap_or_default()).filter(|it| scopes::is_split(it));
            let only_moves = op.exchange_bytes > 0 && op.detail.sent_bytes == op.exchange_bytes;
            let is_avoidable = op.operation() == "reshard" && only_moves && splits.count() <= 1;
            if is_avoidable { op.cycles.saturating_sub(op.host_cycles()) } else { 0 }
        };
        let (cycles, op) = self.notable(cycles, NOTABLE)?;
        let text = format!(
            "Moving arrays from one layout to another takes {}. The most is in {}, which moves {}.",
            count(cycles, "cycle"),
            op.origin,
            count(op.exchange_bytes, "byte"),
        );
        Some((cycles, text))
    }

    fn traffic_between_chips(&self) -> Option<(u64, String)> {
        let (cycles, op) =
            self.notable(|op| if op.link_bytes > 0 { op.detail.link_cycles } else { 0 }, NOTABLE)?;
        let text = format!(
            "Traffic between chips, {} in all, adds {} to the exchanges. The most is in {}.",
            count(self.link_bytes(), "byte"),
            count(cycles, "cycle"),
            op.origin,
        );
        Some((cycles, text))
    }

    fn costliest_exchange(&self) -> Option<(u64, String)> {
        let op = self.largest(|op| op.exchange_cycles)?;
        let copies = match op.copied_bytes {
            0 => String::new(),
            bytes => format!(
                " The call also copies {} within tiles, and takes {} in all.",
                count(bytes, "byte"),
                count(op.cycles.saturating_sub(op.detail.host_cycles), "cycle"),
            ),
        };
        let text = format!(
            "The costliest exchange is {}. It moves {} in {} and takes {}.{copies}",
            op.origin,
            count(op.exchange_bytes, "byte"),
            count(op.calls, "call"),
            count(op.exchange_cycles, "cycle"),
        );
        Some((op.exchange_cycles, text))
    }

    /// All but one of a line's transfers are at stake.
    fn transfers_in_a_loop(&self) -> Option<(u64, String)> {
        let again = |op: &OpCost| {
            if op.calls < MANY_CALLS { 0 } else { op.host_cycles() - op.host_cycles() / op.calls }
        };
        let cycles = self.total(again);
        let op = self.largest(again).filter(|_| cycles as f64 >= NOTABLE * self.cycles() as f64)?;
        let text = format!(
            "{} goes to the host or comes from it {}, which takes {}.",
            op.origin,
            count(op.calls, "time"),
            count(op.host_cycles(), "cycle"),
        );
        Some((cycles, text))
    }

    fn host_link(&self) -> Option<(u64, String)> {
        let cycles = self.cycles().saturating_sub(self.device_cycles());
        let share = cycles as f64 / self.cycles() as f64;
        let op = self.largest(|op| op.host_bytes).filter(|_| share >= HOST_BOUND)?;
        let text = format!(
            "Transfers to and from the host take {} of the time. The largest share, {}, is from {}.",
            percent(share),
            count(op.host_bytes, "byte"),
            op.origin,
        );
        Some((cycles, text))
    }

    fn software_floats(&self) -> Option<(u64, String)> {
        let (cycles, op) = self.notable(|op| op.software_cycles, DOMINANT)?;
        let slowdown = Prices::slowdown(DType::F64);
        let text = format!(
            "Work in f64 takes {} of the cycles on the tiles, most of all in {}. The chip does \
             f64 in software, about {slowdown} times as slowly as f32, so use f32 where that is enough.",
            percent(self.share_on_tiles(cycles)),
            op.origin,
        );
        Some((cycles - cycles / slowdown, text))
    }

    fn padding(&self) -> Option<(u64, String)> {
        let (cycles, op) = self.notable(|op| op.detail.padding_cycles, NOTABLE)?;
        let text = format!(
            "Blocks are padded to one size, and work on the padding takes {}. The most is in {}.",
            count(cycles, "cycle"),
            op.origin,
        );
        Some((cycles, text))
    }

    fn work_on_copies(&self) -> Option<(u64, String)> {
        let (cycles, op) = self.notable(|op| op.detail.repeated_cycles, NOTABLE)?;
        let text = format!(
            "Tiles that hold copies of a block repeat each other's work, for {}. The most is in {}.",
            count(cycles, "cycle"),
            op.origin,
        );
        Some((cycles, text))
    }

    fn launches(&self) -> Option<(u64, String)> {
        let (cycles, op) = self.notable(|op| op.detail.launch_cycles, DOMINANT)?;
        let calls = self.total(|op| if op.detail.launch_cycles > 0 { op.calls } else { 0 });
        let text = format!(
            "The ops are so small that starting them takes {} of the cycles on the tiles, in {}. The most is in {}.",
            percent(self.share_on_tiles(cycles)),
            count(calls, "call"),
            op.origin,
        );
        (calls >= MANY_CALLS).then_some((cycles, text))
    }

    fn forced_copies(&self) -> Option<(u64, String)> {
        let op = self.largest(|op| op.forced_bytes)?;
        let others = match self.ops().iter().filter(|op| op.forced_bytes > 0).count() - 1 {
            0 => String::new(),
            others => format!(" So did {}.", count(others as u64, "other call")),
        };
        let text = format!(
            "{} had to copy {} rather than work in place, because the array is still in use.{others}",
            op.origin,
            count(op.forced_bytes, "byte"),
        );
        Some((self.total(|op| op.detail.forced_cycles), text))
    }

    /// They could take their share of the computing.
    fn idle_tiles(&self) -> Option<(u64, String)> {
        let (all, used) = (self.tile_cycles().len() as u64, self.tiles_used() as u64);
        let verb = if all - used == 1 { "is" } else { "are" };
        let text =
            format!("{} of {} {verb} idle throughout.", grouped(all - used), count(all, "tile"));
        let cycles = self.mean_compute() * (all - used) as f64 / all as f64;
        (used > 0 && used < all).then_some((cycles as u64, text))
    }

    /// A truer figure saves nothing, so none are at stake.
    fn doubtful_costs(&self) -> Option<(u64, String)> {
        self.guesses().or_else(|| self.assumed_costs()).map(|text| (0, text))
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
        if computing == 0 || (computing as f64) < NOTABLE * self.total(|op| op.cycles) as f64 {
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

    /// Over the tiles that take part.
    fn mean_compute(&self) -> f64 {
        self.figures.compute_cycles.iter().map(|&it| it as f64).sum::<f64>()
            / self.tiles_used() as f64
    }

    fn share_on_tiles(&self, cycles: u64) -> f64 {
        cycles as f64 / self.total(|op| op.cycles.saturating_sub(op.host_cycles())) as f64
    }

    /// The total of some cycles and the call with the most, if they are at least that `share` of
    /// the cycles on the tiles.
    fn notable(&self, cycles: impl Fn(&OpCost) -> u64, share: f64) -> Option<(u64, &OpCost)> {
        let total = self.total(&cycles);
        Some((total, self.largest(cycles)?)).filter(|_| self.share_on_tiles(total) >= share)
    }

    /// The first call with the most of a figure, if any has some.
    fn largest(&self, figure: impl Fn(&OpCost) -> u64) -> Option<&OpCost> {
        self.ops().iter().rev().max_by_key(|op| figure(op)).filter(|op| figure(op) > 0)
    }
}
