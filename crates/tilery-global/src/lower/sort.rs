//! Sorting: each tile sorts its block, and a bitonic network merges the blocks.

use tilery_collectives::{Reduction, select, send};
use tilery_ir::op::Op;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Number, Result};

use crate::GlobalArray;
use crate::plan::{BlockCost, LoopBlock, Partitioning, Read, ShardingRule};

/// Values, and where they came from. Sorting by both keeps equal values in order.
type Pairs = [TileShardedArray; 2];

pub(super) fn sort(x: &GlobalArray, axis: usize, counter: DType) -> Result<[GlobalArray; 2]> {
    let (device, dtype, local) = (x.device(), x.dtype(), sort_op(axis));
    let cost = |block: &LoopBlock| {
        let pairs = block.result.size() * (dtype.width() + counter.width());
        let (once, stages) = (block.op(&local).cycles, stages(block.parts[axis]).count() as u64);
        let stage = block.exchange(pairs) + 2 * once + block.passes(4);
        BlockCost { cycles: once + stages * stage, scratch: pairs * if stages > 0 { 6 } else { 2 } }
    };
    // Padding sorts last, and stays behind equal values because its positions are greater.
    let last =
        if dtype.is_float() { Number::from(f64::NAN) } else { Reduction::Min.identity(dtype) };
    let (lens, reads) = (x.shape().into(), vec![Read::whole(x).filled(last)]);
    let rule = ShardingRule { device, lens, reads, dtype, fold: None, cost: Some(&cost) };
    let partitioning = rule.plan()?;

    let spread = Op::BroadcastInDim {
        shape: partitioning.block().into(),
        broadcast_dimensions: vec![axis as isize],
    };
    let positions = device.tile_map(spread, partitioning.trips(axis, counter)?)?;
    let mut pairs =
        device.tile_map_many(local.clone(), [partitioning.fetch(&rule.reads[0])?, positions])?;
    for mask in stages(partitioning.layout().parts(axis)) {
        pairs = merge(&partitioning, axis, pairs, mask)?;
    }
    Ok([partitioning.result(&pairs[0])?, partitioning.result(&pairs[1])?])
}

fn sort_op(axis: usize) -> Op {
    Op::Sort { dimension: axis as isize, num_keys: 2 }
}

/// In each stage, part `p` meets part `p ^ mask`, and the lower one keeps the lesser half.
///
/// No stage sorts downwards, so missing parts act as infinities and any number of parts will do.
fn stages(parts: usize) -> impl Iterator<Item = usize> {
    (1..=parts.next_power_of_two().ilog2()).flat_map(|level| {
        [(1 << level) - 1].into_iter().chain((0..level - 1).rev().map(|bit| 1 << bit))
    })
}

fn merge(partitioning: &Partitioning, axis: usize, pairs: Pairs, mask: usize) -> Result<Pairs> {
    let (layout, device) = (partitioning.layout(), pairs[0].device().clone());
    let (mesh, splitting, block) = (layout.mesh(), &layout.splits[axis], partitioning.block());
    let places = mesh.places_along(&[mesh.other_axes(splitting), splitting.clone()].concat());
    let (mut active, mut partners, mut corners) = (Vec::new(), Vec::new(), Vec::new());
    for line in places.chunks(layout.parts(axis)) {
        for part in (0..line.len()).filter(|part| part ^ mask < line.len()) {
            active.push(line[part]);
            partners.push(line[part ^ mask]);
            let start = if part < part ^ mask { 0 } else { block[axis] as i64 };
            corners.extend((0..block.len()).map(|it| if it == axis { start } else { 0 }));
        }
    }

    let both = pairs.iter().map(|all| {
        let own = select(all, active.iter().copied())?;
        let other = send(all, partners.iter().copied(), own.tiles())?;
        device.tile_map(Op::Concatenate { dimension: axis as isize }, [own, other])
    });
    let sorted: Pairs = device.tile_map_many(sort_op(axis), both.collect::<Result<Vec<_>>>()?)?;
    let corners =
        tilery_tensor::IntoTensor::into_tensor(corners)?.reshape([active.len(), block.len()])?;
    let corners = device.tile_constant_sharded(corners, sorted[0].tiles())?;

    let mut rows: Vec<_> = (0..places.len()).collect();
    active.iter().enumerate().for_each(|(row, &shard)| rows[shard] = places.len() + row);
    let keep_half = |it: usize| {
        let half = device
            .tile_map(Op::DynamicSlice { slice_sizes: block.into() }, (&sorted[it], &corners))?;
        select(&TileShardedArray::concatenate([&pairs[it], &half])?, rows.iter().copied())
    };
    Ok([keep_half(0)?, keep_half(1)?])
}
