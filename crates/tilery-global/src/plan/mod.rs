//! The planner, which picks the layout of each op. `docs/global-arrays.md` gives its rules.
//!
//! It looks at shapes, layouts and the spec, and never at what else the tiles hold. So a function
//! is split in the same way, and gives the same bits, eager and compiled.

mod cost;
mod partitioning;
mod rule;
mod search;

pub(crate) use partitioning::Partitioning;
pub(crate) use rule::{BlockCost, Fold, IndexingMap, LoopBlock, Read, ShardingRule};
use tilery_ir::global::ShardingHints;
use tilery_ir::{IntoTiles, Tiles};
use tilery_machine::Prices;
use tilery_tensor::{Result, Shortfall, Tuple, ensure, error};

use self::cost::Choice;
use crate::Layout;

/// The most steps that an op is split into in time. Each adds nodes to the program.
pub(crate) const MAX_STEPS: usize = 4096;
const MAX_VISITS: usize = 1 << 56;

impl ShardingRule<'_> {
    /// Decides where the op runs. Fails if it fits nowhere.
    pub fn plan(&self) -> Result<Partitioning> {
        self.check_size()?;
        let capacity = self.device.spec().tile_bytes();
        let fits = |choice: &Choice| choice.bytes - self.maybe_shared() <= capacity;
        let homes: Vec<_> = self.reads.iter().flat_map(|it| &it.array.form.hints.home).collect();
        let home = (!homes.is_empty()).then(|| Tiles::union(homes));
        let partitioning = |choice: Choice, tiles: &Tiles, given| {
            let first = tiles.select(&(0..choice.tiles().min(tiles.len())).into());
            let layout = choice.layout.map_or_else(|| Layout::grid(first, &choice.parts), Ok)?;
            Ok(Partitioning::new(
                self,
                layout,
                choice.steps,
                ShardingHints { home: home.clone(), given },
            ))
        };

        let everywhere = (0..self.device.num_tiles()).into_tiles()?;
        let given = self.inherited(true)?.into_iter().filter(fits);
        if let Some(choice) = given.min_by_key(|choice| choice.cycles) {
            return partitioning(choice, &everywhere, true);
        }
        let nearest = home.as_ref().unwrap_or(&everywhere);
        if self.device.is_host() {
            return partitioning(self.price(vec![1; self.lens.len()], 1, None)?, nearest, false);
        }
        let choice = self.best(nearest.len())?;
        if fits(&choice) {
            return partitioning(choice, nearest, false);
        }
        let choice = if home.is_some() { self.best(everywhere.len())? } else { choice };
        if fits(&choice) || !self.device.enforces_capacity() {
            return partitioning(choice, &everywhere, false);
        }
        let (needed, tiles) = (choice.bytes, everywhere.len());
        let error = error!(TileMemory,
            "no layout fits: a result of shape {} needs {needed} bytes on each of {} tiles, with \
             its operands, and the device has {tiles} tiles of {capacity} bytes",
            Tuple(&self.lens[..self.kept()]), choice.tiles();
            "use more chips or a narrower dtype, or work on a part of the array at a time");
        Err(error.with_shortfall(Shortfall { tile: 0, requested: needed, available: capacity }))
    }

    /// Keeps every estimate within a `u64`.
    fn check_size(&self) -> Result<()> {
        let one_trip = vec![1; self.lens.len()];
        let widest = |read: &Read| {
            read.windows(&one_trip).map(|window| window.len).fold(1, usize::saturating_mul)
        };
        let each_trip = self.reads.iter().map(widest).max().unwrap_or(1);
        let visits = self.lens.iter().map(|&len| len.max(1)).fold(each_trip, usize::saturating_mul);
        ensure!(visits <= MAX_VISITS, Limit,
            "loops of lengths {} visit more than 2^56 elements", Tuple(&self.lens);
            "check the operands' shapes");
        Ok(())
    }

    /// The layouts that leave an operand where it is, with as many others as agree.
    fn inherited(&self, given: bool) -> Result<Vec<Choice>> {
        let reads = self.reads.iter().filter(|read| read.array.form.hints.given == given);
        let known = reads.filter_map(|read| Some((read, read.array.form.inherited_layout()?)));
        let known: Vec<_> = known.collect();
        let mut layouts = Vec::new();
        for leader in &known {
            let mut splits = vec![Vec::new(); self.lens.len()];
            let agreeing = known.iter().filter(|(_, layout)| layout.shares_mesh(&leader.1));
            for (read, layout) in [leader].into_iter().chain(agreeing) {
                for (map, axes) in read.maps.iter().zip(&layout.splits) {
                    let taken = splits.iter().flatten().any(|axis| axes.contains(axis));
                    if let Some(map) = map.filter(|map| !taken && splits[map.along].is_empty()) {
                        splits[map.along].clone_from(axes);
                    }
                }
            }
            // Only a user has reason to repeat work on copies.
            let layout = leader.1.with_splits(splits);
            let layout = if given { layout } else { layout.without_copies()? };
            let ends =
                |it: usize| given || it < self.kept() || layout.parts(it) <= self.most_parts(it);
            if (0..self.lens.len()).all(ends) && !layouts.contains(&layout) {
                layouts.push(layout);
            }
        }
        let parts = |layout: &Layout| (0..self.lens.len()).map(|it| layout.parts(it)).collect();
        layouts.into_iter().map(|layout| self.price(parts(&layout), 1, Some(layout))).collect()
    }

    /// The best way on at most `budget` tiles, or else the one that comes nearest to fitting.
    fn best(&self, budget: usize) -> Result<Choice> {
        let spec = self.device.spec();
        let (capacity, slack) = (spec.tile_bytes(), Prices(spec).sync().saturating_mul(4));
        // Half of each tile is left to other arrays if possible, or else a quarter.
        let [ample, tight] = [capacity / 2, capacity / 4 * 3];
        let mut choices = self.inherited(false)?;
        let too_quick_to_move = |it: &&Choice| it.bytes <= ample && it.cycles <= slack;
        if let Some(choice) = choices.iter().find(too_quick_to_move) {
            return Ok(choice.clone());
        }

        choices.extend(self.grids(budget, 1)?);
        let most_steps = self.streamed().map_or(1, |it| self.lens[it].min(MAX_STEPS));
        for steps in (1..).map(|power| 1 << power).take_while(|&steps| steps <= most_steps) {
            if choices.iter().any(|choice| choice.bytes <= tight) {
                break;
            }
            choices.extend(self.grids(budget, steps)?);
        }
        let least = choices.iter().map(|choice| choice.bytes).min().unwrap_or(0);
        let room =
            [ample, tight, capacity].into_iter().find(|&room| least <= room).unwrap_or(least);
        choices.retain(|choice| choice.bytes <= room);

        // Small work stays on few tiles: more must gain a tenth, and the time of a few syncs.
        let fastest = choices.iter().map(|choice| choice.cycles).min().unwrap_or(0);
        choices.retain(|choice| {
            choice.cycles <= fastest.saturating_add(fastest / 10).saturating_add(slack)
        });
        let preferred =
            choices.into_iter().min_by_key(|it| (it.layout.is_none(), it.tiles(), it.cycles));
        Ok(preferred.expect("one tile is always a choice"))
    }
}
