//! The meaning of every built-in op, on one shard.
//!
//! No op is written for each dtype. Arithmetic sees every float as an `f64` and every integer or
//! `bool` as an `i128`, and the result is rounded or wrapped when it is stored. An op that only
//! moves elements sees their bits.

mod convert;
mod elementwise;
mod float_format;
mod fold;
mod functions;
mod indexing;
mod layout;
mod order;
mod product;
mod random;
mod value;
mod window;

use tilery_ir::op::{Op, Seeds};
use tilery_tensor::{Result, Tensor, TensorType, stop_point};

use float_format::FloatFormat;
use fold::Fold;
use value::{Bits, Element, with_value};

/// The results of `op` on one shard of each operand.
///
/// Fails if an index is out of range, or if the host lacks the memory.
///
/// # Panics
/// Unless `results` is what [`Op::result_types`] gave for these operands, and `seeds` is given to
/// an op that [uses the generator](Op::uses_generator).
pub fn evaluate(
    op: &Op,
    operands: &[Tensor],
    results: &[TensorType],
    flush_denormals: bool,
    seeds: Option<&mut Seeds>,
) -> Result<Vec<Tensor>> {
    indexing::check_indices(op, operands)?;
    // An empty array can have an axis that is too long to loop over.
    if results.first().is_some_and(|result| result.size() == 0) {
        return results.iter().cloned().map(Tensor::zeros).collect();
    }
    let tensors = match seeds {
        Some(seeds) => random::evaluate(op, operands, results, seeds)?,
        None => all_results(op, operands, results)?,
    };
    if !op.is_arithmetic() {
        return Ok(tensors);
    }
    tensors.into_iter().map(|tensor| settle(tensor, flush_denormals)).collect()
}

fn all_results(op: &Op, operands: &[Tensor], results: &[TensorType]) -> Result<Vec<Tensor>> {
    match (op, operands) {
        (Op::Rotation2d, [cs, x, y]) => product::rotate(cs, x, y),
        (&Op::Sort { dimension, num_keys }, _) => order::sort(operands, dimension, num_keys),
        (&Op::SortKeyVal { dimension }, _) => order::sort(operands, dimension, 1),
        (&Op::TopK { k, axis }, [x]) => order::top_k(x, k, axis, results),
        _ => Ok(vec![only_result(op, operands, &results[0])?]),
    }
}

fn only_result(op: &Op, operands: &[Tensor], ty: &TensorType) -> Result<Tensor> {
    let window = || op.window(&operands.iter().map(|x| x.ty().clone()).collect::<Vec<_>>());
    match (op, operands) {
        (Op::Copy, [x]) => Ok(x.clone()),
        (Op::Select, [pred, on_true, on_false]) => indexing::select(pred, [on_false, on_true], ty),
        (Op::SelectN, [which, cases @ ..]) => indexing::select(which, cases, ty),
        (Op::ConvertElementType { .. }, [x]) => convert::convert(x, ty),
        (Op::BitcastConvertType { .. }, [x]) => Tensor::from_bytes(ty.clone(), x.as_bytes()),

        (Op::ReduceSum { axes }, [x]) => Fold::UnorderedSum.reduce(x, axes, ty),
        (Op::ReduceProd { axes }, [x]) => Fold::Product.reduce(x, axes, ty),
        (Op::ReduceMax { axes }, [x]) => Fold::Max.reduce(x, axes, ty),
        (Op::ReduceMin { axes }, [x]) => Fold::Min.reduce(x, axes, ty),
        (Op::ReduceAnd { axes }, [x]) => Fold::And.reduce(x, axes, ty),
        (Op::ReduceOr { axes }, [x]) => Fold::Or.reduce(x, axes, ty),
        (&Op::Argmax { axis, .. }, [x]) => order::argmax(x, axis, ty),
        (&Op::Argmin { axis, .. }, [x]) => order::argmin(x, axis, ty),
        (&Op::Cumsum { axis, reverse }, [x]) => Fold::Sum.scan(x, axis, reverse),
        (&Op::Cumprod { axis, reverse }, [x]) => Fold::Product.scan(x, axis, reverse),
        (&Op::Cummax { axis, reverse }, [x]) => Fold::Max.scan(x, axis, reverse),
        (&Op::Cummin { axis, reverse }, [x]) => Fold::Min.scan(x, axis, reverse),
        (Op::ReduceWindowSum { .. }, [x]) => Fold::Sum.pool(x, &window()?, ty),
        (Op::ReduceWindowMax { .. }, [x]) => Fold::Max.pool(x, &window()?, ty),
        (Op::ReduceWindowMin { .. }, [x]) => Fold::Min.pool(x, &window()?, ty),

        (Op::Reshape { dimensions: None, .. }, [x]) => x.reshape(ty.shape()),
        (Op::Reshape { dimensions: Some(order), .. }, [x]) => layout::transpose(x, order, ty),
        (Op::Transpose { permutation }, [x]) => layout::transpose(x, permutation, ty),
        (Op::BroadcastInDim { broadcast_dimensions: along, .. }, [x]) => {
            layout::broadcast_in_dim(x, along, ty)
        }
        (Op::Rev { dimensions }, [x]) => layout::reverse(x, dimensions),
        (Op::Pad { padding_config }, [x, value]) => layout::pad(x, value, padding_config, ty),
        (Op::Slice { start_indices, strides, .. }, [x]) => {
            layout::slice(x, start_indices, strides.as_deref(), ty)
        }
        (Op::DynamicSlice { .. }, [x, starts @ ..]) => indexing::dynamic_slice(x, starts, ty),
        (Op::DynamicUpdateSlice, [x, update, starts @ ..]) => {
            indexing::dynamic_update_slice(x, update, starts)
        }
        (&Op::Concatenate { dimension }, _) => layout::concatenate(operands, dimension, ty),
        (Op::Iota { .. }, []) => convert::from_integers(0..ty.size() as i128, ty),
        (Op::Full { fill_value, .. }, []) => {
            layout::broadcast_in_dim(&fill_value.to_tensor(ty.dtype())?, &[], ty)
        }

        (&Op::Take { axis }, [x, indices]) => indexing::take(x, indices, axis, ty),
        (&Op::TakeAlongAxis { axis }, [x, indices]) => {
            indexing::take_along_axis(x, indices, axis, ty)
        }
        (&Op::Scatter { axis }, _) => indexing::scatter::<Bits>(operands, axis, |_, new| new),
        (&Op::ScatterAdd { axis }, _) => Fold::Sum.scatter(operands, axis),
        (&Op::ScatterMul { axis }, _) => Fold::Product.scatter(operands, axis),
        (&Op::ScatterMin { axis }, _) => Fold::Min.scatter(operands, axis),
        (&Op::ScatterMax { axis }, _) => Fold::Max.scatter(operands, axis),

        (Op::DotGeneral { dimension_numbers, .. }, [lhs, rhs]) => {
            with_value!(ty.dtype(), V => product::dot::<V>(lhs, rhs, dimension_numbers, ty))
        }
        (Op::ConvGeneralDilated { .. }, [lhs, rhs]) => {
            with_value!(ty.dtype(), V => product::convolve::<V>(op, lhs, rhs, &window()?, ty))
        }

        _ => elementwise::evaluate(op, operands, ty),
    }
}

/// The last step of all arithmetic: one kind of NaN, and no subnormals if they are flushed.
fn settle(tensor: Tensor, flush_denormals: bool) -> Result<Tensor> {
    if !tensor.dtype().is_float() {
        return Ok(tensor);
    }
    let format = FloatFormat::of(tensor.dtype());
    let mut settled = Bits::load(&tensor)?;
    for bits in &mut settled {
        stop_point(1);
        *bits = format.settle(*bits, flush_denormals);
    }
    Bits::store(settled.view(), tensor.ty())
}
