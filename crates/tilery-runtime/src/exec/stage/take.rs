//! The copies of an exchange by a table.

use std::sync::Arc;

use tilery_ir::Table;
use tilery_kernels::take_rows;
use tilery_tensor::{Number, Result, Tensor};

use super::wiring::{Arrangement, Chunk, Wire, Wiring};
use crate::exec::action::Item;

pub(super) struct Take {
    source: Wire,
    table: Arc<Table>,
    /// The table's entries for one shard.
    entries: usize,
    fill: Tensor,
}

impl Take {
    pub fn new(item: &Item, table: &Arc<Table>, fill: Number, wiring: &mut Wiring) -> Result<Self> {
        let result = item.operation.results[0];
        let source = wiring.read(item.operands[0], item.operation.operands[0]);
        wiring.require(source, Arrangement::EndToEnd);
        let entries = table.origins().len().checked_div(result.shard_count()).unwrap_or(0);
        Ok(Self { source, table: table.clone(), entries, fill: fill.to_tensor(result.dtype())? })
    }

    pub fn run(&self, chunk: &Chunk, result: &mut [u8]) {
        let source = chunk.dense(self.source).map_or(&[][..], |(bytes, _)| bytes);
        let wanted = chunk.shards.start * self.entries..chunk.shards.end * self.entries;
        take_rows(source, &self.table.origins()[wanted], self.fill.as_bytes(), result);
    }
}
