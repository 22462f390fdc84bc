//! The rules of the ops that take positions as data.

use tilery_tensor::{Error, Result, Shape, TensorType, Tuple, ensure, error, row_major_strides};

use super::axes;

/// The most elements that a scatter's updates may broadcast to.
const MAX_REPEATED_UPDATES: u64 = 1 << 32;

/// The error for the index `value`, which doesn't suit an axis of length `len`.
///
/// `position` is its row-major place among indices of shape `indices_shape`.
#[cold]
pub fn index_out_of_range(
    position: usize,
    indices_shape: &[usize],
    value: i128,
    len: usize,
) -> Error {
    let coordinates: Shape = (row_major_strides(indices_shape).iter().zip(indices_shape))
        .map(|(stride, len)| position / stride % len)
        .collect();
    let place = match coordinates[..] {
        [] | [_] => position.to_string(),
        _ => Tuple(&coordinates).to_string(),
    };
    let error = error!(
        Index,
        "index {value} at position {place} is out of range for an axis of length {len}"
    );
    error.with_remedy(match len {
        0 => "an empty axis takes no index".to_owned(),
        _ => format!("keep the indices from -{len} to {}, with clamp if need be", len - 1),
    })
}

/// The type of a block of `x` that begins at `starts`.
pub fn block(x: &TensorType, sizes: &[usize], starts: &[TensorType]) -> Result<TensorType> {
    let fits =
        sizes.len() == x.ndim() && sizes.iter().zip(x.shape()).all(|(size, len)| size <= len);
    ensure!(fits, Shape,
        "a block of shape {} doesn't fit in shard shape {}", Tuple(sizes), Tuple(x.shape());
        "give the block the shard's rank, and no longer axes");
    let is_vector = matches!(starts, [only] if only.shape() == [x.ndim()]);
    let are_scalars = starts.len() == x.ndim() && starts.iter().all(|start| start.ndim() == 0);
    ensure!(is_vector || are_scalars, Shape,
        "the start indices {} don't suit shard shape {}", Tuple(starts), Tuple(x.shape());
        "give one scalar for each axis, or one vector of length {}", x.ndim());
    TensorType::new(x.dtype(), sizes)
}

pub fn take(x: &TensorType, indices: &TensorType, axis: isize) -> Result<TensorType> {
    let (before, rest) = x.shape().split_at(axes::one(axis, x)?);
    TensorType::new(x.dtype(), [before, indices.shape(), &rest[1..]].concat())
}

pub fn take_along_axis(x: &TensorType, indices: &TensorType, axis: isize) -> Result<TensorType> {
    let along = axes::one(axis, x)?;
    let shape: Option<Shape> = (x.shape().iter().zip(indices.shape()).enumerate())
        .map(|(axis, (&a, &b))| if axis == along { Some(b) } else { axes::common_length(a, b) })
        .collect();
    let shape = shape.filter(|_| x.ndim() == indices.ndim()).ok_or_else(|| {
        error!(Shape, "indices of shape {} don't suit axis {along} of shard shape {}",
            Tuple(indices.shape()), Tuple(x.shape());
            "give them the same rank, and on the other axes the same length or length 1")
    })?;
    TensorType::new(x.dtype(), shape)
}

pub fn scatter(
    x: &TensorType,
    indices: &TensorType,
    updates: &TensorType,
    axis: isize,
) -> Result<TensorType> {
    let taken = take(x, indices, axis)?;
    let broadcast = axes::broadcast(&[taken.clone(), updates.clone()]);
    ensure!(broadcast.is_ok_and(|shape| *shape == *taken.shape()), Shape,
        "updates of shape {} don't suit indices of shape {} on axis {axis} of shard shape {}",
        Tuple(updates.shape()), Tuple(indices.shape()), Tuple(x.shape());
        "give updates that broadcast to {}", Tuple(taken.shape()));
    Ok(x.clone())
}

/// Fails if a scatter that writes this many elements is too much work.
pub fn check_work(updates: &TensorType, written: u64) -> Result<()> {
    ensure!(written <= MAX_REPEATED_UPDATES.max(updates.size() as u64), Limit,
        "{updates} would be repeated to {written} elements, and the limit is 2^32 elements";
        "scatter fewer indices at a time");
    Ok(())
}
