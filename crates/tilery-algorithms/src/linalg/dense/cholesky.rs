//! Cholesky's factorisation.

use tilery_global::{ComplexArray, Numeric};
use tilery_runtime::library;
use tilery_tensor::Result;

use super::triangular::solved;
use super::{Batch, Panels, Triangle};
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
            |a| Ok(vec![factored(&a[0])?]),
            |_, l, g| g.iter().flatten().map(|g| pullback(&l[0], g)).collect(),
        );
        batch.restore(&results?[0])
    })
}

fn factored(a: &ComplexArray) -> Result<ComplexArray> {
    if a.real().size() == 0 {
        return Ok(a.clone());
    }
    let mut panels = Panels::of_matrices(a)?;
    panels.take_roots()?;
    panels.matrices()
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
