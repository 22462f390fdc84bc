//! Lists of integers kept as arithmetic runs.
//!
//! Tile lists, gather indices and shard addresses are nearly always a few ranges, so working on
//! runs makes most operations cost the same on four tiles as on a pod.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The values `first`, `first + step`, and so on, `len` in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    /// The first value.
    pub first: usize,
    /// The difference between neighbours.
    pub step: isize,
    /// How many values there are.
    pub len: usize,
}

impl Run {
    /// `value`, `len` times over.
    pub fn repeat(value: usize, len: usize) -> Self {
        Self { first: value, step: 0, len }
    }

    /// The value at `position`.
    #[inline]
    pub fn at(self, position: usize) -> usize {
        self.first.wrapping_add_signed(self.step.wrapping_mul(position as isize))
    }

    /// The values in order.
    pub fn iter(self) -> impl Iterator<Item = usize> + Clone {
        (0..self.len).map(move |position| self.at(position))
    }

    /// The run without its first `count` values.
    #[inline]
    #[must_use]
    pub fn skip(self, count: usize) -> Self {
        Self { first: self.at(count), len: self.len - count, ..self }
    }

    /// The leading values that stay within `bounds`, which must hold the first.
    #[inline]
    #[must_use]
    pub fn while_within(self, bounds: Range<usize>) -> Self {
        let room =
            if self.step > 0 { bounds.end - 1 - self.first } else { self.first - bounds.start };
        let steps = room.checked_div(self.step.unsigned_abs()).unwrap_or(self.len);
        Self { len: self.len.min(steps + 1), ..self }
    }

    /// The smallest range that holds every value of a run that isn't empty.
    pub fn bounds(self) -> Range<usize> {
        let last = self.at(self.len - 1);
        self.first.min(last)..self.first.max(last) + 1
    }
}

impl From<Range<usize>> for Run {
    fn from(range: Range<usize>) -> Self {
        Self { first: range.start, step: 1, len: range.len() }
    }
}

/// An immutable list of integers. Equal lists have equal runs, however they were built.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Runs(Arc<[Placed]>);

/// A run that isn't empty, and where in the list it starts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Placed {
    position: usize,
    run: Run,
}

impl Runs {
    /// The number of values.
    pub fn len(&self) -> usize {
        self.0.last().map_or(0, |last| last.position + last.run.len)
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value at `position`, which must be in range.
    #[inline]
    pub fn at(&self, position: usize) -> usize {
        self.run_from(position).first
    }

    /// The run that starts at `position` and goes as far as it can.
    #[inline]
    pub fn run_from(&self, position: usize) -> Run {
        let placed = self.holder(position);
        placed.run.skip(position - placed.position)
    }

    /// The runs from `position` on, which must be in range.
    #[inline]
    pub fn runs_from(&self, position: usize) -> impl Iterator<Item = Run> {
        let later = &self.0[self.0.partition_point(|placed| placed.position <= position) - 1..];
        later.iter().map(move |it| it.run.skip(position.saturating_sub(it.position)))
    }

    #[inline]
    fn holder(&self, position: usize) -> Placed {
        self.0[self.0.partition_point(|placed| placed.position <= position) - 1]
    }

    /// The runs in order.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = Run> + Clone {
        self.0.iter().map(|placed| placed.run)
    }

    /// The values in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone {
        self.runs().flat_map(Run::iter)
    }

    /// One more than the largest value, or 0 for an empty list.
    pub fn end(&self) -> usize {
        self.runs().map(|run| run.bounds().end).max().unwrap_or(0)
    }

    /// The values at `positions`, which must all be in range.
    #[must_use]
    pub fn select(&self, positions: &Runs) -> Self {
        // Scaling distinct values keeps the runs as they are.
        if let [Placed { run: only, .. }] = *self.0
            && only.step != 0
        {
            let scaled = |&Placed { position, run }: &Placed| {
                let (first, step) = (only.at(run.first), only.step.wrapping_mul(run.step));
                Placed { position, run: Run { first, step, len: run.len } }
            };
            return Self(positions.0.iter().map(scaled).collect());
        }
        let mut selected = Builder::default();
        for mut wanted in positions.runs() {
            while wanted.len > 0 {
                let run = self.leading(wanted);
                selected.push_run(run);
                wanted = wanted.skip(run.len);
            }
        }
        selected.finish()
    }

    /// The values at the first of `positions` and on, for as long as they lie in one run.
    #[inline]
    pub fn leading(&self, positions: Run) -> Run {
        let Placed { position, run } = self.holder(positions.first);
        Run {
            first: run.at(positions.first - position),
            step: run.step.wrapping_mul(positions.step),
            len: positions.while_within(position..position + run.len).len,
        }
    }

    /// Every value plus `offset`.
    #[must_use]
    pub fn offset(&self, offset: usize) -> Self {
        self.runs().map(|run| Run { first: run.first + offset, ..run }).collect()
    }
}

impl From<Run> for Runs {
    fn from(run: Run) -> Self {
        [run].into_iter().collect()
    }
}

impl From<Range<usize>> for Runs {
    fn from(range: Range<usize>) -> Self {
        Run::from(range).into()
    }
}

impl FromIterator<Run> for Runs {
    fn from_iter<I: IntoIterator<Item = Run>>(runs: I) -> Self {
        let mut builder = Builder::default();
        runs.into_iter().for_each(|run| builder.push_run(run));
        builder.finish()
    }
}

impl FromIterator<usize> for Runs {
    fn from_iter<I: IntoIterator<Item = usize>>(values: I) -> Self {
        let mut builder = Builder::default();
        values.into_iter().for_each(|value| builder.push(value));
        builder.finish()
    }
}

/// Extends the last run whenever it can, which makes the runs canonical.
#[derive(Default)]
struct Builder(smallvec::SmallVec<[Placed; 4]>);

impl Builder {
    #[inline]
    fn push(&mut self, value: usize) {
        let mut position = 0;
        if let Some(Placed { position: start, run }) = self.0.last_mut() {
            if run.len == 1 {
                run.step = value.wrapping_sub(run.first) as isize;
            }
            if run.at(run.len) == value {
                run.len += 1;
                return;
            }
            position = *start + run.len;
        }
        self.0.push(Placed { position, run: Run::repeat(value, 1) });
    }

    fn push_run(&mut self, run: Run) {
        // Whatever came before, three values leave the last run with this run's step.
        const SETTLED: usize = 3;
        run.iter().take(SETTLED).for_each(|value| self.push(value));
        if let Some(last) = self.0.last_mut() {
            last.run.len += run.len.saturating_sub(SETTLED);
        }
    }

    fn finish(self) -> Runs {
        Runs(self.0.as_slice().into())
    }
}

/// Prints as `[0..4, 7, 9 x3, 20..30 by 2]`, and abbreviates long irregular lists.
impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_ITEMS: usize = 12;
        let mut items: Vec<_> = self.runs().take(MOST_ITEMS + 1).flat_map(describe).collect();
        if items.len() > MOST_ITEMS {
            items.truncate(MOST_ITEMS);
            items.push(format!("... {} in all", self.len()));
        }
        write!(f, "[{}]", items.join(", "))
    }
}

fn describe(run: Run) -> Vec<String> {
    let Run { first, step, len } = run;
    let Range { start, end } = run.bounds();
    match step {
        _ if len < 4 => run.iter().map(|value| value.to_string()).collect(),
        0 => vec![format!("{first} x{len}")],
        1 => vec![format!("{start}..{end}")],
        _ => vec![format!("{start}..{end} by {step}")],
    }
}

impl fmt::Debug for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn runs() -> impl Strategy<Value = Vec<Run>> {
        let run = (20..30usize, -2..3isize, 0..7usize);
        prop::collection::vec(run.prop_map(|(first, step, len)| Run { first, step, len }), 0..6)
    }

    fn values(runs: &[Run]) -> Vec<usize> {
        runs.iter().flat_map(|run| run.iter()).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn building_by_runs_equals_building_by_values(runs in runs()) {
            let list: Runs = runs.iter().copied().collect();
            prop_assert_eq!(list.iter().collect::<Vec<_>>(), values(&runs));
            prop_assert_eq!(list, values(&runs).into_iter().collect());
        }

        #[test]
        fn select_is_indexing(list in runs(), positions in runs()) {
            let list: Vec<_> = values(&list).into_iter().chain(0..50).collect();
            let expected: Runs = values(&positions).into_iter().map(|at| list[at]).collect();
            let list: Runs = list.into_iter().collect();
            prop_assert_eq!(list.select(&positions.into_iter().collect()), expected);
        }
    }

    #[test]
    fn regular_lists_print_on_one_line() {
        let list: Runs = (0..1472).chain([9; 6]).chain([3, 1]).collect();
        assert_eq!(list.to_string(), "[0..1472, 9 x6, 3, 1]");
        let irregular: Runs = (0..1000).map(|i| i * i % 1009).collect();
        assert!(irregular.to_string().ends_with("121, ... 1000 in all]"));
    }
}
