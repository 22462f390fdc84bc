//! Reduces each team of neighbouring shards to one.

use std::sync::Arc;

use rayon::prelude::*;
use tilery_kernels::RowTotals;

use super::wiring::{Chunk, Wire, Wiring};
use crate::exec::action::Item;
use crate::exec::pool::is_in_pool;

/// A team of more bytes than this is shared among threads, by columns.
const SHARED_FROM: usize = 2 << 20;
/// A whole number of elements, and about as much as the hardware prefetches well.
const COLUMN_BYTES: usize = 2048;

pub(super) struct TeamTotals {
    operand: Wire,
    kernel: Arc<RowTotals>,
}

impl TeamTotals {
    pub fn new(item: &Item, kernel: &Arc<RowTotals>, wiring: &mut Wiring) -> Self {
        let operand = wiring.read(item.operands[0], item.operation.operands[0]);
        Self { operand, kernel: kernel.clone() }
    }

    pub fn run(&self, chunk: &Chunk, result: &mut [u8]) {
        let team = self.kernel.rows();
        let leaders = chunk.shards.clone().step_by(team);
        let bytes = result.len() / leaders.len();
        let new_scratch = || vec![0; self.kernel.scratch_words()];
        let mut scratch = new_scratch();
        for (leader, total) in leaders.zip(result.chunks_exact_mut(bytes)) {
            let reduce = |offset: usize, total: &mut [u8], scratch: &mut [u64]| {
                let columns = offset..offset + total.len();
                let row =
                    |member: usize| &chunk.shard(self.operand, leader + member)[columns.clone()];
                self.kernel.run(row, total, scratch);
            };
            if bytes * team < SHARED_FROM || !is_in_pool() {
                reduce(0, total, &mut scratch);
                continue;
            }
            let part = bytes.div_ceil(rayon::current_num_threads()).next_multiple_of(COLUMN_BYTES);
            let parts = total.par_chunks_mut(part).enumerate();
            parts.for_each(|(index, total)| reduce(index * part, total, &mut new_scratch()));
        }
    }
}
