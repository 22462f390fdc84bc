//! Between global arrays and their blocks. Axis `i` of an array is split along axis `i` of a mesh.

use std::ops::Range;

use ndarray::SliceInfoElem;
use tilery_collectives::Mesh;
use tilery_global::{AsGlobal, GlobalArray, Layout};
use tilery_ir::op::Op;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Result};

fn layout(mesh: &Mesh) -> Result<Layout> {
    Layout::new(mesh, mesh.axis_names().iter().map(|name| [name]))
}

/// The blocks of `array`, padded with zeros.
pub(crate) fn cut(array: &GlobalArray, mesh: &Mesh) -> Result<TileShardedArray> {
    array.reshard(&layout(mesh)?)?.shards()
}

/// The array of `shape` that has these blocks. Their padding may hold anything.
pub(crate) fn join(blocks: &TileShardedArray, mesh: &Mesh, shape: &[usize]) -> Result<GlobalArray> {
    GlobalArray::from_shards(blocks, &layout(mesh)?, shape)
}

/// The only shard of `x`.
pub(crate) fn whole(x: &TileShardedArray) -> Result<GlobalArray> {
    x.array().reshape(x.tile_shape())
}

pub(crate) fn converted(x: TileShardedArray, dtype: DType) -> Result<TileShardedArray> {
    if x.dtype() == dtype { Ok(x) } else { x.device().tile_map(Op::convert(dtype), &x) }
}

fn window(array: &GlobalArray, ranges: impl Iterator<Item = Range<usize>>) -> Result<GlobalArray> {
    array.slice(ranges.map(SliceInfoElem::from).collect::<Vec<_>>())
}

/// Some entries of the first axis.
pub(crate) fn rows_of(array: &GlobalArray, rows: Range<usize>) -> Result<GlobalArray> {
    window(array, [rows].into_iter())
}

/// The leading corner that has `shape`.
pub(crate) fn corner(array: &GlobalArray, shape: &[usize]) -> Result<GlobalArray> {
    window(array, shape.iter().map(|&len| 0..len))
}

/// The array of `shape` that has this leading corner, and zeros elsewhere.
pub(crate) fn padded_to(corner: GlobalArray, shape: &[usize]) -> Result<GlobalArray> {
    if corner.shape() == shape {
        return Ok(corner);
    }
    let widths = shape.iter().zip(corner.shape()).map(|(whole, own)| (0, whole - own));
    corner.pad(widths.collect::<Vec<_>>(), 0)
}

/// `array` with another leading corner.
pub(crate) fn with_corner(array: &GlobalArray, mut corner: GlobalArray) -> Result<GlobalArray> {
    for (axis, &len) in array.shape().iter().enumerate() {
        if corner.shape()[axis] < len {
            let lens = corner.shape().iter().enumerate();
            let rest =
                window(array, lens.map(|(at, &own)| if at == axis { own..len } else { 0..own }))?;
            corner = GlobalArray::concatenate([&corner, &rest], axis as isize)?;
        }
    }
    Ok(corner)
}
