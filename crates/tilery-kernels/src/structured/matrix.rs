//! The matrix product at the heart of `dot_general` and of convolutions.
//!
//! Each element is one chain of fused multiply-adds along the depth, whichever tile it falls in.
//! So the size of the tiles can follow the SIMD level without changing a bit of the result.

use bytemuck::{Pod, Zeroable};
use pulp::{Simd, WithSimd};
use tilery_tensor::DType;

use super::partials;
use crate::value::Value;
use crate::{SimdLevel, copy_few, prefetch};

/// The bytes of a panel, which should stay in the nearest cache. A panel is the part of the right
/// operand that a strip of tiles reads.
const PANEL_BYTES: usize = 32 << 10;
/// The bytes in one row of the widest tile.
const WIDEST_TILE: usize = 320;
/// With more rows than this, a panel is read often enough to be worth packing.
const PACKED_FROM: usize = 16;

/// Up to this depth, packing a panel of a few columns costs more than their arithmetic.
const SHALLOW: usize = 16;

/// The scratch that a product of this depth needs for its panel.
pub fn panel_bytes(depth: usize) -> usize {
    PANEL_BYTES.min(depth.saturating_mul(WIDEST_TILE))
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

    /// The sum of products. The compiler reorders that of integers by itself.
    #[inline(always)]
    fn dot<S: Simd>(_: S, left: &[Self], right: &[Self]) -> Self {
        let mut sum = Self::ZERO;
        for (&x, &y) in left.iter().zip(right) {
            sum = x.times_plus(y, sum);
        }
        sum
    }
}

macro_rules! entries {
    ($(
        $T:ty: $Vector:ty $([$dot:path])?,
        |$factor:ident, $simd:pat_param, $vector:ident, $sums:ident| $body:expr;
    )*) => {$(
        impl Entry for $T {
            type Vector<S: Simd> = $Vector;

            #[inline(always)]
            fn scale_onto<S: Simd>(self, $simd: S, $vector: $Vector, $sums: $Vector) -> $Vector {
                let $factor = self;
                $body
            }

            $(
                #[inline(always)]
                fn dot<S: Simd>(simd: S, left: &[Self], right: &[Self]) -> Self {
                    $dot(simd, [left, right])
                }
            )?
        }
    )*};
}

entries! {
    f32: S::f32s [partials::sum],
        |x, simd, vector, sums| simd.mul_add_f32s(simd.splat_f32s(x), vector, sums);
    f64: S::f64s [partials::sum],
        |x, simd, vector, sums| simd.mul_add_f64s(simd.splat_f64s(x), vector, sums);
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
        match self.columns {
            1 => self.by_vector(simd),
            2 if self.depth <= SHALLOW => self.by_narrow_rows::<2>(),
            3 if self.depth <= SHALLOW => self.by_narrow_rows::<3>(),
            4 if self.depth <= SHALLOW => self.by_narrow_rows::<4>(),
            _ => self.by_tiles(simd),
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
    fn by_vector<S: Simd>(self, simd: S) {
        let right = &self.right[..self.depth];
        for (row, total) in self.result[..self.rows].iter_mut().enumerate() {
            let left = &self.left[row * self.left_stride..][..self.depth];
            let start = if self.accumulate { *total } else { T::ZERO };
            *total = start.plus(T::dot(simd, left, right));
        }
    }

    /// A row at a time, with nothing packed or padded.
    #[inline(always)]
    fn by_narrow_rows<const COLUMNS: usize>(self) {
        let right = &self.right.as_chunks::<COLUMNS>().0[..self.depth];
        let results = &mut self.result.as_chunks_mut::<COLUMNS>().0[..self.rows];
        for (row, result) in results.iter_mut().enumerate() {
            let mut sums = if self.accumulate { *result } else { [T::ZERO; COLUMNS] };
            for (&left, right) in self.left[row * self.left_stride..].iter().zip(right) {
                for column in 0..COLUMNS {
                    sums[column] = left.times_plus(right[column], sums[column]);
                }
            }
            *result = sums;
        }
    }

    /// Cuts the columns into strips of nearly equal width. A tile of a strip has as many rows as
    /// the registers can hold sums for. Integers have fewer shapes, which keeps the build short.
    #[inline(always)]
    fn by_tiles<S: Simd>(mut self, simd: S) {
        let is_roomy = const { T::IS_FLOAT && S::REGISTER_COUNT >= 32 };
        let most_vectors = if is_roomy { 5 } else { 2 };
        let mut column = 0;
        while column < self.columns {
            let vectors = (self.columns - column).div_ceil(lanes::<T, S>());
            column += match even_part(vectors, most_vectors) {
                _ if self.rows <= 2 && vectors >= 4 => self.strip::<S, 1, 4>(simd, column),
                5 if is_roomy => self.strip::<S, 5, 5>(simd, column),
                4 if is_roomy => self.strip::<S, 6, 4>(simd, column),
                3 if is_roomy => self.strip::<S, 6, 3>(simd, column),
                2 => self.strip::<S, 6, 2>(simd, column),
                _ if T::IS_FLOAT && self.rows > 4 => self.strip::<S, 8, 1>(simd, column),
                _ => self.strip::<S, 4, 1>(simd, column),
            };
        }
    }

    /// Computes every row of some columns of the result, and returns how many columns.
    #[inline(always)]
    fn strip<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        column: usize,
    ) -> usize {
        let width = VECTORS * lanes::<T, S>();
        let columns = width.min(self.columns - column);
        let depth = even_part(self.depth, PANEL_BYTES / (width * size_of::<T>()));
        // Unpacked rows straddle cache lines, or lie so far apart that they compete for its sets.
        let worth_packing = self.rows > PACKED_FROM && self.columns != width;
        let mut start = 0;
        while start < self.depth {
            let mut panel = Panel {
                elements: &self.right[start * self.columns..],
                stride: self.columns,
                loaded: (column, columns),
                depth: depth.min(self.depth - start),
                columns,
                accumulate: self.accumulate || start > 0,
            };
            if columns < lanes::<T, S>() || worth_packing {
                let packed = self.panel.chunks_exact_mut(width).take(panel.depth);
                for (row, packed) in packed.enumerate() {
                    let source = &panel.elements[row * panel.stride + column..][..columns];
                    if VECTORS == 1 && columns < width {
                        packed.fill(T::ZERO);
                        copy_few(source, packed);
                    } else {
                        store::<T, S, VECTORS>(load::<T, S, VECTORS>(source), packed);
                    }
                }
                panel = Panel { elements: self.panel, stride: width, loaded: (0, width), ..panel };
            }
            for row in (0..self.rows).step_by(ROWS) {
                for upcoming in &mut self.upcoming {
                    let share = upcoming.split_off(..ROWS * width).unwrap_or_default();
                    prefetch(bytemuck::cast_slice(share));
                }
                let left = (&self.left[row * self.left_stride + start..], self.left_stride);
                let result = (&mut self.result[row * self.columns + column..], self.columns);
                tile::<T, S, ROWS, VECTORS>(simd, self.rows - row, left, panel, result);
            }
            start += depth;
        }
        columns
    }
}

/// The length of each of the fewest, nearly equal parts of `len` that are at most `most` long.
#[inline(always)]
fn even_part(len: usize, most: usize) -> usize {
    if len <= most { len } else { len.div_ceil(len.div_ceil(most)) }
}

/// Reads a row into vectors. The last one ends where the row does, and so may overlap the one
/// before it. A row that is shorter than one vector is followed by zeros.
#[inline(always)]
fn load<T: Entry, S: Simd, const VECTORS: usize>(row: &[T]) -> [T::Vector<S>; VECTORS] {
    let lanes = lanes::<T, S>();
    if VECTORS == 1 && row.len() < lanes {
        let mut padded = [T::Vector::<S>::zeroed(); VECTORS];
        copy_few(row, bytemuck::cast_slice_mut(&mut padded));
        return padded;
    }
    let mut vectors = [T::Vector::<S>::zeroed(); VECTORS];
    for (index, vector) in vectors.iter_mut().enumerate() {
        let start = if index + 1 < VECTORS { index * lanes } else { row.len() - lanes };
        *vector = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&row[start..][..lanes]));
    }
    vectors
}

/// The inverse of [`load`].
#[inline(always)]
fn store<T: Entry, S: Simd, const VECTORS: usize>(vectors: [T::Vector<S>; VECTORS], row: &mut [T]) {
    let lanes = lanes::<T, S>();
    if VECTORS == 1 && row.len() < lanes {
        // A copy of unknown length keeps its source out of registers, so it gets one of its own.
        let spilled = std::hint::black_box(vectors);
        return copy_few(&bytemuck::cast_slice(&spilled)[..row.len()], row);
    }
    for (index, vector) in vectors.iter().enumerate() {
        let start = if index + 1 < VECTORS { index * lanes } else { row.len() - lanes };
        bytemuck::cast_slice_mut(&mut row[start..][..lanes])
            .copy_from_slice(bytemuck::bytes_of(vector));
    }
}

/// Computes one tile. `left` and `result` come with their strides. If they have fewer `rows` left
/// than a tile has, the last is computed several times.
#[inline(always)]
fn tile<T: Entry, S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    rows: usize,
    (left, left_stride): (&[T], usize),
    panel: Panel<'_, T>,
    (result, result_stride): (&mut [T], usize),
) {
    let mut sums = [[T::Vector::<S>::zeroed(); VECTORS]; ROWS];
    let mut left_rows = [left; ROWS];
    for row in 0..ROWS {
        left_rows[row] = &left[row.min(rows - 1) * left_stride..][..panel.depth];
    }
    if panel.accumulate {
        for (row, sums) in sums.iter_mut().enumerate() {
            let start = row.min(rows - 1) * result_stride;
            *sums = load::<T, S, VECTORS>(&result[start..][..panel.columns]);
        }
    }
    let (first, len) = panel.loaded;
    for (step, row) in (0..panel.depth).zip(panel.elements.chunks_exact(panel.stride)) {
        let right: [_; VECTORS] = load::<T, S, VECTORS>(&row[first..][..len.max(lanes::<T, S>())]);
        for row in 0..ROWS {
            let left = left_rows[row][step];
            for at in 0..VECTORS {
                sums[row][at] = left.scale_onto(simd, right[at], sums[row][at]);
            }
        }
    }
    for (row, &sums) in sums.iter().enumerate() {
        if row < rows {
            store::<T, S, VECTORS>(sums, &mut result[row * result_stride..][..panel.columns]);
        }
    }
}
