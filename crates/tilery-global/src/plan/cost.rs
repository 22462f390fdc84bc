//! A quick estimate of an op in one layout, at the prices of the cost model.

use tilery_ir::ValueType;
use tilery_machine::{Prices, Shuffle};
use tilery_tensor::{Result, Shape, TensorType};

use super::rule::{BlockCost, LoopBlock, Read};
use super::{Planner, Steps};
use crate::Layout;

/// One way to run an op.
#[derive(Clone)]
pub(super) struct Choice {
    /// The number of parts of each loop.
    pub parts: Vec<usize>,
    pub steps: Steps,
    /// Set if it comes from an operand. Otherwise it is a plain grid, on tiles yet to be named.
    pub layout: Option<Layout>,
    /// Where that operand starts.
    pub first_tile: usize,
    pub cycles: u64,
    /// On the fullest tile, with the operands.
    pub bytes: u64,
}

impl Choice {
    pub fn tiles(&self) -> usize {
        self.layout.as_ref().map_or_else(|| self.parts.iter().product(), |it| it.tiles().len())
    }
}

/// What it takes to bring the operands to the tiles.
struct Supply {
    /// Bytes that a tile copies within its own memory.
    copied: u64,
    exchanged: Shuffle,
}

impl Supply {
    fn bytes(&self) -> u64 {
        self.copied + self.exchanged.received
    }

    /// The cycles of one step's copies and exchange.
    fn cycles(&self, prices: Prices) -> u64 {
        let copy = (self.copied > 0).then(|| prices.copy(self.copied));
        let exchange = (self.exchanged.received > 0).then(|| prices.shuffle(self.exchanged));
        total(copy.into_iter().chain(exchange))
    }
}

impl Planner<'_> {
    /// An op has three phases. It supplies the operands and computes, once for each of its `steps`,
    /// and then merges any partial results.
    pub(super) fn price(
        &self,
        parts: Vec<usize>,
        steps: Steps,
        layout: Option<Layout>,
    ) -> Result<Choice> {
        let spec = self.device.spec();
        let trips = self.block(&parts, steps);
        let operands = self.operand_blocks(&trips)?;
        let partials: usize = parts[self.kept()..].iter().product();
        let result = self.result_block(&trips, partials > 1 || self.accumulates(steps))?;
        let tiles = self.near_tiles(parts.iter().product());
        let block = LoopBlock { spec, operands: &operands, result: &result, parts: &parts, tiles };
        // Data that is only placed is made ready for a light op.
        let placing = BlockCost { cycles: block.passes(1), scratch: 0 };
        let compute = self.cost.map_or(placing, |cost| cost(&block));

        let mut choice =
            Choice { parts: parts.clone(), steps, layout, first_tile: 0, cycles: 0, bytes: 0 };
        let reads = || self.reads.iter().zip(&operands);
        let once = self.supply(&choice, &trips, reads().filter(|it| steps.fetches(it.0) == 1));
        let each = self.supply(&choice, &trips, reads().filter(|it| steps.fetches(it.0) > 1));
        let running_totals = u64::from(self.accumulates(steps));
        let step = [each.cycles(Prices(spec)), compute.cycles, block.passes(running_totals)];
        choice.cycles =
            total([once.cycles(Prices(spec)), total(step).saturating_mul(steps.count as u64)]);

        let aligned = |bytes: usize| (bytes as u64).next_multiple_of(spec.alignment());
        let result =
            self.result_block(&self.block(&parts, Steps::ONE), partials > 1 || running_totals > 0)?;
        let result_bytes = aligned(result.nbytes());
        let results = u64::from(self.cost.is_some()) + running_totals;
        let mut peak =
            once.bytes() + each.bytes() + results * result_bytes + aligned(compute.scratch);
        if steps.count > 1 && running_totals == 0 {
            choice.cycles = total([choice.cycles, Prices(spec).copy(result_bytes)]);
            peak = peak.max(2 * result_bytes);
        }
        if partials > 1 {
            // Each tile receives its share of every partial result, and merges those.
            let shares =
                TensorType::new(result.dtype(), [partials, result.size().div_ceil(partials)])?;
            let (incoming, merged) = (shares.nbytes(), [shares.row()]);
            let merge =
                self.fold.map_or(0, |it| it.op.over(vec![0]).cycles(spec, &[shares], &merged));
            choice.cycles = total([choice.cycles, block.exchange(incoming), merge]);
            // The share that it merges is at most half of its own partial result.
            peak = peak.max(result_bytes * 3 / 2 + aligned(incoming));
        }
        choice.bytes = peak + self.resident().map(|ty| aligned(ty.shard().nbytes())).sum::<u64>();
        Ok(choice)
    }

    /// What one tile holds of each operand, when it makes these trips of each loop.
    fn operand_blocks(&self, trips: &[usize]) -> Result<Vec<TensorType>> {
        let block = |read: &Read| {
            let shape: Shape = read.windows(trips).map(|window| window.len).collect();
            TensorType::new(read.array.dtype(), shape)
        };
        self.reads.iter().map(block).collect()
    }

    /// A partial result may have a wider dtype than the final one.
    fn result_block(&self, trips: &[usize], is_partial: bool) -> Result<TensorType> {
        let dtype = self.fold.filter(|_| is_partial).map_or(self.dtype, |fold| fold.partial);
        TensorType::new(dtype, &trips[..self.kept()])
    }

    /// The carriers of the operands that are on tiles already.
    pub(super) fn resident(&self) -> impl Iterator<Item = &ValueType> {
        self.reads.iter().map(|read| &read.array.form.carrier).filter(|ty| ty.tiles().is_some())
    }

    /// The bytes that are counted twice if operands of one type are one array. A compiled function
    /// can't know that of its arguments, so it decides no choice, but it excuses one that is tight.
    pub(super) fn maybe_shared(&self) -> u64 {
        let is_repeat = |&(at, ty): &(usize, &ValueType)| {
            self.resident().take(at).any(|other| other.whole() == ty.whole())
        };
        self.resident()
            .enumerate()
            .filter(is_repeat)
            .map(|(_, ty)| ty.shard().nbytes() as u64)
            .sum()
    }

    fn supply<'r>(
        &self,
        choice: &Choice,
        trips: &[usize],
        reads: impl Iterator<Item = (&'r Read, &'r TensorType)>,
    ) -> Supply {
        let spec = self.device.spec();
        let (mut copied, mut exchanged) = (0, Shuffle::even(choice.tiles(), 0));
        for (read @ Read { array, fill, .. }, operand) in reads {
            let fetches = choice.steps.fetches(read);
            let bytes = (operand.nbytes() as u64).next_multiple_of(spec.alignment());
            let nearby =
                choice.layout.as_ref().map(|layout| read.layout(layout)).filter(|layout| {
                    self.seen_layout(&array.form).is_some_and(|own| own.matches(layout))
                        && read.windows(trips).eq(array.block_windows(layout))
                });
            match (nearby, array.form.carrier.tiles()) {
                // What the padding holds is forgotten at a program's edge, so it can't count here.
                (Some(_), _)
                    if array.form.views.is_empty() && (fill.is_none() || array.form.is_even()) => {}
                _ if array.form.hints.is_weight
                    && self.guidance.allowance.covers(
                        operand.nbytes() * fetches,
                        array.form.carrier.whole().nbytes(),
                    ) => {}
                (Some(_), _) => copied += bytes,
                (None, holders) => {
                    exchanged.received += bytes;
                    exchanged.distinct += (array.aval().nbytes() / fetches) as u64;
                    if let Some(holders) = holders {
                        let held = array.form.carrier.shard().nbytes().min(array.aval().nbytes());
                        exchanged.sent +=
                            (held / self.steps_sharing_a_block(read, choice.steps)) as u64;
                        exchanged.tiles = exchanged.tiles.max(holders.len());
                    }
                }
            }
        }
        Supply {
            copied,
            exchanged: Shuffle { tiles: self.near_tiles(exchanged.tiles), ..exchanged },
        }
    }

    /// Of an op's `tiles`, those that exchange with each other. Chips of the user's mesh mostly
    /// don't.
    fn near_tiles(&self, tiles: usize) -> usize {
        self.between_chips
            .as_ref()
            .map_or(tiles, |_| tiles.min(self.device.spec().tiles_per_chip()))
    }

    /// Over how many steps a tile sends its block of an operand. If only one step reads from it,
    /// the others leave it idle.
    fn steps_sharing_a_block(&self, read: &Read, steps: Steps) -> usize {
        let fetches = steps.fetches(read);
        match self.accumulates(steps) && !self.interleaves(steps) {
            true => steps.split_of(read).map_or(fetches, |(parts, _)| fetches.div_ceil(parts)),
            false => fetches,
        }
    }
}

fn total(cycles: impl IntoIterator<Item = u64>) -> u64 {
    cycles.into_iter().fold(0, u64::saturating_add)
}
