//! Triangular systems, by substitution one block of rows at a time.

use tilery_global::{ComplexArray, GlobalArray, Numeric};
use tilery_runtime::{LoopIndex, library};
use tilery_tensor::Result;

use super::{BLOCK, Batch, Dealing, Step, completed, dims, resized, stretch, with_stretch, zeros};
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
        if triangle.is_unit() {
            a = (&a
                + &GlobalArray::eye(a.device(), [dims(&a)[1]; 2], 0, a.real().dtype())?.into())?;
        }
        // An upper triangle is a lower one, read backwards.
        let backwards = |x: &ComplexArray, axes: &[isize]| {
            x.each(|part| part.flip(if triangle.is_upper() { axes } else { &[] }))
        };
        Ok(vec![backwards(&forwards(&backwards(&a, &[1, 2])?, &backwards(b, &[1])?)?, &[1])?])
    };
    let results = differentiable_parts("solve_triangular", &[a, b], work, move |operands, x, g| {
        let Some(g) = &g[0] else { return Ok(Vec::new()) };
        let of_b = solved(&operands[0].adjoint()?, g, triangle.transposed())?;
        Ok(vec![(-&triangle.of(&of_b.matmul(&x[0].adjoint()?)?)?)?, of_b])
    });
    Ok(results?.remove(0))
}

fn forwards(lower: &ComplexArray, b: &ComplexArray) -> Result<ComplexArray> {
    let [_, size, sides] = dims(b);
    if b.real().size() == 0 {
        return Ok(b.clone());
    }
    if size <= BLOCK {
        return substituted(lower, b);
    }
    let padded = size.next_multiple_of(BLOCK);
    let (lower, b) =
        (completed(lower, padded)?.each(GlobalArray::settled)?, resized(b, padded, sides)?);
    let trip = |trip: LoopIndex, [rest, solutions]: [ComplexArray; 2]| {
        let start = (&trip * BLOCK)?;
        let columns = stretch(&lower, 2, &start, BLOCK)?;
        let found =
            substituted(&stretch(&columns, 1, &start, BLOCK)?, &stretch(&rest, 1, &start, BLOCK)?)?;
        Ok([(&rest - &columns.matmul(&found)?)?, with_stretch(&solutions, 1, &start, &found)?])
    };
    let [_, solutions] =
        b.device().fori_loop(0, padded / BLOCK, trip, [b.clone(), zeros(&b, b.shape())?])?;
    resized(&solutions, size, sides)
}

/// For a triangle that fits on a tile. The right-hand sides are dealt over several.
pub(super) fn substituted(lower: &ComplexArray, b: &ComplexArray) -> Result<ComplexArray> {
    let (dealing, sides) = (Dealing::new(b, dims(b)[2])?, b.interleaved()?);
    let operands = [dealing.deal(&sides, true)?, dealing.deal(&lower.interleaved()?, false)?];
    let blocks = b.device().tile_map(Step::Substitute, operands)?;
    ComplexArray::from_interleaved(
        &GlobalArray::from_shards(&blocks, &dealing.layout(true)?, sides.shape())?.released()?,
    )
}
