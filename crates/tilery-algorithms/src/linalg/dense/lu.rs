//! Gaussian elimination with partial pivoting, and what is solved by it.

use tilery_global::{ComplexArray, GlobalArray, Numeric};
use tilery_runtime::library;
use tilery_tensor::{DType, Result};

use super::{Batch, Elimination, Panels, counted, dims, identities, rows_at, zeros};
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
        let mut factors = Panels::of_matrices(&operands[0])?;
        let [rows, _] = factors.eliminate()?;
        let mut sides = Panels::of_sides(&rows_at(&operands[1], &rows)?)?;
        sides.substitute(&factors, Elimination::Forward)?;
        sides.substitute(&factors, Elimination::Backward)?;
        Ok(vec![sides.matrices()?])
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

fn factored(a: &ComplexArray) -> Result<Lu<ComplexArray>> {
    let [count, height, width] = dims(a);
    let (factors, [rows, swaps]) = if a.real().size() == 0 {
        let order = counted(a.device(), count, height)?;
        (a.clone(), [order.clone(), order])
    } else {
        let mut panels = Panels::of_matrices(a)?;
        let orders = panels.eliminate()?;
        (panels.matrices()?, orders)
    };
    Ok(Lu { factors, rows, swaps: swaps.index((.., ..height.min(width)))? })
}
