//! Runs an op in the layout that was chosen for it.

use tilery_collectives::Along;
use tilery_ir::global::ShardingHints;
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, Tiles};
use tilery_runtime::{Device, Scope, TileShardedArray};
use tilery_tensor::{DType, Result};

use super::{Read, ShardingRule, Steps};
use crate::fetch::fetch;
use crate::{GlobalArray, Layout};

/// Where an op runs. While this lives, a scope names the choice in the schedule and the profile.
pub(crate) struct Partitioning {
    device: Device,
    /// Of the loops.
    layout: Layout,
    pub(super) lens: Vec<usize>,
    pub(super) kept: usize,
    /// The trips of each loop on one tile, or those of one step of a folded loop.
    block: Vec<usize>,
    pub(super) steps: Steps,
    hints: ShardingHints,
    pub(super) leaves_scattered: bool,
    label: String,
    _scope: Scope,
}

impl Partitioning {
    pub(super) fn new(
        rule: &ShardingRule,
        layout: Layout,
        steps: Steps,
        hints: ShardingHints,
        leaves_scattered: bool,
    ) -> Self {
        let parts: Vec<_> = (0..rule.lens.len()).map(|it| layout.parts(it)).collect();
        let mut label = match layout.tiles().len() {
            1 => "on 1 tile".to_owned(),
            tiles if parts.is_empty() => format!("on {tiles} tiles"),
            tiles => {
                let grid: Vec<_> = parts.iter().map(usize::to_string).collect();
                format!("split {} on {tiles} tiles", grid.join("x"))
            }
        };
        label.extend((steps.count > 1).then(|| format!(" in {} steps", steps.count)));
        Self {
            device: rule.device.clone(),
            layout,
            lens: rule.lens.clone(),
            kept: rule.kept(),
            block: rule.block(&parts, if rule.accumulates(steps) { steps } else { Steps::ONE }),
            steps,
            hints,
            leaves_scattered,
            _scope: Scope::enter(&label),
            label,
        }
    }

    pub(super) fn label(&self) -> String {
        self.label.clone()
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn hints(&self) -> &ShardingHints {
        &self.hints
    }

    pub fn tiles(&self) -> &Tiles {
        self.layout.tiles()
    }

    /// The trips of each loop on one tile.
    pub fn block(&self) -> &[usize] {
        &self.block
    }

    /// Whether a tile's result has yet to be merged with others.
    pub fn is_partial(&self) -> bool {
        self.partials() > 1 || (self.steps.count > 1 && self.steps.along >= self.kept)
    }

    pub(super) fn partials(&self) -> usize {
        (self.kept..self.lens.len()).map(|it| self.layout.parts(it)).product()
    }

    pub fn fetch(&self, read: &Read) -> Result<TileShardedArray> {
        let windows = read.windows(&self.block).collect();
        fetch(&[(&read.array, windows)], &read.layout(&self.layout), read.fill)
    }

    /// The tiles that differ only in their parts of `loops`.
    pub fn along(&self, loops: impl IntoIterator<Item = usize>) -> Along {
        let spec = self.layout.spec();
        self.layout.mesh().along(loops.into_iter().flat_map(|it| spec[it].clone()))
    }

    /// On each tile, the first trip of a loop that it makes, as an `i32` or an `i64`.
    pub fn first_trip(&self, it: usize, dtype: DType) -> Result<TileShardedArray> {
        let firsts =
            self.layout.part_of_each_tile(it).into_iter().map(|part| part * self.block[it]);
        match dtype {
            DType::I32 => self.device.tile_constant_sharded(
                firsts.map(|at| at as i32).collect::<Vec<_>>(),
                self.tiles(),
            ),
            _ => self.device.tile_constant_sharded(
                firsts.map(|at| at as i64).collect::<Vec<_>>(),
                self.tiles(),
            ),
        }
    }

    /// On each tile, the vector of the trips of a loop that it makes, as `i32` or `i64`.
    pub fn trips(&self, it: usize, dtype: DType) -> Result<TileShardedArray> {
        let counts = self.iota(self.block[it], dtype)?;
        self.device.tile_map(Op::Add.in_place(), (counts, self.first_trip(it, dtype)?))
    }

    /// On each tile, the vector that counts up to `size`.
    pub fn iota(&self, size: usize, dtype: DType) -> Result<TileShardedArray> {
        self.device.tile_map(Op::Iota { dtype, size }.on(self.tiles()), ())
    }

    /// The result, from each tile's block of it.
    pub fn result(&self, blocks: &TileShardedArray) -> Result<GlobalArray> {
        let layout = self.layout.pick((0..self.kept).map(Some));
        GlobalArray::on_tiles(blocks, &self.lens[..self.kept], layout, self.hints.clone())
    }
}

impl ShardingRule<'_> {
    /// Plans the op, gives `compute` each tile's operands, and merges the blocks that it returns.
    pub fn run(
        &self,
        compute: impl Fn(&Partitioning, Vec<TileShardedArray>) -> Result<TileShardedArray>,
    ) -> Result<GlobalArray> {
        self.run_in(self.plan()?, compute)
    }

    /// [`run`](Self::run), once the op is planned.
    pub fn run_in(
        &self,
        partitioning: Partitioning,
        compute: impl Fn(&Partitioning, Vec<TileShardedArray>) -> Result<TileShardedArray>,
    ) -> Result<GlobalArray> {
        let blocks = self.stepped(&partitioning, &compute)?;
        match self.fold.filter(|_| partitioning.is_partial()) {
            Some(fold) => partitioning.merged(blocks, fold.op, self.dtype),
            None => partitioning.result(&blocks),
        }
    }
}
