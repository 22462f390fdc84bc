//! Finds good ways to split a rule's loops: a beam search from one tile up to all of them.

use std::collections::HashSet;

use tilery_ir::global::Strategy;
use tilery_machine::Prices;
use tilery_tensor::{Result, check_interrupt};

use super::cost::Choice;
use super::{MAX_STEPS, Planner, Steps};

/// Among splits over about as many tiles, how many of the fastest are split further.
const BEAM: usize = 2;
/// A way that takes more memory, or more steps, is worth that if it is this many times faster.
const CLEARLY_FASTER: f64 = 1.2;

impl Planner<'_> {
    /// The best way on at most `budget` tiles, or else the one that comes nearest to fitting. If
    /// the user has split the op over chips, that is the budget of each.
    pub(super) fn best(&self, budget: usize) -> Result<Choice> {
        if self.device.is_host() {
            return self.grid(&vec![1; self.lens.len()], Steps::ONE);
        }
        let (spec, strategy) = (self.device.spec(), self.guidance.strategy);
        let (capacity, slack) = (spec.tile_bytes(), Prices(spec).sync().saturating_mul(4));
        // Half of each tile is left to other arrays if possible, or else a quarter.
        let [ample, tight] =
            self.guidance.room.map_or([capacity / 2, capacity / 4 * 3], |it| [it; 2]);
        let mut choices = self.inherited(false)?;
        choices.retain(|it| {
            (0..self.lens.len())
                .all(|at| !self.stays_whole(at) || it.parts[at] == self.chip_parts(at))
        });
        let followed = match strategy {
            Strategy::Follow(rank) => choices.get(rank).filter(|it| it.bytes <= ample),
            Strategy::Thrifty => choices.iter().find(|it| it.bytes <= ample && it.cycles <= slack),
            Strategy::Fastest | Strategy::WholeRows => None,
        };
        if let Some(choice) = followed {
            return Ok(choice.clone());
        }

        choices.extend(self.grids(budget, Steps::ONE)?);
        let at_once = fastest(&choices, u64::MAX);
        for along in self.steppable() {
            self.add_steps(&mut choices, at_once, along, budget, tight)?;
        }
        let least = choices.iter().map(|choice| choice.bytes).min().unwrap_or(0);
        let room = match [ample, tight, capacity].map(|room| fastest(&choices, room)) {
            [Some(roomy), Some(crowded), _] if roomy as f64 <= crowded as f64 * CLEARLY_FASTER => {
                ample
            }
            [_, Some(_), _] => tight,
            _ => capacity.max(least),
        };
        choices.retain(|choice| choice.bytes <= room);
        if strategy != Strategy::Thrifty && self.between_chips.is_none() {
            let grid = choices.iter().filter(|it| it.layout.is_none()).min_by_key(|it| it.cycles);
            choices.extend(grid.map(|it| self.polished(it.clone(), budget, room)).transpose()?);
        }

        // Small work stays on few tiles: more must gain a tenth, and the time of a few syncs.
        let fastest = fastest(&choices, room).unwrap_or(0);
        let margin =
            if strategy == Strategy::Thrifty { (fastest / 10).saturating_add(slack) } else { 0 };
        let is_good_enough =
            |it: &Choice| it.cycles <= fastest.saturating_add(margin) && it.bytes <= room;
        choices.retain(is_good_enough);
        let preferred =
            choices.into_iter().min_by_key(|it| (it.layout.is_none(), it.tiles(), it.cycles));
        self.with_long_rows(preferred.expect("one tile is always a choice"), budget, is_good_enough)
    }

    /// Adds ways that split a loop in time, while the `fastest_way` so far needs more than `room`.
    fn add_steps(
        &self,
        choices: &mut Vec<Choice>,
        mut fastest_way: Option<u64>,
        along: usize,
        budget: usize,
        room: u64,
    ) -> Result<()> {
        let most_steps = self.lens[along].min(MAX_STEPS);
        for count in (1..).map(|power| 1 << power).take_while(|&count| count <= most_steps) {
            let is_near =
                |(fitting, any): (u64, u64)| fitting as f64 <= any as f64 * CLEARLY_FASTER;
            if fastest(choices, room).zip(fastest_way).is_some_and(is_near) {
                break;
            }
            let mut more = self.grids(budget, Steps { count, along })?;
            more.retain(|it| along >= self.kept() || it.parts[along] * count <= self.lens[along]);
            fastest_way = fastest(&more, u64::MAX);
            choices.extend(more);
        }
        Ok(())
    }

    /// Trades parts between pairs of loops while that gains. The beam only ever adds parts.
    fn polished(&self, mut best: Choice, budget: usize, room: u64) -> Result<Choice> {
        let loops =
            || (0..self.lens.len()).filter(|&it| !self.stays_whole(it) && self.lens[it] > 1);
        let needed = |it: usize, wanted: usize| {
            let len = self.lens[it];
            len.div_ceil(len.div_ceil(wanted.clamp(1, self.most_parts(it))))
        };
        loop {
            check_interrupt()?;
            let Choice { parts, steps, cycles, .. } = best.clone();
            for (from, to) in
                loops().flat_map(|a| loops().map(move |b| (a, b))).filter(|it| it.0 != it.1)
            {
                let (now, mut traded) = (parts[from], parts.clone());
                let left = budget / (parts.iter().product::<usize>() / now / parts[to]);
                for wanted in [now / 8, now / 4, now / 2, now * 2 / 3, now * 4 / 5, now - 1, now] {
                    traded[from] = needed(from, wanted);
                    traded[to] = needed(to, left / traded[from]);
                    let choice = self.grid(&traded, steps)?;
                    if choice.cycles < best.cycles && choice.bytes <= room {
                        best = choice;
                    }
                }
            }
            if best.cycles == cycles {
                return Ok(best);
            }
        }
    }

    /// Whether the strategy forbids splitting a loop.
    pub(super) fn stays_whole(&self, it: usize) -> bool {
        self.guidance.strategy == Strategy::WholeRows && it >= self.kept().min(self.lens.len() - 1)
    }

    /// Priced grids of at most `budget` tiles.
    fn grids(&self, budget: usize, steps: Steps) -> Result<Vec<Choice>> {
        // There are two rungs for each doubling of the tiles, and a last one that isn't split
        // further.
        let rung = |tiles: usize| (tiles * tiles).ilog2() as usize;
        let mut ladder = vec![Vec::new(); rung(budget) + 2];
        let whole = vec![1; self.lens.len()];
        ladder[0].push((self.grid(&whole, steps)?, whole));
        let mut seen = HashSet::new();
        for current in 0..=rung(budget) {
            check_interrupt()?;
            let grids = &mut ladder[current];
            grids.sort_by_key(|(choice, _): &(Choice, Vec<usize>)| choice.cycles);
            let smallest = grids.iter().min_by_key(|(choice, _)| choice.bytes);
            let beam = grids.iter().take(BEAM).chain(smallest);
            let finer: Vec<_> = beam.flat_map(|(_, parts)| self.refine(parts, budget)).collect();
            for parts in finer.into_iter().filter(|parts| seen.insert(parts.clone())) {
                let choice = self.grid(&parts, steps)?;
                ladder[rung(parts.iter().product()).max(current + 1)].push((choice, parts));
            }
        }
        Ok(ladder.into_iter().flatten().map(|(choice, _)| choice).collect())
    }

    /// Where little else differs, few and outer loops are split: their exchanges are the simplest.
    pub(super) fn grid(&self, parts: &[usize], steps: Steps) -> Result<Choice> {
        let all_parts = parts.iter().enumerate().map(|(it, parts)| parts * self.chip_parts(it));
        let mut choice = self.price(all_parts.collect(), steps, None)?;
        let split = parts.iter().enumerate().filter(|&(_, &parts)| parts > 1);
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
        for (it, &now) in parts.iter().enumerate().filter(|&(it, _)| !self.stays_whole(it)) {
            let len = self.lens[it].div_ceil(self.chip_parts(it)).max(1);
            let most = self.most_parts(it).min(budget / (tiles / now));
            let next = len.div_ceil(len.div_ceil(now).max(2) - 1);
            for wanted in [next.max(now + now / 2), 2 * now, chip / (tiles / now), most] {
                let wanted = wanted.clamp(1, most);
                let needed = match self.chip_parts(it) {
                    // Fewer parts may do for the same block.
                    1 => len.div_ceil(len.div_ceil(wanted)),
                    // Padding would push elements onto the next chip.
                    _ => (1..=wanted).rfind(|&parts| len.is_multiple_of(parts)).unwrap_or(1),
                };
                if needed > now {
                    grids.push([&parts[..it], &[needed], &parts[it + 1..]].concat());
                }
            }
        }
        grids
    }
}

/// The fewest cycles among the choices that take at most `room`.
fn fastest(choices: &[Choice], room: u64) -> Option<u64> {
    choices.iter().filter(|it| it.bytes <= room).map(|it| it.cycles).min()
}
