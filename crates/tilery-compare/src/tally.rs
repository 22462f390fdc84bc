//! The one pass over the errors that every comparison makes.

use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;

use crate::{ElementError, Errors, Tolerance};

/// How many of the worst elements are kept.
const WORST: usize = 10;

/// What the elements' errors add up to.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    pub mismatches: usize,
    /// The mismatches that have NaN on a side.
    pub nan: usize,
    /// The other mismatches that have an infinity on a side.
    pub infinite: usize,
    /// The greatest absolute and relative errors between finite values.
    pub max: [f64; 2],
    /// The least `atol` that passes every element at the given `rtol`, and the reverse.
    pub needed: [f64; 2],
    /// Positions and errors, worst first.
    pub worst: Vec<(usize, ElementError)>,
    /// The mismatches on each tile that has any.
    pub by_tile: BTreeMap<usize, usize>,
}

impl Tally {
    /// `tiles` has the tile of each entry of axis 0.
    pub fn of(errors: &Errors, tolerance: &Tolerance, tiles: Option<&[usize]>) -> Self {
        let counter = Counter { errors, tolerance, tiles };
        errors
            .chunks()
            .map(|chunk| counter.count(chunk))
            .reduce(Self::default, |earlier, later| counter.merge(earlier, later))
    }
}

struct Counter<'a> {
    errors: &'a Errors,
    tolerance: &'a Tolerance,
    tiles: Option<&'a [usize]>,
}

impl Counter<'_> {
    fn count(&self, chunk: Range<usize>) -> Tally {
        let mut tally = Tally::default();
        let Tolerance { atol, rtol, .. } = *self.tolerance;
        let shard_len: usize = self.errors.shape().iter().skip(1).product();
        let mut to_beat = (false, 0);
        self.errors.for_each(chunk, |position, error| {
            let (abs, rel) = (error.abs, error.rel());
            if abs.is_finite() {
                raise(&mut tally.max, [abs, rel]);
                let or_zero = |counts, error| if counts { error } else { 0.0 };
                raise(&mut tally.needed, [or_zero(rel > rtol, abs), or_zero(abs > atol, rel)]);
            } else if abs.is_nan() {
                tally.nan += 1;
            } else {
                tally.infinite += 1;
            }
            let severity @ (rejected, _) = self.severity(error);
            tally.mismatches += usize::from(rejected);
            if rejected && let Some(tiles) = self.tiles {
                *tally.by_tile.entry(tiles[position / shard_len]).or_default() += 1;
            }
            if severity > to_beat {
                self.rank(&mut tally.worst, (position, error));
                to_beat = tally.worst.get(WORST - 1).map_or(to_beat, |last| self.severity(last.1));
            }
        });
        tally
    }

    fn merge(&self, mut tally: Tally, later: Tally) -> Tally {
        tally.mismatches += later.mismatches;
        tally.nan += later.nan;
        tally.infinite += later.infinite;
        raise(&mut tally.max, later.max);
        raise(&mut tally.needed, later.needed);
        later.worst.into_iter().for_each(|element| self.rank(&mut tally.worst, element));
        for (tile, count) in later.by_tile {
            *tally.by_tile.entry(tile).or_default() += count;
        }
        tally
    }

    /// Mismatches come first. The bits of an error order it by size, with NaN above infinity.
    #[inline]
    fn severity(&self, error: ElementError) -> (bool, u64) {
        (self.tolerance.rejects(error), error.abs.to_bits())
    }

    /// Puts an element among the worst, after those that are as bad.
    fn rank(&self, worst: &mut Vec<(usize, ElementError)>, element: (usize, ElementError)) {
        let severity = self.severity(element.1);
        worst.insert(worst.partition_point(|other| self.severity(other.1) >= severity), element);
        worst.truncate(WORST);
    }
}

#[inline]
fn raise(bounds: &mut [f64; 2], values: [f64; 2]) {
    for (bound, value) in bounds.iter_mut().zip(values) {
        *bound = if value > *bound { value } else { *bound };
    }
}
