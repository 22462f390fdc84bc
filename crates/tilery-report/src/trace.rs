//! The timeline in the Trace Event Format, which Perfetto opens.
//!
//! A chip is a process, and a tile is a thread. On a large device, neighbours that do the same
//! things at the same times share a thread.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::Range;

use serde_json::{Value, json};
use tilery_machine::Profile;
use tilery_machine::history::{Activity, Event, Phase, Stretch};

/// Up to this many tiles, each has a thread of its own.
const MOST_SEPARATE_TILES: usize = 64;
/// Beyond this many events on threads, only evenly spaced threads are written.
const MOST_SLICES: usize = 200_000;

struct Writer<'a, W> {
    profile: &'a Profile,
    /// In ascending order.
    threads: Vec<Range<usize>>,
    out: W,
    separator: &'static str,
}

pub(super) fn write(profile: &Profile, mut out: impl Write) -> io::Result<()> {
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut writer = Writer { profile, threads: threads(profile), out, separator: "\n" };
    writer.names()?;
    for event in &profile.history().events {
        match event {
            Event::Phase(phase) => writer.phase(phase)?,
            Event::Stretch(stretch) => writer.stretch(stretch)?,
        }
    }
    writeln!(writer.out, "\n]}}")
}

fn tiles_per_chip(profile: &Profile) -> usize {
    profile.tile_cycles().len() / profile.figures().chips
}

fn threads(profile: &Profile) -> Vec<Range<usize>> {
    let (events, cycles) = (&profile.history().events, profile.tile_cycles());
    let ranges = events.iter().flat_map(|event| match event {
        Event::Phase(it) => it.spans.iter().map(|(tiles, _)| tiles.clone()).collect::<Vec<_>>(),
        Event::Stretch(it) => it.spans.iter().map(|(tiles, _)| tiles.clone()).collect(),
    });
    let used = (0..cycles.len()).filter(|&tile| cycles[tile] > 0);
    let mut cuts: BTreeSet<_> = ranges.clone().flat_map(|it| [it.start, it.end]).collect();
    cuts.extend((0..=cycles.len()).step_by(tiles_per_chip(profile)));
    if used.clone().count() <= MOST_SEPARATE_TILES {
        cuts.extend(used);
    }
    let threads = cuts.iter().zip(cuts.iter().skip(1)).map(|(&first, &end)| first..end);
    let threads: Vec<_> = threads.filter(|tiles| cycles[tiles.start] > 0).collect();
    let slices: usize = ranges.map(|tiles| covered(&threads, &tiles).len()).sum();
    threads.into_iter().step_by(slices.div_ceil(MOST_SLICES).max(1)).collect()
}

/// The positions of the threads that lie within `tiles`.
fn covered(threads: &[Range<usize>], tiles: &Range<usize>) -> Range<usize> {
    let before = |tile| threads.partition_point(|thread| thread.start < tile);
    before(tiles.start)..before(tiles.end)
}

impl<W: Write> Writer<'_, W> {
    fn emit(&mut self, thread: usize, mut event: Value) -> io::Result<()> {
        // Perfetto keeps 0 for the idle task.
        let tile = self.threads[thread].start;
        event["pid"] = (tile / tiles_per_chip(self.profile) + 1).into();
        event["tid"] = (tile + self.profile.figures().chips + 1).into();
        write!(self.out, "{}{event}", std::mem::replace(&mut self.separator, ",\n"))
    }

    fn names(&mut self) -> io::Result<()> {
        let named = |what: &str, name| json!({ "ph": "M", "name": what, "args": { "name": name } });
        let mut last_chip = None;
        for (thread, tiles) in self.threads.clone().into_iter().enumerate() {
            let chip = tiles.start / tiles_per_chip(self.profile);
            if last_chip.replace(chip) != Some(chip) {
                let device = &self.profile.figures().device;
                self.emit(thread, named("process_name", format!("{device} chip {chip}")))?;
            }
            let name = match tiles.len() {
                1 => format!("tile {}", tiles.start),
                _ => format!("tiles {} to {}", tiles.start, tiles.end - 1),
            };
            self.emit(thread, named("thread_name", name))?;
        }
        Ok(())
    }

    fn slice(
        &mut self,
        tiles: &Range<usize>,
        cycles: Range<u64>,
        mut event: Value,
    ) -> io::Result<()> {
        if cycles.is_empty() {
            return Ok(());
        }
        // Whole nanoseconds are what Perfetto keeps, so neighbours then meet and never overlap.
        let [start, end] = [cycles.start, cycles.end]
            .map(|cycle| (cycle as f64 * 1e9 / self.profile.figures().clock_hz).round());
        event["ph"] = "X".into();
        event["ts"] = (start / 1e3).into();
        event["dur"] = ((end - start) / 1e3).into();
        event["args"]["cycles"] = (cycles.end - cycles.start).into();
        covered(&self.threads, tiles).try_for_each(|thread| self.emit(thread, event.clone()))
    }

    fn phase(&mut self, Phase { activity, superstep, parts, spans }: &Phase) -> io::Result<()> {
        let ops: Vec<_> = parts.iter().map(|part| &self.profile.ops()[part.op]).collect();
        let mut labels: Vec<_> = ops.iter().map(|op| op.origin().label()).collect();
        labels.dedup();
        let is_guessed = *activity == Activity::Compute && ops[0].lacks_estimate;
        let sources: Vec<_> = ops.iter().map(|op| op.source_line().to_string()).collect();
        let bytes = parts.iter().map(|part| part.bytes).fold(0, u64::saturating_add);
        let work = json!({
            "name": labels.join(", ") + if is_guessed { " (guessed)" } else { "" },
            "cat": match activity {
                Activity::Compute => "compute",
                Activity::Copy => "copy",
                Activity::Barrier => "barrier",
                Activity::Exchange => "exchange",
                Activity::Host => "host",
            },
            "args": { "superstep": superstep, "source": sources.join(", "), "bytes": bytes },
        });
        for (tiles, times) in spans {
            self.slice(tiles, times.ready..times.start, json!({ "name": "wait", "cat": "wait" }))?;
            self.slice(tiles, times.start..times.end, work.clone())?;
        }
        Ok(())
    }

    fn stretch(&mut self, Stretch { supersteps, repeats, spans, .. }: &Stretch) -> io::Result<()> {
        let name = match repeats {
            Some((_, times)) => format!("{times} more trips"),
            None => format!("up to superstep {}", supersteps[1]),
        };
        for (tiles, sums) in spans {
            let [compute, exchange, host] = sums.busy;
            let args = json!({ "compute": compute, "exchange": exchange, "host": host });
            let event = json!({ "name": name, "cat": "stretch", "args": args });
            self.slice(tiles, sums.start..sums.end, event)?;
        }
        Ok(())
    }
}
