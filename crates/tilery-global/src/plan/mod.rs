//! The planner of one op, which picks its layout. `docs/planning.md` gives its rules.
//!
//! Unless a whole program's planner guides it, it looks only at shapes, splits and the spec. It
//! sees neither what else the tiles hold, nor which tiles an earlier choice of its own fell on. So
//! a function is split in the same way, and gives the same bits, eager and compiled.

mod cost;
mod guided;
mod inherit;
mod merge;
mod partitioning;
mod rows;
mod rule;
mod search;
mod steps;

use std::ops::Deref;

pub(crate) use guided::{adopt_layout, guided};
pub(crate) use partitioning::Partitioning;
pub(crate) use rule::{BlockCost, Fold, InTime, IndexingMap, LoopBlock, Read, ShardingRule};
use tilery_ir::global::{Decision, Guidance, Reason, ShardingHints};
use tilery_ir::{IntoTiles, Tiles};
use tilery_machine::Prices;
use tilery_tensor::{Result, Shortfall, Tuple, ensure, error};

use self::cost::Choice;
use self::steps::Steps;
use crate::Layout;

/// The most steps that an op is split into in time. Each adds nodes to the program.
pub(crate) const MAX_STEPS: usize = 4096;
const MAX_VISITS: usize = 1 << 56;

/// The planning of one op.
struct Planner<'a> {
    rule: &'a ShardingRule<'a>,
    guidance: Guidance,
    /// How the loops are split over a mesh of chips, if the user has said.
    between_chips: Option<Layout>,
}

impl<'a> Deref for Planner<'a> {
    type Target = ShardingRule<'a>;

    fn deref(&self) -> &Self::Target {
        self.rule
    }
}

/// A choice on tiles of its own.
struct Placement {
    choice: Choice,
    layout: Layout,
    reason: Reason,
}

impl ShardingRule<'_> {
    /// Decides where the op runs. Fails if it fits nowhere.
    pub fn plan(&self) -> Result<Partitioning> {
        self.plan_within(None)
    }

    /// Like [`plan`](Self::plan), with the loops split over a mesh of chips as `between_chips`
    /// says.
    pub fn plan_within(&self, between_chips: Option<Layout>) -> Result<Partitioning> {
        let planner = Planner::new(self, between_chips)?;
        let placement = planner.place()?;
        if planner.fits(&placement.choice) || !self.device.enforces_capacity() {
            return Ok(planner.adopt(placement));
        }
        let (needed, capacity) = (placement.choice.bytes, self.device.spec().tile_bytes());
        let error = error!(TileMemory,
            "no layout fits: a result of shape {} needs {needed} bytes on each of {} tiles, with \
             its operands, and the device has {} tiles of {capacity} bytes",
            Tuple(&self.lens[..self.kept()]), placement.layout.tiles().len(), self.device.num_tiles();
            "use more chips or a narrower dtype, or work on a part of the array at a time");
        Err(error.with_shortfall(Shortfall { tile: 0, requested: needed, available: capacity }))
    }

    /// Like [`plan`](Self::plan), for an op that can be done in parts if it fits nowhere.
    pub fn plan_if_it_fits(&self) -> Result<Option<Partitioning>> {
        let planner = Planner::new(self, None)?;
        let placement = planner.place()?;
        Ok((planner.fits(&placement.choice) || self.device.is_host())
            .then(|| planner.adopt(placement)))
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
}

impl<'a> Planner<'a> {
    fn new(rule: &'a ShardingRule<'a>, between_chips: Option<Layout>) -> Result<Self> {
        rule.check_size()?;
        let planner = Self { rule, guidance: guided::guidance(), between_chips };
        Ok(match planner.between_chips {
            Some(_) => planner,
            None => Self { between_chips: planner.inherited_between_chips()?, ..planner },
        })
    }

    fn fits(&self, choice: &Choice) -> bool {
        choice.bytes - self.maybe_shared() <= self.device.spec().tile_bytes()
    }

    /// The tiles of the user's meshes that the operands came from.
    fn home(&self) -> Option<Tiles> {
        let homes: Vec<_> = self.reads.iter().flat_map(|it| &it.array.form.hints.home).collect();
        (!homes.is_empty() && self.between_chips.is_none()).then(|| Tiles::union(homes))
    }

    fn place(&self) -> Result<Placement> {
        let size = self.device.spec().tiles_per_chip();
        if let Some(between_chips) = &self.between_chips {
            let choice = self.best(size)?;
            let inner: Vec<_> =
                (0..self.lens.len()).map(|it| choice.parts[it] / self.chip_parts(it)).collect();
            let layout = choice
                .layout
                .clone()
                .map_or_else(|| between_chips.within_chips(&inner, size), Ok)?;
            return Ok(Placement { choice, layout, reason: Reason::WithinChips });
        }
        let given = self.inherited(true)?.into_iter().filter(|it| self.fits(it));
        if let Some(choice) = given.min_by_key(|choice| choice.cycles) {
            let layout = choice.layout.clone().expect("it is an operand's");
            return Ok(Placement { choice, layout, reason: Reason::Given });
        }
        if let Some(home) = self.home() {
            let choice = self.best(home.len())?;
            if self.fits(&choice) || self.device.is_host() {
                return self.on(choice, &home);
            }
        }
        self.on_fewest_chips()
    }

    /// Work stays on the chip of its largest operand, unless crossing pays or it must.
    fn on_fewest_chips(&self) -> Result<Placement> {
        let (spec, prices) = (self.device.spec(), Prices(self.device.spec()));
        let (size, all) = (spec.tiles_per_chip(), spec.chips());
        let largest =
            self.resident().max_by_key(|ty| ty.whole().nbytes()).and_then(|ty| ty.tiles());
        let widest = self.resident().map(|ty| ty.shard_count().div_ceil(size)).max().unwrap_or(1);
        let mut chips = if self.guidance.spreads { all } else { widest.clamp(1, all) };
        let mut choice = self.best(chips * size)?;
        let room = self.guidance.room.map_or(spec.tile_bytes() / 4 * 3, |_| spec.tile_bytes());
        while choice.bytes > room && chips < all && !self.device.is_host() {
            chips = all.min(2 * chips);
            choice = self.best(chips * size)?;
        }

        // The operands have to leave their chip, and the result is likely to come back.
        let result = self.lens[..self.kept()].iter().product::<usize>() * self.dtype.width();
        let bytes =
            self.resident().map(|ty| ty.whole().nbytes() as u64).sum::<u64>() + result as u64;
        let crossing = prices.onto_one_chip(bytes).saturating_mul(2);
        if chips < all && choice.cycles > crossing {
            let spread = self.best(all * size)?;
            if spread.cycles.saturating_add(crossing) < choice.cycles && spread.bytes <= room {
                (choice, chips) = (spread, all);
            }
        }
        let first =
            self.guidance.first_tile.or(largest.and_then(|tiles| tiles.get(0))).unwrap_or(0);
        let first = (first / size).min(all - chips) * size;
        self.on(choice, &(first..first + chips * size).into_tiles()?)
    }

    /// The choice on its own tiles, or else on the first of `tiles`.
    fn on(&self, choice: Choice, tiles: &Tiles) -> Result<Placement> {
        let size = self.device.spec().tiles_per_chip();
        let (layout, reason) = match &choice.layout {
            Some(layout) => (layout.starting_at(choice.first_tile, size), Reason::Inherited),
            None => {
                let layout =
                    Layout::grid(tiles.select(&(0..choice.tiles()).into()), &choice.parts)?;
                let crosses = choice.tiles() > size && self.home().is_none();
                (
                    layout,
                    if crosses {
                        Reason::AcrossChips
                    } else {
                        Reason::Searched(self.guidance.strategy)
                    },
                )
            }
        };
        let first = self.guidance.first_tile.filter(|_| self.is_movable(&layout));
        let layout = first.map_or_else(|| layout.clone(), |first| layout.starting_at(first, size));
        Ok(Placement { choice, layout, reason })
    }

    fn is_movable(&self, layout: &Layout) -> bool {
        self.home().is_none()
            && self.between_chips.is_none()
            && layout.tiles().len() <= self.device.spec().tiles_per_chip()
    }

    fn adopt(&self, Placement { choice, layout, reason }: Placement) -> Partitioning {
        let hints = ShardingHints {
            home: self.home(),
            given: reason == Reason::Given,
            chip_axes: self.between_chips.as_ref().map(|it| it.mesh().shape().len()),
            is_weight: false,
        };
        let (is_movable, tiles) = (self.is_movable(&layout), layout.tiles().clone());
        let copies = (tiles.len()
            / (0..self.lens.len()).map(|it| layout.parts(it)).product::<usize>())
            as u64;
        let partitioning =
            Partitioning::new(self, layout, choice.steps, hints, self.guidance.leaves_scattered);
        guided::report(Decision {
            label: partitioning.label(),
            reason,
            tiles,
            copies,
            is_movable,
            cycles: choice.cycles,
        });
        partitioning
    }
}
