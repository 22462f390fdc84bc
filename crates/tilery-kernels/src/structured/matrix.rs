//! The matrix product at the heart of `dot_general` and of convolutions.
//!
//! Each element is one chain of fused multiply-adds along the depth, whichever tile it falls in.
//! So the size of the tiles can follow the SIMD level without changing a bit of the result.

use pulp::{Simd, WithSimd};

use super::fold::Sum;
use super::reduce::{PARTIALS, join_partials};
use crate::SimdLevel;
use crate::value::Value;

/// The rows of a tile, which stays in registers.
const TILE_ROWS: usize = 4;
/// The bytes in one row of the widest tile.
const WIDEST_TILE: usize = 256;
/// The depth of a panel: the columns of the right operand that a strip of tiles reads.
const PANEL_DEPTH: usize = 256;

/// The scratch that a product of this depth needs for its panel.
pub fn panel_bytes(depth: usize) -> usize {
    depth.min(PANEL_DEPTH) * WIDEST_TILE
}

/// `result (+)= left * right`, on row-major matrices that are not empty.
pub struct Product<'a, T> {
    pub left: &'a [T],
    /// The elements from one row of `left` to the next.
    pub left_stride: usize,
    pub right: &'a [T],
    pub result: &'a mut [T],
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    /// Whether to add to the result, rather than replace it.
    pub accumulate: bool,
    pub panel: &'a mut [T],
}

impl<T: Value> WithSimd for Product<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        if self.columns == 1 {
            self.by_vector();
        } else if const { size_of::<S::f32s>() == 64 && size_of::<T>() == 4 } {
            self.by_tiles::<64, 16>();
        } else if const { size_of::<S::f32s>() == 64 } {
            self.by_tiles::<32, 8>();
        } else if const { size_of::<T>() <= 4 } {
            self.by_tiles::<16, 8>();
        } else {
            self.by_tiles::<8, 4>();
        }
    }
}

/// Some columns of the right operand, over part of the depth.
#[derive(Clone, Copy)]
struct Panel<'a, T> {
    elements: &'a [T],
    stride: usize,
    depth: usize,
    /// The columns that are real, and not padding.
    columns: usize,
    accumulate: bool,
}

impl<T: Value> Product<'_, T> {
    pub fn run(self, level: SimdLevel) {
        if T::IS_FLOAT { level.0.dispatch(self) } else { self.with_simd(pulp::Scalar::new()) }
    }

    /// With one column there is nothing to vectorise over but the depth.
    #[inline(always)]
    fn by_vector(self) {
        let (right, right_rest) = self.right[..self.depth].as_chunks::<PARTIALS>();
        for (row, total) in self.result[..self.rows].iter_mut().enumerate() {
            let (left, left_rest) =
                self.left[row * self.left_stride..][..self.depth].as_chunks::<PARTIALS>();
            let mut sum = if self.accumulate { *total } else { T::ZERO };
            if !left.is_empty() {
                let mut partials = [T::ZERO; PARTIALS];
                for (left, right) in left.iter().zip(right) {
                    for lane in 0..PARTIALS {
                        partials[lane] = left[lane].times_plus(right[lane], partials[lane]);
                    }
                }
                sum = sum.plus(join_partials::<T, Sum>(partials));
            }
            for (&left, &right) in left_rest.iter().zip(right_rest) {
                sum = left.times_plus(right, sum);
            }
            *total = sum;
        }
    }

    #[inline(always)]
    fn by_tiles<const WIDE: usize, const NARROW: usize>(mut self) {
        for start in (0..self.depth).step_by(PANEL_DEPTH) {
            let wide_end = self.columns - self.columns % WIDE;
            for column in (0..wide_end).step_by(WIDE) {
                self.strip::<WIDE>(start, column);
            }
            for column in (wide_end..self.columns).step_by(NARROW) {
                self.strip::<NARROW>(start, column);
            }
        }
    }

    /// Every row of `WIDTH` columns of the result, over one panel's depth from `start`.
    #[inline(always)]
    fn strip<const WIDTH: usize>(&mut self, start: usize, column: usize) {
        let mut panel = Panel {
            elements: &self.right[start * self.columns + column..],
            stride: self.columns,
            depth: PANEL_DEPTH.min(self.depth - start),
            columns: WIDTH.min(self.columns - column),
            accumulate: self.accumulate || start > 0,
        };
        // Rows that lie far apart compete for the same sets of the cache.
        let worth_packing =
            self.rows > 2 * TILE_ROWS && self.columns * size_of::<T>() > WIDEST_TILE;
        if panel.columns < WIDTH || worth_packing {
            let packed = &mut self.panel.as_chunks_mut::<WIDTH>().0[..panel.depth];
            for (row, packed) in packed.iter_mut().enumerate() {
                *packed = padded(&panel.elements[row * panel.stride..][..panel.columns]);
            }
            panel = Panel { elements: packed.as_flattened(), stride: WIDTH, ..panel };
        }
        let mut row = 0;
        while row < self.rows {
            let left = (&self.left[row * self.left_stride + start..], self.left_stride);
            let result = (&mut self.result[row * self.columns + column..], self.columns);
            row += match self.rows - row {
                TILE_ROWS.. => tile::<T, TILE_ROWS, WIDTH>(left, panel, result),
                _ => tile::<T, 1, WIDTH>(left, panel, result),
            };
        }
    }
}

#[inline(always)]
fn padded<T: Value, const WIDTH: usize>(row: &[T]) -> [T; WIDTH] {
    if let Some(whole) = row.first_chunk() {
        return *whole;
    }
    let mut padded = [T::ZERO; WIDTH];
    padded[..row.len()].copy_from_slice(row);
    padded
}

/// Computes one tile, and returns its rows. `left` and `result` come with their strides.
#[inline(always)]
fn tile<T: Value, const ROWS: usize, const WIDTH: usize>(
    (left, left_stride): (&[T], usize),
    panel: Panel<'_, T>,
    (result, result_stride): (&mut [T], usize),
) -> usize {
    let mut sums = [[T::ZERO; WIDTH]; ROWS];
    let mut left_rows = [left; ROWS];
    for row in 0..ROWS {
        left_rows[row] = &left[row * left_stride..][..panel.depth];
        if panel.accumulate {
            sums[row] = padded(&result[row * result_stride..][..panel.columns]);
        }
    }
    #[expect(clippy::needless_range_loop, reason = "the step indexes every row")]
    for step in 0..panel.depth {
        let right = &panel.elements[step * panel.stride..][..WIDTH];
        for row in 0..ROWS {
            let factor = left_rows[row][step];
            for lane in 0..WIDTH {
                sums[row][lane] = factor.times_plus(right[lane], sums[row][lane]);
            }
        }
    }
    for row in 0..ROWS {
        let (result, sums) = (&mut result[row * result_stride..][..panel.columns], sums[row]);
        match result.first_chunk_mut() {
            Some(whole) => *whole = sums,
            None => result.copy_from_slice(&sums[..panel.columns]),
        }
    }
    ROWS
}
