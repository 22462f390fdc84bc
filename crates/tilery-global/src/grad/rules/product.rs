//! The derivative of a product is a product with the other operand.

use tilery_ir::op::{DotDimensions, Op};
use tilery_tensor::Result;

use super::{other_axes, resolved};
use crate::axes::signed;
use crate::grad::array::Array;

/// The axes of one operand, by their roles.
struct Roles {
    batch: Vec<usize>,
    free: Vec<usize>,
    contracting: Vec<usize>,
}

impl Roles {
    fn new(x: &Array, batch: &[isize], contracting: &[isize]) -> Self {
        let (batch, contracting) = (resolved(batch, x), resolved(contracting, x));
        Self { free: other_axes(x, &[&batch[..], &contracting].concat()), batch, contracting }
    }

    /// Its contracting axes, in the order in which the other operand has their partners.
    fn contracting_as(&self, other: &Self) -> Vec<usize> {
        let mut pairs: Vec<_> = other.contracting.iter().zip(&self.contracting).collect();
        pairs.sort_unstable();
        pairs.into_iter().map(|(_, &own)| own).collect()
    }
}

/// The order of the factors is chosen so that a matrix product needs no transposition.
pub(super) fn dot(
    roles: &DotDimensions,
    operands: &[Array],
    g: &Array,
    position: usize,
) -> Result<Array> {
    let lhs = Roles::new(&operands[0], &roles.lhs_batch, &roles.lhs_contracting);
    let rhs = Roles::new(&operands[1], &roles.rhs_batch, &roles.rhs_contracting);
    let other = operands[1 - position].astype(g.dtype())?;
    let (rows, columns) = (lhs.batch.len(), lhs.batch.len() + lhs.free.len());
    let axes = |range: std::ops::Range<usize>| range.collect::<Vec<_>>();
    let (product, order) = match position {
        0 => (
            contract(
                [g, &other],
                [&axes(0..rows), &rhs.batch],
                [&axes(columns..g.ndim()), &rhs.free],
            )?,
            [lhs.batch.clone(), lhs.free.clone(), lhs.contracting_as(&rhs)],
        ),
        _ => (
            contract([&other, g], [&lhs.batch, &axes(0..rows)], [&lhs.free, &axes(rows..columns)])?,
            [rhs.batch.clone(), rhs.contracting_as(&lhs), rhs.free.clone()],
        ),
    };
    product.unpermute(&order.concat())?.astype(operands[position].dtype())
}

pub(super) fn contract(
    factors: [&Array; 2],
    batch: [&[usize]; 2],
    contracting: [&[usize]; 2],
) -> Result<Array> {
    let [[lhs_batch, rhs_batch], [lhs_contracting, rhs_contracting]] =
        [batch, contracting].map(|pair| pair.map(|axes| signed(axes.iter().copied())));
    let roles = DotDimensions { lhs_contracting, rhs_contracting, lhs_batch, rhs_batch };
    factors[0].run(Op::dot_general(roles), &factors)
}
