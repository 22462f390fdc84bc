//! Reductions, and the positions of extremes.

use tilery_collectives::Reduction;
use tilery_ir::global::Destination;
use tilery_ir::op::{Op, resolve_axis};
use tilery_tensor::{DType, Result};

use super::{accumulator, device_bytes, position_dtype};
use crate::GlobalArray;
use crate::plan::{BlockCost, Fold, InTime, LoopBlock, MAX_STEPS, Read, ShardingRule};

/// A reduction of `x` in `dtype`. Each tile converts its block, or a part of that at a time.
pub(super) fn fold(x: &GlobalArray, local: &Op, dtype: DType) -> Result<GlobalArray> {
    let (op, axes) = match local {
        Op::ReduceSum { axes } => (Reduction::Sum, axes),
        Op::ReduceProd { axes } => (Reduction::Prod, axes),
        Op::ReduceMin { axes } => (Reduction::Min, axes),
        Op::ReduceMax { axes } => (Reduction::Max, axes),
        _ => unreachable!("{local} is no reduction"),
    };
    let axes: Vec<_> = axes.iter().map(|&axis| resolve_axis(axis, x.ndim())).collect();
    let is_arithmetic = matches!(op, Reduction::Sum | Reduction::Prod);
    let partial = if is_arithmetic { accumulator(dtype) } else { dtype };
    let cost = |block: &LoopBlock| {
        let (spec, own, result) = (block.spec, block.operands, [block.result.clone()]);
        if own[0].dtype() == block.result.dtype() {
            return block.op(local);
        }
        let converted = [own[0].with_dtype(block.result.dtype())];
        let converting = Op::convert(converted[0].dtype()).cycles(spec, own, &converted);
        BlockCost {
            cycles: converting + local.cycles(spec, &converted, &result),
            scratch: converted[0].nbytes(),
        }
    };
    let mut rule =
        folding(x, &axes, Fold { loops: axes.len(), op, partial, in_time: InTime::Folded }, &cost);
    if dtype != x.dtype() {
        // These are sums, products and reductions of bools, whose identities are 0 and 1 in any
        // dtype.
        rule.reads[0].fill = Some(matches!(op, Reduction::Prod | Reduction::Min).into());
        rule.dtype = dtype;
    }
    rule.run(|partitioning, mut blocks| {
        let mut block = blocks.remove(0);
        for wanted in [dtype, if partitioning.is_partial() { partial } else { dtype }] {
            if block.dtype() != wanted {
                block = x.device().tile_map(Op::convert(wanted), block)?;
            }
        }
        x.device().tile_map(local.clone(), block)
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
    let rule = folding(
        x,
        &[axis],
        Fold { loops: 1, op, partial: x.dtype(), in_time: InTime::Never },
        &cost,
    );
    let partitioning = match rule.plan_if_it_fits()? {
        Some(partitioning) => partitioning,
        None if x.aval().nbytes() as u64 > device_bytes(device) / 4 && x.shape()[axis] > 1 => {
            return position_in_parts(x, op, axis);
        }
        None => rule.plan()?,
    };
    let blocks = partitioning.fetch(&rule.reads[0])?;
    let positions = device.tile_map(local.clone(), &blocks)?;
    if !partitioning.is_partial() {
        return partitioning.result(&positions);
    }

    let positions = (positions + partitioning.first_trip(rule.kept(), index_dtype)?)?;
    let positions = partitioning.stacked(&positions)?;
    let values = partitioning.stacked(&device.tile_map(op.over(vec![axis as isize]), blocks)?)?;
    first_best(&values, &positions, op)
}

/// For an array that is too large for the device: each stretch of the axis names a candidate in
/// turn.
fn position_in_parts(x: &GlobalArray, op: Reduction, axis: usize) -> Result<GlobalArray> {
    let (len, index_dtype) = (x.shape()[axis], position_dtype(x.shape()[axis]));
    let parts = (x.aval().nbytes() as u64).div_ceil((device_bytes(x.device()) / 4).max(1));
    let stretch = len.div_ceil(parts.clamp(2, MAX_STEPS as u64) as usize);
    let (mut values, mut positions) = (Vec::new(), Vec::new());
    for start in (0..len).step_by(stretch) {
        let part =
            x.narrow(axis, start..len.min(start + stretch))?.sent_to(Destination::Planned)?;
        positions.push((position_of(&part, op, axis)?.converted(index_dtype)? + start)?);
        values.push(part.fold(op, &[axis])?);
    }
    first_best(&GlobalArray::stack(&values, 0)?, &GlobalArray::stack(&positions, 0)?, op)
}

/// Along the first axis, the least position of a NaN or of the best value.
fn first_best(values: &GlobalArray, positions: &GlobalArray, op: Reduction) -> Result<GlobalArray> {
    let is_best = GlobalArray::map(Op::Eq, (values, values.fold(op, &[0])?))?;
    let is_best = (is_best | GlobalArray::map(Op::Ne, [values; 2])?)?;
    is_best
        .select(positions, Reduction::Min.identity(positions.dtype()))?
        .fold(Reduction::Min, &[0])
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
