//! The largest few along an axis: each tile selects from its block, and the winners meet again.

use tilery_collectives::Reduction;
use tilery_ir::global::ShardingHints;
use tilery_ir::op::Op;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Result};

use crate::GlobalArray;
use crate::plan::{BlockCost, LoopBlock, Read, ShardingRule};

/// `x` holds integers. Padding is their least value, and loses every tie since it comes last.
pub(super) fn top_k(x: &GlobalArray, k: usize, axis: usize) -> Result<[GlobalArray; 2]> {
    let (device, dtype, len) = (x.device(), x.dtype(), x.shape()[axis]);
    let local = |k| Op::TopK { k, axis: axis as isize };
    let cost = |block: &LoopBlock| {
        let (parts, once) = (block.parts[axis], block.op(&local(k)).cycles);
        let lines = block.result.size() / block.result.shape()[axis].max(1);
        let winners = lines * k * (dtype.width() + DType::I32.width());
        // Each further round costs about as much as this one, and leaves this share of the entries.
        let shrinking = (len as f64 / (parts * k.max(1)) as f64).max(1.01);
        let rounds = (parts as f64).log(shrinking).ceil() as u64;
        let round = block.exchange(winners).saturating_mul(3).saturating_add(once);
        BlockCost { cycles: once.saturating_add(rounds.saturating_mul(round)), scratch: winners }
    };
    let reads = vec![Read::whole(x).filled(Reduction::Max.identity(dtype))];
    let rule = ShardingRule {
        device,
        lens: x.shape().into(),
        reads,
        dtype,
        fold: None,
        cost: Some(&cost),
    };
    let partitioning = rule.plan()?;
    let parts = partitioning.layout().parts(axis);
    if parts > 1 && 2 * parts * k > len {
        drop(partitioning);
        return by_sorting(x, k, axis);
    }

    let [values, positions] =
        device.tile_map_many(local(k), partitioning.fetch(&rule.reads[0])?)?;
    let mut shape = x.shape().to_vec();
    shape[axis] = parts * k;
    let joined = |blocks: &TileShardedArray| {
        let hints = partitioning.hints().clone();
        let hints = ShardingHints { given: hints.given && parts == 1, ..hints };
        GlobalArray::on_tiles(blocks, &shape, partitioning.layout().clone(), hints)
    };
    if parts == 1 {
        return Ok([joined(&values)?, joined(&positions)?]);
    }
    let positions = joined(&(positions + partitioning.first_trip(axis, DType::I32)?)?)?;
    let winners = joined(&values)?;
    drop(partitioning);
    let [values, chosen] = top_k(&winners, k, axis)?;
    Ok([values, positions.take_along_axis(&chosen, axis as isize)?])
}

/// For so large a `k` that selecting would leave most entries. Flipping every bit reverses the
/// order.
fn by_sorting(x: &GlobalArray, k: usize, axis: usize) -> Result<[GlobalArray; 2]> {
    let [flipped, positions] = super::sort::sort(&(!x)?, axis, DType::I32)?;
    Ok([(!flipped.narrow(axis, 0..k)?)?, positions.narrow(axis, 0..k)?.placed()?])
}
