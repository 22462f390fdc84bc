//! Sums of products of two arrays. The loops run over the batch, the rows, the columns and the
//! inner axes.

use tilery_collectives::Reduction;
use tilery_ir::op::{DotDimensions, Op, resolve_axis};
use tilery_tensor::{DType, Result};

use super::accumulator;
use crate::GlobalArray;
use crate::plan::{Fold, InTime, LoopBlock, Read, ShardingRule};

pub(super) fn contract(
    lhs: &GlobalArray,
    rhs: &GlobalArray,
    roles: &DotDimensions,
) -> Result<GlobalArray> {
    let (device, dtype) = (lhs.device(), lhs.dtype());
    let (batch, inner) = (roles.lhs_batch.len(), roles.lhs_contracting.len());
    let first_column = lhs.ndim() - inner;
    let first_inner = first_column + rhs.ndim() - batch - inner;
    let mut lens = vec![0; first_inner + inner];
    let mut read = |array: &GlobalArray, batch: &[isize], inner: &[isize], first_free: usize| {
        let mut free = first_free..;
        let loops = (0..array.ndim()).map(|axis| {
            let among =
                |axes: &[isize]| axes.iter().position(|&it| resolve_axis(it, array.ndim()) == axis);
            let along = among(batch).or(among(inner).map(|at| first_inner + at));
            along.or_else(|| free.next()).inspect(|&along| lens[along] = array.shape()[axis])
        });
        Read::new(array, loops).filled(0)
    };
    let reads = vec![
        read(lhs, &roles.lhs_batch, &roles.lhs_contracting, batch),
        read(rhs, &roles.rhs_batch, &roles.rhs_contracting, first_column),
    ];

    let dot = |result| Op::DotGeneral {
        dimension_numbers: roles.clone(),
        preferred_element_type: Some(result),
    };
    // The sum of bools is their or.
    let op = if dtype == DType::Bool { Reduction::Max } else { Reduction::Sum };
    let (partial, priced) = (accumulator(dtype), dot(dtype));
    let fold = Some(Fold { loops: inner, op, partial, in_time: InTime::Any });
    let cost = |block: &LoopBlock| block.op(&priced);
    ShardingRule { device, lens, reads, dtype, fold, cost: Some(&cost) }.run(
        |partitioning, blocks| {
            device.tile_map(dot(if partitioning.is_partial() { partial } else { dtype }), blocks)
        },
    )
}
