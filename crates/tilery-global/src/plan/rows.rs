//! Among splits that are about as fast, prefers one that keeps the result's rows long.
//!
//! An op's own price can't tell `[683, 5]` blocks from `[5, 683]`. Later ops can: they reduce,
//! gather and multiply along rows far more often than down columns.

use std::cmp::Reverse;

use tilery_tensor::Result;

use super::Planner;
use super::cost::Choice;

/// A block whose unbroken stretches of the array are at least this long is left as it is.
const LONG_ROW: usize = 64;
/// Rows that must be split gain nothing by being longer than this.
const AMPLE_ROW: usize = 256;
/// The parts to try for the innermost loop that is split.
const INNER_PARTS: [usize; 10] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32];

impl Planner<'_> {
    /// A grid with whole or long rows on about the tiles of `choice`, if it `is_good_enough`.
    pub(super) fn with_long_rows(
        &self,
        choice: Choice,
        budget: usize,
        is_good_enough: impl Fn(&Choice) -> bool,
    ) -> Result<Choice> {
        let (kept, folded) = choice.parts.split_at(self.kept());
        let is_free = choice.layout.is_none() && self.between_chips.is_none();
        if !is_free || kept.len() < 2 || choice.steps.count > 1 || self.row_len(kept) >= LONG_ROW {
            return Ok(choice);
        }
        let (tiles, partials) = (kept.iter().product::<usize>(), folded.iter().product::<usize>());
        let chip = self.device.spec().tiles_per_chip();
        let most = budget.min(choice.tiles().next_multiple_of(chip)) / partials;
        let mut grids = vec![choice.clone()];
        for tiles in [tiles, most.min(tiles + tiles / 8)] {
            for inner in (0..kept.len()).filter(|&it| !self.stays_whole(it)) {
                for parts in INNER_PARTS.into_iter().filter(|&parts| parts <= tiles) {
                    let outer_first = self.outer_first(tiles, inner, parts);
                    if self.row_len(&outer_first) > self.row_len(kept) {
                        grids.push(self.grid(&[&outer_first, folded].concat(), choice.steps)?);
                    }
                }
            }
        }
        let rank = |it: &Choice| {
            let (parts, splits_rows) = (&it.parts[..kept.len()], it.parts[kept.len() - 1] > 1);
            (splits_rows, Reverse(self.row_len(parts).min(AMPLE_ROW)), it.cycles)
        };
        Ok(grids.into_iter().filter(is_good_enough).min_by_key(rank).unwrap_or(choice.clone()))
    }

    /// Splits loop `inner` into `parts`, and deals what is left of `tiles` to the loops before it.
    fn outer_first(&self, tiles: usize, inner: usize, parts: usize) -> Vec<usize> {
        let needed = |len: usize, wanted: usize| len.div_ceil(len.div_ceil(wanted).max(1)).max(1);
        let (mut grid, mut left) = (vec![1; self.kept()], tiles / parts);
        grid[inner] = needed(self.lens[inner], parts);
        for (parts, &len) in grid.iter_mut().zip(&self.lens[..inner]) {
            *parts = needed(len, left);
            left /= *parts;
        }
        grid
    }

    /// How many elements of a block lie side by side in the whole result.
    fn row_len(&self, parts: &[usize]) -> usize {
        let innermost_split = parts.iter().rposition(|&parts| parts > 1).unwrap_or(0);
        let trips = parts.iter().zip(&self.lens).map(|(&parts, len)| len.div_ceil(parts));
        trips.skip(innermost_split).product()
    }
}
