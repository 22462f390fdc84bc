//! The derivatives of the factorisations and products, as products of global arrays.
//!
//! The formulas are those of Seeger et al., "Auto-Differentiating Linear Algebra" (2017), and for a
//! wide `qr`, of Roberts and Roberts, "QR and LQ Decomposition Matrix Backpropagation" (2020).

use tilery_global::GlobalArray;
use tilery_ir::op::Op;
use tilery_tensor::{DType, Result};

use crate::differentiable::Cotangents;

pub(super) fn matmul(
    operands: &[GlobalArray],
    _: &[GlobalArray],
    g: Cotangents,
) -> Result<Cotangents> {
    let Some(g) = &g[0] else { return Ok(Vec::new()) };
    Ok(vec![Some(g.matmul(&operands[1].t())?), Some(operands[0].t().matmul(g)?)])
}

/// The leading square of `r` must have no zero on its diagonal.
pub(super) fn qr(
    operands: &[GlobalArray],
    results: &[GlobalArray],
    g: Cotangents,
) -> Result<Cotangents> {
    let (a, q, r) = (&operands[0], &results[0], &results[1]);
    let (dq, dr) = (or_zeros(&g[0], q)?, or_zeros(&g[1], r)?.triu(0)?);
    let size = r.shape()[0] as isize;
    if r.shape()[0] == r.shape()[1] {
        return Ok(vec![Some(square_qr(q, r, &dq, &dr)?)]);
    }
    // The columns beyond the square are just multiplied by `q.t()`.
    let [a, r, dr] = [a, r, &dr].map(|it| it.split_at([size], 1));
    let (a, r, dr) = (a?, r?, dr?);
    let left = square_qr(q, &r[0], &(dq + a[1].matmul(&dr[1].t())?)?, &dr[0])?;
    Ok(vec![Some(GlobalArray::concatenate([&left, &q.matmul(&dr[1])?], 1)?)])
}

fn square_qr(
    q: &GlobalArray,
    r: &GlobalArray,
    dq: &GlobalArray,
    dr: &GlobalArray,
) -> Result<GlobalArray> {
    let m = (r.matmul(&dr.t())? - dq.t().matmul(q)?)?;
    let symmetric = (m.tril(0)? + m.tril(-1)?.t())?;
    (q.matmul(&symmetric)? + dq)?.matmul(&triangular_inverse(r)?.t())
}

/// Each round joins the inverses of the diagonal blocks in pairs.
fn triangular_inverse(r: &GlobalArray) -> Result<GlobalArray> {
    let size = r.shape()[0];
    let columns = GlobalArray::arange(r.device(), size, DType::I32)?;
    // Its highest bit is the size of the largest blocks that part a row from a column.
    let apart = (columns.expand_dims([1])? ^ &columns)?;
    let mut inverse = (1.0 / r.diagonal(0, [0, 1])?)?.diag(0)?;
    for block in (0..).map(|round| 1usize << round).take_while(|&block| block < size) {
        let joins = GlobalArray::map(Op::Div, (&apart, block))?.equal(1)?.select(r, 0)?;
        inverse = (&inverse - inverse.matmul(&joins)?.matmul(&inverse)?)?;
    }
    Ok(inverse)
}

/// Only the lower triangle was read, so only that gets a gradient. The vectors have none where
/// eigenvalues repeat.
pub(super) fn eigh(
    _: &[GlobalArray],
    results: &[GlobalArray],
    g: Cotangents,
) -> Result<Cotangents> {
    let (values, vectors) = (&results[0], &results[1]);
    let mut inner = or_zeros(&g[0], values)?.diag(0)?;
    if let Some(d_vectors) = &g[1] {
        let columns = GlobalArray::arange(values.device(), values.size(), DType::I32)?;
        let is_diagonal = columns.expand_dims([1])?.equal(&columns)?;
        let gaps = is_diagonal.select(1, (values - values.expand_dims([1])?)?)?;
        inner = is_diagonal.select(inner, (vectors.t().matmul(d_vectors)? / gaps)?)?;
    }
    let full = vectors.matmul(&inner)?.matmul(&vectors.t())?;
    Ok(vec![Some((full.tril(0)? + full.t().tril(-1)?)?)])
}

fn or_zeros(cotangent: &Option<GlobalArray>, x: &GlobalArray) -> Result<GlobalArray> {
    cotangent.clone().map_or_else(|| GlobalArray::full(x.device(), x.shape(), 0, x.dtype()), Ok)
}
