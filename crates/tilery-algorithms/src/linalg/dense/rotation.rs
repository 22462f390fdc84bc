//! The vertex of Jacobi's method.

use num_complex::Complex;
use rustfft::num_traits::{Float, NumCast, One};
use tilery_ir::{Shard, Signature, Vertex};
use tilery_machine::Prices;
use tilery_tensor::{DType, Result, TensorType, error};

use super::scalar::{Scalar, nth};

/// One sweep of rotations on the inner products of some columns.
///
/// Its shard has the axes batch, row, column and part, where a complex number has two parts. It also
/// takes the columns' length, and gives the product of the rotations and whether there were any.
/// Any values are safe, since a shard may be padding.
#[derive(Clone, Copy)]
pub(crate) struct Rotate;

impl Vertex for Rotate {
    fn name(&self) -> &str {
        "dense.rotate"
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        let misfit = || error!(Type, "`{}` can't take {operands:?}", self.name());
        let [gram, len] = operands else { return Err(misfit()) };
        let (dtype @ (DType::F32 | DType::F64), &[count, rows, columns, parts @ (1 | 2)]) =
            (gram.dtype(), gram.shape())
        else {
            return Err(misfit());
        };
        if rows == 0 || rows != columns || *len != TensorType::new(DType::I32, [0; 0])? {
            return Err(misfit());
        }
        let each = (6 * rows * parts) as u64 * Prices::slowdown(dtype);
        let signature = Signature::new()
            .in_place(0)
            .output(gram.clone())
            .output(TensorType::new(DType::Bool, [count])?);
        Ok(signature.workers(6).instructions((gram.size() as u64).saturating_mul(each)).assumed())
    }

    fn run(&self, shard: Shard<'_>) -> Result<()> {
        let gram = &shard.operand_types()[0];
        match (gram.dtype(), gram.shape()[3]) {
            (DType::F32, 1) => sweep::<f32>(shard),
            (DType::F32, _) => sweep::<Complex<f32>>(shard),
            (_, 1) => sweep::<f64>(shard),
            _ => sweep::<Complex<f64>>(shard),
        }
    }
}

fn sweep<S: Scalar>(mut shard: Shard<'_>) -> Result<()> {
    let &[count, rows, ..] = shard.operand_types()[0].shape() else {
        unreachable!("it was checked")
    };
    let len = <S::Real as NumCast>::from(shard.input::<i32>(1)?[0].max(16)).expect("it is a float");
    let tolerance = Float::sqrt(len) * <S::Real as Float>::epsilon();
    let grams: &mut [S] = bytemuck::cast_slice_mut(shard.output::<S::Real>(0)?);
    let rotations: &mut [S] = bytemuck::cast_slice_mut(shard.output::<S::Real>(1)?);
    for (at, has_turned) in shard.output::<bool>(2)?.iter_mut().enumerate() {
        *has_turned = rotate(nth(grams, at, count), nth(rotations, at, count), rows, tolerance);
    }
    Ok(())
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
