//! The rules of the ops that rearrange elements in a fixed pattern.

use std::cmp::Ordering;

use tilery_tensor::{DType, Result, Shape, TensorType, Tuple, ensure, error};

use super::axes;

pub fn bitcast(x: &TensorType, new_dtype: DType) -> Result<TensorType> {
    ensure!(new_dtype != DType::Bool, Type, "the bytes of {x} can't be read as bool";
        "compare with zero, or use convert_element_type");
    let (from, to) = (x.dtype().width(), new_dtype.width());
    let mut shape = Shape::from_slice(x.shape());
    match from.cmp(&to) {
        Ordering::Equal => {}
        Ordering::Greater => shape.push(from / to),
        Ordering::Less => {
            ensure!(shape.pop() == Some(to / from), Shape,
                "to be read as {new_dtype}, {x} needs a last axis of length {}", to / from;
                "reshape the shard first");
        }
    }
    TensorType::new(new_dtype, shape)
}

pub fn reshape(x: &TensorType, sizes: &[usize], order: Option<&[isize]>) -> Result<TensorType> {
    order.map(|order| transpose(x, order)).transpose()?;
    let result = TensorType::new(x.dtype(), sizes)?;
    ensure!(result.size() == x.size(), Shape,
        "shape {} can't hold the {} elements of shard shape {}",
        Tuple(sizes), x.size(), Tuple(x.shape());
        "give the new shape of one shard, without the tile axis");
    Ok(result)
}

pub fn transpose(x: &TensorType, permutation: &[isize]) -> Result<TensorType> {
    axes::one_each("the permutation", permutation.len(), x)?;
    let order = axes::distinct(permutation, x)?;
    TensorType::new(x.dtype(), order.iter().map(|&axis| x.shape()[axis]).collect::<Shape>())
}

pub fn broadcast_in_dim(x: &TensorType, shape: &[usize], along: &[isize]) -> Result<TensorType> {
    let result = TensorType::new(x.dtype(), shape)?;
    axes::one_each("broadcast_dimensions", along.len(), x)?;
    for (&len, axis) in x.shape().iter().zip(axes::distinct(along, &result)?) {
        ensure!(len == 1 || len == shape[axis], Shape,
            "shard shape {} doesn't broadcast to {} along the axes {}",
            Tuple(x.shape()), Tuple(shape), Tuple(along);
            "each axis must have its target's length, or length 1");
    }
    Ok(result)
}

pub fn pad(
    x: &TensorType,
    value: &TensorType,
    config: &[(isize, isize, usize)],
) -> Result<TensorType> {
    ensure!(value.ndim() == 0, Shape, "the padding value is {value}, not a scalar";
        "give a plain number, or one scalar for each shard");
    axes::one_each("padding_config", config.len(), x)?;
    let shape = x.shape().iter().zip(config).map(|(&len, &(low, high, interior))| {
        let spread = dilated(len, interior.saturating_add(1))?;
        usize::try_from(spread + amount(low)? + amount(high)?).map_err(|_| {
            error!(Shape, "the padding ({low}, {high}, {interior}) crops more than all of an axis \
                of shard shape {}", Tuple(x.shape()); "crop less")
        })
    });
    TensorType::new(x.dtype(), shape.collect::<Result<Shape>>()?)
}

/// Bounds paddings, strides and dilated lengths, so that a few of them add up within an `isize`.
const MAX_EXTENT: usize = isize::MAX as usize >> 15;

pub fn extent(len: usize) -> Result<isize> {
    ensure!(len <= MAX_EXTENT, Limit,
        "a padding, stride or dilated length of {len} is beyond the limit of {MAX_EXTENT}";
        "check the op's parameters");
    Ok(len as isize)
}

pub fn amount(padding: isize) -> Result<isize> {
    extent(padding.unsigned_abs()).map(|_| padding)
}

/// The length of `len` elements that are `dilation` apart.
pub fn dilated(len: usize, dilation: usize) -> Result<isize> {
    extent(dilation)?;
    extent(len.checked_sub(1).map_or(0, |gaps| gaps.saturating_mul(dilation).saturating_add(1)))
}

pub fn slice(
    x: &TensorType,
    starts: &[usize],
    limits: &[usize],
    strides: Option<&[usize]>,
) -> Result<TensorType> {
    axes::one_each("start_indices", starts.len(), x)?;
    axes::one_each("limit_indices", limits.len(), x)?;
    axes::one_each("strides", strides.map_or(x.ndim(), <[_]>::len), x)?;
    let shape = (0..x.ndim()).map(|axis| {
        let (start, limit, stride) = (starts[axis], limits[axis], strides.map_or(1, |s| s[axis]));
        ensure!(start <= limit && limit <= x.shape()[axis], Shape,
            "{start}:{limit} is not a range within axis {axis} of shard shape {}", Tuple(x.shape());
            "keep start <= limit <= length");
        ensure!(stride > 0, Argument, "the stride of axis {axis} is 0"; "strides start from 1");
        Ok((limit - start).div_ceil(stride))
    });
    TensorType::new(x.dtype(), shape.collect::<Result<Shape>>()?)
}

pub fn concatenate(operands: &[TensorType], dimension: isize) -> Result<TensorType> {
    let first = &operands[0];
    let joined = axes::one(dimension, first)?;
    let mut shape = Shape::from_slice(first.shape());
    for next in &operands[1..] {
        let agrees = |axis| axis == joined || next.shape()[axis] == first.shape()[axis];
        ensure!(next.ndim() == first.ndim() && (0..first.ndim()).all(agrees), Shape,
            "the shard shapes {} and {} can't be joined along axis {joined}",
            Tuple(first.shape()), Tuple(next.shape());
            "the other axes must have the same lengths");
        shape[joined] = shape[joined].saturating_add(next.shape()[joined]);
    }
    TensorType::new(first.dtype(), shape)
}
