//! Views: new ways to see shards, which move nothing and cost nothing.

use std::ops::Range;

use ndarray::SliceInfoElem;
use tilery_tensor::{Result, Shape, TensorType, Tuple, ensure, error};

use crate::{Run, Runs, Tiles, ValueType};

/// How a view's shards are found in its operands'.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum View {
    /// The same contiguous window of some of the shards.
    Slice {
        /// The shards that are kept.
        shards: Run,
        /// The positions that are kept along each axis of a shard.
        window: Vec<Range<usize>>,
        /// The shape given to the window.
        shape: Shape,
    },
    /// Every shard in another shape.
    Reshape(Shape),
    /// The shards of all the operands, one array after another.
    Concatenate,
}

impl View {
    /// The view that indexing `array` with `keys` makes. Ranges are cut to fit their axis.
    pub fn slice(array: &ValueType, keys: &[SliceInfoElem]) -> Result<Self> {
        let whole = array.whole();
        let indexed = keys.iter().filter(|key| !key.is_new_axis()).count();
        ensure!(indexed <= whole.ndim(), Shape,
            "{indexed} keys are too many for shape {}", Tuple(whole.shape());
            "give at most one key for each axis");

        let count = array.shard_count();
        let (shards, shard_keys) = match keys.split_first() {
            Some((&first, rest)) => (Run::selected(first, 0, count)?, rest),
            None => (Run::from(0..count), keys),
        };
        let (mut window, mut shape) = (Vec::new(), Shape::new());
        for &key in shard_keys {
            let axis = window.len() + 1;
            match key {
                SliceInfoElem::NewAxis => shape.push(1),
                SliceInfoElem::Index(index) => {
                    let position = position(index, axis, whole.shape()[axis])?;
                    window.push(position..position + 1);
                }
                SliceInfoElem::Slice { start, end, step } => {
                    ensure!(step == 1, Shape,
                        "axis {axis} is sliced with step {step}, but a shard must stay contiguous";
                        "only the tile axis takes a step; ops.slice makes a strided copy, and ops.rev a reversed one");
                    let range = clamped(start, end, whole.shape()[axis]);
                    shape.push(range.len());
                    window.push(range);
                }
            }
        }
        for &len in &whole.shape()[window.len() + 1..] {
            shape.push(len);
            window.push(0..len);
        }
        Ok(Self::Slice { shards, window, shape })
    }

    /// Reshapes the whole array. Axis 0 must stay the number of shards, or be -1.
    pub fn reshape(array: &ValueType, shape: &[i128]) -> Result<Self> {
        let count = array.shard_count();
        match shape {
            [first, shard @ ..] if [-1, count as i128].contains(first) => {
                ensure!(*first != -1 || !shard.contains(&-1), Shape,
                    "shape {} has more than one -1", Tuple(shape);
                    "give axis 0 as {count}");
                Self::tile_reshape(array, shard)
            }
            _ => Err(error!(Shape,
                "shape {} doesn't keep axis 0 of {}, which counts the tiles",
                Tuple(shape), array.whole();
                "start the shape with {count} or -1; moving data between tiles takes an exchange")),
        }
    }

    /// Reshapes each shard. One length may be -1, which stands for whatever is left.
    pub fn tile_reshape(array: &ValueType, shape: &[i128]) -> Result<Self> {
        let lengths = Self::lengths(array.shard().size(), shape);
        lengths.map(Self::Reshape).ok_or_else(|| bad_reshape(array, shape))
    }

    /// `shape`, with a -1 replaced by what is left of `size`, unless it has other negative lengths.
    pub fn lengths(size: usize, shape: &[i128]) -> Option<Shape> {
        let length = |&len: &i128| usize::try_from(len).ok();
        let known = shape.iter().filter_map(length).fold(1, usize::saturating_mul);
        let rest =
            size.checked_div(known).filter(|_| shape.iter().filter(|&&len| len < 0).count() == 1);
        shape.iter().map(|len| if *len == -1 { rest } else { length(len) }).collect()
    }

    /// Drops every axis of length 1 from the shards.
    pub fn squeeze(array: &ValueType) -> Self {
        Self::Reshape(array.shard().shape().iter().copied().filter(|&len| len != 1).collect())
    }

    pub(crate) fn result_type(&self, operands: &[&ValueType]) -> Result<ValueType> {
        let (array, shape, tiles) = match (self, operands) {
            (Self::Concatenate, [first, ..]) => return concatenated(first, operands),
            (Self::Reshape(shape), [array]) => {
                let size = TensorType::new(array.dtype(), shape)?.size();
                if size != array.shard().size() {
                    return Err(bad_reshape(array, shape));
                }
                (array, shape, array.require_tiles()?.clone())
            }
            (Self::Slice { shards, window, shape }, [array]) => {
                check_contiguous(window, array.shard())?;
                (array, shape, array.require_tiles()?.select(&Runs::from(*shards)))
            }
            _ => {
                return Err(error!(Argument, "got {} arrays", operands.len();
                    "give at least one array to concatenate, and exactly one to any other view"));
            }
        };
        ValueType::sharded(TensorType::new(array.dtype(), shape)?, tiles)
    }
}

impl Run {
    /// The positions that `key` selects on `axis`, which has `len` entries.
    pub fn selected(key: SliceInfoElem, axis: usize, len: usize) -> Result<Self> {
        match key {
            SliceInfoElem::Index(index) => Ok(Self::repeat(position(index, axis, len)?, 1)),
            SliceInfoElem::Slice { start, end, step } => {
                ensure!(step != 0, Shape, "a slice can't have step 0"; "use tile_gather to repeat a shard");
                let range = clamped(start, end, len);
                let first = if step > 0 { range.start } else { range.end.saturating_sub(1) };
                Ok(Self { first, step, len: range.len().div_ceil(step.unsigned_abs()) })
            }
            SliceInfoElem::NewAxis => {
                Err(error!(Shape, "a new axis can't go in front of the tile axis";
                "put it after the first key"))
            }
        }
    }
}

fn position(index: isize, axis: usize, len: usize) -> Result<usize> {
    let position = if index < 0 { len.checked_add_signed(index) } else { Some(index as usize) };
    position.filter(|&position| position < len).ok_or_else(|| {
        error!(Index, "index {index} is out of range for axis {axis}, which has {len} entries";
            "use an index of at least -{len} and below {len}")
    })
}

fn clamped(start: isize, end: Option<isize>, len: usize) -> Range<usize> {
    let bound =
        |at: isize| if at < 0 { len.saturating_add_signed(at) } else { len.min(at as usize) };
    let start = bound(start);
    start..end.map_or(len, bound).max(start)
}

/// A window is contiguous if every axis after the first that keeps several entries is whole.
fn check_contiguous(window: &[Range<usize>], shard: &TensorType) -> Result<()> {
    let axes = window.iter().zip(shard.shape());
    let mut inner = axes.skip_while(|(range, _)| range.len() == 1).skip(1);
    let contiguous =
        window.iter().any(Range::is_empty) || inner.all(|(range, &len)| range.len() == len);
    ensure!(contiguous, Shape,
        "the window {window:?} of a shard of shape {} isn't contiguous", Tuple(shard.shape());
        "a view must be one unbroken piece of each shard; the slice op copies any window");
    Ok(())
}

fn bad_reshape(array: &ValueType, shape: &[impl std::fmt::Display]) -> tilery_tensor::Error {
    let shard = array.shard();
    error!(Shape, "a shard of shape {} can't take shape {}", Tuple(shard.shape()), Tuple(shape);
        "the lengths must multiply to {}, and at most one may be -1", shard.size())
}

fn concatenated(first: &ValueType, arrays: &[&ValueType]) -> Result<ValueType> {
    let mut tiles = Vec::new();
    for (position, array) in arrays.iter().enumerate() {
        tiles.extend(array.require_tiles()?.runs().runs());
        let (shard, expected) = (array.shard(), first.shard());
        ensure!(shard.dtype() == expected.dtype(), Type,
            "array {position} holds {}, but array 0 holds {}", shard.dtype(), expected.dtype();
            "convert one with astype");
        ensure!(shard == expected, Shape,
            "array {position} has shards of {shard}, but array 0 has shards of {expected}";
            "all shards of an array have one shape: pad or reshape them first");
    }
    ValueType::sharded(first.shard().clone(), Tiles::from(tiles.into_iter().collect::<Runs>()))
}
