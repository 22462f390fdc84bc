//! Splitting an op in time, so that a tile holds only a part of its share of the operands at once.

use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, Run};
use tilery_runtime::TileShardedArray;
use tilery_tensor::Result;

use super::{InTime, Partitioning, Read, ShardingRule};
use crate::fetch::{Window, fetch};

/// The work of one step, from each tile's operands.
type Compute<'a> = &'a dyn Fn(&Partitioning, Vec<TileShardedArray>) -> Result<TileShardedArray>;

/// The loop `along` takes `count` steps.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    pub count: usize,
    pub along: usize,
}

impl Steps {
    pub const ONE: Self = Self { count: 1, along: usize::MAX };

    /// How many times an operand is fetched.
    pub fn fetches(self, read: &Read) -> usize {
        read.axis_of(self.along).map_or(1, |_| self.count)
    }

    /// The parts of the stepped axis where the operand lies now, and the length of each.
    pub fn split_of(self, read: &Read) -> Option<(usize, usize)> {
        let axis = read.axis_of(self.along)?;
        let parts = read.array.form.inherited_layout()?.parts(axis);
        Some((parts, read.array.shape()[axis].div_ceil(parts)))
    }
}

impl ShardingRule<'_> {
    /// The longest loop of each kind that may be split in time.
    pub(super) fn steppable(&self) -> impl Iterator<Item = usize> {
        let in_time = self.fold.map_or(InTime::Never, |fold| fold.in_time);
        let folded = (in_time != InTime::Never).then(|| self.kept()..self.lens.len());
        let kept = (in_time == InTime::Any).then(|| 0..self.kept());
        folded.into_iter().chain(kept).filter_map(|loops| loops.max_by_key(|&it| self.lens[it]))
    }

    /// Whether the steps' results are merged, rather than joined.
    pub(super) fn accumulates(&self, steps: Steps) -> bool {
        steps.count > 1 && steps.along >= self.kept()
    }

    /// The trips of each loop that one tile makes in one step.
    pub(super) fn block(&self, parts: &[usize], steps: Steps) -> Vec<usize> {
        let trips = |(it, len): (usize, &usize)| {
            len.div_ceil(if it == steps.along { steps.count } else { 1 }).div_ceil(parts[it])
        };
        self.lens.iter().enumerate().map(trips).collect()
    }

    /// Whether the steps of a folded loop take its trips in turn, rather than a stretch each. Then
    /// all the tiles that hold an operand send in every step.
    pub(super) fn interleaves(&self, steps: Steps) -> bool {
        let splits = self.reads.iter().filter_map(|read| steps.split_of(read));
        let mut blocks = splits.filter(|&(parts, _)| parts > 1).map(|(_, block)| block).peekable();
        blocks.peek().is_some() && blocks.all(|block| block.is_multiple_of(steps.count))
    }

    /// Each tile's result, after all the steps.
    pub(super) fn stepped(
        &self,
        plan: &Partitioning,
        compute: Compute,
    ) -> Result<TileShardedArray> {
        let steps = plan.steps;
        if steps.count > 1 && !self.accumulates(steps) {
            return self.joined(plan, compute);
        }
        let step = |step: usize| {
            let operands =
                self.reads.iter().map(|read| plan.fetch(&self.during(read, step, steps)?));
            compute(plan, operands.collect::<Result<_>>()?)
        };
        (1..steps.count).try_fold(step(0)?, |total, next| {
            let merge = self.fold.expect("the stepped loop is folded").op.binary();
            self.device.tile_map(merge.in_place(), (total, step(next)?))
        })
    }

    /// Each step makes a stretch of every tile's block. An operand that all need is fetched once.
    fn joined(&self, plan: &Partitioning, compute: Compute) -> Result<TileShardedArray> {
        let Steps { count, along } = plan.steps;
        let shared =
            self.reads.iter().map(|it| it.axis_of(along).is_none().then(|| plan.fetch(it)));
        let shared = shared.map(Option::transpose).collect::<Result<Vec<_>>>()?;
        let (trips, stretch) = (plan.block()[along], plan.block()[along].div_ceil(count));
        let operand = |read: &Read, first: usize| {
            let mut windows: Vec<_> = read.windows(plan.block()).collect();
            let window = &mut windows[read.axis_of(along).expect("it isn't shared")];
            *window = Window { start: first as i64, len: stretch.min(trips - first), ..*window };
            fetch(&[(&read.array, windows)], &read.layout(plan.layout()), read.fill)
        };
        let step = |first: usize| {
            let operands = self.reads.iter().zip(&shared);
            let operands =
                operands.map(|(read, it)| it.clone().map_or_else(|| operand(read, first), Ok));
            compute(plan, operands.collect::<Result<_>>()?)
        };
        let stretches = (0..trips).step_by(stretch).map(step).collect::<Result<Vec<_>>>()?;
        drop(shared);
        self.device.tile_map(Op::Concatenate { dimension: along as isize }, stretches)
    }

    /// The part of an operand that one step of a folded loop reads.
    fn during(&self, read: &Read, step: usize, steps: Steps) -> Result<Read> {
        let Some(axis) = read.axis_of(steps.along) else { return Ok(read.clone()) };
        let (shape, len, count) = (read.array.shape(), read.array.shape()[axis], steps.count);
        let bound = |step: usize| (step * len.div_ceil(count)).min(len);
        let trips = match self.interleaves(steps) {
            true => Run { first: step, step: count as isize, len: (len - step).div_ceil(count) },
            false => Run::from(bound(step)..bound(step + 1)),
        };
        let runs: Vec<_> =
            shape[..axis].iter().map(|&len| Run::from(0..len)).chain([trips]).collect();
        Ok(Read { array: read.array.strided(&runs)?, ..read.clone() })
    }
}
