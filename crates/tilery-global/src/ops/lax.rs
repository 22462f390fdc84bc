//! Every op of the table on whole arrays, with the meaning that it has on one shard.

use tilery_collectives::Reduction;
use tilery_ir::Run;
use tilery_ir::global::GlobalOp;
use tilery_ir::op::{Op, resolve_axis};
use tilery_runtime::library;
use tilery_tensor::{DType, Number, Result, TensorType, error};

use super::elementwise::device_of;
use super::promote::python_dtype;
use super::{AnyTerm, Key, Terms, nn, sliding};
use crate::GlobalArray;
use crate::axes::signed;
use crate::lower::position_dtype;

impl GlobalArray {
    /// Applies any op of the table to whole arrays, as `jax.lax` would:
    /// `GlobalArray::lax(Op::cummax(), [&x])`. It gives each of the op's results.
    ///
    /// Fails if the operands don't suit the op, or if it uses a tile's random generators.
    #[track_caller]
    pub fn lax(op: Op, operands: impl Terms) -> Result<Vec<Self>> {
        let terms = operands.into_vec();
        match op.is_elementwise() {
            true => Ok(vec![Self::map(op, terms)?]),
            false => library(op.name(), || structured(&op, &terms)),
        }
    }
}

fn structured(op: &Op, terms: &[AnyTerm]) -> Result<Vec<GlobalArray>> {
    let device = device_of(terms)?;
    let typed: Vec<_> = terms.iter().map(|term| Some(term.as_array()?.dtype())).collect();
    let arrays = terms.iter().enumerate().map(|(position, term)| match term {
        AnyTerm::Array(array) => Ok(array.clone()),
        &(AnyTerm::Number(number) | AnyTerm::Typed(number, _)) => {
            let dtype = op.number_dtype(position, &typed).unwrap_or(python_dtype(number));
            GlobalArray::known(device, number, dtype)
        }
    });
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    let types: Vec<_> = arrays.iter().map(|array| array.aval().clone()).collect();
    let results = GlobalOp::Op(op.clone()).result_types(&types)?.unwrap_or_default();
    let x = &arrays[0];
    match *op {
        _ if op.uses_generator() => Err(error!(Unsupported, "{op} is for one tile's generators";
            "use tile_map on the array's shards")),
        Op::Sort { dimension, num_keys } => {
            sorted(&arrays, resolve_axis(dimension, x.ndim()), num_keys)
        }
        Op::SortKeyVal { dimension } => sorted(&arrays, resolve_axis(dimension, x.ndim()), 1),
        Op::TopK { k, axis } => nn::top_k(x, k, axis).map(Vec::from),
        Op::Rotation2d => {
            let (cos, sin) = (x.index(0)?, x.index(1)?);
            let (first, second) = (&arrays[1], &arrays[2]);
            Ok(vec![
                GlobalArray::map(Op::ScaledSub, [&(&cos * first)?, second, &sin])?,
                GlobalArray::map(Op::ScaledAdd, [&(&sin * first)?, second, &cos])?,
            ])
        }
        _ => Ok(vec![single(op, terms, &arrays, &results[0])?]),
    }
}

/// An op with one result. The operands have passed its shape rule.
fn single(
    op: &Op,
    terms: &[AnyTerm],
    arrays: &[GlobalArray],
    result: &TensorType,
) -> Result<GlobalArray> {
    let (x, others) = (&arrays[0], arrays[1..].iter().collect::<Vec<_>>());
    let along = |axis: isize| resolve_axis(axis, x.ndim());
    let each = |axes: &[isize]| axes.iter().map(|&axis| along(axis)).collect::<Vec<_>>();
    let primitive = |op: Op| x.apply(GlobalOp::Op(op), &others);
    match op {
        Op::Reshape { dimensions: None, .. } => x.reshaped(result.shape()),
        Op::Reshape { dimensions: Some(axes), .. } => {
            x.permuted(&each(axes))?.reshaped(result.shape())
        }
        Op::Transpose { permutation } => x.permuted(&each(permutation)),
        Op::Rev { dimensions } => x.flip(&dimensions[..]),
        Op::BroadcastInDim { shape, broadcast_dimensions } => {
            let places = broadcast_dimensions.iter().zip(x.shape());
            let follows =
                places.map(|(&axis, &len)| (len != 1).then(|| resolve_axis(axis, shape.len())));
            x.relabelled(shape, follows)
        }
        Op::Slice { start_indices, strides, .. } => {
            let run = |axis: usize| Run {
                first: start_indices[axis],
                step: strides.as_ref().map_or(1, |it| it[axis].min(x.shape()[axis]) as isize),
                len: result.shape()[axis],
            };
            x.strided(&(0..x.ndim()).map(run).collect::<Vec<_>>())
        }
        Op::Pad { padding_config } => match terms[1].as_number() {
            Some(fill) => x.pad_general(padding_config, fill),
            None => {
                let is_own = GlobalArray::full(x.device(), x.shape(), true, DType::Bool)?;
                let padded = x.pad_general(padding_config, Reduction::Sum.identity(x.dtype()))?;
                is_own.pad_general(padding_config, Number::Bool(false))?.select(padded, others[0])
            }
        },
        Op::DynamicSlice { slice_sizes } => x.dynamic_slice(starts(&terms[1..])?, slice_sizes),
        Op::DynamicUpdateSlice => x.dynamic_update_slice(others[0], starts(&terms[2..])?),
        &Op::BitcastConvertType { new_dtype } => bitcast(x, new_dtype),
        Op::ReduceAnd { axes } => bitwise_fold(x, Reduction::Min, &each(axes), result),
        Op::ReduceOr { axes } => bitwise_fold(x, Reduction::Max, &each(axes), result),
        &(Op::Cumsum { axis, reverse: true }
        | Op::Cumprod { axis, reverse: true }
        | Op::Cummax { axis, reverse: true }
        | Op::Cummin { axis, reverse: true }) => {
            let forwards = match op {
                Op::Cumsum { .. } => Op::Cumsum { axis, reverse: false },
                Op::Cumprod { .. } => Op::Cumprod { axis, reverse: false },
                Op::Cummax { .. } => Op::Cummax { axis, reverse: false },
                _ => Op::Cummin { axis, reverse: false },
            };
            x.flip(axis)?.apply(GlobalOp::Op(forwards), &[])?.flip(axis)
        }
        Op::ReduceWindowSum { .. } => sliding::pool(x, Reduction::Sum, op),
        Op::ReduceWindowMax { .. } => sliding::pool(x, Reduction::Max, op),
        Op::ReduceWindowMin { .. } => sliding::pool(x, Reduction::Min, op),
        Op::ConvGeneralDilated { .. } => sliding::convolve(x, others[0], op, result),
        Op::DotGeneral { dimension_numbers, .. } => {
            let (dimension_numbers, dtype) = (dimension_numbers.clone(), result.dtype());
            let op = Op::DotGeneral { dimension_numbers, preferred_element_type: None };
            x.converted(dtype)?.apply(GlobalOp::Op(op), &[&others[0].converted(dtype)?])
        }
        &(Op::Scatter { axis }
        | Op::ScatterAdd { axis }
        | Op::ScatterMul { axis }
        | Op::ScatterMin { axis }
        | Op::ScatterMax { axis }) => {
            let mut keys = vec![Key::from(..); along(axis)];
            keys.push(Key::Array(others[0].clone()));
            match op {
                Op::Scatter { .. } => x.at(keys).set(others[1]),
                Op::ScatterAdd { .. } => x.at(keys).add(others[1]),
                Op::ScatterMul { .. } => x.at(keys).multiply(others[1]),
                Op::ScatterMin { .. } => x.at(keys).min(others[1]),
                _ => x.at(keys).max(others[1]),
            }
        }
        _ => primitive(op.clone()),
    }
}

/// One start for each axis, which may have come as one vector.
fn starts(terms: &[AnyTerm]) -> Result<Vec<AnyTerm>> {
    match terms {
        [AnyTerm::Array(all)] if all.ndim() == 1 => {
            (0..all.size()).map(|axis| all.index(axis).map(AnyTerm::Array)).collect()
        }
        _ => Ok(terms.into()),
    }
}

/// A stable sort by each key in turn, the least deciding first.
fn sorted(operands: &[GlobalArray], axis: usize, keys: usize) -> Result<Vec<GlobalArray>> {
    let counter = position_dtype(operands[0].shape()[axis]);
    (0..keys).rev().try_fold(operands.to_vec(), |operands, key| {
        let [values, order] = operands[key].sorted(axis, counter)?;
        let reordered = operands.iter().enumerate().map(|(position, operand)| match position {
            _ if position == key => Ok(values.clone()),
            _ => operand.take_along_axis(&order, axis as isize),
        });
        reordered.collect()
    })
}

/// The and of bits is their minimum, and the or their maximum. Integers are merged by halves.
fn bitwise_fold(
    x: &GlobalArray,
    of_bits: Reduction,
    axes: &[usize],
    result: &TensorType,
) -> Result<GlobalArray> {
    if x.dtype() == DType::Bool {
        return x.fold(of_bits, axes);
    }
    let op = if of_bits == Reduction::Min { Op::BitwiseAnd } else { Op::BitwiseOr };
    let mut rows = x.merged_in_front(axes)?;
    if rows.size() == 0 {
        let zeros = GlobalArray::full(x.device(), result.shape(), 0, x.dtype())?;
        return if op == Op::BitwiseOr { Ok(zeros) } else { !zeros };
    }
    while let len @ 2.. = rows.shape()[0] {
        // The halves of an odd length overlap, which changes neither an and nor an or.
        let halves = [rows.narrow(0, 0..len.div_ceil(2))?, rows.narrow(0, len / 2..len)?];
        rows = GlobalArray::map(op.clone(), halves)?;
    }
    rows.reshaped(result.shape())
}

/// The pieces of a wider element lie along the last axis, the least significant first.
fn bitcast(x: &GlobalArray, dtype: DType) -> Result<GlobalArray> {
    let same_width = |x: &GlobalArray, new_dtype: DType| match new_dtype == x.dtype() {
        true => Ok(x.clone()),
        false => x.apply(GlobalOp::Op(Op::BitcastConvertType { new_dtype }), &[]),
    };
    let unsigned = |width: usize| {
        [DType::U8, DType::U16, DType::U32, DType::U64][width.trailing_zeros() as usize]
    };
    let (from, to) = (x.dtype().width(), dtype.width());
    if from == to {
        return same_width(x, dtype);
    }
    let (narrow, wide) = (from.min(to), from.max(to));
    let shifts = (GlobalArray::arange(x.device(), wide / narrow, unsigned(wide))? * (8 * narrow))?;
    let bits = same_width(x, unsigned(from))?.converted(unsigned(wide))?;
    let bits = match from > to {
        true => GlobalArray::map(Op::ShiftRightLogical, [bits.expand_dims([-1])?, shifts])?,
        false => {
            let last = Op::reduce_sum(signed([x.ndim() - 1]));
            GlobalArray::map(Op::ShiftLeft, [bits, shifts])?.apply(GlobalOp::Op(last), &[])?
        }
    };
    same_width(&bits.converted(unsigned(to))?, dtype)
}
