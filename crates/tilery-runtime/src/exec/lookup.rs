//! A `take` from a table that an exchange delivers, which reads the table where it lies.
//!
//! The tiles are charged for moving all of the table. The host takes from the *origins* of a shard,
//! which say where each element would have come from, and then fetches only those elements.

use std::ops::Range;

use rayon::prelude::*;
use tilery_ir::op::Op;
use tilery_ir::{Exchange, NodeKind, Runs, Spec, Stride};
use tilery_kernels::{Gather, Kernel};
use tilery_machine::Operation;
use tilery_tensor::{Buffer, DType, ErrorKind, Result, Tensor, cast_slice, cast_slice_mut};

use super::action::{Action, Item, Key, Slots};
use super::stage::CopyPlan;
use super::{Runtime, Shards};

pub(crate) struct Lookup {
    table: Key,
    indices: Key,
    result: Key,
    /// The `take`, for origins.
    kernel: Kernel,
    batches: Vec<Batch>,
    /// For each shard of the result, the one of the batches' shards that it takes from.
    delivered: Runs,
    fill: Tensor,
    /// The elements in a shard of the result.
    size: usize,
    /// The two nodes one after the other, which word the error if an index is out of range.
    usual: Vec<Action>,
}

/// Delivered shards whose origins are those of the first, and `step` more for each after it.
struct Batch {
    shards: Range<usize>,
    step: isize,
    origins: Buffer,
}

/// Neighbouring shards of the result, which have the same indices and take from one batch.
struct Task<'a> {
    batch: &'a Batch,
    members: Range<usize>,
    indices: &'a [u8],
}

impl Lookup {
    /// Whether `take` reads little enough of what `exchange` delivers to make this worth trying.
    pub fn may_suit(exchange: &Operation, take: &Operation) -> bool {
        let (NodeKind::Exchange(Exchange::Pieces { .. }), [table]) =
            (exchange.kind, &exchange.operands[..])
        else {
            return false;
        };
        matches!(take.kind.op(), Some(Op::Take { .. } | Op::TakeAlongAxis { .. }))
            && !take.operands[1].is_everywhere()
            && table.whole().size() < Gather::FILLED as usize
            && (1..=table.whole().size() / 2).contains(&take.results[0].whole().size())
    }

    /// There is none if the exchange is so irregular that its origins would take much memory.
    pub fn new(spec: &Spec, exchange: &Item, take: &Item) -> Result<Option<Self>> {
        let (NodeKind::Exchange(Exchange::Pieces { pieces, fill, result: blocks }), Some(op)) =
            (exchange.operation.kind, take.operation.kind.op())
        else {
            return Ok(None);
        };
        let (table, plan) =
            (exchange.operation.operands[0], CopyPlan::new(&exchange.operation, pieces)?);
        let origin_type = blocks.shard().with_dtype(DType::U32);
        if plan.batches.len() * origin_type.nbytes() > table.whole().nbytes() / 2 {
            return Ok(None);
        }

        let flat = |at: Stride| at.flattened(table.shard().size());
        let mut batches = Vec::new();
        for batch in &plan.batches {
            let step = batch.transfers.first().map_or(0, |first| flat(first.1));
            if batch.transfers.iter().any(|transfer| flat(transfer.1) != step) {
                return Ok(None);
            }
            let mut origins = Buffer::stale(origin_type.nbytes())?;
            plan.trace_origins(batch, 0, table.shard().size(), cast_slice_mut(&mut origins));
            batches.push(Batch { shards: batch.shards.clone(), step, origins });
        }

        let (indices, result) =
            (take.operation.operands[1].shard(), take.operation.results[0].shard());
        let usual = [Action::alone(spec, exchange)?, Action::alone(spec, take)?];
        let taken = [result.with_dtype(DType::U32)];
        Ok(Some(Self {
            table: exchange.operands[0],
            indices: take.operands[1],
            result: take.results[0],
            kernel: Kernel::new(op, &[origin_type, indices.clone()], &taken, false),
            batches,
            delivered: plan.copies.unwrap_or_else(|| (0..blocks.shard_count()).into()),
            fill: fill.to_tensor(table.dtype())?,
            size: result.size(),
            usual: usual.into_iter().flatten().collect(),
        }))
    }

    pub(super) fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        match self.gathered(runtime, slots) {
            Ok(shards) => slots.set(self.result, shards),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(_) => self.usual.iter().try_for_each(|action| action.run(runtime, slots))?,
        }
        Ok(())
    }

    fn gathered(&self, runtime: &Runtime, slots: &Slots) -> Result<Shards> {
        let (table, bytes) =
            (slots.get(self.table).regrouped(1)?, self.size * self.fill.dtype().width());
        let mut buffer = Buffer::stale(self.delivered.len() * bytes)?;
        let mut rest = &mut buffer[..];
        let tasks = self.tasks(slots.get(self.indices)).into_iter();
        let tasks: Vec<_> = tasks
            .filter_map(|task| Some((rest.split_off_mut(..task.members.len() * bytes)?, task)))
            .collect();
        runtime.in_pool(|| {
            tasks.into_par_iter().try_for_each(|(target, task)| {
                runtime.cancellation.check()?;
                self.perform(&task, table.shard(0), target)
            })
        })?;
        Ok(Shards::dense(buffer, self.delivered.len()))
    }

    fn tasks<'a>(&'a self, indices: &'a Shards) -> Vec<Task<'a>> {
        let mut tasks = Vec::<Task>::new();
        for (shard, delivered) in self.delivered.iter().enumerate() {
            let batch =
                &self.batches[self.batches.partition_point(|it| it.shards.end <= delivered)];
            let (member, indices) = (delivered - batch.shards.start, indices.shard(shard));
            match tasks.last_mut() {
                Some(task)
                    if std::ptr::eq(task.batch, batch)
                        && std::ptr::eq(task.indices, indices)
                        && task.members.end == member
                        && task.members.len() < Gather::MOST_SHARDS =>
                {
                    task.members.end += 1;
                }
                _ => tasks.push(Task { batch, members: member..member + 1, indices }),
            }
        }
        tasks
    }

    fn perform(
        &self,
        Task { batch, members, indices }: &Task,
        source: &[u8],
        target: &mut [u8],
    ) -> Result<()> {
        let mut origins = Buffer::stale(self.size * size_of::<u32>())?;
        let mut scratch = Buffer::stale(self.kernel.scratch_bytes())?;
        self.kernel.run(&[&batch.origins, indices], &mut [&mut origins], &mut scratch, None)?;
        let (origins, fill, step) = (cast_slice(&origins), self.fill.as_bytes(), batch.step);
        Gather { source, origins, first: members.start as isize * step, step, fill }.run(target);
        Ok(())
    }
}
