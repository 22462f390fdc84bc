//! Cholesky's factorisation, one block of columns at a time.

use tilery_global::{ComplexArray, GlobalArray, Numeric};
use tilery_runtime::{LoopIndex, library};
use tilery_tensor::{DType, Result};

use super::triangular::{solved, substituted};
use super::{
    BLOCK, Batch, Dealing, Step, Triangle, completed, dims, resized, stretch, with_stretch, zeros,
};
use crate::differentiable::differentiable_parts;

/// The lower triangular `l` with `a = l lᴴ`, from the lower triangle of each matrix of `a`.
///
/// It has NaNs unless the matrix is positive definite. Fails unless it is square, of `f32` or `f64`.
#[track_caller]
pub fn cholesky<A: Numeric>(a: &A) -> Result<A> {
    library("cholesky", || {
        let batch = Batch::of_squares(a)?;
        let results = differentiable_parts(
            "cholesky",
            &[&batch.matrices],
            |a| Ok(vec![blocked(&a[0])?]),
            |_, l, g| g.iter().flatten().map(|g| pullback(&l[0], g)).collect(),
        );
        batch.restore(&results?[0])
    })
}

fn blocked(a: &ComplexArray) -> Result<ComplexArray> {
    let size = dims(a)[1];
    if a.real().size() == 0 {
        return Ok(a.clone());
    }
    if size <= BLOCK {
        return factored(a);
    }
    let padded = size.next_multiple_of(BLOCK);
    let rows = GlobalArray::arange(a.device(), padded, DType::I32)?.expand_dims([1])?;
    let trip = |trip: LoopIndex, [rest, factor]: [ComplexArray; 2]| {
        let start = (&trip * BLOCK)?;
        let columns = stretch(&rest, 2, &start, BLOCK)?;
        let corner = factored(&stretch(&columns, 1, &start, BLOCK)?)?;
        let is_below = rows.greater_equal((&start + BLOCK)?)?;
        let below = substituted(&corner, &columns.adjoint()?)?
            .adjoint()?
            .each(|part| is_below.select(part, 0))?;
        let factor = with_stretch(&factor, 2, &start, &with_stretch(&below, 1, &start, &corner)?)?;
        Ok([(&rest - &below.matmul(&below.adjoint()?)?)?, factor])
    };
    let a = completed(a, padded)?;
    let [_, factor] =
        a.device().fori_loop(0, padded / BLOCK, trip, [a.clone(), zeros(&a, a.shape())?])?;
    resized(&factor, size, size)
}

fn factored(a: &ComplexArray) -> Result<ComplexArray> {
    let dealing = Dealing::new(a, 1)?;
    dealing.gather_matrices(
        &a.device().tile_map(Step::Factor, [dealing.deal(&a.interleaved()?, false)?])?,
    )
}

/// From Murray, "Differentiation of the Cholesky decomposition" (2016).
fn pullback(l: &ComplexArray, g: &ComplexArray) -> Result<ComplexArray> {
    let halved = |x: &ComplexArray| x.each(|part| (part.tril(0)? + part.tril(-1)?)? * 0.5);
    let upper = l.adjoint()?;
    let inner = halved(&upper.matmul(&g.each(|part| part.tril(0))?)?)?;
    let outer =
        solved(&upper, &solved(&upper, &inner, Triangle::Upper)?.adjoint()?, Triangle::Upper)?;
    halved(&(&outer + &outer.adjoint()?)?)
}
