//! Reductions, and the positions of extremes.

use tilery_collectives::Reduction;
use tilery_ir::op::Op;
use tilery_tensor::{DType, Result};

use super::{accumulator, position_dtype};
use crate::GlobalArray;
use crate::axes::signed;
use crate::plan::{BlockCost, Fold, LoopBlock, Read, ShardingRule};

pub(super) fn fold(x: &GlobalArray, op: Reduction, axes: &[usize]) -> Result<GlobalArray> {
    let (device, dtype) = (x.device(), x.dtype());
    let local = op.over(signed(axes.iter().copied()));
    let is_arithmetic = matches!(op, Reduction::Sum | Reduction::Prod);
    let partial = if is_arithmetic { accumulator(dtype) } else { dtype };
    let cost = |block: &LoopBlock| {
        let widened = if block.result.dtype() == dtype { 0 } else { block.operands[0].size() };
        BlockCost { scratch: widened * partial.width(), ..block.op(&local) }
    };
    let fold = Fold { loops: axes.len(), op, partial, streams: true };
    folding(x, axes, fold, &cost).run(|partitioning, mut blocks| {
        if partitioning.is_partial() && partial != dtype {
            blocks = vec![device.tile_map(Op::convert(partial), blocks)?];
        }
        device.tile_map(local.clone(), blocks)
    })
}

/// Each tile names a candidate, and the first of the best candidates wins.
pub(super) fn position_of(x: &GlobalArray, op: Reduction, axis: usize) -> Result<GlobalArray> {
    /// The further ops that it takes to settle between candidates.
    const SETTLING_OPS: u64 = 6;
    let (device, index_dtype) = (x.device(), position_dtype(x.shape()[axis]));
    let local = match op {
        Reduction::Max => Op::Argmax { axis: axis as isize, index_dtype },
        _ => Op::Argmin { axis: axis as isize, index_dtype },
    };
    let cost = |block: &LoopBlock| {
        let settling = if block.parts.last() == Some(&1) { 0 } else { SETTLING_OPS };
        let syncs = settling * block.exchange(0) / 2;
        BlockCost {
            cycles: block.op(&local).cycles + block.passes(settling) + syncs,
            scratch: 2 * block.result.size() * DType::I64.width(),
        }
    };
    let rule =
        folding(x, &[axis], Fold { loops: 1, op, partial: x.dtype(), streams: false }, &cost);
    let partitioning = rule.plan()?;
    let blocks = partitioning.fetch(&rule.reads[0])?;
    let positions = device.tile_map(local.clone(), &blocks)?;
    if !partitioning.is_partial() {
        return partitioning.result(&positions);
    }

    let positions = (positions + partitioning.first_trip(rule.kept(), index_dtype)?)?;
    let positions = partitioning.stacked(&positions)?;
    let values = partitioning.stacked(&device.tile_map(op.over(vec![axis as isize]), blocks)?)?;
    let is_best = GlobalArray::map(Op::Eq, (&values, values.fold(op, &[0])?))?;
    let is_best = (is_best | GlobalArray::map(Op::Ne, [&values; 2])?)?;
    is_best.select(positions, Reduction::Min.identity(index_dtype))?.fold(Reduction::Min, &[0])
}

fn folding<'a>(
    x: &'a GlobalArray,
    axes: &[usize],
    fold: Fold,
    cost: &'a dyn Fn(&LoopBlock) -> BlockCost,
) -> ShardingRule<'a> {
    let kept = (0..x.ndim()).filter(|axis| !axes.contains(axis));
    let order: Vec<_> = kept.chain(axes.iter().copied()).collect();
    let loops = (0..x.ndim()).map(|axis| order.iter().position(|&other| other == axis));
    ShardingRule {
        device: x.device(),
        lens: order.iter().map(|&axis| x.shape()[axis]).collect(),
        reads: vec![Read::new(x, loops).filled(fold.op.identity(x.dtype()))],
        dtype: x.dtype(),
        fold: Some(fold),
        cost: Some(cost),
    }
}
