//! Gaussian elimination with partial pivoting, and what is solved by it.
//!
//! An exchange can't follow data, so no rows are swapped on the way. Each keeps a note of its place,
//! and the multipliers are put in order once, at the end.

use tilery_global::{ComplexArray, GlobalArray, Numeric};
use tilery_runtime::{LoopIndex, Supplied, TileShardedArray, library};
use tilery_tensor::{DType, Result};

use super::triangular::{solved, substituted};
use super::{
    BLOCK, Batch, Dealing, Step, Triangle, dims, identities, resized, rows_at, stretch, transposed,
    with_stretch, zeros,
};
use crate::differentiable::differentiable_parts;

/// What [`lu`] found. The rows of `a` in the order `rows` are `l u`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lu<A> {
    /// `u` on and above the diagonal, and below it `l`, whose own diagonal is ones.
    pub factors: A,
    /// The row of `a` that each row of the factors stands for, as `i32`.
    pub rows: GlobalArray,
    /// The same as LAPACK gives it, but from 0: step `k` swapped rows `k` and `swaps[k]`.
    pub swaps: GlobalArray,
}

/// The LU factorisation of each matrix of `a`, with LAPACK's pivots.
///
/// Fails unless `a` has two axes or more, of `f32` or `f64`.
#[track_caller]
pub fn lu<A: Numeric>(a: &A) -> Result<Lu<A>> {
    library("lu", || {
        let batch = Batch::of(a)?;
        let Lu { factors, rows, swaps } = factored(&batch.matrices)?;
        Ok(Lu {
            factors: batch.restore(&factors)?,
            rows: batch.restore(&rows)?,
            swaps: batch.restore(&swaps)?,
        })
    })
}

/// `x` with `a x = b`. Axes before the last two are a batch, and broadcast.
///
/// A singular matrix gives infinities or NaNs. Fails unless `a` is square, and `b` has as many rows
/// and the same dtype, `f32` or `f64`.
#[track_caller]
pub fn solve<A: Numeric>(a: &A, b: &A) -> Result<A> {
    library("solve", || {
        let [a, b] = Batch::of_system(a, b)?;
        b.restore(&solution(&a.matrices, &b.matrices)?)
    })
}

/// The inverse of each matrix, as [`solve`] finds it.
#[track_caller]
pub fn inv<A: Numeric>(a: &A) -> Result<A> {
    library("inv", || {
        let batch = Batch::of_squares(a)?;
        batch.restore(&inverse(&batch.matrices)?)
    })
}

/// The determinant of each matrix. Fails unless they are square.
#[track_caller]
pub fn det<A: Numeric>(a: &A) -> Result<A> {
    library("det", || {
        let batch = Batch::of_squares(a)?;
        let work = |a: &[ComplexArray]| Ok(vec![product(&signed_diagonal(&a[0])?)?]);
        let results = differentiable_parts("det", &[&batch.matrices], work, |a, det, g| {
            g.iter().flatten().map(|g| of_log_det(&a[0], &(g * &det[0].conj()?)?)).collect()
        });
        batch.restore(&results?[0])
    })
}

/// The sign of each determinant, and the logarithm of its magnitude, which can't overflow.
#[track_caller]
pub fn slogdet<A: Numeric>(a: &A) -> Result<(A, GlobalArray)> {
    library("slogdet", || {
        let batch = Batch::of_squares(a)?;
        let work = |a: &[ComplexArray]| {
            let diagonal = signed_diagonal(&a[0])?;
            Ok(vec![product(&diagonal.sign()?)?, diagonal.abs()?.log()?.sum(1)?.into()])
        };
        let results =
            differentiable_parts("slogdet", &[&batch.matrices], work, |a, results, g| {
                let of_size =
                    g[1].clone().map_or_else(|| zeros(&results[1], results[1].shape()), Ok)?;
                let of_angle = g[0]
                    .as_ref()
                    .filter(|it| it.parts().len() > 1)
                    .map(|g| (g * &results[0].conj()?)?.imag());
                Ok(vec![of_log_det(
                    &a[0],
                    &ComplexArray::of(of_size.real().clone(), of_angle.transpose()?)?,
                )?])
            })?;
        Ok((batch.restore(&results[0])?, batch.restore(&results[1])?))
    })
}

fn solution(a: &ComplexArray, b: &ComplexArray) -> Result<ComplexArray> {
    let work = |operands: &[ComplexArray]| {
        if operands[1].real().size() == 0 {
            return Ok(vec![operands[1].clone()]);
        }
        let Lu { factors, rows, .. } = factored(&operands[0])?;
        let halfway = solved(&factors, &rows_at(&operands[1], &rows)?, Triangle::UnitLower)?;
        Ok(vec![solved(&factors, &halfway, Triangle::Upper)?])
    };
    let results = differentiable_parts("solve", &[a, b], work, |operands, x, g| {
        let Some(g) = &g[0] else { return Ok(Vec::new()) };
        let of_b = solution(&operands[0].adjoint()?, g)?;
        Ok(vec![(-&of_b.matmul(&x[0].adjoint()?)?)?, of_b])
    });
    Ok(results?.remove(0))
}

fn inverse(a: &ComplexArray) -> Result<ComplexArray> {
    solution(a, &identities(a, dims(a))?)
}

/// The cotangent of `a`, from that of the logarithm of its determinant.
fn of_log_det(a: &ComplexArray, g: &ComplexArray) -> Result<ComplexArray> {
    &inverse(a)?.adjoint()? * &g.each(|part| part.expand_dims([1, 2]))?
}

/// The pivots, each with the sign of its swap, so that their product is the determinant.
fn signed_diagonal(a: &ComplexArray) -> Result<ComplexArray> {
    let Lu { factors, swaps, .. } = factored(a)?;
    let stays = swaps.equal(GlobalArray::arange(a.device(), dims(a)[1], DType::I32)?)?;
    factors.each(|part| {
        let pivots = part.diagonal(0, [1, 2])?;
        stays.select(&pivots, (-&pivots)?)
    })
}

fn product(rows: &ComplexArray) -> Result<ComplexArray> {
    if rows.parts().len() > 1 { rows.prod(1) } else { Ok(rows.real().prod(1)?.into()) }
}

/// What is left to eliminate, the two factors so far, and each row's place with the swaps so far.
type Progress = ([ComplexArray; 3], [GlobalArray; 2]);

fn factored(a: &ComplexArray) -> Result<Lu<ComplexArray>> {
    let ([count, height, width], device) = (dims(a), a.device());
    let steps = height.min(width);
    let counted = |len| {
        GlobalArray::arange(device, len, DType::I32)?
            + GlobalArray::full(device, [count, len], 0, DType::I32)?
    };
    if a.real().size() == 0 {
        return Ok(Lu { factors: a.clone(), rows: counted(height)?, swaps: counted(steps)? });
    }
    // A block of columns lies on one tile, and may take half of that.
    let column_bytes = height * a.parts().len() * a.real().dtype().width();
    let block = (device.spec().tile_bytes() as usize / 2 / column_bytes).clamp(1, BLOCK.min(steps));
    let padded = steps.next_multiple_of(block);
    let trip = |trip: LoopIndex, ([rest, lower, upper], [places, swaps]): Progress| {
        let start = (&trip * block)?;
        let panel = transposed(&stretch(&rest, 2, &start, block)?)?;
        let dealing = Dealing::new(&panel, 1)?;
        let operands = [
            dealing.deal(&panel.interleaved()?, false)?,
            dealing.deal(&places, false)?,
            Supplied::Value(start.as_value().clone()),
        ];
        let [multipliers, places, pivots, origins, corner]: [TileShardedArray; 5] =
            device.tile_map_many(Step::Eliminate, operands)?;
        let columns = transposed(&dealing.gather_matrices(&multipliers)?)?;
        let rows = substituted(
            &dealing.gather_matrices(&corner)?,
            &rows_at(&rest, &dealing.gather(&pivots)?)?,
        )?;
        let matrices = [
            (&rest - &columns.matmul(&rows)?)?,
            with_stretch(&lower, 2, &start, &columns)?,
            with_stretch(&upper, 1, &start, &rows)?,
        ];
        Ok((
            matrices,
            [
                dealing.gather(&places)?,
                with_stretch(&swaps, 1, &start, &dealing.gather(&origins)?)?,
            ],
        ))
    };
    let wide = width.max(padded);
    let matrices = [
        resized(a, height, wide)?,
        zeros(a, &[count, height, padded])?,
        zeros(a, &[count, padded, wide])?,
    ];
    let ([_, lower, upper], [places, swaps]) = device.fori_loop(
        0,
        padded / block,
        trip,
        (matrices, [counted(height)?, counted(padded)?]),
    )?;

    let rows = places.argsort(1)?.astype(DType::I32)?;
    let lower = resized(&rows_at(&lower, &rows)?, height, width)?;
    let upper =
        resized(&resized(&upper, steps, width)?, height, width)?.each(|part| part.triu(0))?;
    Ok(Lu { factors: (&lower + &upper)?, rows, swaps: swaps.index((.., ..steps))? })
}
