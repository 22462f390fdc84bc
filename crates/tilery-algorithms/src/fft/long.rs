//! Transforms of rows of any length, from those of rows that fit on a tile.

use std::f64::consts::PI;

use tilery_collectives::Mesh;
use tilery_global::{ComplexArray, GlobalArray};
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Result};

use super::{Rows, resized};
use crate::blocks::{cut, join};

/// A row takes its own memory twice, for the operand and the result, and as much again to work in.
const ROWS_HELD: usize = 4;
/// A shorter row is not worth the two further exchanges of being split.
const LEAST_SPLIT: usize = 2048;
/// The least work that is worth a tile of its own, in points.
const LEAST_BLOCK: usize = 256;
/// A length with no factor between this and its square root counts as prime.
const LEAST_FACTOR: usize = 8;

/// Along the last axis, unscaled.
pub(super) fn transform(x: &ComplexArray, is_inverse: bool) -> Result<ComplexArray> {
    let (shape, spec) = (x.shape(), x.device().spec());
    let len = shape[shape.len() - 1];
    let count = x.real().size() / len;
    let fits = (ROWS_HELD * 2 * len * x.real().dtype().width()) as u64 <= spec.tile_bytes() / 2;
    let has_idle_tiles = len >= LEAST_SPLIT && count < spec.tiles_per_chip() / LEAST_FACTOR;
    let factor = (LEAST_FACTOR..=len.isqrt()).rev().find(|factor| len % factor == 0);
    let rows = x.each(|part| part.reshape([count, len]))?;
    let result = match factor {
        Some(factor) if !fits || has_idle_tiles => four_step(&rows, factor, is_inverse)?,
        None if !fits && len >= LEAST_FACTOR.pow(2) => bluestein(&rows, is_inverse)?,
        _ => on_tiles(&rows, Rows { is_inverse, interleaved: 1 })?,
    };
    result.each(|part| part.reshape(shape))
}

fn on_tiles(rows: &ComplexArray, vertex: Rows) -> Result<ComplexArray> {
    let (device, shape) = (rows.device(), rows.shape());
    let spec = device.spec();
    let room = spec.tile_bytes() as usize / (4 * ROWS_HELD * rows.real().dtype().width());
    let chips =
        rows.real().size().div_ceil((room * spec.tiles_per_chip()).max(1)).clamp(1, spec.chips());
    let each = shape[0]
        .div_ceil(chips * spec.tiles_per_chip())
        .max(LEAST_BLOCK.min(room) / shape[1])
        .max(1);
    let tiles = shape[0].div_ceil(each).max(1);
    let mesh = Mesh::new(0..tiles, [("rows", tiles), ("points", 1)])?;
    let blocks = rows.parts().iter().map(|part| cut(part, &mesh)).collect::<Result<Vec<_>>>()?;
    let [re, im]: [TileShardedArray; 2] = device.tile_map_many(vertex, blocks)?;
    ComplexArray::of(
        join(&re, &mesh, shape)?.released()?,
        Some(join(&im, &mesh, shape)?.released()?),
    )
}

/// Cooley and Tukey's split. A row is seen as a matrix of `height` rows, whose columns are
/// transformed and twiddled, and then its rows.
fn four_step(rows: &ComplexArray, height: usize, is_inverse: bool) -> Result<ComplexArray> {
    let (count, width) = (rows.shape()[0], rows.shape()[1] / height);
    let turned = |x: &ComplexArray, [from, to]: [usize; 2]| {
        x.each(|part| part.reshape([count, from, to])?.swapaxes(1, 2))
    };
    let columns =
        turned(rows, [height, width])?.each(|part| part.reshape([count * width, height]))?;
    let twiddled = on_tiles(&columns, Rows { is_inverse, interleaved: width })?;
    turned(&transform(&turned(&twiddled, [width, height])?, is_inverse)?, [height, width])
}

/// Bluestein's method: a transform of any length is a convolution with a chirp.
fn bluestein(rows: &ComplexArray, is_inverse: bool) -> Result<ComplexArray> {
    let (len, dtype) = (rows.shape()[1], rows.real().dtype());
    let padded = (2 * len - 1).next_power_of_two();
    let positions = GlobalArray::arange(rows.device(), padded, DType::I64)?;
    let distances = positions.minimum(((-&positions)? + padded)?)?;
    // Whole turns are dropped while the angle is still an exact integer.
    let halves = (distances.square()? % (2 * len))?.astype(dtype)?;
    let angles = (halves * (if is_inverse { PI } else { -PI } / len as f64))?;
    let chirp = ComplexArray::new(&angles.cos()?, &angles.sin()?)?;
    let own = resized(&chirp, 0, len)?;
    let spectrum = transform(&resized(&(rows * &own)?, 1, padded)?, false)?;
    let convolved = transform(&(&spectrum * &transform(&chirp.conj()?, false)?)?, true)?;
    &resized(&convolved, 1, len)? * &own.each(|part| part / padded)?
}
