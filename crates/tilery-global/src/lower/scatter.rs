//! Writing rows at indices. Every block sees all the updates, in order, and sends those that are
//! not its own to a spare row.

use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Result};

use super::accumulator;
use crate::GlobalArray;
use crate::plan::{BlockCost, LoopBlock, MAX_STEPS, Read, ShardingRule};

/// The memory that one index takes on a tile while it is checked and made local.
const BYTES_PER_INDEX: usize = 48;

/// `indices` is a vector, and `updates` has a row for each.
pub(super) fn scatter(
    op: &Op,
    x: &GlobalArray,
    indices: &GlobalArray,
    updates: &GlobalArray,
) -> Result<GlobalArray> {
    let (device, count) = (x.device(), indices.size());
    let room = device.spec().tile_bytes() as usize / 4;
    let smallest = count.div_ceil(MAX_STEPS).max(1);
    let mut batch = count.min(room / BYTES_PER_INDEX).max(smallest);
    loop {
        match in_batches(op, x, indices, updates, batch, batch <= smallest)? {
            Some(result) => return Ok(result),
            None => batch = batch.div_ceil(2),
        }
    }
}

/// Emits nothing if `batch` updates at a time don't fit, unless this is the last try.
fn in_batches(
    op: &Op,
    x: &GlobalArray,
    indices: &GlobalArray,
    updates: &GlobalArray,
    batch: usize,
    is_last_try: bool,
) -> Result<Option<GlobalArray>> {
    const MASKING_OPS: u64 = 10;
    let (device, count) = (x.device(), indices.size());
    let steps = count.div_ceil(batch);
    // Halves are rounded once, after the last batch.
    let is_arithmetic = matches!(op, Op::ScatterAdd { .. } | Op::ScatterMul { .. });
    let dtype = if is_arithmetic && steps > 1 { accumulator(x.dtype()) } else { x.dtype() };
    let reads = |step: usize| -> Result<_> {
        let rows = step * batch..count.min((step + 1) * batch);
        let columns = (0..x.ndim()).map(|axis| (axis > 0).then_some(axis));
        let indices = Read::new(&indices.narrow(0, rows.clone())?, [None]);
        Ok([indices, Read::new(&updates.narrow(0, rows)?, columns)])
    };
    let cost = |block: &LoopBlock| BlockCost {
        cycles: (block.op(op).cycles + block.passes(MASKING_OPS)).saturating_mul(steps as u64),
        scratch: 2 * block.result.nbytes()
            + 2 * block.operands[2].nbytes()
            + batch * BYTES_PER_INDEX,
    };
    let rule = ShardingRule {
        device,
        lens: x.shape().into(),
        reads: [Read::whole(x)].into_iter().chain(reads(0)?).collect(),
        dtype,
        fold: None,
        cost: Some(&cost),
    };
    let partitioning = match rule.plan_if_it_fits()? {
        Some(partitioning) => partitioning,
        None if is_last_try => rule.plan()?,
        None => return Ok(None),
    };
    let converted = |blocks: TileShardedArray, dtype| match blocks.dtype() == dtype {
        true => Ok(blocks),
        false => blocks.astype(dtype),
    };

    let (block, is_split) = (partitioning.block(), partitioning.layout().parts(0) > 1);
    let mut blocks = converted(partitioning.fetch(&rule.reads[0])?, dtype)?;
    if is_split {
        let padding_config = (0..x.ndim()).map(|axis| (0, isize::from(axis == 0), 0)).collect();
        blocks = device.tile_map(Op::Pad { padding_config }, (blocks, 0))?;
    }
    for step in 0..steps {
        let [indices, updates] = reads(step)?;
        let mut rows = partitioning.fetch(&indices)?;
        if is_split {
            // As unsigned numbers, the rows before the block lie beyond it too.
            let within = partitioning.within_block(&rows, 0, x.shape()[0])?.astype(DType::U64)?;
            rows = device.tile_map(Op::Min, (within, block[0]))?;
        }
        let updates = converted(partitioning.fetch(&updates)?, dtype)?;
        blocks = device.tile_map(op.clone().in_place(), (blocks, rows, updates))?;
    }
    if is_split {
        let (start_indices, limit_indices) = (vec![0; x.ndim()], block.to_vec());
        blocks =
            device.tile_map(Op::Slice { start_indices, limit_indices, strides: None }, blocks)?;
    }
    partitioning.result(&converted(blocks, x.dtype())?).map(Some)
}
