//! Householder reflections of a matrix on a [`Grid`], and the QR and Hessenberg loops made of them.
//!
//! A reflector is a vector `u` whose squares sum to 2, or else zero, and stands for `I - u uᵀ`.
//! Signs are LAPACK's.

use std::marker::PhantomData;

use ndarray::{ArrayView2, ArrayViewMut2};
use tilery_collectives::{Reduction, all_gather, all_reduce, broadcast};
use tilery_ir::op::Op;
use tilery_ir::{FnVertex, InPlace, IntoMapping, Position, vertex};
use tilery_runtime::{Device, LoopIndex, TileShardedArray};
use tilery_tensor::Result;

use super::grid::{Grid, Locator};
use super::real::{Real, add_scaled, costing, largest, sum_over, vectorized};

pub(super) struct Householder<'a, T> {
    device: &'a Device,
    grid: &'a Grid,
    element: PhantomData<T>,
}

/// A matrix on its way to zeros below a diagonal, and the reflectors so far as columns of another.
type Progress = [TileShardedArray; 2];

impl<'a, T: Real> Householder<'a, T> {
    pub fn new(device: &'a Device, grid: &'a Grid) -> Self {
        Self { device, grid, element: PhantomData }
    }

    /// The first `steps` columns of Q, and R.
    pub fn qr(&self, a: TileShardedArray, steps: usize) -> Result<[TileShardedArray; 2]> {
        let step = |k: LoopIndex, progress| Ok(self.eliminate(progress, &k, &k)?.0);
        let [r, reflectors] = self.device.fori_loop(0, steps, step, self.start(a)?)?;
        Ok([self.multiply_out(&reflectors, steps, steps)?, r])
    }

    /// H and Q, for a matrix of `size` rows whose columns are each on one tile.
    pub fn hessenberg(&self, a: TileShardedArray, size: usize) -> Result<[TileShardedArray; 2]> {
        let step = |k: LoopIndex, progress| {
            let ([a, reflectors], u) = self.eliminate(progress, &k, &(&k + 1)?)?;
            Ok([self.reflect_rows(a, &u)?, reflectors])
        };
        let steps = size.saturating_sub(2);
        let [h, reflectors] = self.device.fori_loop(0, steps, step, self.start(a)?)?;
        Ok([h, self.multiply_out(&reflectors, steps, size)?])
    }

    fn start(&self, a: TileShardedArray) -> Result<Progress> {
        let zeros = Op::full(a.tile_shape().to_vec(), 0, T::DTYPE).on(a.tiles());
        Ok([a, self.device.tile_map(zeros, ())?])
    }

    /// Clears column `k` below row `pivot`, and also gives the reflector that did it.
    fn eliminate(
        &self,
        [a, reflectors]: Progress,
        k: &LoopIndex,
        pivot: &LoopIndex,
    ) -> Result<(Progress, TileShardedArray)> {
        let (device, place) = (self.device, self.grid.locator());
        let column = self.column(&a, k)?;
        let mut measures = device.tile_map(measure::<T>(place), (&column, pivot))?;
        if place.down > 1 {
            measures = all_gather(&measures, self.grid.down())?;
        }
        let u = device.tile_map(reflector::<T>(place), (column, measures, pivot))?;
        let a = self.reflect_columns(a, &u, k)?;
        Ok((device.tile_map_many(settle::<T>(place), (a, reflectors, &u, k, pivot))?, u))
    }

    /// The first `columns` of the product of the reflectors, by applying the last one first.
    fn multiply_out(
        &self,
        reflectors: &TileShardedArray,
        steps: usize,
        columns: usize,
    ) -> Result<TileShardedArray> {
        let block = [self.grid.width(columns), reflectors.tile_shape()[1]];
        let identity = identity::<T>(self.grid.locator(), block, columns).on(self.grid.tiles());
        let step = |done: LoopIndex, q| {
            let k = self.device.index_map(Op::Sub, (steps - 1, done))?;
            self.reflect_columns(q, &self.column(reflectors, &k)?, &k)
        };
        self.device.fori_loop(0, steps, step, self.device.tile_map(identity, ())?)
    }

    /// Gives each tile its own rows of column `k`. The loop index picks the tiles that send them.
    fn column(&self, a: &TileShardedArray, k: &LoopIndex) -> Result<TileShardedArray> {
        let (width, height) = (a.tile_shape()[0], a.tile_shape()[1]);
        let one_column = Op::DynamicSlice { slice_sizes: vec![1, height] };
        let candidates = self.device.tile_map(one_column, (a, (k % width)?, 0))?;
        broadcast(&candidates, &(k / width)?, self.grid.across())
    }

    /// `a - u (uᵀ a)`, where nothing above or to the left of `(k, k)` changes.
    fn reflect_columns(
        &self,
        a: TileShardedArray,
        u: &TileShardedArray,
        k: &LoopIndex,
    ) -> Result<TileShardedArray> {
        let place = self.grid.locator();
        let mut dots = self.device.tile_map(project_columns::<T>(place), (&a, u, k))?;
        if place.down > 1 {
            dots = all_reduce(&dots, Reduction::Sum, self.grid.down())?;
        }
        self.device.tile_map(update_columns::<T>(place), (a, u, dots, k))
    }

    /// `a - (a u) uᵀ`, where each tile has all of `u`.
    fn reflect_rows(&self, a: TileShardedArray, u: &TileShardedArray) -> Result<TileShardedArray> {
        let parts = self.device.tile_map(project_rows::<T>(), (&a, u))?;
        let dots = all_reduce(&parts, Reduction::Sum, self.grid.across())?;
        self.device.tile_map(update_rows::<T>(), (a, u, dots))
    }
}

/// How many of the `height` rows of a block lie above the matrix's `row`.
fn rows_above(place: Locator, at: Position, height: usize, row: i32) -> usize {
    (row.max(0) as usize).saturating_sub(place.top(at, height)).min(height)
}

/// A block's part of a column: the pivot or 0, the largest magnitude below the pivot, and the sum
/// of the squares there in units of that magnitude, which can neither overflow nor vanish.
pub(super) fn measure<T: Real>(place: Locator) -> FnVertex {
    let body = move |at: Position, x: &[T], pivot: &[i32], out: &mut [T]| {
        let [start, end] =
            [0, 1].map(|next| rows_above(place, at, x.len(), pivot[0].saturating_add(next)));
        let (head, tail) = (x[start..end].first().copied().unwrap_or_default(), &x[end..]);
        let unit = largest(tail);
        let squares = match unit.is_zero() {
            true => T::zero(),
            false => sum_over(tail, tail, |x, _| (x / unit).powi(2)),
        };
        out.copy_from_slice(&[head, unit, squares]);
    };
    costing(7, vertex("householder.measure", body))
        .param("down", place.down)
        .output_shapes(|_| [[3]])
}

/// Turns a column into the reflector that clears it below the pivot, from every block's `measure`.
pub(super) fn reflector<T: Real>(place: Locator) -> FnVertex {
    let body = move |at: Position, mut x: InPlace<T>, measures: &[T], pivot: &[i32]| {
        let (measures, _) = measures.as_chunks::<3>();
        let head = measures.iter().fold(T::zero(), |sum, [head, ..]| sum + *head);
        let below = largest(measures.iter().map(|[_, unit, _]| unit));
        if below.is_zero() {
            return x.fill(T::zero());
        }
        let unit = largest(&[head, below]);
        let head = head / unit;
        let squares = measures.iter().map(|&[_, own, squares]| squares * (own / unit).powi(2));
        let norm = squares.fold(head * head, |sum, part| sum + part).sqrt();
        let scale = (norm * (norm + head.abs())).sqrt().recip();

        let [start, end] =
            [0, 1].map(|next| rows_above(place, at, x.len(), pivot[0].saturating_add(next)));
        x[..start].fill(T::zero());
        x[start..end].fill((head + norm.copysign(head)) * scale);
        x[end..].iter_mut().for_each(|x| *x = *x / unit * scale);
    };
    costing(6, vertex("householder.reflector", body)).param("down", place.down)
}

/// The product of `u` with each column from `k` on.
pub(super) fn project_columns<T: Real>(place: Locator) -> FnVertex {
    let body = move |at: Position, a: &[T], u: &[T], k: &[i32], dots: &mut [T]| {
        let skipped = rows_above(place, at, u.len(), k[0]);
        let columns = place.columns(at, dots.len()).zip(a.chunks_exact(u.len()));
        if skipped == u.len() {
            return dots.fill(T::zero());
        }
        vectorized(
            #[inline(always)]
            || {
                for (dot, (j, column)) in dots.iter_mut().zip(columns) {
                    *dot = match j < k[0] as usize {
                        true => T::zero(),
                        false => sum_over(&column[skipped..], &u[skipped..], |a, u| a * u),
                    };
                }
            },
        );
    };
    costing(1, vertex("householder.project_columns", body))
        .param("down", place.down)
        .output_shapes(|operands| [[operands[0].shape()[0]]])
}

pub(super) fn update_columns<T: Real>(place: Locator) -> FnVertex {
    let body = move |at: Position, mut a: InPlace<T>, u: &[T], dots: &[T], k: &[i32]| {
        let skipped = rows_above(place, at, u.len(), k[0]);
        if skipped == u.len() {
            return;
        }
        vectorized(
            #[inline(always)]
            || {
                for (column, &dot) in a.chunks_exact_mut(u.len()).zip(dots) {
                    if !dot.is_zero() {
                        add_scaled(&mut column[skipped..], -dot, &u[skipped..]);
                    }
                }
            },
        );
    };
    costing(2, vertex("householder.update_columns", body)).param("down", place.down)
}

/// On the tiles that hold column `k`: makes its zeros exact, and files its reflector.
pub(super) fn settle<T: Real>(place: Locator) -> FnVertex {
    let body = move |at: Position,
                     mut a: InPlace<T>,
                     mut reflectors: InPlace<T>,
                     u: &[T],
                     k: &[i32],
                     pivot: &[i32]| {
        let height = u.len();
        if let Some(local) = place.columns(at, a.len() / height).position(|j| j == k[0] as usize) {
            let kept = rows_above(place, at, height, pivot[0].saturating_add(1));
            a[local * height..][kept..height].fill(T::zero());
            reflectors[local * height..][..height].copy_from_slice(u);
        }
    };
    vertex("householder.settle", body)
        .param("down", place.down)
        .workers(6)
        .assumed_instructions(|operands| operands[2].nbytes() as u64 / 4)
}

/// The part of `a u` that comes from a block's columns.
pub(super) fn project_rows<T: Real>() -> FnVertex {
    let body = |at: Position, a: ArrayView2<T>, u: &[T], dots: &mut [T]| {
        dots.fill(T::zero());
        let columns = a.to_slice().unwrap_or_default().chunks_exact(u.len());
        for (column, &factor) in columns.zip(u.iter().skip(at.shard * a.nrows())) {
            add_scaled(dots, factor, column);
        }
    };
    costing(2, vertex("householder.project_rows", body))
        .output_shapes(|operands| [[operands[0].shape()[1]]])
}

pub(super) fn update_rows<T: Real>() -> FnVertex {
    let body = |at: Position, mut a: InPlace<T>, u: &[T], dots: &[T]| {
        let factors = u.iter().skip(at.shard * (a.len() / u.len()));
        for (column, &factor) in a.chunks_exact_mut(u.len()).zip(factors) {
            if !factor.is_zero() {
                add_scaled(column, -factor, dots);
            }
        }
    };
    costing(2, vertex("householder.update_rows", body))
}

/// The blocks of the identity's first `columns`.
pub(super) fn identity<T: Real>(
    place: Locator,
    [width, height]: [usize; 2],
    columns: usize,
) -> FnVertex {
    let body = move |at: Position, mut block: ArrayViewMut2<T>| {
        let (left, top) = (place.columns(at, width).start, place.top(at, height));
        for ((j, i), entry) in block.indexed_iter_mut() {
            *entry = if left + j == top + i && left + j < columns { T::one() } else { T::zero() };
        }
    };
    (vertex("householder.identity", body).param("down", place.down).param("columns", columns))
        .param("width", width)
        .param("height", height)
        .output_shapes(move |_| [[width, height]])
        .workers(6)
        .assumed_instructions(move |_| (width * height) as u64)
}
