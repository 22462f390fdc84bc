//! A quick estimate of an op in one layout, by the formulas of the cost model.

use tilery_ir::ValueType;
use tilery_tensor::{Result, Shape, TensorType};

use super::rule::{BlockCost, LoopBlock, Read, ShardingRule};
use crate::Layout;

/// One way to run an op.
#[derive(Clone)]
pub(super) struct Choice {
    /// The number of parts of each loop.
    pub parts: Vec<usize>,
    pub steps: usize,
    /// Set if it comes from an operand. Otherwise it is a plain grid, on tiles yet to be named.
    pub layout: Option<Layout>,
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
#[derive(Default)]
struct Supply {
    copied: u64,
    received: u64,
    sent: u64,
    between_chips: bool,
}

impl ShardingRule<'_> {
    pub(super) fn price(
        &self,
        parts: Vec<usize>,
        steps: usize,
        layout: Option<Layout>,
    ) -> Result<Choice> {
        let (spec, kept) = (self.device.spec(), self.kept());
        let rates = spec.rates();
        let trips = self.block(&parts, steps);
        let operands = self.reads.iter().map(|read| {
            let shape: Shape = read.windows(&trips).map(|window| window.len).collect();
            TensorType::new(read.array.dtype(), shape)
        });
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let partials: usize = parts[kept..].iter().product();
        let fold = self.fold.filter(|_| partials * steps > 1);
        let result = TensorType::new(fold.map_or(self.dtype, |it| it.partial), &trips[..kept])?;
        let block = LoopBlock { spec, operands: &operands, result: &result, parts: &parts };
        // Data that is only placed is made ready for a light op.
        let work = self
            .cost
            .map_or(BlockCost { cycles: block.passes(1), scratch: 0 }, |work| work(&block));

        let mut choice =
            Choice { parts: parts.clone(), steps, layout, cycles: work.cycles, bytes: 0 };
        let supply = self.supply(&choice, &trips, &operands);
        let on_a_chip = choice.tiles().min(spec.tiles_per_chip()) as f64;
        let crossing = |bytes: u64| {
            let seconds =
                rates.link_seconds + bytes as f64 * on_a_chip / rates.link_bytes_per_second;
            if supply.between_chips { (seconds * rates.clock_hz) as u64 } else { 0 }
        };
        let mut cycles = vec![work.cycles];
        if supply.copied > 0 {
            cycles.push(rates.launch_cycles.saturating_add(supply.copied / rates.copy_bytes));
        }
        if supply.received > 0 {
            cycles.push(block.exchange(supply.received.max(supply.sent) as usize));
            cycles.push(crossing(supply.received));
        }
        cycles.push(block.passes(u64::from(steps > 1)));
        cycles = vec![total(cycles).saturating_mul(steps as u64)];

        let aligned = |bytes: usize| (bytes as u64).next_multiple_of(spec.alignment());
        let results =
            aligned(result.nbytes()) * (u64::from(self.cost.is_some()) + u64::from(steps > 1));
        let mut peak = supply.copied + supply.received + results + aligned(work.scratch);
        if partials > 1 {
            // Each tile then merges a share of the block from all the partial results.
            let incoming = result.size().next_multiple_of(partials) * result.dtype().width();
            cycles.extend([block.exchange(incoming), crossing(incoming as u64), block.passes(1)]);
            cycles.push((incoming / result.dtype().width() / 2) as u64);
            peak = peak.max(aligned(result.nbytes()) * 3 / 2 + aligned(incoming));
        }
        choice.cycles = total(cycles);
        choice.bytes = peak + self.resident().map(|ty| aligned(ty.shard().nbytes())).sum::<u64>();
        Ok(choice)
    }

    /// The carriers of the operands that are on tiles already.
    fn resident(&self) -> impl Iterator<Item = &ValueType> {
        self.reads.iter().map(|read| &read.array.form.carrier).filter(|ty| ty.tiles().is_some())
    }

    /// The bytes that are counted twice if operands of one type are one array. A compiled function
    /// can't know that of its arguments, so it decides no choice, but it excuses one that is tight.
    pub(super) fn maybe_shared(&self) -> u64 {
        let is_repeat = |&(at, ty): &(usize, _)| self.resident().take(at).any(|other| other == ty);
        self.resident()
            .enumerate()
            .filter(is_repeat)
            .map(|(_, ty)| ty.shard().nbytes() as u64)
            .sum()
    }

    fn supply(&self, choice: &Choice, trips: &[usize], operands: &[TensorType]) -> Supply {
        let spec = self.device.spec();
        let one_chip = spec.tiles_per_chip();
        let mut supply = Supply { between_chips: choice.tiles() > one_chip, ..Supply::default() };
        for (read @ Read { array, fill, .. }, operand) in self.reads.iter().zip(operands) {
            let bytes = (operand.nbytes() as u64).next_multiple_of(spec.alignment());
            let nearby =
                choice.layout.as_ref().map(|layout| read.layout(layout)).filter(|layout| {
                    array.form.inherited_layout().is_some_and(|own| own.matches(layout))
                        && read.windows(trips).eq(array.block_windows(layout))
                });
            match (nearby, array.form.carrier.tiles()) {
                // What the padding holds is forgotten at a program's edge, so it can't count here.
                (Some(_), _)
                    if array.form.views.is_empty() && (fill.is_none() || array.form.is_even()) => {}
                (Some(_), _) => supply.copied += bytes,
                (None, None) => supply.received += bytes,
                (None, Some(tiles)) => {
                    let held = array.form.carrier.shard().nbytes().min(array.aval().nbytes());
                    supply.received += bytes;
                    supply.sent += (held / choice.steps) as u64;
                    supply.between_chips |= tiles.len() > one_chip;
                }
            }
        }
        supply
    }
}

fn total(cycles: Vec<u64>) -> u64 {
    cycles.into_iter().fold(0, u64::saturating_add)
}
