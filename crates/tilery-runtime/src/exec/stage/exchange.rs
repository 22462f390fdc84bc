//! The copies of a general exchange.

use std::iter::once;
use std::ops::Range;

use smallvec::SmallVec;
use tilery_ir::{NestAxis, Piece, Run, Stride};
use tilery_kernels::{CopyAxis, copy_strided, fill};
use tilery_tensor::{Number, Result, Tensor};

use super::copy_plan::{CopyPlan, Transfer};
use super::wiring::{Chunk, Wiring};
use crate::exec::action::Item;

/// Reading less than this in one place wastes most of the trip to memory.
const WORTHWHILE_READ: usize = 384;

pub(super) struct ExchangeKernel {
    pub copy_plan: CopyPlan,
    fill: Tensor,
    /// For each route.
    sources: Vec<usize>,
}

impl ExchangeKernel {
    pub fn new(item: &Item, pieces: &[Piece], fill: Number, wiring: &mut Wiring) -> Result<Self> {
        let copy_plan = CopyPlan::new(&item.operation, pieces)?;
        let sources = copy_plan.routes.iter().map(|route| {
            let crosses_shards = route.axes.iter().any(|axis| axis.from.shard != 0);
            wiring.source(item.operands[route.operand], crosses_shards)
        });
        let fill = fill.to_tensor(item.operation.results[0].dtype())?;
        Ok(Self { sources: sources.collect(), copy_plan, fill })
    }

    /// The shards to make together. It is several if they are dealt scraps of the same cache lines.
    pub fn preferred_chunk(&self) -> usize {
        let steps = self.copy_plan.batches.iter().flat_map(|batch| &batch.transfers).map(|it| it.1);
        let scraps = steps.filter(|step| step.shard == 0 && step.element != 0);
        let narrowest = scraps.map(|step| step.element.unsigned_abs()).min();
        narrowest.map_or(1, |elements| WORTHWHILE_READ.div_ceil(elements * self.width()))
    }

    pub fn run(&self, chunk: &Chunk, result: &mut [u8]) {
        let (wanted, batches) = (&chunk.shards, &self.copy_plan.batches);
        let bytes = result.len() / wanted.len();
        let batches = &batches[batches.partition_point(|batch| batch.shards.end <= wanted.start)..];
        for batch in batches.iter().take_while(|batch| batch.shards.start < wanted.end) {
            let shards = batch.shards.start.max(wanted.start)..batch.shards.end.min(wanted.end);
            let target = &mut result[(shards.start - wanted.start) * bytes..];
            let target = &mut target[..shards.len() * bytes];
            if !batch.is_covered {
                fill(target, self.fill.as_bytes());
            }
            let members = shards.start - batch.shards.start..shards.end - batch.shards.start;
            for &(transfer, step) in &batch.transfers {
                self.fetch(chunk, transfer, step, members.clone(), target);
            }
        }
    }

    /// Copies one transfer to each of some `members` of a batch, whose shards are `target`.
    fn fetch(
        &self,
        chunk: &Chunk,
        transfer: Transfer,
        step: Stride,
        members: Range<usize>,
        target: &mut [u8],
    ) {
        let (source, width) = (&chunk.sources[self.sources[transfer.route]], self.width());
        let size = target.len() / members.len() / width;
        let spacing = source.spacing().unwrap_or(0) / width as isize;
        let within = self.copy_plan.routes[transfer.route].axes.iter();
        let within = within.map(|&NestAxis { len, from, to }| CopyAxis {
            len,
            from: from.shard * spacing + from.element,
            to: to.element,
        });

        let mut done = 0;
        while done < members.len() {
            let from = transfer.from + step * (members.start + done);
            let len = members.len() - done;
            let (buffer, starts) =
                source.locate(Run { first: from.shard as usize, step: step.shard, len });
            let across = CopyAxis {
                len: starts.len,
                from: starts.step / width as isize + step.element,
                to: size as isize,
            };
            let axes: SmallVec<[_; 6]> = once(across).chain(within.clone()).collect();
            let first = starts.first / width + from.element as usize;
            copy_strided(width, &axes, buffer, first, target, done * size + transfer.to as usize);
            done += starts.len;
        }
    }

    fn width(&self) -> usize {
        self.fill.dtype().width()
    }
}
