//! How a scatter is split over tiles, and over time.

use tilery_ir::Spec;
use tilery_machine::{Prices, Shuffle};
use tilery_tensor::{Result, ensure};

use super::vertices::MASKING;
use crate::planning::{block_counts, on_one_chip_if_as_good, thriftiest};

/// Each pass is a few nodes of the program.
const MOST_PASSES: usize = 1 << 16;

/// One number for each axis of a scatter in its plain form: the source is `(rows, batch, columns)`,
/// the index `(rows, batch)` and the output `(slots, batch, columns)`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Axes {
    pub slots: usize,
    pub rows: usize,
    pub batch: usize,
    pub columns: usize,
}

impl Axes {
    /// As the axes of a mesh.
    pub fn named(self) -> [(&'static str, usize); 4] {
        [
            ("slots", self.slots),
            ("rows", self.rows),
            ("batch", self.batch),
            ("columns", self.columns),
        ]
    }
}

/// What the planner needs to know of the vertices.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    pub value_bytes: usize,
    pub summary_bytes: usize,
    /// For each element.
    pub instructions: u64,
    pub backward: bool,
}

/// There is a *worker* for each combination of blocks, in the order of [`Axes`]. Workers that
/// differ only in their rows then merge what they found, and the first few of them each *own* a
/// part.
#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    pub sizes: Axes,
    pub blocks: Axes,
    /// The rows of the source that are on the workers at one time.
    pub rows_a_pass: usize,
}

impl Plan {
    /// The plan for `tiles` tiles. If nothing fits it is the one that comes nearest, and the device
    /// reports the shortfall.
    pub fn new(spec: &Spec, tiles: usize, sizes: Axes, costs: Costs) -> Result<Self> {
        let on = |tiles| Self::thriftiest_on(spec, tiles, sizes, costs);
        let cycles = |plan: &Self| match plan.merging_bytes(costs) as u64 <= spec.tile_bytes() {
            true => plan.cycles(spec, costs),
            false => f64::INFINITY,
        };
        let best = on_one_chip_if_as_good(spec, tiles, on, cycles);
        ensure!(best.passes() <= MOST_PASSES, Limit,
            "it would take {} passes over the source, and the limit is {MOST_PASSES}", best.passes();
            "give it more tiles, or scatter the source in parts");
        Ok(best)
    }

    fn thriftiest_on(spec: &Spec, tiles: usize, sizes: Axes, costs: Costs) -> Self {
        let mut plans = Vec::new();
        for batch in block_counts(sizes.batch, tiles) {
            for columns in block_counts(sizes.columns, tiles / batch) {
                for slots in block_counts(sizes.slots, tiles / batch / columns) {
                    for rows in block_counts(sizes.rows, tiles / batch / columns / slots) {
                        let blocks = Axes { slots, rows, batch, columns };
                        plans.push(Self { sizes, blocks, rows_a_pass: sizes.rows.max(1) });
                    }
                }
            }
        }

        // The caller's own arrays need room too, so two fifths of each tile are tried first.
        let tile = spec.tile_bytes() as usize;
        let least =
            plans.iter().map(|plan| plan.merging_bytes(costs) + plan.row_bytes(costs)).min();
        let rooms = [tile * 2 / 5, tile * 2 / 3, tile, least.unwrap_or(0).saturating_mul(2)];
        let best = rooms.into_iter().find_map(|room| {
            let fitting = plans.iter().filter_map(|plan| plan.within(room, costs));
            thriftiest(fitting, |plan| (plan.cycles(spec, costs), plan.workers()))
        });
        best.unwrap_or(plans[0])
    }

    /// The blocks across the batch and the columns together.
    pub fn lanes(&self) -> usize {
        self.blocks.batch * self.blocks.columns
    }

    pub fn workers(&self) -> usize {
        self.blocks.slots * self.blocks.rows * self.lanes()
    }

    pub fn passes(&self) -> usize {
        self.sizes.rows.div_ceil(self.rows_a_pass)
    }

    /// The owners of each block of slots, in one lane.
    pub fn owners(&self) -> usize {
        self.blocks.rows.min(self.sizes.slots.div_ceil(self.blocks.slots)).max(1)
    }

    /// An owner's block of the output.
    pub fn owned_shape(&self) -> [usize; 3] {
        let Self { sizes, blocks, .. } = self;
        [
            sizes.slots.div_ceil(blocks.slots * self.owners()),
            sizes.batch.div_ceil(blocks.batch),
            sizes.columns.div_ceil(blocks.columns),
        ]
    }

    /// The same split, with as many rows in a pass as `room` bytes a tile allow.
    fn within(self, room: usize, costs: Costs) -> Option<Self> {
        let spare = room.checked_sub(self.held_bytes(costs))?;
        let rows = (spare / self.row_bytes(costs).max(1)).saturating_mul(self.blocks.rows);
        let passes = self.sizes.rows.div_ceil(rows.max(1));
        // A plan that leaves the source almost no room would take a great many passes.
        (rows > 0 && self.merging_bytes(costs) <= room && (passes <= 1 || spare >= room / 4))
            .then(|| Self { rows_a_pass: self.sizes.rows.div_ceil(passes.max(1)).max(1), ..self })
    }

    /// What a worker keeps through the passes: its summaries, its part of `initial` and of the
    /// result, and the gradient to its slots.
    fn held_bytes(&self, costs: Costs) -> usize {
        let gradients = if costs.backward { self.owners() + 1 } else { 0 };
        self.owned() * (self.owners() * costs.summary_bytes + (2 + gradients) * costs.value_bytes)
    }

    /// The same, with the summaries that an owner is sent and those that it makes of them.
    fn merging_bytes(&self, costs: Costs) -> usize {
        let parts = if self.blocks.rows > 1 { self.blocks.rows + 1 } else { 0 };
        self.held_bytes(costs) + parts * self.owned() * costs.summary_bytes
    }

    fn owned(&self) -> usize {
        self.owned_shape().iter().product()
    }

    /// What each row of a pass takes on a worker: the index, its address, and the source, of which
    /// there may be a narrow copy too. Its gradient is made, collected and summed.
    fn row_bytes(&self, costs: Costs) -> usize {
        let [_, batch, columns] = self.owned_shape();
        let element =
            costs.value_bytes * 3 / 2 + usize::from(costs.backward) * 3 * costs.value_bytes;
        batch * (size_of::<u64>() + size_of::<u32>() + columns * element)
    }

    fn cycles(&self, spec: &Spec, costs: Costs) -> f64 {
        let (prices, [_, batch, columns]) = (Prices(spec), self.owned_shape());
        // An exchange that brings each worker some bytes, and a vertex that works on them.
        let step = |bytes: f64, instructions: f64| {
            let exchange = prices.shuffle(Shuffle::even(self.workers(), bytes as u64));
            exchange as f64 + prices.vertex(instructions as u64) as f64
        };
        let each = costs.instructions as f64;

        let lines = self.rows_a_pass.div_ceil(self.blocks.rows) as f64 * batch as f64;
        let elements = lines * columns as f64;
        let addressing =
            if self.blocks.slots * self.blocks.columns > 1 { step(0.0, 0.0) } else { 0.0 };
        let folding = step(
            elements * costs.value_bytes as f64,
            lines * (MASKING + 1) as f64 + elements * each,
        );

        let owned = self.owned() as f64;
        let merging = match self.blocks.rows {
            1 => 0.0,
            parts => {
                let summaries = parts as f64 * owned;
                step(summaries * costs.summary_bytes as f64, summaries * each)
            }
        };
        let finishing = owned * (self.owners() as f64 + each);
        self.passes() as f64 * (addressing + folding) + merging + finishing
    }
}
