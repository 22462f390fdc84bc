//! The rules of the ops that compare the elements along an axis.

use tilery_tensor::{DType, Number, Result, Shape, TensorType, Tuple, ensure};

use super::axes;

pub fn extreme_position(x: &TensorType, axis: isize, index_dtype: DType) -> Result<TensorType> {
    let len = x.shape()[axes::one(axis, x)?];
    ensure!(len > 0, Shape,
        "axis {axis} of shard shape {} is empty, so no element is its extreme", Tuple(x.shape());
        "pad the axis first");
    ensure!(holds_positions(index_dtype, len), Type,
        "{index_dtype} can't hold the positions on an axis of length {len}";
        "make index_dtype an integer that is wide enough");
    Ok(axes::without(x, &[axis])?.with_dtype(index_dtype))
}

fn holds_positions(dtype: DType, len: usize) -> bool {
    dtype.is_integer() && Number::from(len.saturating_sub(1)).to_tensor(dtype).is_ok()
}

pub fn sort(operands: &[TensorType], dimension: isize, num_keys: usize) -> Result<Vec<TensorType>> {
    let first = &operands[0];
    axes::one(dimension, first)?;
    for other in operands {
        ensure!(other.shape() == first.shape(), Shape,
            "the shard shapes {} and {} differ", Tuple(first.shape()), Tuple(other.shape());
            "arrays that are sorted together need one shape");
    }
    ensure!((1..=operands.len()).contains(&num_keys), Argument,
        "num_keys is {num_keys}"; "choose from 1 to {}, the number of operands", operands.len());
    Ok(operands.to_vec())
}

pub fn top_k(x: &TensorType, k: usize, axis: isize) -> Result<Vec<TensorType>> {
    let mut shape = Shape::from_slice(x.shape());
    let len = std::mem::replace(&mut shape[axes::one(axis, x)?], k);
    ensure!(k <= len, Shape,
        "k is {k}, but axis {axis} of shard shape {} is shorter", Tuple(x.shape());
        "choose k from 0 to {len}");
    ensure!(holds_positions(DType::I32, len), Limit,
        "i32 can't hold the positions on an axis of length {len}";
        "split the axis over more tiles");
    let values = TensorType::new(x.dtype(), shape)?;
    Ok(vec![values.clone(), values.with_dtype(DType::I32)])
}
