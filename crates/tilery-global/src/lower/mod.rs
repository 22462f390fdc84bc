//! Turns each primitive into tile nodes.
//!
//! A lowering sees only the types of its operands, so the runtime does it once for each op and
//! types, and keeps it. An eager call then runs the nodes at once, and a trace records the op.

mod contract;
mod create;
mod dynamic;
mod elementwise;
mod paste;
mod reduce;
mod reshard;
mod scan;
mod scatter;
mod sort;
mod table;
mod take;
mod top_k;
mod window;

use tilery_collectives::Reduction;
use tilery_ir::global::{Decision, GlobalOp, Guidance, Layout};
use tilery_ir::op::{Op, resolve_axis};
use tilery_runtime::{Device, Input, Lowering, Value};
use tilery_tensor::{DType, Result, Tensor, error};

pub(crate) use table::row_size;
pub(crate) use window::window_op;

use crate::GlobalArray;
use crate::plan::guided;

impl GlobalArray {
    /// The one result of a primitive, whose first operand is this array.
    pub(crate) fn apply(&self, op: GlobalOp, others: &[&Self]) -> Result<Self> {
        Ok(Self::of(emit(self.device(), op, &[&[self], others].concat())?.remove(0)))
    }

    /// Becomes the result of a primitive, which may take over this array's memory.
    pub(crate) fn apply_in_place(&mut self, op: GlobalOp, other: &Self) -> Result<()> {
        let operands = [Input { value: &self.value, handed_over: true }, Input::from(&other.value)];
        let mut results =
            self.device().call(op.name(), |call| call.global(op, &operands, &Primitives))?;
        *self = Self::of(results.remove(0));
        Ok(())
    }
}

/// Runs a primitive, or records it in the trace.
pub(crate) fn emit(device: &Device, op: GlobalOp, operands: &[&GlobalArray]) -> Result<Vec<Value>> {
    let operands: Vec<_> = operands.iter().map(|operand| Input::from(&operand.value)).collect();
    device.call(op.name(), |call| call.global(op, &operands, &Primitives))
}

/// The lowerings, as the runtime sees them.
pub(crate) struct Primitives;

impl Lowering for Primitives {
    fn lower(
        &self,
        device: &Device,
        op: &GlobalOp,
        operands: Vec<Value>,
        guidance: &Guidance,
    ) -> Result<(Vec<Value>, Option<Decision>)> {
        let (results, decision) = guided(guidance, || lower(device, op, operands));
        // Each tile has its own random numbers.
        let is_tied = matches!(op, GlobalOp::Op(op) if op.uses_generator());
        Ok((results?, decision.map(|it| Decision { is_movable: it.is_movable && !is_tied, ..it })))
    }

    fn blocks(&self, data: Value, layout: &Layout) -> Result<Tensor> {
        GlobalArray::of(data).host_blocks(layout)
    }
}

/// The operands have passed the op's shape rule.
fn lower(device: &Device, op: &GlobalOp, operands: Vec<Value>) -> Result<Vec<Value>> {
    let operands =
        operands.into_iter().map(GlobalArray::of).enumerate().map(|(position, array)| {
            match array.is_everywhere() && !reads_scalar(op, position) {
                true => create::scalar(&array),
                false => Ok(array),
            }
        });
    let operands = operands.collect::<Result<Vec<_>>>()?;
    let result = match (op, &operands[..]) {
        (&GlobalOp::Op(Op::TopK { k, axis }), [x]) if !x.dtype().is_float() => {
            let selected = top_k::top_k(x, k, resolve_axis(axis, x.ndim()))?;
            return Ok(selected.map(GlobalArray::into_value).into());
        }
        (GlobalOp::Op(op), _) => lower_table_op(device, op, &operands)?,
        (GlobalOp::ReduceAs(op, dtype), [x]) => reduce::fold(x, op, *dtype)?,
        (&GlobalOp::Adopt(dtype), [x]) => x.converted(dtype)?.with_weakness(true)?,
        (GlobalOp::Pad { widths, fill }, [x]) => paste::pad(x, widths, *fill)?,
        (GlobalOp::Update { corner }, [x, update]) => paste::update(x, update, corner)?,
        (&GlobalOp::DynamicSlice { axis, len }, [x, start]) => dynamic::slice(x, start, axis, len)?,
        (&GlobalOp::DynamicUpdate { axis }, [x, update, start]) => {
            dynamic::update(x, update, start, axis)?
        }
        (GlobalOp::TakeConstant { axis, positions, like }, [x]) => {
            table::take(x, *axis, positions, like)?
        }
        (&GlobalOp::Positions { len }, [indices]) => take::positions(indices, len)?,
        (&GlobalOp::Sort { axis, index_dtype }, [x]) => {
            return Ok(sort::sort(x, axis, index_dtype)?.map(GlobalArray::into_value).into());
        }
        (GlobalOp::Reshard(destination), [x]) => reshard::reshard(x, destination)?,
        (GlobalOp::Blocks, [x]) => return Ok(vec![reshard::blocks(x)?]),
        (GlobalOp::Send(exchange), [x]) => return Ok(vec![reshard::send(x, exchange)?]),
        (GlobalOp::Read, [x]) => return Ok(vec![reshard::read(x)?]),
        _ => unreachable!("{op} is free, or has other operands"),
    };
    Ok(vec![result.value])
}

fn lower_table_op(device: &Device, op: &Op, operands: &[GlobalArray]) -> Result<GlobalArray> {
    let along = |axis: isize| resolve_axis(axis, operands[0].ndim());
    match (op, operands) {
        _ if op.is_elementwise() => elementwise::map(op, operands),
        (&Op::BitcastConvertType { new_dtype }, [x]) if new_dtype.width() == x.dtype().width() => {
            elementwise::map(op, operands)
        }
        (
            Op::ReduceSum { .. }
            | Op::ReduceProd { .. }
            | Op::ReduceMin { .. }
            | Op::ReduceMax { .. },
            [x],
        ) => reduce::fold(x, op, x.dtype()),
        (&Op::Argmin { axis, index_dtype }, [x]) => {
            reduce::position_of(x, Reduction::Min, along(axis))?.converted(index_dtype)
        }
        (&Op::Argmax { axis, index_dtype }, [x]) => {
            reduce::position_of(x, Reduction::Max, along(axis))?.converted(index_dtype)
        }
        (&Op::Cumsum { axis, reverse: false }, [x]) => {
            scan::scan(x, Reduction::Sum, op, along(axis))
        }
        (&Op::Cumprod { axis, reverse: false }, [x]) => {
            scan::scan(x, Reduction::Prod, op, along(axis))
        }
        (&Op::Cummax { axis, reverse: false }, [x]) => {
            scan::scan(x, Reduction::Max, op, along(axis))
        }
        (&Op::Cummin { axis, reverse: false }, [x]) => {
            scan::scan(x, Reduction::Min, op, along(axis))
        }
        (Op::DotGeneral { dimension_numbers, preferred_element_type: None }, [lhs, rhs]) => {
            contract::contract(lhs, rhs, dimension_numbers)
        }
        (&Op::ConvGeneralDilated { feature_group_count, .. }, [x, filters]) => {
            window::conv(x, filters, op, feature_group_count)
        }
        (Op::ReduceWindowSum { .. }, [x]) => window::pool(x, Reduction::Sum, op),
        (Op::ReduceWindowMax { .. }, [x]) => window::pool(x, Reduction::Max, op),
        (Op::ReduceWindowMin { .. }, [x]) => window::pool(x, Reduction::Min, op),
        (&Op::Concatenate { dimension }, _) => paste::concatenate(operands, along(dimension)),
        (&Op::Take { axis }, [x, indices]) => take::take(x, indices, along(axis)),
        (&Op::TakeAlongAxis { axis }, [x, indices]) => take::along_axis(x, indices, along(axis)),
        (
            Op::Scatter { axis: 0 }
            | Op::ScatterAdd { axis: 0 }
            | Op::ScatterMul { axis: 0 }
            | Op::ScatterMin { axis: 0 }
            | Op::ScatterMax { axis: 0 },
            [x, indices, updates],
        ) => scatter::scatter(op, x, indices, updates),
        (&Op::Iota { dtype, size }, []) => create::iota(device, size, dtype),
        (Op::Full { .. } | Op::RandomUniform { .. } | Op::RandomNormal { .. }, []) => {
            create::generate(device, op)
        }
        _ => Err(error!(Unsupported, "{op} has no lowering for global arrays";
            "use a method of the array, or tile_map on its shards")),
    }
}

/// Whether the op can take a scalar that every tile knows as operand `position`.
fn reads_scalar(op: &GlobalOp, position: usize) -> bool {
    match op {
        GlobalOp::Op(op) => op.is_elementwise(),
        GlobalOp::DynamicSlice { .. } => position == 1,
        GlobalOp::DynamicUpdate { .. } => position == 2,
        GlobalOp::Positions { .. } => true,
        _ => false,
    }
}

/// The dtype in which sums of `dtype` are kept until they are complete.
pub(crate) fn accumulator(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}

/// The narrowest signed dtype that counts the positions on an axis, padding included.
pub(crate) fn position_dtype(len: usize) -> DType {
    if len < 1 << 30 { DType::I32 } else { DType::I64 }
}

/// The memory of all the tiles.
pub(crate) fn device_bytes(device: &Device) -> u64 {
    device.spec().tile_bytes().saturating_mul(device.num_tiles() as u64)
}
