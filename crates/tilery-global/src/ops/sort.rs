//! Sorting: each tile sorts its block, and a bitonic network merges the blocks.

use tilery_collectives::{Reduction, select, send};
use tilery_ir::op::Op;
use tilery_runtime::{TileShardedArray, library};
use tilery_tensor::{DType, Number, Result};

use super::position_dtype;
use crate::GlobalArray;
use crate::axes::one_axis;
use crate::plan::{Block, Job, Read, Site, Work};

/// Values, and where they came from. Sorting by both keeps equal values in order.
type Pairs = [TileShardedArray; 2];

impl GlobalArray {
    /// The elements in ascending order along `axis`. NaNs come last.
    #[track_caller]
    pub fn sort(&self, axis: isize) -> Result<Self> {
        library("sort", || self.sorted(axis).map(|[values, _]| values))
    }

    /// The positions along `axis` that would sort the array, as `i64`. It is stable.
    #[track_caller]
    pub fn argsort(&self, axis: isize) -> Result<Self> {
        library("argsort", || self.sorted(axis).and_then(|[_, order]| order.astype(DType::I64)))
    }

    fn sorted(&self, axis: isize) -> Result<[Self; 2]> {
        let (device, dtype, axis) = (self.device(), self.dtype(), one_axis(axis, self.shape())?);
        let (counter, local) = (position_dtype(self.shape()[axis]), sort_op(axis));
        let work = |block: &Block| {
            let pairs = block.result.size() * (dtype.width() + counter.width());
            let (once, stages) =
                (block.op(&local).cycles, stages(block.parts[axis]).count() as u64);
            let stage = block.exchange(pairs) + 2 * once + block.passes(4);
            Work { cycles: once + stages * stage, scratch: pairs * if stages > 0 { 6 } else { 2 } }
        };
        // Padding sorts last, and stays behind equal values because its positions are greater.
        let last =
            if dtype.is_float() { Number::from(f64::NAN) } else { Reduction::Min.identity(dtype) };
        let (lens, reads) = (self.shape().into(), vec![Read::whole(self).filled(last)]);
        let job = Job { device, lens, reads, dtype, fold: None, work: Some(&work) };
        let site = job.plan()?;

        let spread = Op::BroadcastInDim {
            shape: site.block().into(),
            broadcast_dimensions: vec![axis as isize],
        };
        let positions = device.tile_map(spread, site.trips(axis, counter)?)?;
        let mut pairs =
            device.tile_map_many(local.clone(), [site.fetch(&job.reads[0])?, positions])?;
        for mask in stages(site.layout().parts(axis)) {
            pairs = merge(&site, axis, pairs, mask)?;
        }
        Ok([site.result(&pairs[0])?, site.result(&pairs[1])?])
    }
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

fn merge(site: &Site, axis: usize, pairs: Pairs, mask: usize) -> Result<Pairs> {
    let (layout, device) = (site.layout(), pairs[0].device().clone());
    let (mesh, splitting, block) = (layout.mesh(), &layout.splits[axis], site.block());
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
