//! Runs an op in the layout that was chosen for it.

use tilery_collectives::{Along, all_reduce};
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, Tiles};
use tilery_runtime::{Device, Scope, TileShardedArray};
use tilery_tensor::{DType, Result};

use super::{Read, ShardingRule};
use crate::fetch::fetch;
use crate::{GlobalArray, Layout};
use tilery_ir::global::ShardingHints;

/// Where an op runs. While this lives, a scope names the choice in the schedule and the profile.
pub(crate) struct Partitioning {
    device: Device,
    /// Of the loops.
    layout: Layout,
    lens: Vec<usize>,
    kept: usize,
    /// The trips of each loop on one tile in one step.
    block: Vec<usize>,
    steps: usize,
    hints: ShardingHints,
    _scope: Scope,
}

impl Partitioning {
    pub(super) fn new(
        rule: &ShardingRule,
        layout: Layout,
        steps: usize,
        hints: ShardingHints,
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
        label.extend((steps > 1).then(|| format!(" in {steps} steps")));
        Self {
            device: rule.device.clone(),
            layout,
            lens: rule.lens.clone(),
            kept: rule.kept(),
            block: rule.block(&parts, steps),
            steps,
            hints,
            _scope: Scope::enter(&label),
        }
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
        self.partials() * self.steps > 1
    }

    fn partials(&self) -> usize {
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

    /// The partial results, stacked along a new first axis.
    pub fn stacked(&self, blocks: &TileShardedArray) -> Result<GlobalArray> {
        let (kept, folded) = self.layout.splits.split_at(self.kept);
        let layout = self.layout.with_splits([&[folded.concat()], kept].concat());
        let shape = [&[self.partials()], &self.lens[..self.kept]].concat();
        GlobalArray::on_tiles(blocks, &shape, layout, self.hints.clone())
    }
}

impl ShardingRule<'_> {
    /// Plans the op, gives `compute` each tile's operands, and merges the blocks that it returns.
    pub fn run(
        &self,
        compute: impl Fn(&Partitioning, Vec<TileShardedArray>) -> Result<TileShardedArray>,
    ) -> Result<GlobalArray> {
        let partitioning = self.plan()?;
        let step = |step: usize| {
            let operands = self
                .reads
                .iter()
                .map(|read| partitioning.fetch(&self.during(read, step, partitioning.steps)?));
            compute(&partitioning, operands.collect::<Result<_>>()?)
        };
        let mut blocks = step(0)?;
        let Some(fold) = self.fold.filter(|_| partitioning.is_partial()) else {
            return partitioning.result(&blocks);
        };
        for next in 1..partitioning.steps {
            blocks = self.device.tile_map(fold.op.binary().in_place(), (blocks, step(next)?))?;
        }

        let merged = match (partitioning.partials(), partitioning.hints.given) {
            (1, _) => partitioning.result(&blocks)?,
            (_, true) => partitioning.result(&all_reduce(
                &blocks,
                fold.op,
                partitioning.along(partitioning.kept..self.lens.len()),
            )?)?,
            (_, false) => partitioning.stacked(&blocks)?.fold(fold.op, &[0])?,
        };
        drop(blocks);
        merged.converted(self.dtype)
    }

    /// The part of an operand that one step reads.
    fn during(&self, read: &Read, step: usize, steps: usize) -> Result<Read> {
        let is_streamed = |map: &Option<super::IndexingMap>| {
            steps > 1 && map.map(|it| it.along) == self.streamed()
        };
        let Some(axis) = read.maps.iter().position(is_streamed) else { return Ok(read.clone()) };
        let len = read.array.shape()[axis];
        let bound = |step: usize| (step * len.div_ceil(steps)).min(len);
        Ok(Read { array: read.array.narrow(axis, bound(step)..bound(step + 1))?, ..read.clone() })
    }
}
