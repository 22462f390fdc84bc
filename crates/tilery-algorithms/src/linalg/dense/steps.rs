//! The vertices, each of which works on a few small matrices.
//!
//! A shard of matrices has the axes batch, row, column and part, where a complex number has two
//! parts. Any values are safe, since a shard may be padding.

use num_complex::{Complex, ComplexFloat};
use rustfft::num_traits::{Float, NumCast, One, Zero};
use tilery_ir::{Shard, Signature, Vertex};
use tilery_machine::Prices;
use tilery_tensor::{DType, Element, Result, TensorType, error};

use crate::linalg::real::vectorized;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    /// Gaussian elimination of a block of columns, each of which is a row here.
    ///
    /// It takes the block, each row's place in the pivoted order, and the number of the first
    /// column. It gives the multipliers, the new places, the pivots' rows, the places that they
    /// came from, and the unit lower triangle of their multipliers.
    Eliminate,
    /// Forward substitution: from a lower triangle and right-hand sides to the solutions.
    Substitute,
    /// Cholesky's factor, in the lower triangle. It is NaN unless the matrix is positive definite.
    Factor,
    /// One sweep of Jacobi rotations on the inner products of some columns.
    ///
    /// It also takes their length, and gives the product of the rotations and whether there were any.
    Rotate,
}

/// A real or a complex float.
trait Scalar: ComplexFloat<Real: Element + bytemuck::Pod> + bytemuck::Pod + From<Self::Real> {}

impl Scalar for f32 {}
impl Scalar for f64 {}
impl Scalar for Complex<f32> {}
impl Scalar for Complex<f64> {}

impl Step {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Eliminate, Self::Substitute, Self::Factor, Self::Rotate]
            .into_iter()
            .find(|step| step.name() == name)
    }

    fn run_as<S: Scalar>(self, mut shard: Shard<'_>) -> Result<()> {
        let types = shard.operand_types();
        let &[count, rows, columns, _] = types[0].shape() else { unreachable!("it was checked") };
        let first: &mut [S] = bytemuck::cast_slice_mut(shard.output::<S::Real>(0)?);
        match self {
            Self::Eliminate => {
                let start = shard.input::<i32>(2)?[0];
                let [places, pivots, origins] =
                    [shard.output::<i32>(1)?, shard.output(2)?, shard.output(3)?];
                let corners: &mut [S] = bytemuck::cast_slice_mut(shard.output::<S::Real>(4)?);
                for at in 0..count {
                    let (panel, pivots) = (nth(first, at, count), nth(pivots, at, count));
                    vectorized(
                        #[inline(always)]
                        || {
                            eliminate(
                                panel,
                                nth(places, at, count),
                                start,
                                pivots,
                                nth(origins, at, count),
                            )
                        },
                    );
                    for (row, corner) in nth(corners, at, count).chunks_mut(rows).enumerate() {
                        (0..row).for_each(|column| {
                            corner[column] = panel[column * columns + pivots[row] as usize]
                        });
                        corner[row] = S::one();
                    }
                }
            }
            Self::Substitute => {
                let triangles: &[S] = bytemuck::cast_slice(shard.input::<S::Real>(1)?);
                for (at, triangle) in triangles.chunks(rows * rows).enumerate() {
                    vectorized(
                        #[inline(always)]
                        || substitute(triangle, nth(first, at, count), columns),
                    );
                }
            }
            Self::Factor => first.chunks_mut(rows * rows).for_each(|matrix| factor(matrix, rows)),
            Self::Rotate => {
                let len = <S::Real as NumCast>::from(shard.input::<i32>(1)?[0].max(16))
                    .expect("it is a float");
                let tolerance = Float::sqrt(len) * <S::Real as Float>::epsilon();
                let rotations: &mut [S] = bytemuck::cast_slice_mut(shard.output::<S::Real>(1)?);
                for (at, has_turned) in shard.output::<bool>(2)?.iter_mut().enumerate() {
                    *has_turned =
                        rotate(nth(first, at, count), nth(rotations, at, count), rows, tolerance);
                }
            }
        }
        Ok(())
    }
}

impl Vertex for Step {
    fn name(&self) -> &str {
        match self {
            Self::Eliminate => "dense.eliminate",
            Self::Substitute => "dense.substitute",
            Self::Factor => "dense.factor",
            Self::Rotate => "dense.rotate",
        }
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        let misfit = || error!(Type, "`{}` can't take {operands:?}", self.name());
        let (first, rest) = operands.split_first().ok_or_else(misfit)?;
        let (
            dtype @ (DType::F32 | DType::F64),
            &[count, rows @ 1..=usize::MAX, columns @ 1..=usize::MAX, parts @ (1 | 2)],
        ) = (first.dtype(), first.shape())
        else {
            return Err(misfit());
        };
        let (integers, square) = (
            |shape: &[usize]| TensorType::new(DType::I32, shape),
            TensorType::new(dtype, [count, rows, rows, parts])?,
        );
        let signature = Signature::new().in_place(0);
        // The multiply-adds for each element of the first operand.
        let (signature, each) = match self {
            Self::Eliminate if *rest == [integers(&[count, columns])?, integers(&[])?] => {
                let pivots = integers(&[count, rows])?;
                (
                    signature.in_place(1).output(pivots.clone()).output(pivots).output(square),
                    rows / 2 + 4,
                )
            }
            Self::Substitute if *rest == [square.clone()] => (signature, rows / 2 + 1),
            Self::Factor if rest.is_empty() && rows == columns => (signature, rows / 6 + 1),
            Self::Rotate if *rest == [integers(&[])?] && rows == columns => {
                (signature.output(square).output(TensorType::new(DType::Bool, [count])?), 6 * rows)
            }
            _ => return Err(misfit()),
        };
        let instructions =
            (first.size() as u64).saturating_mul((each * parts) as u64 * Prices::slowdown(dtype));
        Ok(signature.workers(6).instructions(instructions).assumed())
    }

    fn run(&self, shard: Shard<'_>) -> Result<()> {
        let first = &shard.operand_types()[0];
        match (first.dtype(), first.shape()[3]) {
            (DType::F32, 1) => self.run_as::<f32>(shard),
            (DType::F32, _) => self.run_as::<Complex<f32>>(shard),
            (_, 1) => self.run_as::<f64>(shard),
            _ => self.run_as::<Complex<f64>>(shard),
        }
    }
}

/// Part `at` of `count`.
#[inline(always)]
fn nth<T>(all: &mut [T], at: usize, count: usize) -> &mut [T] {
    let len = all.len() / count;
    &mut all[at * len..][..len]
}

#[inline(always)]
fn subtract_scaled<S: Scalar>(y: &mut [S], factor: S, x: &[S]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y = *y - factor * x);
}

/// Scales first, so that the square of a complex divisor can't overflow.
#[inline(always)]
fn divided<S: Scalar>(x: S, by: S) -> S {
    if size_of::<S>() == size_of::<S::Real>() {
        return x / by;
    }
    let unit: S = Float::recip(by.l1_norm()).into();
    x * unit / (by * unit)
}

/// No row moves: only its place changes. The pivots are LAPACK's, ties included.
#[inline(always)]
fn eliminate<S: Scalar>(
    panel: &mut [S],
    places: &mut [i32],
    start: i32,
    pivots: &mut [i32],
    origins: &mut [i32],
) {
    let height = places.len();
    for done in 0..pivots.len() {
        let step = start.saturating_add(done as i32);
        let (column, later) = panel[done * height..].split_at_mut(height);
        let Some(due) = places.iter().position(|&place| place == step) else {
            column.fill(S::zero());
            continue;
        };
        let (mut best, mut most) = (due, column[due].l1_norm());
        for (row, (entry, &place)) in column.iter().zip(&*places).enumerate() {
            let size = entry.l1_norm();
            if place > step && (size > most || (size == most && place < places[best])) {
                (best, most) = (row, size);
            }
        }
        (pivots[done], origins[done]) = (best as i32, places[best]);
        places.swap(best, due);
        let pivot = if most.is_zero() { S::one() } else { column[best] };
        for (entry, &place) in column.iter_mut().zip(&*places) {
            *entry = if place > step { divided(*entry, pivot) } else { S::zero() };
        }
        later.chunks_mut(height).for_each(|other| subtract_scaled(other, other[best], column));
    }
}

#[inline(always)]
fn substitute<S: Scalar>(triangle: &[S], sides: &mut [S], width: usize) {
    for (row, factors) in triangle.chunks(sides.len() / width).enumerate() {
        let (solved, rest) = sides.split_at_mut(row * width);
        let own = &mut rest[..width];
        solved
            .chunks(width)
            .zip(factors)
            .for_each(|(earlier, &factor)| subtract_scaled(own, factor, earlier));
        own.iter_mut().for_each(|entry| *entry = divided(*entry, factors[row]));
    }
}

fn factor<S: Scalar>(matrix: &mut [S], size: usize) {
    for row in 0..size {
        for column in 0..=row {
            let terms =
                (0..column).map(|at| matrix[row * size + at] * matrix[column * size + at].conj());
            let rest = terms.fold(matrix[row * size + column], |rest, term| rest - term);
            matrix[row * size + column] = match column == row {
                true if rest.re() > Zero::zero() => Float::sqrt(rest.re()).into(),
                true => <S::Real as Float>::nan().into(),
                false => divided(rest, matrix[column * size + column]),
            };
        }
        matrix[row * size..][row + 1..size].fill(S::zero());
    }
}

/// Turns `gram` into `Jᴴ gram J`, and fills `rotations` with the transpose of `J`.
///
/// The columns' largest entry was scaled to 1, so one that is far below rounding counts as zero.
fn rotate<S: Scalar>(gram: &mut [S], rotations: &mut [S], size: usize, tolerance: S::Real) -> bool {
    let (one, negligible) =
        (<S::Real as One>::one(), Float::powi(<S::Real as Float>::epsilon(), 4));
    (0..size).for_each(|at| rotations[at * size + at] = S::one());
    let mut has_turned = false;
    for (p, q) in (0..size).flat_map(|p| (p + 1..size).map(move |q| (p, q))) {
        let (first, second, shared) =
            (gram[p * size + p].re(), gram[q * size + q].re(), gram[p * size + q]);
        let overlap = shared.abs();
        let is_worth_it = first > negligible
            && second > negligible
            && overlap > tolerance * Float::sqrt(first) * Float::sqrt(second);
        if !is_worth_it {
            continue;
        }
        has_turned = true;
        let cotangent = (second - first) / (overlap + overlap);
        let tangent = Float::copysign(
            Float::recip(Float::abs(cotangent) + Float::hypot(cotangent, one)),
            cotangent,
        );
        let cos = Float::recip(Float::hypot(tangent, one));
        let (sin, cos): (S, S) = (shared * (tangent * cos / overlap).into(), cos.into());
        let turn = |all: &mut [S], [a, b]: [usize; 2], sin: S| {
            (all[a], all[b]) = (cos * all[a] - sin.conj() * all[b], sin * all[a] + cos * all[b]);
        };
        (0..size).for_each(|at| turn(gram, [at * size + p, at * size + q], sin));
        (0..size).for_each(|at| turn(gram, [p * size + at, q * size + at], sin.conj()));
        (0..size).for_each(|at| turn(rotations, [p * size + at, q * size + at], sin));
    }
    has_turned
}
