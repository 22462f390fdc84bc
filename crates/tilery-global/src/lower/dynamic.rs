//! Slices whose start is only known at run time.
//!
//! Every tile knows a loop index, so an exchange can pick the blocks that the slice lies in, and
//! nothing else moves. A start that is an array's data can't steer an exchange, and is an index
//! like any other.

use tilery_ir::global::{Layout, ShardingHints};
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, IntoTiles, Tiles};
use tilery_runtime::{Supplied, TileShardedArray, Value};
use tilery_tensor::{DType, Result, row_major_strides};

use crate::GlobalArray;
use crate::plan::{BlockCost, LoopBlock, Read, ShardingRule};

/// The share of a tile that the rows of one slice may take. Larger slices are spread out.
const TILE_SHARE: u64 = 8;

pub(super) fn slice(
    x: &GlobalArray,
    start: &GlobalArray,
    axis: usize,
    len: usize,
) -> Result<GlobalArray> {
    let device = x.device();
    let mut shape = x.shape().to_vec();
    shape[axis] = len;
    if shape.contains(&0) {
        return GlobalArray::full(device, shape, 0, x.dtype());
    }
    let first = first_position(start, x.shape()[axis], len)?;
    let by_indices = |x: &GlobalArray| {
        x.take(&(GlobalArray::arange(device, len, DType::I64)? + &first)?, axis as isize)
    };
    if !first.is_everywhere() {
        return by_indices(x);
    }
    let is_small = |bytes: usize| bytes as u64 <= device.spec().tile_bytes() / TILE_SHARE;
    if x.form.is_host_data() && (axis, len) == (0, 1) && is_small(x.aval().row().nbytes()) {
        let layout = Layout::grid([0].into_tiles()?, &vec![1; x.ndim()])?;
        let row = pick(&x.stored()?, &[first.value], layout.tiles())?;
        return GlobalArray::on_tiles(&row, &shape, layout, ShardingHints::default());
    }

    let x = x.placed()?;
    let layout = x.form.layout.as_ref().expect("it is placed");
    let hints = ShardingHints { is_weight: false, ..x.form.hints.clone() };
    let blocks = TileShardedArray::from_value(x.stored()?);
    let (parts, block) = (layout.parts(axis), blocks.tile_shape()[axis]);
    if parts == 1 {
        let rows = local_slice(&blocks, scalar(&first), axis, len)?;
        return GlobalArray::on_tiles(&rows, &shape, layout.clone(), hints);
    }
    // Each tile offers as many rows as could be wanted of it, and the slice lies in a few offers.
    let offered = len.min(block);
    let offers = parts.min((len - 1).div_ceil(block) + 1);
    if offers > 1 && !is_small(blocks.tile_aval().nbytes() / block * offered * offers) {
        return by_indices(&x);
    }
    let offer = match offered == block {
        true => blocks,
        false => {
            let firsts = layout.part_of_each_tile(axis).into_iter().map(|it| (it * block) as i64);
            let firsts =
                device.tile_constant_sharded(firsts.collect::<Vec<_>>(), layout.tiles())?;
            let within = device.tile_map(Op::Sub, (scalar(&first), firsts))?;
            local_slice(&blocks, device.tile_map(Op::Max, (within, 0))?.into(), axis, offered)?
        }
    };

    let (target, first_part) = (layout.first_part(axis)?, (&first / block)?);
    let picked = (0..offers).map(|next| {
        let part = GlobalArray::map(Op::Min, ((&first_part + next)?, parts - 1))?;
        pick(offer.as_value(), &shards_of_part(layout, axis, &part)?, target.tiles())
    });
    let mut picked = picked.collect::<Result<Vec<_>>>()?;
    let rows = match offers {
        1 => picked.remove(0),
        _ => {
            let joined = device.tile_map(Op::Concatenate { dimension: axis as isize }, picked)?;
            let skipped = GlobalArray::map(Op::Max, (((&first % block)? - (block - offered))?, 0))?;
            local_slice(&joined, scalar(&skipped), axis, len)?
        }
    };
    GlobalArray::on_tiles(&rows, &shape, target, ShardingHints { chip_axes: None, ..hints })
}

pub(super) fn update(
    x: &GlobalArray,
    update: &GlobalArray,
    start: &GlobalArray,
    axis: usize,
) -> Result<GlobalArray> {
    const MASKING_OPS: u64 = 8;
    let (device, len) = (x.device(), update.shape()[axis]);
    if update.size() == 0 {
        return Ok(x.clone());
    }
    let first = first_position(start, x.shape()[axis], len)?;
    let across = (0..x.ndim()).map(|other| (other != axis).then_some(other));
    let cost = |block: &LoopBlock| BlockCost {
        cycles: block.passes(1) + MASKING_OPS * block.exchange(0),
        scratch: 3 * block.operands[1].nbytes().min(block.result.nbytes()),
    };
    let rule = ShardingRule {
        device,
        lens: x.shape().into(),
        reads: vec![Read::whole(x), Read::new(update, across)],
        dtype: x.dtype(),
        fold: None,
        cost: Some(&cost),
    };
    let Some(partitioning) = rule.plan_if_it_fits()? else {
        // No tile can hold the update's whole axis.
        let rows = (GlobalArray::arange(device, x.shape()[axis], DType::I64)? - first)?;
        let valid = GlobalArray::map(Op::Clamp, (0, &rows, len - 1))?;
        let is_updated = GlobalArray::map(Op::Eq, (rows, &valid))?.along(axis, x.ndim())?;
        return is_updated.select(update.take(&valid, axis as isize)?, x);
    };
    rule.run_in(partitioning, |partitioning, blocks| {
        let (own, update, block) = (&blocks[0], &blocks[1], partitioning.block()[axis]);
        if partitioning.layout().parts(axis) == 1 {
            return local_update(own, update, partitioning.scalar(&first)?, axis);
        }
        if len == 1 && first.is_everywhere() {
            // Where the row lies is arithmetic on a loop index, which is free.
            let within = (&first % block)?;
            let starts = (partitioning.first_trip(axis, DType::I64)?, scalar(&(&first - &within)?));
            let old = local_slice(own, scalar(&within), axis, 1)?;
            let new =
                device.tile_map(Op::Select, (device.tile_map(Op::Eq, starts)?, update, old))?;
            return local_update(own, &new, scalar(&within), axis);
        }
        // Each tile rewrites the rows nearest to the slice, and keeps those that are not in it.
        let first = partitioning.scalar(&first)?;
        let rewritten = len.min(block);
        let within =
            device.tile_map(Op::Sub, (first, partitioning.first_trip(axis, DType::I64)?))?;
        let nearest = device.tile_map(Op::Clamp, (0, &within, block - rewritten))?;
        let rows = (partitioning.iota(rewritten, DType::I64)? + (&nearest - within)?)?;
        let valid = device.tile_map(Op::Clamp, (0, &rows, len - 1))?;
        let is_updated = device.tile_map(Op::Eq, (rows, &valid))?;
        let is_updated = is_updated
            .tile_reshape((axis..x.ndim()).map(|it| if it == axis { rewritten } else { 1 }))?;
        let new = device.tile_map(Op::Take { axis: axis as isize }, (update, valid))?;
        let old = local_slice(own, nearest.clone().into(), axis, rewritten)?;
        local_update(
            own,
            &device.tile_map(Op::Select, (is_updated, new, old))?,
            nearest.into(),
            axis,
        )
    })
}

/// Where a slice of `len` starts on an axis of `axis_len`, by the rule of `dynamic_slice`.
fn first_position(start: &GlobalArray, axis_len: usize, len: usize) -> Result<GlobalArray> {
    let start = match start.dtype() {
        DType::U64 => GlobalArray::map(Op::Min, (start, axis_len))?,
        _ => start.clone(),
    };
    let position = start.converted(DType::I64)?.counted_from_start(axis_len)?;
    GlobalArray::map(Op::Clamp, (0, position, axis_len - len))
}

/// The number of each shard that holds a `part` of `axis`, as scalars that every tile knows.
fn shards_of_part(layout: &Layout, axis: usize, part: &GlobalArray) -> Result<Vec<Value>> {
    let (mesh, splitting) = (layout.mesh(), &layout.splits[axis]);
    let strides = row_major_strides(mesh.shape());
    let (mut first, mut rest) = ((part * 0)?, part.clone());
    for &mesh_axis in splitting.iter().rev() {
        let size = mesh.shape()[mesh_axis];
        first = (first + ((&rest % size)? * strides[mesh_axis])?)?;
        rest = (rest / size)?;
    }
    let others = mesh.places_along(&mesh.other_axes(splitting));
    others.into_iter().map(|place| Ok((&first + place)?.value)).collect()
}

/// Row `rows[i]` of `source` on `tiles[i]`.
fn pick(source: &Value, rows: &[Value], tiles: &Tiles) -> Result<TileShardedArray> {
    let choices = (0..rows.len()).into();
    let picked =
        source.device().call("reshard", |call| call.pick(source, rows, choices, tiles.clone()));
    picked.map(TileShardedArray::from_value)
}

fn scalar(known: &GlobalArray) -> Supplied {
    Supplied::Value(known.value.clone())
}

fn local_slice(
    blocks: &TileShardedArray,
    start: Supplied,
    axis: usize,
    len: usize,
) -> Result<TileShardedArray> {
    let mut slice_sizes = blocks.tile_shape().to_vec();
    slice_sizes[axis] = len;
    let operands = with_starts(&[blocks], start, axis);
    blocks.device().tile_map(Op::DynamicSlice { slice_sizes }, operands)
}

fn local_update(
    blocks: &TileShardedArray,
    update: &TileShardedArray,
    start: Supplied,
    axis: usize,
) -> Result<TileShardedArray> {
    blocks
        .device()
        .tile_map(Op::DynamicUpdateSlice.in_place(), with_starts(&[blocks, update], start, axis))
}

/// The arrays, and then a start for each of their axes, which is 0 on all but `axis`.
fn with_starts(arrays: &[&TileShardedArray], start: Supplied, axis: usize) -> Vec<Supplied> {
    let mut starts = vec![Supplied::Number(0.into()); arrays[0].tile_shape().len()];
    starts[axis] = start;
    arrays.iter().map(|&array| array.clone().into()).chain(starts).collect()
}
