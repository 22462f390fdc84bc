//! Running totals and extremes. Each tile scans its block, and then merges in the total of the
//! blocks before it.

use tilery_collectives::{Reduction, exclusive_scan};
use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_tensor::Result;

use super::accumulator;
use crate::GlobalArray;
use crate::plan::{BlockCost, LoopBlock, Read, ShardingRule};

pub(super) fn scan(x: &GlobalArray, op: Reduction, local: &Op, axis: usize) -> Result<GlobalArray> {
    let (device, dtype) = (x.device(), accumulator(x.dtype()));
    let cost = |block: &LoopBlock| {
        let totals = block.result.nbytes() / block.result.shape()[axis].max(1);
        let rounds = u64::from(block.parts[axis].next_power_of_two().ilog2());
        let merging = rounds * 2 * block.exchange(totals) + block.passes(rounds.min(1) * 2);
        BlockCost {
            cycles: block.op(local).cycles + merging,
            scratch: totals * 3 * rounds.min(1) as usize,
        }
    };
    let (lens, reads) = (x.shape().into(), vec![Read::whole(&x.converted(dtype)?)]);
    let rule = ShardingRule { device, lens, reads, dtype, fold: None, cost: Some(&cost) };
    let scanned = rule.run(|partitioning, blocks| {
        let scanned = device.tile_map(local.clone(), blocks)?;
        if partitioning.layout().parts(axis) == 1 || x.size() == 0 {
            return Ok(scanned);
        }
        let (mut start_indices, limit_indices) = (vec![0; x.ndim()], partitioning.block().to_vec());
        start_indices[axis] = limit_indices[axis] - 1;
        let last = Op::Slice { start_indices, limit_indices, strides: None };
        let before =
            exclusive_scan(&device.tile_map(last, &scanned)?, op, partitioning.along([axis]))?;
        device.tile_map(op.binary().in_place(), (scanned, before))
    });
    scanned?.converted(x.dtype())
}
