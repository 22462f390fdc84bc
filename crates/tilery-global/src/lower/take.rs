//! Indexing by an array. No exchange can follow an index, so every block sees all the indices that
//! might be its own, and gives zeros for the others.

use tilery_collectives::Reduction;
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, IntoTiles, Tiles};
use tilery_runtime::{Device, Supplied, TileShardedArray};
use tilery_tensor::{DType, Result};

use super::device_bytes;
use crate::GlobalArray;
use crate::plan::{BlockCost, Fold, InTime, LoopBlock, Partitioning, Read, ShardingRule};

pub(super) fn take(x: &GlobalArray, indices: &GlobalArray, axis: usize) -> Result<GlobalArray> {
    let shape = [&x.shape()[..axis], indices.shape(), &x.shape()[axis + 1..]].concat();
    let spanned = axis..axis + indices.ndim();
    let loops = (0..axis).chain([shape.len()]).chain(spanned.end..shape.len());
    let reads = [Read::new(x, loops.map(Some)), Read::new(indices, spanned.map(Some))];
    let in_parts = || match (0..indices.ndim()).max_by_key(|&it| indices.shape()[it]) {
        _ if x.aval().nbytes() as u64 > device_bytes(x.device()) / 2 => {
            from_halves(x, indices, axis)
        }
        Some(cut) => by_halves(indices, cut, axis + cut, |half| take(x, half, axis)),
        None => Ok(None),
    };
    gather(Op::Take { axis: axis as isize }, reads, &shape, axis, x.ndim() - axis - 1, &in_parts)
}

pub(super) fn along_axis(
    x: &GlobalArray,
    indices: &GlobalArray,
    axis: usize,
) -> Result<GlobalArray> {
    let local = Op::TakeAlongAxis { axis: axis as isize };
    let result = local.result_types(&[x.aval().clone(), indices.aval().clone()])?.remove(0);
    let loops = |array: &GlobalArray, along_axis: usize| {
        let along = |other| (array.shape()[other] == result.shape()[other]).then_some(other);
        Read::new(
            array,
            (0..x.ndim()).map(|it| if it == axis { Some(along_axis) } else { along(it) }),
        )
    };
    let in_parts = || by_halves(indices, axis, axis, |half| along_axis(x, half, axis));
    gather(local, [loops(x, x.ndim()), loops(indices, axis)], result.shape(), axis, 0, &in_parts)
}

/// Takes with one half of the indices and then with the other, if axis `cut` has two.
fn by_halves(
    indices: &GlobalArray,
    cut: usize,
    joined: usize,
    take: impl Fn(&GlobalArray) -> Result<GlobalArray>,
) -> Result<Option<GlobalArray>> {
    let len @ 2.. = indices.shape()[cut] else { return Ok(None) };
    let halves =
        [take(&indices.narrow(cut, 0..len / 2)?)?, take(&indices.narrow(cut, len / 2..len)?)?];
    super::paste::concatenate(&halves, joined).map(Some)
}

/// Takes from one half of a table and then from the other, if `axis` has two.
fn from_halves(x: &GlobalArray, indices: &GlobalArray, axis: usize) -> Result<Option<GlobalArray>> {
    let len @ 2.. = x.shape()[axis] else { return Ok(None) };
    let (positions, half) = (positions(indices, len)?, len / 2);
    let lower = take(&x.narrow(axis, 0..half)?, &positions.minimum(half - 1)?, axis)?;
    let upper = take(&x.narrow(axis, half..len)?, &(positions.maximum(half)? - half)?, axis)?;
    let shape = [indices.shape(), &vec![1; x.ndim() - axis - 1]].concat();
    positions.less(half)?.reshaped(&shape)?.select(lower, upper).map(Some)
}

/// The last loop runs along the indexed `axis`. The result has `trailing` axes after the indices'.
/// If the result would fit the device but the work doesn't, it is done `in_parts`.
fn gather(
    local: Op,
    [source, indices]: [Read; 2],
    shape: &[usize],
    axis: usize,
    trailing: usize,
    in_parts: &dyn Fn() -> Result<Option<GlobalArray>>,
) -> Result<GlobalArray> {
    const MASKING_OPS: u64 = 10;
    const INDEX_COPIES: usize = 4;
    let x = source.array.clone();
    let (device, len) = (x.device(), x.shape()[axis]);
    if indices.array.size() == 0 {
        return GlobalArray::full(device, shape, 0, x.dtype());
    }
    let cost = |block: &LoopBlock| match block.parts[shape.len()] {
        1 => block.op(&local),
        _ => BlockCost {
            cycles: block.op(&local).cycles + block.passes(MASKING_OPS),
            scratch: 2 * block.result.nbytes()
                + INDEX_COPIES * DType::I64.width() * block.operands[1].size(),
        },
    };
    // Partial results are merged as bits, which no value can spoil.
    let bits = bits_of(x.dtype());
    let rule = ShardingRule {
        device,
        lens: [shape, &[len]].concat(),
        reads: vec![source, indices.filled(0)],
        dtype: bits,
        fold: Some(Fold { loops: 1, op: Reduction::Max, partial: bits, in_time: InTime::Never }),
        cost: Some(&cost),
    };
    let result_bytes = shape.iter().product::<usize>() * x.dtype().width();
    let partitioning = match rule.plan_if_it_fits()? {
        Some(partitioning) => partitioning,
        None if result_bytes as u64 <= device_bytes(device) / 4
            && let Some(taken) = in_parts()? =>
        {
            return Ok(taken);
        }
        None => rule.plan()?,
    };
    let taken = rule.run_in(partitioning, |partitioning, blocks| {
        if !partitioning.is_partial() {
            return device.tile_map(local.clone(), blocks);
        }
        let within = partitioning.within_block(&blocks[1], shape.len(), len)?;
        let last = partitioning.block()[shape.len()].max(1) - 1;
        let nearest = device.tile_map(Op::Clamp, (0, &within, last))?;
        let is_here = device.tile_map(Op::Eq, (within, &nearest))?;
        let is_here = is_here.tile_reshape([is_here.tile_shape(), &vec![1; trailing]].concat())?;
        let slices = device.tile_map(local.clone(), (&blocks[0], nearest))?;
        device.tile_map(Op::Select, (is_here, reinterpreted(slices, bits)?, 0))
    })?;
    let blocks = reinterpreted(TileShardedArray::from_value(taken.stored()?), x.dtype())?;
    let layout = taken.form.layout.clone().expect("it is on tiles");
    GlobalArray::on_tiles(&blocks, shape, layout, taken.form.hints.clone())
}

pub(super) fn positions(indices: &GlobalArray, len: usize) -> Result<GlobalArray> {
    let device = indices.device();
    if indices.is_everywhere() {
        check_range(device, Supplied::Value(indices.value.clone()), len, &[0].into_tiles()?)?;
        return indices.converted(DType::I64)?.counted_from_start(len);
    }
    let rule = ShardingRule {
        device,
        lens: indices.shape().into(),
        reads: vec![Read::whole(indices).filled(0)],
        dtype: DType::I64,
        fold: None,
        cost: Some(&|block: &LoopBlock| BlockCost {
            cycles: block.passes(5),
            scratch: 2 * block.result.nbytes(),
        }),
    };
    rule.run(|_, blocks| checked_positions(&blocks[0], len))
}

impl Partitioning {
    /// Checked indices along a loop of `len` trips, counted from the first trip of each tile.
    pub(super) fn within_block(
        &self,
        indices: &TileShardedArray,
        along: usize,
        len: usize,
    ) -> Result<TileShardedArray> {
        checked_positions(indices, len)? - self.first_trip(along, DType::I64)?
    }
}

fn checked_positions(indices: &TileShardedArray, len: usize) -> Result<TileShardedArray> {
    let device = indices.device();
    check_range(device, indices.clone().into(), len, indices.tiles())?;
    let indices = indices.astype(DType::I64)?;
    let is_negative = device.tile_map(Op::Lt, (&indices, 0))?;
    device.tile_map(Op::Select, (is_negative, (&indices + len)?, indices))
}

/// Taking nothing from an axis of the full length checks the indices.
fn check_range(device: &Device, indices: Supplied, len: usize, tiles: &Tiles) -> Result<()> {
    let nothing = device.tile_map(Op::full([len, 0], 0, DType::U8).on(tiles), ())?;
    device.tile_map(Op::Take { axis: 0 }, (nothing, indices)).map(drop)
}

fn bits_of(dtype: DType) -> DType {
    let unsigned =
        DType::ALL.iter().find(|it| it.is_unsigned_integer() && it.width() == dtype.width());
    unsigned.filter(|_| dtype != DType::Bool).copied().unwrap_or(dtype)
}

fn reinterpreted(x: TileShardedArray, new_dtype: DType) -> Result<TileShardedArray> {
    match x.dtype() == new_dtype {
        true => Ok(x),
        false => x.device().clone().tile_map(Op::BitcastConvertType { new_dtype }, x),
    }
}
