//! A timeline of bounded size.
//!
//! Phases are listed until the room is used up. After that the tiles' totals are only marked now
//! and then, and every other mark is dropped whenever there are too many.

use std::ops::Range;

use super::history::{Event, Phase, Stretch, Sums};
use super::{Figures, scopes};

const MOST_EVENTS: usize = 10_000;
const MOST_SPANS: usize = 50_000;
const MOST_MARKS: usize = 256;
const MOST_SPANS_IN_MARKS: usize = 24_000;
/// On a device with more tiles, a mark averages neighbours.
const MOST_BANDS: usize = 2048;

#[derive(Default)]
pub(super) struct Timeline {
    events: Vec<Event>,
    spans: usize,
    /// Empty for as long as phases are listed.
    marks: Vec<Mark>,
    /// The charges since the last mark, and how often the distance between marks has doubled.
    unmarked: u64,
    doublings: u32,
    /// What holds the work since the last mark, or since a loop began to be folded.
    scope: Option<String>,
}

/// The clocks and the busy cycles at one point of the program.
pub(super) struct Mark {
    supersteps: u64,
    tiles: usize,
    /// Ranges of bands that have the same clock and the same cycles of each kind.
    bands: Vec<(Range<usize>, [u64; 4])>,
    /// What holds the work since the mark before.
    scope: Option<String>,
}

/// Ranges of equal neighbours, with `values[0]` at position `first`.
pub(super) fn runs_of<T: Copy + PartialEq>(
    first: usize,
    values: &[T],
) -> impl Iterator<Item = (Range<usize>, T)> {
    values.chunk_by(PartialEq::eq).scan(first, |end, equal| {
        *end += equal.len();
        Some((*end - equal.len()..*end, equal[0]))
    })
}

impl Mark {
    pub fn new(clocks: &[u64], figures: &Figures) -> Self {
        let Figures { compute_cycles, exchange_cycles, host_cycles, supersteps, .. } = figures;
        let (tiles, band) = (clocks.len(), clocks.len().div_ceil(MOST_BANDS));
        let means = (0..tiles).step_by(band).map(|first| {
            [clocks, compute_cycles, exchange_cycles, host_cycles].map(|cycles| {
                let cycles = &cycles[first..tiles.min(first + band)];
                (cycles.iter().map(|&it| u128::from(it)).sum::<u128>() / cycles.len() as u128)
                    as u64
            })
        });
        let bands = runs_of(0, &means.collect::<Vec<_>>()).collect();
        Self { supersteps: *supersteps, tiles, bands, scope: None }
    }

    fn each_band(&self) -> impl Iterator<Item = [u64; 4]> {
        self.bands.iter().flat_map(|(bands, cycles)| bands.clone().map(|_| *cycles))
    }

    fn until(&self, later: &Self) -> Option<Stretch> {
        let sums = self.each_band().zip(later.each_band()).map(|(then, now)| Sums {
            start: then[0],
            end: now[0],
            busy: [1, 2, 3].map(|kind| now[kind] - then[kind]),
        });
        let (sums, band) = (sums.collect::<Vec<_>>(), self.tiles.div_ceil(MOST_BANDS));
        let spans = runs_of(0, &sums).filter(|(_, sums)| sums.end > sums.start);
        let spans = spans.map(|(it, sums)| (it.start * band..self.tiles.min(it.end * band), sums));
        let supersteps = [self.supersteps, later.supersteps];
        let scope = later.scope.clone().unwrap_or_default();
        Some(Stretch { supersteps, repeats: None, scope, spans: spans.collect() })
            .filter(|stretch| !stretch.spans.is_empty())
    }
}

impl Timeline {
    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn is_listing(&self) -> bool {
        self.marks.is_empty()
    }

    /// The fraction of the budget that is left.
    pub fn room(&self) -> f64 {
        1.0 - (self.len() as f64 / MOST_EVENTS as f64).max(self.spans as f64 / MOST_SPANS as f64)
    }

    pub fn has_room(&self, spans: usize) -> bool {
        self.len() < MOST_EVENTS && self.spans + spans <= MOST_SPANS
    }

    pub fn push(&mut self, phase: Phase) {
        self.spans += phase.spans.len() + phase.parts.len() - 1;
        self.events.push(Event::Phase(phase));
    }

    /// Adds the rest of a loop, which perhaps `repeats` its last listed trip.
    pub fn fold(&mut self, before: &Mark, after: Mark, repeats: Option<(usize, u64)>) {
        let Some(stretch) = before.until(&Mark { scope: self.scope.take(), ..after }) else {
            return;
        };
        // An averaged band can't say how far each of its tiles moves on a trip.
        let is_exact = before.tiles <= MOST_BANDS || stretch.spans.len() == 1;
        let repeats = repeats.filter(|&(events, _)| {
            let trip = &self.events[self.len() - events..];
            is_exact && trip.iter().all(|event| matches!(event, Event::Phase(_)))
        });
        self.spans += stretch.spans.len();
        self.events.push(Event::Stretch(Stretch { repeats, ..stretch }));
    }

    pub fn stop_listing(&mut self, mark: Mark) {
        self.marks.push(mark);
    }

    /// Notes the scope of a call that isn't listed.
    pub fn cover(&mut self, scope: &str) {
        widen(&mut self.scope, scope);
    }

    /// Counts a charge that wasn't listed.
    pub fn wants_mark(&mut self) -> bool {
        self.unmarked += 1;
        self.unmarked >> self.doublings > 0
    }

    pub fn add_mark(&mut self, mark: Mark) {
        self.unmarked = 0;
        self.marks.push(Mark { scope: self.scope.take(), ..mark });
        let spans: usize = self.marks.iter().map(|mark| mark.bands.len()).sum();
        if self.marks.len() > MOST_MARKS || spans > MOST_SPANS_IN_MARKS {
            for (position, mut mark) in std::mem::take(&mut self.marks).into_iter().enumerate() {
                mark.scope.iter().for_each(|scope| widen(&mut self.scope, scope));
                if position % 2 == 0 {
                    mark.scope = self.scope.take();
                    self.marks.push(mark);
                }
            }
            self.doublings += 1;
        }
    }

    pub fn events(&self, now: impl FnOnce() -> Mark) -> Vec<Event> {
        let now = (!self.is_listing()).then(|| Mark { scope: self.scope.clone(), ..now() });
        let pairs = self.marks.iter().zip(self.marks.iter().skip(1).chain(&now));
        let stretches = pairs.filter_map(|(then, now)| then.until(now)).map(Event::Stretch);
        self.events.iter().cloned().chain(stretches).collect()
    }
}

fn widen(holder: &mut Option<String>, scope: &str) {
    match holder {
        Some(own) => own.truncate(scopes::common(own, scope).len()),
        None => *holder = Some(scope.into()),
    }
}
