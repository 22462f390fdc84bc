//! Finds good ways to split a rule's loops: a beam search from one tile up to all of them.

use std::collections::HashSet;

use tilery_tensor::{Result, check_interrupt};

use super::cost::Choice;
use super::rule::ShardingRule;

/// Among splits over about as many tiles, how many of the fastest are split further.
const BEAM: usize = 2;

impl ShardingRule<'_> {
    /// Priced grids of at most `budget` tiles.
    pub(super) fn grids(&self, budget: usize, steps: usize) -> Result<Vec<Choice>> {
        // There are two rungs for each doubling of the tiles, and a last one that isn't split
        // further.
        let rung = |tiles: usize| (tiles * tiles).ilog2() as usize;
        let mut ladder = vec![Vec::new(); rung(budget) + 2];
        ladder[0].push(self.grid(vec![1; self.lens.len()], steps)?);
        let mut seen = HashSet::new();
        for current in 0..=rung(budget) {
            check_interrupt()?;
            let choices = &mut ladder[current];
            choices.sort_by_key(|choice: &Choice| choice.cycles);
            let smallest = choices.iter().min_by_key(|choice| choice.bytes);
            let beam = choices.iter().take(BEAM).chain(smallest);
            let finer: Vec<_> =
                beam.flat_map(|choice| self.refine(&choice.parts, budget)).collect();
            for parts in finer.into_iter().filter(|parts| seen.insert(parts.clone())) {
                let choice = self.grid(parts, steps)?;
                ladder[rung(choice.tiles()).max(current + 1)].push(choice);
            }
        }
        Ok(ladder.concat())
    }

    /// Where little else differs, few and outer loops are split: their exchanges are the simplest.
    fn grid(&self, parts: Vec<usize>, steps: usize) -> Result<Choice> {
        let mut choice = self.price(parts, steps, None)?;
        let split = choice.parts.iter().enumerate().filter(|&(_, &parts)| parts > 1);
        let thousandths: u64 = split.map(|(it, _)| 20 + it as u64).sum();
        choice.cycles =
            choice.cycles.saturating_add((choice.cycles as f64 / 1e3 * thousandths as f64) as u64);
        Ok(choice)
    }

    /// The grids that split one loop more finely: a little, twice, or until a chip or the budget is
    /// full.
    fn refine(&self, parts: &[usize], budget: usize) -> Vec<Vec<usize>> {
        let tiles: usize = parts.iter().product();
        let chip = self.device.spec().tiles_per_chip().min(budget);
        let mut grids = Vec::new();
        for (it, (&now, &len)) in parts.iter().zip(&self.lens).enumerate().filter(|it| *it.1.1 > 1)
        {
            let most = self.most_parts(it).min(budget / (tiles / now));
            let next = len.div_ceil(len.div_ceil(now).max(2) - 1);
            for wanted in [next.max(now + now / 2), 2 * now, chip / (tiles / now), most] {
                // Fewer parts may do for the same block.
                let needed = len.div_ceil(len.div_ceil(wanted.clamp(1, most)));
                if needed > now {
                    grids.push([&parts[..it], &[needed], &parts[it + 1..]].concat());
                }
            }
        }
        grids
    }
}
