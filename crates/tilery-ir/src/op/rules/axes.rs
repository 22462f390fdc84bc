//! Axis numbers and broadcasting, which most of the rules need.

use tilery_tensor::{Result, Shape, TensorType, Tuple, ensure, error};

/// The axis that `axis` names among `rank` of them, once the shape rule has accepted it.
pub fn resolve_axis(axis: isize, rank: usize) -> usize {
    if axis < 0 { rank.wrapping_add_signed(axis) } else { axis as usize }
}

pub fn one(axis: isize, x: &TensorType) -> Result<usize> {
    let resolved = resolve_axis(axis, x.ndim());
    ensure!(resolved < x.ndim(), Shape,
        "a shard of shape {} has no axis {axis}", Tuple(x.shape());
        "axes count within one shard, without the tile axis");
    Ok(resolved)
}

pub fn distinct(axes: &[isize], x: &TensorType) -> Result<Shape> {
    let mut resolved = Shape::new();
    for &axis in axes {
        let axis = one(axis, x)?;
        ensure!(!resolved.contains(&axis), Shape,
            "the axes {} name axis {axis} of shard shape {} twice", Tuple(axes), Tuple(x.shape());
            "name each axis once");
        resolved.push(axis);
    }
    Ok(resolved)
}

pub fn without(x: &TensorType, axes: &[isize]) -> Result<TensorType> {
    let dropped = distinct(axes, x)?;
    let kept = (0..x.ndim()).filter(|axis| !dropped.contains(axis));
    TensorType::new(x.dtype(), kept.map(|axis| x.shape()[axis]).collect::<Shape>())
}

/// Fails unless the parameter `name` has an entry for each axis of `x`.
pub fn one_each(name: &str, entries: usize, x: &TensorType) -> Result<()> {
    ensure!(entries == x.ndim(), Shape,
        "{name} has length {entries}, but the shard's shape is {}", Tuple(x.shape());
        "give one entry for each axis of a shard, without the tile axis");
    Ok(())
}

/// The length that two axes broadcast to, if they do.
pub fn common_length(a: usize, b: usize) -> Option<usize> {
    if a == 1 { Some(b) } else { (b == 1 || b == a).then_some(a) }
}

pub fn broadcast(operands: &[TensorType]) -> Result<Shape> {
    let rank = operands.iter().map(TensorType::ndim).max().unwrap_or(0);
    let mut shape = Shape::from_elem(1, rank);
    for operand in operands {
        for (len, &other) in shape.iter_mut().rev().zip(operand.shape().iter().rev()) {
            *len = common_length(*len, other).ok_or_else(|| {
                let shapes: Vec<_> =
                    operands.iter().map(|x| Tuple(x.shape()).to_string()).collect();
                error!(Shape, "the shard shapes {} don't broadcast", shapes.join(" and ");
                    "counting from the last axis, the lengths must be equal or 1")
            })?;
        }
    }
    Ok(shape)
}
