//! The ways to fill in an outline, from the most ambitious to the most frugal.

use tilery_ir::Spec;
use tilery_ir::global::{Allowance, Guidance};

use crate::Planning;
use crate::outline::{Outline, Task};
use crate::weights::Dealer;

/// The shares of a tile that weights may fill, if they gain by lying as their ops want them.
const SHARES_FOR_WEIGHTS: [f64; 2] = [0.6, 0.35];
/// The most of a chip that weights fill before a model is divided between chips.
const FULLEST_CHIP: f64 = 0.85;
/// The part of the spare memory that small weights have a claim to, whatever their size.
const EQUAL_PART: f64 = 0.3;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Recipe {
    /// Whether layouts are chosen together. Otherwise each op is split as it would be eagerly.
    pub searches: bool,
    /// The chips that the weights are divided between.
    pub chips: usize,
    /// Whether every op may use every chip.
    pub spreads: bool,
    pub allowance: Allowance,
    /// The bytes of each tile that ops and the arrays between them may take.
    pub room: u64,
}

/// What stays on the tiles throughout a run.
pub(crate) struct Residents {
    pub weight_bytes: u64,
    weights: usize,
    /// On the fullest tile.
    argument_bytes: u64,
}

impl Residents {
    pub fn of(spec: &Spec, outline: &Outline) -> Self {
        let sizes = outline.all_items().into_iter().filter_map(|item| match item.task {
            Task::Weight(data) => Some(data.ty().nbytes() as u64),
            _ => None,
        });
        let sizes: Vec<_> = sizes.collect();
        let mut used = vec![0u64; spec.num_tiles()];
        for carrier in outline.graph.inputs.iter().map(|&it| outline.graph[it].carrier()) {
            for span in carrier.tiles().into_iter().flat_map(|it| it.spans()) {
                let bytes = span.shards.saturating_mul(carrier.shard().nbytes() as u64);
                used[span.tiles.clone()].iter_mut().for_each(|it| *it = it.saturating_add(bytes));
            }
        }
        Self {
            weight_bytes: sizes.iter().sum(),
            weights: sizes.len(),
            argument_bytes: used.into_iter().max().unwrap_or(0),
        }
    }

    /// One chip if the weights allow it, and then twice as many each time.
    fn chip_counts(&self, spec: &Spec) -> impl Iterator<Item = usize> {
        let chip = spec.tiles_per_chip() as f64 * spec.tile_bytes() as f64;
        let least = (self.weight_bytes as f64 / (FULLEST_CHIP * chip)).ceil() as usize;
        let more = |&chips: &usize| {
            (chips < spec.chips() && self.weights > 0).then(|| spec.chips().min(2 * chips))
        };
        std::iter::successors(Some(least.clamp(1, spec.chips())), more)
    }

    /// The recipe whose weights fill at most `share` of a tile, or else only what one copy takes.
    fn recipe(&self, spec: &Spec, chips: usize, share: f64) -> Recipe {
        let tiles = (chips * spec.tiles_per_chip()) as f64;
        let (capacity, one_copy) = (spec.tile_bytes() as f64, self.weight_bytes as f64 / tiles);
        let spare = (share * capacity - self.argument_bytes as f64 - one_copy).max(0.0);
        let (allowance, spare) = match self.weights > 0 && spare > 0.0 {
            false => (Allowance::default(), 0.0),
            true => {
                let by_size = (one_copy + spare * (1.0 - EQUAL_PART)) * chips as f64
                    / self.weight_bytes as f64;
                let base = (spare * EQUAL_PART * chips as f64 / self.weights as f64) as u64;
                (Allowance { base, per_mebibyte: (by_size * f64::from(1 << 20)) as u64 }, spare)
            }
        };
        let room =
            spec.tile_bytes().saturating_sub((one_copy + spare) as u64 + self.argument_bytes);
        Recipe { searches: true, chips, spreads: false, allowance, room }
    }

    pub fn recipes(&self, spec: &Spec, planning: Planning) -> Vec<Recipe> {
        let mut recipes = Vec::new();
        for chips in self.chip_counts(spec) {
            let plain = self.recipe(spec, chips, 0.0);
            match planning {
                Planning::Op => recipes.push(Recipe { searches: false, ..plain }),
                Planning::Program => {
                    recipes.extend(SHARES_FOR_WEIGHTS.map(|share| self.recipe(spec, chips, share)));
                    // Gaps between arrays waste some memory, which no op's estimate counts.
                    recipes.extend(
                        [8, 6, 4].map(|eighths| Recipe { room: plain.room / 8 * eighths, ..plain }),
                    );
                }
            }
        }
        let last = recipes[recipes.len() - 1];
        recipes.extend((spec.chips() > 1).then_some(Recipe { spreads: true, ..last }));
        recipes.dedup();
        recipes
    }
}

impl Recipe {
    /// What every op is told, once the `dealer` has dealt the weights before it.
    pub fn guidance(&self, dealer: &Dealer) -> Guidance {
        let first_tile = (self.chips > 1 && !self.spreads).then(|| dealer.current_chip());
        Guidance {
            first_tile,
            spreads: self.spreads,
            allowance: self.allowance,
            ..Guidance::default()
        }
    }
}
