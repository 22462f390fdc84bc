//! The ops that take positions as data.

use bytemuck::Pod;
use tilery_ir::op::{Op, index_out_of_range, resolve_axis};
use tilery_tensor::{DType, Result, TensorType, row_major_strides};

use super::fold::{Combine, Fold, Replace, with_fold};
use super::layout::{Rearrangement, broadcast_strides};
use super::{Lanes, Plan, Types};
use crate::strided::{Axes, CopyAxis, Place, copy_strided, merge, walk};
use crate::value::{Value, cast, cast_mut, with_integer, with_width};

/// Gives `plan` its indices, if the op has any, as `usize` positions that are known to be in range.
pub fn with_checked_indices(plan: Plan, op: &Op, operands: &[TensorType]) -> Plan {
    let Some(axis) = op.indexed_axis() else { return plan };
    let (len, indices) = (Lanes::along(&operands[0], axis).len, operands[1].clone());
    let check =
        with_integer!(indices.dtype(), T => check::<T> as fn(&[u8], &mut [u8], &[usize], _) -> _);
    plan.with_prepared(1, indices.size() * size_of::<usize>(), move |from, to| {
        check(from, to, indices.shape(), len)
    })
}

fn check<T: Pod + Into<i128>>(
    from: &[u8],
    to: &mut [u8],
    shape: &[usize],
    len: usize,
) -> Result<()> {
    for (place, (position, &index)) in
        cast_mut::<usize>(to).iter_mut().zip(cast::<T>(from)).enumerate()
    {
        let index = index.into();
        let wrapped = if index < 0 { index + len as i128 } else { index };
        if !(0..len as i128).contains(&wrapped) {
            return Err(index_out_of_range(place, shape, index, len));
        }
        *position = wrapped as usize;
    }
    Ok(())
}

pub fn take(x: &TensorType, Lanes { len, inner, .. }: Lanes) -> Plan {
    let row = inner * x.dtype().width();
    let gather = match row {
        1 => gather::<1>,
        2 => gather::<2>,
        4 => gather::<4>,
        8 => gather::<8>,
        _ => gather::<ANY_ROW>,
    };
    Plan::new(move |call| gather(call.inputs[0], cast(call.inputs[1]), call.outputs[0], len, row))
}

const ANY_ROW: usize = 0;

/// Copies rows of `row` bytes. Knowing that length as `ROW` turns each copy into one move.
fn gather<const ROW: usize>(
    x: &[u8],
    positions: &[usize],
    output: &mut [u8],
    len: usize,
    row: usize,
) {
    let row = if ROW == ANY_ROW { row } else { ROW };
    for (taken, block) in
        output.chunks_exact_mut(positions.len() * row).zip(x.chunks_exact(len * row))
    {
        for (taken, &position) in taken.chunks_exact_mut(row).zip(positions) {
            taken.copy_from_slice(&block[position * row..][..row]);
        }
    }
}

pub fn take_along_axis(Types { operands, result, .. }: Types<'_>, axis: isize) -> Plan {
    let [mut in_x, in_indices] =
        [0, 1].map(|position| broadcast_strides(operands[position].shape()));
    let step = std::mem::take(&mut in_x[resolve_axis(axis, result.ndim())]);
    // The walk is over the result, with `from` in the operand and `to` in the indices.
    let mut axes: Axes = (0..result.ndim())
        .map(|axis| CopyAxis::new(result.shape()[axis], in_x[axis], in_indices[axis]))
        .collect();
    merge(&mut axes);
    with_width!(result.dtype().width(), T => Plan::new(move |call| {
        let (x, positions) = (cast::<T>(call.inputs[0]), cast::<usize>(call.inputs[1]));
        let (output, mut next) = (cast_mut::<T>(call.outputs[0]), 0);
        walk(&axes, Place::default(), &mut |Place { from, to }| {
            output[next] = x[from + positions[to] * step];
            next += 1;
        });
    }))
}

/// With no `fold`, updates replace the elements.
pub fn scatter(types: Types<'_>, fold: Option<Fold>, axis: isize) -> Plan {
    let [x, indices, updates] = types.operands else {
        unreachable!("a scatter has three operands")
    };
    let lanes = Lanes::along(x, axis);
    let (plan, dtype) = match fold {
        None => (with_width!(x.dtype().width(), T => update::<T, Replace>(lanes)), x.dtype()),
        Some(fold) => {
            let dtype = types.working();
            (with_fold!(fold, [Sum, Product, Max, Min], dtype, update(lanes)), dtype)
        }
    };
    let taken = Op::Take { axis }.result_types(&[x.clone(), indices.clone()]);
    let taken = &taken.expect("the shape rule has passed")[0];
    let trailing: Vec<_> = (taken.ndim() - updates.ndim()..taken.ndim()).collect();
    let layout = Rearrangement::broadcast(&updates.with_dtype(dtype), taken.shape(), &trailing);
    types.computing_in(dtype, &[0, 2], plan.reading_rearranged(2, layout))
}

fn update<T: Value, F: Combine<T>>(Lanes { len, inner, .. }: Lanes) -> Plan {
    Plan::new(move |call| {
        call.outputs[0].copy_from_slice(call.inputs[0]);
        let positions = cast::<usize>(call.inputs[1]);
        let blocks = cast_mut::<T>(call.outputs[0]).chunks_exact_mut(len * inner);
        let updates = cast::<T>(call.inputs[2]).chunks_exact((positions.len() * inner).max(1));
        for (block, updates) in blocks.zip(updates) {
            if inner == 1 {
                for (&position, &update) in positions.iter().zip(updates) {
                    block[position] = F::combine(block[position], update);
                }
                continue;
            }
            for (&position, row) in positions.iter().zip(updates.chunks_exact(inner)) {
                F::accumulate(&mut block[position * inner..][..inner], row);
            }
        }
    })
}

/// A block of a shard, whose corner is known only when the op runs.
struct DynamicWindow {
    /// `from` steps through the shard, and `to` through the block.
    axes: Vec<CopyAxis>,
    shard: TensorType,
    start_dtypes: Vec<DType>,
}

impl DynamicWindow {
    fn new(shard: &TensorType, block: &TensorType, starts: &[TensorType]) -> Self {
        let (from, to) = (row_major_strides(shard.shape()), row_major_strides(block.shape()));
        let axes = (0..block.ndim()).map(|i| CopyAxis::new(block.shape()[i], from[i], to[i]));
        let start_dtypes = starts.iter().map(TensorType::dtype).collect();
        Self { axes: axes.collect(), shard: shard.clone(), start_dtypes }
    }

    fn corner(&self, starts: &[&[u8]]) -> usize {
        let offsets =
            self.axes.iter().zip(self.shard.shape()).enumerate().map(|(i, (axis, &len))| {
                let (operand, element) = if starts.len() == 1 { (0, i) } else { (i, 0) };
                let start: i128 = with_integer!(self.start_dtypes[operand], T => {
                    cast::<T>(starts[operand])[element].into()
                });
                let wrapped = if start < 0 { start + len as i128 } else { start };
                wrapped.clamp(0, (len - axis.len) as i128) as usize * axis.from as usize
            });
        offsets.sum()
    }
}

pub fn dynamic_slice(x: &TensorType, result: &TensorType, starts: &[TensorType]) -> Plan {
    let (block, width) = (DynamicWindow::new(x, result, starts), x.dtype().width());
    Plan::new(move |call| {
        let corner = block.corner(&call.inputs[1..]);
        copy_strided(width, &block.axes, call.inputs[0], corner, call.outputs[0], 0);
    })
}

pub fn dynamic_update(x: &TensorType, update: &TensorType, starts: &[TensorType]) -> Plan {
    let (block, width) = (DynamicWindow::new(x, update, starts), x.dtype().width());
    let inwards: Vec<_> = block
        .axes
        .iter()
        .map(|&CopyAxis { len, from, to }| CopyAxis { len, from: to, to: from })
        .collect();
    Plan::new(move |call| {
        call.outputs[0].copy_from_slice(call.inputs[0]);
        let corner = block.corner(&call.inputs[2..]);
        copy_strided(width, &inwards, call.inputs[1], 0, call.outputs[0], corner);
    })
}
