//! Triangular systems, by substitution.

use tilery_global::{ComplexArray, GlobalArray, Numeric};
use tilery_runtime::library;
use tilery_tensor::Result;

use super::{Batch, Elimination, Panels, dims};
use crate::differentiable::differentiable_parts;

/// The part of a matrix that [`solve_triangular`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    /// The diagonal, and what is below it.
    Lower,
    /// The diagonal, and what is above it.
    Upper,
    /// What is below the diagonal, which is taken to be ones.
    UnitLower,
    /// What is above the diagonal, which is taken to be ones.
    UnitUpper,
}

impl Triangle {
    fn is_upper(self) -> bool {
        matches!(self, Self::Upper | Self::UnitUpper)
    }

    fn is_unit(self) -> bool {
        matches!(self, Self::UnitLower | Self::UnitUpper)
    }

    pub(super) fn transposed(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
            Self::UnitLower => Self::UnitUpper,
            Self::UnitUpper => Self::UnitLower,
        }
    }

    /// `a`, with zeros for what is not read.
    fn of(self, a: &ComplexArray) -> Result<ComplexArray> {
        let skipped = isize::from(self.is_unit());
        a.each(|part| if self.is_upper() { part.triu(skipped) } else { part.tril(-skipped) })
    }
}

/// `x` with `a x = b`, where only a triangle of `a` is read. Axes before the last two are a batch.
///
/// A zero on the diagonal gives infinities or NaNs. Fails as [`solve`](super::solve) does.
#[track_caller]
pub fn solve_triangular<A: Numeric>(a: &A, b: &A, triangle: Triangle) -> Result<A> {
    library("solve_triangular", || {
        let [a, b] = Batch::of_system(a, b)?;
        b.restore(&solved(&a.matrices, &b.matrices, triangle)?)
    })
}

pub(super) fn solved(
    a: &ComplexArray,
    b: &ComplexArray,
    triangle: Triangle,
) -> Result<ComplexArray> {
    let work = |operands: &[ComplexArray]| {
        let (mut a, b) = (triangle.of(&operands[0])?, &operands[1]);
        if b.real().size() == 0 {
            return Ok(vec![b.clone()]);
        }
        if triangle.is_unit() {
            a = (&a
                + &GlobalArray::eye(a.device(), [dims(&a)[1]; 2], 0, a.real().dtype())?.into())?;
        }
        // A lower triangle is an upper one, read backwards.
        let turned = |x: &ComplexArray, axes: &[isize]| {
            x.each(|part| part.flip(if triangle.is_upper() { &[] } else { axes }))
        };
        let mut sides = Panels::of_sides(&turned(b, &[1])?)?;
        sides.substitute(&Panels::of_matrices(&turned(&a, &[1, 2])?)?, Elimination::Backward)?;
        Ok(vec![turned(&sides.matrices()?, &[1])?])
    };
    let results = differentiable_parts("solve_triangular", &[a, b], work, move |operands, x, g| {
        let Some(g) = &g[0] else { return Ok(Vec::new()) };
        let of_b = solved(&operands[0].adjoint()?, g, triangle.transposed())?;
        Ok(vec![(-&triangle.of(&of_b.matmul(&x[0].adjoint()?)?)?)?, of_b])
    });
    Ok(results?.remove(0))
}
