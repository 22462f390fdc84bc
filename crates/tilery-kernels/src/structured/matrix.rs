//! The matrix product at the heart of `dot_general` and of convolutions.
//!
//! Each element is one chain of fused multiply-adds along the depth, whichever tile it falls in.
//! So the size of the tiles can follow the SIMD level without changing a bit of the result.

use bytemuck::{Pod, Zeroable};
use pulp::{Simd, WithSimd};
use tilery_tensor::DType;

use super::fold::Sum;
use super::reduce::{PARTIALS, join_partials};
use crate::value::Value;
use crate::{SimdLevel, prefetch};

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
    /// The operands of the next product, which are fetched a little with each tile.
    pub upcoming: [&'a [T]; 2],
}

/// A type whose matrices can be multiplied. Signed integers wrap as unsigned ones do.
pub trait Entry: Value {
    type Vector<S: Simd>: Pod;

    /// `self * vector + sums`, rounded once.
    fn scale_onto<S: Simd>(
        self,
        simd: S,
        vector: Self::Vector<S>,
        sums: Self::Vector<S>,
    ) -> Self::Vector<S>;
}

macro_rules! entries {
    ($(
        $T:ty: $Vector:ty, |$factor:ident, $simd:pat_param, $vector:ident, $sums:ident| $body:expr;
    )*) => {$(
        impl Entry for $T {
            type Vector<S: Simd> = $Vector;

            #[inline(always)]
            fn scale_onto<S: Simd>(self, $simd: S, $vector: $Vector, $sums: $Vector) -> $Vector {
                let $factor = self;
                $body
            }
        }
    )*};
}

entries! {
    f32: S::f32s, |x, simd, vector, sums| simd.mul_add_f32s(simd.splat_f32s(x), vector, sums);
    f64: S::f64s, |x, simd, vector, sums| simd.mul_add_f64s(simd.splat_f64s(x), vector, sums);
    u16: S::u16s, |x, simd, vector, sums| {
        simd.add_u16s(simd.mul_u16s(simd.splat_u16s(x), vector), sums)
    };
    u32: S::u32s, |x, simd, vector, sums| {
        simd.add_u32s(simd.mul_u32s(simd.splat_u32s(x), vector), sums)
    };
    u64: u64, |x, _, vector, sums| x.times_plus(vector, sums);
}

/// The dtype to multiply in for a working dtype. No processor has vector products of bytes.
pub fn entry_dtype(working: DType) -> DType {
    if working.width() == 1 { DType::U16 } else { working }
}

/// Evaluates `$body` with `$T` naming the [`Entry`] type of an [`entry_dtype`].
macro_rules! with_entry {
    ($dtype:expr, $T:ident => $body:expr) => {{
        use tilery_tensor::DType::*;
        $crate::value::with_type!($dtype, $T => $body,
            I16 | U16 => u16, I32 | U32 => u32, I64 | U64 => u64,
            F32 => f32, F64 => f64)
    }};
}

pub(super) use with_entry;

impl<T: Entry> WithSimd for Product<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.columns == 1 {
            self.by_vector();
        } else if const { S::REGISTER_COUNT >= 32 } {
            self.by_tiles::<S, 4>(simd);
        } else {
            self.by_tiles::<S, 2>(simd);
        }
    }
}

const fn lanes<T: Entry, S: Simd>() -> usize {
    size_of::<T::Vector<S>>() / size_of::<T>()
}

/// Some columns of the right operand, over part of the depth.
#[derive(Clone, Copy)]
struct Panel<'a, T> {
    /// Whole rows.
    elements: &'a [T],
    stride: usize,
    /// The first element to load from each row, and how many.
    loaded: (usize, usize),
    depth: usize,
    /// The columns that are real, and not padding.
    columns: usize,
    accumulate: bool,
}

impl<T: Entry> Product<'_, T> {
    pub fn run(self, level: SimdLevel) {
        level.0.dispatch(self);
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
    fn by_tiles<S: Simd, const VECTORS: usize>(mut self, simd: S) {
        let (narrow, wide) = (lanes::<T, S>(), VECTORS * lanes::<T, S>());
        // A wide tile is the faster for its size, if none of its vectors is all padding.
        let wide_end = (self.columns + narrow - 1) / wide * wide;
        for start in (0..self.depth).step_by(PANEL_DEPTH) {
            for column in (0..wide_end).step_by(wide) {
                self.strip::<S, VECTORS>(simd, start, column);
            }
            for column in (wide_end..self.columns).step_by(narrow) {
                self.strip::<S, 1>(simd, start, column);
            }
        }
    }

    /// Every row of some columns of the result, over one panel's depth from `start`.
    #[inline(always)]
    fn strip<S: Simd, const VECTORS: usize>(&mut self, simd: S, start: usize, column: usize) {
        let width = VECTORS * lanes::<T, S>();
        let columns = width.min(self.columns - column);
        let mut panel = Panel {
            elements: &self.right[start * self.columns..],
            stride: self.columns,
            loaded: (column, columns),
            depth: PANEL_DEPTH.min(self.depth - start),
            columns,
            accumulate: self.accumulate || start > 0,
        };
        // Rows that lie far apart compete for the same sets of the cache.
        let worth_packing =
            self.rows > 2 * TILE_ROWS && self.columns * size_of::<T>() > WIDEST_TILE;
        if columns < lanes::<T, S>() || worth_packing {
            for (row, packed) in self.panel.chunks_exact_mut(width).take(panel.depth).enumerate() {
                let source = &panel.elements[row * panel.stride + column..][..columns];
                store(load::<T, T::Vector<S>, VECTORS>(source), packed);
            }
            panel = Panel { elements: self.panel, stride: width, loaded: (0, width), ..panel };
        }
        let mut row = 0;
        while row < self.rows {
            for upcoming in &mut self.upcoming {
                let share = upcoming.split_off(..TILE_ROWS * width).unwrap_or_default();
                prefetch(bytemuck::cast_slice(share));
            }
            let left = (&self.left[row * self.left_stride + start..], self.left_stride);
            let result = (&mut self.result[row * self.columns + column..], self.columns);
            row += match self.rows - row {
                TILE_ROWS.. => tile::<T, S, TILE_ROWS, VECTORS>(simd, left, panel, result),
                _ => tile::<T, S, 1, VECTORS>(simd, left, panel, result),
            };
        }
    }
}

/// Reads a row into vectors. The last one ends where the row does, and so may overlap the one
/// before it. A row that is shorter than one vector is followed by zeros.
#[inline(always)]
fn load<T: Pod, V: Pod, const VECTORS: usize>(row: &[T]) -> [V; VECTORS] {
    let (bytes, size): (&[u8], _) = (bytemuck::cast_slice(row), size_of::<V>());
    if VECTORS > 1 || bytes.len() >= size {
        let mut vectors = [V::zeroed(); VECTORS];
        for (index, vector) in vectors.iter_mut().enumerate() {
            let start = if index + 1 < VECTORS { index * size } else { bytes.len() - size };
            *vector = bytemuck::pod_read_unaligned(&bytes[start..][..size]);
        }
        return vectors;
    }
    // A copy of unknown length keeps its target out of registers, so it gets one of its own.
    let mut padded = [V::zeroed(); VECTORS];
    bytemuck::cast_slice_mut(&mut padded)[..bytes.len()].copy_from_slice(bytes);
    padded
}

/// The inverse of [`load`].
#[inline(always)]
fn store<T: Pod, V: Pod, const VECTORS: usize>(vectors: [V; VECTORS], row: &mut [T]) {
    let (bytes, size): (&mut [u8], _) = (bytemuck::cast_slice_mut(row), size_of::<V>());
    if VECTORS > 1 || bytes.len() >= size {
        for (index, vector) in vectors.iter().enumerate() {
            let start = if index + 1 < VECTORS { index * size } else { bytes.len() - size };
            bytes[start..][..size].copy_from_slice(bytemuck::bytes_of(vector));
        }
    } else {
        let spilled = std::hint::black_box(vectors);
        bytes.copy_from_slice(&bytemuck::cast_slice(&spilled)[..bytes.len()]);
    }
}

/// Computes one tile, and returns its rows. `left` and `result` come with their strides.
#[inline(always)]
fn tile<T: Entry, S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    (left, left_stride): (&[T], usize),
    panel: Panel<'_, T>,
    (result, result_stride): (&mut [T], usize),
) -> usize {
    let mut sums = [[T::Vector::<S>::zeroed(); VECTORS]; ROWS];
    let mut left_rows = [left; ROWS];
    for row in 0..ROWS {
        left_rows[row] = &left[row * left_stride..][..panel.depth];
        if panel.accumulate {
            sums[row] = load(&result[row * result_stride..][..panel.columns]);
        }
    }
    let (first, len) = panel.loaded;
    for (step, row) in (0..panel.depth).zip(panel.elements.chunks_exact(panel.stride)) {
        let right: [_; VECTORS] = load(&row[first..][..len.max(lanes::<T, S>())]);
        for (sums, left) in sums.iter_mut().zip(left_rows) {
            for (sum, vector) in sums.iter_mut().zip(right) {
                *sum = left[step].scale_onto(simd, vector, *sum);
            }
        }
    }
    for row in 0..ROWS {
        store(sums[row], &mut result[row * result_stride..][..panel.columns]);
    }
    ROWS
}
