//! Runs a job in the layout that was chosen for it.

use tilery_collectives::{Along, all_reduce};
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, Tiles};
use tilery_runtime::{Device, Scope, TileShardedArray};
use tilery_tensor::{DType, Result};

use super::{Job, Read};
use crate::array::Wishes;
use crate::fetch::fetch;
use crate::{GlobalArray, Layout};

/// Where a job runs. While this lives, a scope names the choice in the schedule and the profile.
pub(crate) struct Site {
    device: Device,
    /// Of the loops.
    layout: Layout,
    lens: Vec<usize>,
    kept: usize,
    /// The trips of each loop on one tile in one step.
    block: Vec<usize>,
    steps: usize,
    wishes: Wishes,
    _scope: Scope,
}

impl Site {
    pub(super) fn new(job: &Job, layout: Layout, steps: usize, wishes: Wishes) -> Self {
        let parts: Vec<_> = (0..job.lens.len()).map(|it| layout.parts(it)).collect();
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
            device: job.device.clone(),
            layout,
            lens: job.lens.clone(),
            kept: job.kept(),
            block: job.block(&parts, steps),
            steps,
            wishes,
            _scope: Scope::enter(&label),
        }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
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
        let counts = Op::Iota { dtype, size: self.block[it] }.on(self.tiles());
        let counts = self.device.tile_map(counts, ())?;
        self.device.tile_map(Op::Add.in_place(), (counts, self.first_trip(it, dtype)?))
    }

    /// The result, from each tile's block of it.
    pub fn result(&self, blocks: &TileShardedArray) -> Result<GlobalArray> {
        let layout = self.layout.pick((0..self.kept).map(Some));
        GlobalArray::on_tiles(blocks, &self.lens[..self.kept], layout, self.wishes.clone())
    }

    /// The partial results, stacked along a new first axis.
    pub fn stacked(&self, blocks: &TileShardedArray) -> Result<GlobalArray> {
        let (kept, folded) = self.layout.splits.split_at(self.kept);
        let layout = self.layout.with_splits([&[folded.concat()], kept].concat());
        let shape = [&[self.partials()], &self.lens[..self.kept]].concat();
        GlobalArray::on_tiles(blocks, &shape, layout, self.wishes.clone())
    }

    /// An array of the job's own shape, in its layout.
    pub fn copy(self, array: &GlobalArray) -> Result<GlobalArray> {
        array.moved(self.layout, self.wishes)
    }
}

impl Job<'_> {
    /// Plans the job, gives `compute` each tile's operands, and merges the blocks that it returns.
    pub fn run(
        &self,
        compute: impl Fn(&Site, Vec<TileShardedArray>) -> Result<TileShardedArray>,
    ) -> Result<GlobalArray> {
        let site = self.plan()?;
        let step = |step: usize| {
            let operands =
                self.reads.iter().map(|read| site.fetch(&self.during(read, step, site.steps)?));
            compute(&site, operands.collect::<Result<_>>()?)
        };
        let mut blocks = step(0)?;
        let Some(fold) = self.fold.filter(|_| site.is_partial()) else {
            return site.result(&blocks);
        };
        for next in 1..site.steps {
            blocks = self.device.tile_map(fold.op.binary().in_place(), (blocks, step(next)?))?;
        }

        let merged = match (site.partials(), site.wishes.given) {
            (1, _) => site.result(&blocks)?,
            (_, true) => {
                site.result(&all_reduce(&blocks, fold.op, site.along(site.kept..self.lens.len()))?)?
            }
            (_, false) => site.stacked(&blocks)?.fold(fold.op, &[0])?,
        };
        drop(blocks);
        merged.astype(self.dtype)
    }

    /// The part of an operand that one step reads.
    fn during(&self, read: &Read, step: usize, steps: usize) -> Result<Read> {
        let is_streamed =
            |walk: &Option<super::Walk>| steps > 1 && walk.map(|it| it.along) == self.streamed();
        let Some(axis) = read.walks.iter().position(is_streamed) else { return Ok(read.clone()) };
        let len = read.array.shape()[axis];
        let bound = |step: usize| (step * len.div_ceil(steps)).min(len);
        Ok(Read { array: read.array.narrow(axis, bound(step)..bound(step + 1))?, ..read.clone() })
    }
}
