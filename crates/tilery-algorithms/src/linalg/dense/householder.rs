//! QR by Householder reflections, for the batches and complex matrices that `qr` doesn't take.

use tilery_global::{ComplexArray, GlobalArray, Keep, Numeric};
use tilery_runtime::{LoopIndex, library};
use tilery_tensor::{DType, Result};

use super::{Batch, dims, identities, resized, stretch, with_stretch, zeros};

/// [`qr`](crate::linalg::qr) of each matrix of `a`, which may be complex.
///
/// With `is_complete`, `q` is square. Fails unless `a` has two axes or more, of `f32` or `f64`.
#[track_caller]
pub fn batched_qr<A: Numeric>(a: &A, is_complete: bool) -> Result<(A, A)> {
    library("qr", || {
        let batch = Batch::of(a)?;
        let [q, r] = factored(&batch.matrices, is_complete)?;
        Ok((batch.restore(&q)?, batch.restore(&r)?))
    })
}

pub(super) fn factored(a: &ComplexArray, is_complete: bool) -> Result<[ComplexArray; 2]> {
    let [count, height, width] = dims(a);
    let rank = if is_complete { height } else { height.min(width) };
    if a.real().size() == 0 {
        return Ok([identities(a, [count, height, rank])?, zeros(a, &[count, rank, width])?]);
    }
    if let (1, [real]) = (count, &a.parts()[..]) {
        // Columns of zeros complete the basis.
        let (q, r) = crate::linalg::qr(
            &resized(&real.widened(), height, width.max(rank))?.real().index(0)?,
        )?;
        return Ok([
            q.released()?.expand_dims([0])?.into(),
            r.released()?.index((.., ..width))?.expand_dims([0])?.into(),
        ]);
    }
    let (device, steps, unit) = (a.device(), height.min(width), a.unit(&[1, 2])?);
    let rows = GlobalArray::arange(device, height, DType::I32)?.expand_dims([1])?;
    let eliminate = |k: LoopIndex, [r, vectors, scaled]: [ComplexArray; 3]| {
        let [vector, scale] = reflector(&stretch(&r, 2, &k, 1)?, &rows, &k)?;
        let own = (&vector * &scale)?;
        let r = (&r - &(&vector * &own.adjoint()?.matmul(&r)?)?)?;
        Ok([r, with_stretch(&vectors, 2, &k, &vector)?, with_stretch(&scaled, 2, &k, &own)?])
    };
    let none = zeros(a, &[count, height, steps])?;
    let [r, vectors, scaled] = device.fori_loop(
        0,
        steps,
        eliminate,
        [a.each(|part| part / &unit)?, none.clone(), none],
    )?;
    let multiply = |done: LoopIndex, q: ComplexArray| {
        let k = ((&done * -1)? + (steps - 1))?;
        &q - &(&stretch(&scaled, 2, &k, 1)?
            * &stretch(&vectors, 2, &k, 1)?.adjoint()?.matmul(&q)?)?
    };
    let q = device.fori_loop(0, steps, multiply, identities(a, [count, height, rank])?)?;
    Ok([q, resized(&r, rank, width)?.each(|part| part.triu(0)? * &unit)?])
}

/// LAPACK's `v` and `τ`, for which the adjoint of `I - τ v vᴴ` clears a column below row `k`.
fn reflector(
    column: &ComplexArray,
    rows: &GlobalArray,
    k: &LoopIndex,
) -> Result<[ComplexArray; 2]> {
    let from_pivot = column.each(|part| rows.greater_equal(k)?.select(part, 0))?;
    let unit = from_pivot.unit(&[1])?;
    let scaled = from_pivot.each(|part| part / &unit)?;
    let (head, tail) =
        (stretch(&scaled, 1, k, 1)?, scaled.each(|part| rows.greater(k)?.select(part, 0))?);
    let rest = (tail.abs_squared()?.sum(Keep(1))? + head.imag()?.square()?)?;
    let is_done = rest.equal(0)?;
    let size = (head.real().square()? + rest)?.sqrt()?.copysign(head.real())?;
    let size = ComplexArray::from(is_done.select(1, size)?);
    let divisor = (&head + &size)?;
    let unless_done = |x: ComplexArray| x.each(|part| is_done.select(0, part));
    let pivot = rows.equal(k)?.astype(unit.dtype())?;
    Ok([(&unless_done((&tail / &divisor)?)? + &pivot.into())?, unless_done((&divisor / &size)?)?])
}
