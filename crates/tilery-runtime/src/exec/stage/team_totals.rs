//! Reduces each team of neighbouring shards to one.

use rayon::prelude::*;
use tilery_ir::op::Op;
use tilery_kernels::{Accumulator, SimdLevel};

use super::wiring::{Chunk, Wire, Wiring};
use crate::exec::action::Item;
use crate::exec::partial_results::combining;
use crate::exec::pool::is_in_pool;

/// A team of more bytes than this is shared among threads, by columns.
const SHARED_FROM: usize = 2 << 20;
/// A whole number of elements, and about as much as the hardware prefetches well.
const COLUMN_BYTES: usize = 2048;

pub(super) struct TeamTotals {
    operand: Wire,
    team: usize,
    accumulator: Accumulator,
    /// A sum starts from zero, which turns -0 into +0.
    is_sum: bool,
}

impl TeamTotals {
    pub fn new(Item { operation, operands, .. }: &Item, team: usize, wiring: &mut Wiring) -> Self {
        let (op, _) = operation.kind.op().and_then(combining).expect("it is a reduction");
        let accumulator = Accumulator::new(SimdLevel::best(), &op, operation.results[0].dtype());
        Self {
            operand: wiring.read(operands[0], operation.operands[0]),
            team,
            accumulator: accumulator.expect("the merge has checked the dtype"),
            is_sum: op == Op::Add,
        }
    }

    pub fn run(&self, chunk: &Chunk, result: &mut [u8]) {
        let leaders = chunk.shards.clone().step_by(self.team);
        let bytes = result.len() / leaders.len();
        for (leader, total) in leaders.zip(result.chunks_exact_mut(bytes)) {
            if bytes * self.team < SHARED_FROM || !is_in_pool() {
                self.reduce(chunk, leader, 0, total);
                continue;
            }
            let part = bytes.div_ceil(rayon::current_num_threads()).next_multiple_of(COLUMN_BYTES);
            let parts = total.par_chunks_mut(part).enumerate();
            parts.for_each(|(index, total)| self.reduce(chunk, leader, index * part, total));
        }
    }

    /// Fills `total` from the bytes at `offset` in each shard of one team.
    fn reduce(&self, chunk: &Chunk, leader: usize, offset: usize, total: &mut [u8]) {
        let columns = offset..offset + total.len();
        let row = |shard: usize| &chunk.shard(self.operand, shard)[columns.clone()];
        match self.is_sum {
            true => total.fill(0),
            false => total.copy_from_slice(row(leader)),
        }
        (leader..leader + self.team).for_each(|shard| self.accumulator.run(total, row(shard)));
    }
}
