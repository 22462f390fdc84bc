//! Singular values and eigenvalues, by one-sided Jacobi rotations of blocks of columns.
//!
//! The columns are rotated until they are orthogonal. Their lengths are then the singular values,
//! and the product of the rotations is `v`. Blocks meet in pairs, as players do in a tournament.

use tilery_global::{ComplexArray, GlobalArray, Keep, Numeric};
use tilery_runtime::{LoopIndex, Supplied, TileShardedArray, library};
use tilery_tensor::{DType, Result, ensure};

use super::{
    BLOCK, Batch, Dealing, Rotate, dims, householder, identities, resized, rows_at, transposed,
    zeros,
};
use crate::differentiable::differentiable_parts;

/// Far more than convergence takes, which is about ten.
const MOST_SWEEPS: i32 = 60;

/// What [`svd`] found: `a = u diag(values) vh`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Svd<A> {
    /// The left singular vectors, as columns.
    pub u: A,
    /// The singular values, descending.
    pub values: GlobalArray,
    /// The conjugates of the right singular vectors, as rows.
    pub vh: A,
}

/// The singular value decomposition of each matrix of `a`. With `is_complete`, both bases are square.
///
/// Fails unless `a` has two axes or more, of `f32` or `f64`. Only the values have a gradient.
#[track_caller]
pub fn svd<A: Numeric>(a: &A, is_complete: bool) -> Result<Svd<A>> {
    library("svd", || {
        let batch = Batch::of(a)?;
        let work = |a: &[ComplexArray]| Ok(decomposed(&a[0], is_complete)?.into());
        let results = differentiable_parts("svd", &[&batch.matrices], work, |_, results, g| {
            ensure!(g[0].is_none() && g[2].is_none(), Unsupported, "singular vectors have no gradient here";
                "use the values alone, or eigh");
            g[1].iter().map(|g| recomposed(&results[0], g, &results[2])).collect()
        })?;
        Ok(Svd {
            u: batch.restore(&results[0])?,
            values: batch.restore(&results[1])?,
            vh: batch.restore(&results[2])?,
        })
    })
}

/// The values of [`svd`], for less work.
#[track_caller]
pub fn singular_values(a: &impl Numeric) -> Result<GlobalArray> {
    library("singular_values", || {
        let batch = Batch::of(a)?;
        let work = |a: &[ComplexArray]| {
            let [count, height, width] = dims(&a[0]);
            if a[0].real().size() == 0 {
                return Ok(vec![zeros(&a[0].real().widened(), &[count, height.min(width)])?]);
            }
            let vectors = if height < width { a[0].clone() } else { transposed(&a[0])? };
            Ok(vec![lengths(&orthogonalised(vec![vectors])?[0])?.sort(1)?.flip(1)?.into()])
        };
        let results =
            differentiable_parts("singular_values", &[&batch.matrices], work, |a, _, g| {
                let [u, _, vh] = decomposed(&a[0], false)?;
                g.iter().flatten().map(|g| recomposed(&u, g, &vh)).collect()
            });
        batch.restore(&results?[0])
    })
}

/// The pseudo-inverse of each matrix. Singular values up to `cutoff` times the largest count as 0.
#[track_caller]
pub fn pinv<A: Numeric>(a: &A, cutoff: &GlobalArray) -> Result<A> {
    library("pinv", || {
        let Svd { u, values, vh } = svd(&a.widened(), false)?;
        let largest = values
            .index((tilery_global::Key::Ellipsis, ..values.shape()[values.ndim() - 1].min(1)))?;
        let least = (cutoff.astype(values.dtype())?.expand_dims([-1])? * largest)?;
        let inverses = values.greater(least)?.select(values.reciprocal()?, 0)?.expand_dims([-1])?;
        vh.adjoint()?.matmul(&u.adjoint()?.each(|part| part * &inverses)?).map(A::narrowed)
    })
}

/// [`eigh`](crate::linalg::eigh) of each matrix of `a`, which may be complex.
#[track_caller]
pub fn batched_eigh<A: Numeric>(a: &A) -> Result<(GlobalArray, A)> {
    library("eigh", || {
        let batch = Batch::of_squares(a)?;
        let (a, [count, size, _]) = (&batch.matrices, dims(&batch.matrices));
        let (values, vectors): (GlobalArray, ComplexArray) = match &a.parts()[..] {
            _ if a.real().size() == 0 => {
                (GlobalArray::full(a.device(), [count, size], 0, a.real().dtype())?, a.clone())
            }
            [real] if count == 1 => {
                let (values, vectors) = crate::linalg::eigh(&real.index(0)?)?;
                (values.released()?.expand_dims([0])?, vectors.released()?.expand_dims([0])?.into())
            }
            _ => hermitian(a)?,
        };
        Ok((batch.restore(&values)?, batch.restore(&vectors)?))
    })
}

/// A shift makes the matrix positive definite, and its singular vectors are then its eigenvectors.
fn hermitian(a: &ComplexArray) -> Result<(GlobalArray, ComplexArray)> {
    let below = a.each(|part| part.tril(-1))?;
    let diagonal = (a.real().tril(0)? - below.real())?;
    let whole = (&(&below + &below.adjoint()?)? + &diagonal.into())?;
    let unit = whole.unit(&[1, 2])?;
    let (scaled, identity) = (whole.each(|part| part / &unit)?, identities(a, dims(a))?);
    let shift = (scaled.abs()?.sum(Keep(2))?.max(Keep(1))? * 1.5)?;
    let shifted = (&scaled + &identity.each(|part| part * &shift)?)?;
    let vectors = orthogonalised(vec![transposed(&shifted)?, identity])?.remove(1);
    let images = vectors.matmul(&transposed(&scaled)?)?;
    let values = ((&vectors.conj()? * &images)?.real() * unit)?.sum(2)?;
    Ok((values.sort(1)?, transposed(&rows_at(&vectors, &values.argsort(1)?)?)?))
}

fn recomposed(u: &ComplexArray, values: &ComplexArray, vh: &ComplexArray) -> Result<ComplexArray> {
    let (rank, scales) = (values.shape()[1], values.real().expand_dims([1])?);
    resized(u, dims(u)[1], rank)?.each(|part| part * &scales)?.matmul(&resized(
        vh,
        rank,
        dims(vh)[2],
    )?)
}

/// `u`, the values and `vh`.
fn decomposed(a: &ComplexArray, is_complete: bool) -> Result<[ComplexArray; 3]> {
    let [count, height, width] = dims(a);
    if height < width {
        let [v, values, uh] = decomposed(&a.adjoint()?, is_complete)?;
        return Ok([uh.adjoint()?, values, v.adjoint()?]);
    }
    let (identity, rank) =
        (identities(a, [count, width, width])?, if is_complete { height } else { width });
    if a.real().size() == 0 {
        return Ok([
            identities(a, [count, height, rank])?,
            zeros(&a.real().widened(), &[count, width])?,
            identity,
        ]);
    }
    let turned = orthogonalised(vec![transposed(a)?, identity])?;
    let sizes = lengths(&turned[0])?;
    let order = (-&sizes)?.argsort(1)?;
    // QR normalises the columns, and finds others in place of those that are zero.
    let [q, r] = householder::factored(&transposed(&rows_at(&turned[0], &order)?)?, is_complete)?;
    let is_flipped = r.real().diagonal(0, [1, 2])?.less(0)?.expand_dims([2])?;
    let vh = rows_at(&turned[1], &order)?.conj()?.each(|part| is_flipped.select((-part)?, part))?;
    Ok([q, sizes.take_along_axis(&order, 1)?.into(), vh])
}

fn lengths(rows: &ComplexArray) -> Result<GlobalArray> {
    let unit = rows.unit(&[2])?;
    rows.each(|part| part / &unit)?.abs_squared()?.sum(2)?.sqrt()? * unit.squeeze(2)?
}

/// Rotates the rows of all the arrays alike, until those of the first are orthogonal.
fn orthogonalised(mut arrays: Vec<ComplexArray>) -> Result<Vec<ComplexArray>> {
    let (device, [count, rows, len]) = (arrays[0].device().clone(), dims(&arrays[0]));
    // A tile may come to hold a few pairs' rows whole.
    let row_bytes = len.max(rows) * arrays[0].real().dtype().width();
    let most = (device.spec().tile_bytes() as usize / 4 / row_bytes).clamp(BLOCK / 4, BLOCK);
    let (pairs, unit) = (rows.div_ceil(most / 2 * 2), arrays[0].unit(&[1, 2])?);
    let width = if pairs == 1 { rows } else { rows.div_ceil(2 * pairs) * 2 };
    arrays[0] = arrays[0].each(|part| part / &unit)?;
    let paired = arrays.iter().map(|x| {
        resized(x, pairs * width, dims(x)[2])?
            .each(|part| part.reshape([count * pairs, width, dims(x)[2]]))
    });
    let paired = paired.collect::<Result<Vec<_>>>()?;

    let round = |_: LoopIndex, (arrays, turned): (Vec<ComplexArray>, GlobalArray)| {
        let gram = arrays[0].conj()?.matmul(&transposed(&arrays[0])?)?;
        let dealing = Dealing::new(&gram, 1)?;
        let len = tilery_runtime::Value::everywhere(
            &device,
            tilery_tensor::Number::from(len.min(1 << 30)).to_tensor(DType::I32)?,
        );
        let operands = [dealing.deal(&gram.interleaved()?)?, Supplied::Value(len)];
        let [_, rotations, has_turned]: [TileShardedArray; 3] =
            device.tile_map_many(Rotate, operands)?;
        let rotations = dealing.gather_matrices(&rotations)?;
        let arrays = arrays.iter().map(|x| rotations.matmul(x)?.each(|part| reseated(part, pairs)));
        Ok((arrays.collect::<Result<Vec<_>>>()?, (turned | dealing.gather(&has_turned)?)?))
    };
    let flags = |value: bool| GlobalArray::full(&device, [count * pairs], value, DType::Bool);
    let (turned, ..) = device.while_loop(
        |(_, turned, sweeps): &(Vec<ComplexArray>, GlobalArray, GlobalArray)| {
            turned.any(0)? & sweeps.less(MOST_SWEEPS)?
        },
        |(arrays, _, sweeps)| {
            let (arrays, turned) =
                device.fori_loop(0, 2 * pairs - 1, round, (arrays, flags(false)?))?;
            Ok((arrays, turned, (sweeps + 1)?))
        },
        (paired, flags(true)?, GlobalArray::full(&device, [], 0, DType::I32)?),
    )?;
    let whole = turned.iter().map(|x| {
        resized(&x.each(|part| part.reshape([count, pairs * width, dims(x)[2]]))?, rows, dims(x)[2])
    });
    let mut whole = whole.collect::<Result<Vec<_>>>()?;
    whole[0] = whole[0].each(|part| part * &unit)?;
    Ok(whole)
}

/// Each pair has two blocks. One block stays, and the others move one seat round the table, so
/// that in a sweep all meet, and end where they began.
fn reseated(x: &GlobalArray, pairs: usize) -> Result<GlobalArray> {
    if pairs == 1 {
        return Ok(x.clone());
    }
    let seats = x.reshape([x.shape()[0] / pairs, pairs, 2, x.shape()[1] / 2, x.shape()[2]])?;
    let side =
        |range: std::ops::Range<usize>, side: usize| seats.index((.., range, side..side + 1));
    let first =
        GlobalArray::concatenate([&side(0..1, 0)?, &side(0..1, 1)?, &side(1..pairs - 1, 0)?], 1)?;
    let second = GlobalArray::concatenate([&side(1..pairs, 1)?, &side(pairs - 1..pairs, 0)?], 1)?;
    GlobalArray::concatenate([&first, &second], 2)?.reshape(x.shape())
}
