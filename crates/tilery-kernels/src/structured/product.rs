//! `dot_general`, as a batch of matrix products, and the Givens rotation.

use std::ops::{Add, Mul, Sub};

use tilery_ir::op::DotDimensions;
use tilery_tensor::{DType, TensorType};

use super::layout::Rearrangement;
use super::matrix::{Entry, Product, entry_dtype, panel_bytes, with_entry};
use super::plan::carve;
use super::{Plan, Types, resolve_axes};
use crate::SimdLevel;
use crate::value::{Value, cast, cast_mut};

/// The result of a product that has no terms.
pub fn zeros() -> Plan {
    Plan::new(|call| call.outputs[0].fill(0))
}

pub fn dot(types: Types<'_>, roles: &DotDimensions) -> Plan {
    // A count of true products is not zero exactly when one of them is true.
    let dtype =
        if types.result.dtype() == DType::Bool { DType::F32 } else { entry_dtype(types.working()) };
    let [lhs, rhs] = [0, 1].map(|position| types.operands[position].with_dtype(dtype));
    let [lhs_batch, lhs_summed, lhs_free] = split(&lhs, &roles.lhs_batch, &roles.lhs_contracting);
    let [rhs_batch, rhs_summed, rhs_free] = split(&rhs, &roles.rhs_batch, &roles.rhs_contracting);
    let size = |x: &TensorType, axes: &[usize]| axes.iter().map(|&axis| x.shape()[axis]).product();
    let sides = [size(&lhs, &lhs_free), size(&lhs, &lhs_summed), size(&rhs, &rhs_free)];
    if sides[1] == 0 {
        return zeros();
    }
    let plan = with_entry!(dtype, T => products::<T>(types.level, sides))
        .reading_rearranged(
            0,
            Rearrangement::transpose(&lhs, &[lhs_batch, lhs_free, lhs_summed].concat()),
        )
        .reading_rearranged(
            1,
            Rearrangement::transpose(&rhs, &[rhs_batch, rhs_summed, rhs_free].concat()),
        );
    types.computing_in(dtype, &[0, 1], plan)
}

/// The batch axes of `x`, its contracting axes and the rest.
fn split(x: &TensorType, batch: &[isize], contracting: &[isize]) -> [Vec<usize>; 3] {
    let (batch, summed) = (resolve_axes(batch, x), resolve_axes(contracting, x));
    let free =
        (0..x.ndim()).filter(|axis| !batch.contains(axis) && !summed.contains(axis)).collect();
    [batch, summed, free]
}

fn products<T: Entry>(level: SimdLevel, [rows, depth, columns]: [usize; 3]) -> Plan {
    let plan = Plan::new(move |mut call| {
        let panel = cast_mut::<T>(carve(&mut call.scratch, panel_bytes(depth)));
        let (mut lefts, mut rights) = (cast::<T>(call.inputs[0]), cast::<T>(call.inputs[1]));
        let results = cast_mut::<T>(call.outputs[0]);
        if [rows, depth, columns] == [1; 3] {
            return level.vectorize(
                #[inline(always)]
                move || {
                    for ((result, &left), &right) in results.iter_mut().zip(lefts).zip(rights) {
                        *result = left.times_plus(right, T::ZERO);
                    }
                },
            );
        }
        for result in results.chunks_exact_mut(rows * columns) {
            let (left, right);
            ((left, lefts), (right, rights)) =
                (lefts.split_at(rows * depth), rights.split_at(depth * columns));
            let (left_stride, accumulate, upcoming) = (depth, false, [lefts, rights]);
            Product {
                left,
                left_stride,
                right,
                result,
                rows,
                depth,
                columns,
                accumulate,
                panel,
                upcoming,
            }
            .run(level);
        }
    });
    plan.with_scratch(panel_bytes(depth)).taking_stacks()
}

pub fn rotation(types: Types<'_>) -> Plan {
    let (level, dtype) = (types.level, types.working());
    let plan = if dtype == DType::F32 { rotate::<f32>(level) } else { rotate::<f64>(level) };
    types.computing_in(dtype, &[0, 1, 2], plan.writing_as(level, 1, types.result, dtype))
}

fn rotate<T: Value + Add<Output = T> + Sub<Output = T> + Mul<Output = T>>(
    level: SimdLevel,
) -> Plan {
    Plan::new(move |call| {
        let [cs, x, y] = [0, 1, 2].map(|position| cast::<T>(call.inputs[position]));
        let [new_x, new_y] = call.outputs else { unreachable!("a rotation has two results") };
        let results = cast_mut::<T>(new_x).iter_mut().zip(cast_mut::<T>(new_y));
        let (c, s) = (cs[0], cs[1]);
        level.vectorize(
            #[inline(always)]
            move || {
                for ((new_x, new_y), (&x, &y)) in results.zip(x.iter().zip(y)) {
                    (*new_x, *new_y) = (c * x - s * y, s * x + c * y);
                }
            },
        );
    })
}
