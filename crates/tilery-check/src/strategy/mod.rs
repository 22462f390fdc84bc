//! Proptest strategies for the parts of a tile program, and for whole programs.
//!
//! Each shrinks towards the plainest case: few tiles in ascending order, short axes, zeros.
//! Every step of shrinking but the last is an input that the test has not yet seen.

mod contents;
mod unrepeated;

use std::ops::RangeInclusive;

use ndarray::{ArrayD, SliceInfoElem};
use proptest::collection::{SizeRange, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use tilery_ir::Spec;
use tilery_tensor::{DType, Element, Tensor, TensorType};

use self::contents::{Contents, numbers};
use self::unrepeated::{Unrepeated, hash_of, unrepeated};
use crate::elements::tensor_of;
use crate::search::Programs;
use crate::{RandomGlobalProgram, RandomProgram};

/// Specs of any preset, with 1 to 3 chips of `tiles_per_chip`, that flush denormals or not.
///
/// # Panics
/// When drawn from, if that is no valid number of tiles.
pub fn specs(tiles_per_chip: RangeInclusive<usize>) -> impl Strategy<Value = Spec> {
    let presets = select(vec![Spec::mk2(), Spec::mk1(), Spec::bow(), Spec::c600()]);
    let specs = (tiles_per_chip, 1..=3usize, presets, any::<bool>()).prop_map(
        |(tiles, chips, spec, flush)| {
            let spec = spec.with_tiles(tiles).and_then(|spec| spec.with_chips(chips));
            spec.unwrap_or_else(|error| panic!("{error}")).with_flush_denormals(flush)
        },
    );
    unrepeated(specs)
}

/// Lists of `len` tiles below `num_tiles`, in any order, with repeats. A `len` of 0 is allowed.
///
/// # Panics
/// If `num_tiles` is 0.
pub fn tile_lists(
    num_tiles: usize,
    len: impl Into<SizeRange>,
) -> impl Strategy<Value = Vec<usize>> {
    // Tiles are drawn from the shard's own number on, so that the plainest list is 0, 1, 2.
    assert!(num_tiles > 0, "a device has at least one tile");
    let offsets = prop_oneof![3 => Just(0), 1 => Just(num_tiles - 1), 4 => 0..num_tiles];
    let lists = vec((offsets, prop::bool::weighted(0.2)), len).prop_map(move |shards| {
        let mut tiles: Vec<usize> = Vec::new();
        for (shard, (offset, repeats)) in shards.into_iter().enumerate() {
            let earlier = tiles.last().copied().filter(|_| repeats);
            tiles.push(earlier.unwrap_or((shard + offset) % num_tiles));
        }
        tiles
    });
    unrepeated(lists)
}

/// Lists of `len` different tiles below `num_tiles`, in any order. Longer ones are cut to fit.
pub fn distinct_tiles(
    num_tiles: usize,
    len: impl Into<SizeRange>,
) -> impl Strategy<Value = Vec<usize>> {
    let lists = vec(any::<Index>(), len).prop_map(move |choices| {
        let mut free: Vec<_> = (0..num_tiles).collect();
        choices.iter().take(num_tiles).map(|at| free.remove(at.index(free.len()))).collect()
    });
    unrepeated(lists)
}

/// The orders of `0..len`.
pub fn permutations(len: usize) -> impl Strategy<Value = Vec<usize>> {
    distinct_tiles(len, len)
}

/// Pairs of [`tile_lists`] that share a tile, unless one is empty.
pub fn overlapping_tiles(
    num_tiles: usize,
    len: impl Into<SizeRange>,
) -> impl Strategy<Value = (Vec<usize>, Vec<usize>)> {
    let len = len.into();
    let lists = (tile_lists(num_tiles, len.clone()), tile_lists(num_tiles, len));
    let pairs = (lists, any::<[Index; 2]>()).prop_map(|((first, mut second), [from, to])| {
        if !first.is_empty() && !second.is_empty() {
            *to.get_mut(&mut second) = *from.get(&first);
        }
        (first, second)
    });
    unrepeated(pairs)
}

/// Shapes of `rank` axes, each of a length in `len`.
pub fn shapes(
    rank: impl Into<SizeRange>,
    len: RangeInclusive<usize>,
) -> impl Strategy<Value = Vec<usize>> + Clone {
    unrepeated(vec(len, rank))
}

/// Every dtype. It shrinks towards `i32`.
pub fn dtypes() -> impl Strategy<Value = DType> {
    let mut all = DType::ALL.to_vec();
    all.sort_by_key(|&dtype| (dtype != DType::I32, dtype != DType::F32, !dtype.is_float()));
    unrepeated(select(all))
}

/// Which elements a tensor may hold. Each kind includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Values {
    /// Integers up to 100 in size, and for floats, eighths up to 12.5.
    Small,
    /// Also the dtype's least and greatest, subnormals and negative zero.
    Extreme,
    /// Also NaN and the infinities.
    NonFinite,
}

/// Tensors with a dtype and a shape from the given strategies. `Just` fixes either.
///
/// The shape shrinks first, and keeps the leading elements. Then the dtype and the elements do. A
/// few hundred elements are drawn, and a larger tensor repeats them.
///
/// # Panics
/// When drawn from, if the shape is beyond Tilery's limits.
pub fn tensors(
    dtypes: impl Strategy<Value = DType>,
    shapes: impl Strategy<Value = Vec<usize>>,
    values: Values,
) -> impl Strategy<Value = Tensor> {
    let strategy = (shapes, dtypes, Contents(values)).prop_map(move |(shape, dtype, choices)| {
        TensorType::new(dtype, shape)
            .and_then(|ty| tensor_of(ty, numbers(&choices, dtype, values).into_iter().cycle()))
            .unwrap_or_else(|error| panic!("{error}"))
    });
    Unrepeated { strategy, fingerprint: |tensor| hash_of((tensor.ty(), tensor.as_bytes())) }
}

/// [`tensors`] as `ndarray` arrays of `T`.
pub fn arrays<T: Element>(
    shapes: impl Strategy<Value = Vec<usize>>,
    values: Values,
) -> impl Strategy<Value = ArrayD<T>> {
    tensors(Just(T::DTYPE), shapes, values)
        .prop_map(|tensor| tensor.to_ndarray().unwrap_or_else(|error| panic!("{error}")))
}

/// Keys that `slice` accepts on a tile array of `shape`. They shrink towards keeping everything.
pub fn slices(shape: &[usize]) -> impl Strategy<Value = Vec<SliceInfoElem>> + use<> {
    let shape = shape.to_vec();
    let key = || (any::<[Index; 2]>(), any::<bool>());
    let steps = select(vec![1, 2, 3, -1, -2]);
    let keys = (vec(key(), 0..=shape.len()), steps, any::<bool>()).prop_map(
        move |(keys, step, ends_in_range)| {
            let mut chosen = Vec::new();
            for (axis, (([low, high], from_end), &len)) in keys.iter().zip(&shape).enumerate() {
                let spelt =
                    |at: usize| at as isize - if *from_end && at < len { len as isize } else { 0 };
                let is_last = axis + 1 == keys.len();
                if len > 0 && axis > 0 && !(is_last && ends_in_range) {
                    chosen.push(SliceInfoElem::Index(spelt(low.index(len))));
                    continue;
                }
                let start = low.index(len + 1);
                let end = Some(spelt(len - high.index(len - start + 1)));
                let step = if axis == 0 { step } else { 1 };
                chosen.push(SliceInfoElem::Slice { start: spelt(start), end, step });
            }
            chosen
        },
    );
    unrepeated(keys)
}

/// The indices and the tiles for a `tile_gather` of `len` shards from an array of `rows`.
pub fn gathers(
    rows: usize,
    num_tiles: usize,
    len: impl Into<SizeRange>,
) -> impl Strategy<Value = (Vec<usize>, Vec<usize>)> {
    let len = if rows == 0 { 0.into() } else { len.into() };
    let longest = len.end_incl();
    let gathers = (tile_lists(rows.max(1), len), tile_lists(num_tiles, longest)).prop_map(
        |(indices, mut tiles)| {
            tiles.truncate(indices.len());
            (indices, tiles)
        },
    );
    unrepeated(gathers)
}

/// Whole, well-typed programs. A failure shrinks to a few ops.
pub fn programs() -> impl Strategy<Value = RandomProgram> {
    unrepeated(Programs(RandomProgram::new))
}

/// Programs with one mistake planted in them.
pub fn malformed_programs() -> impl Strategy<Value = RandomProgram> {
    unrepeated(Programs(RandomProgram::malformed))
}

/// Whole, well-typed programs on global arrays. A failure shrinks to a few ops.
pub fn global_programs() -> impl Strategy<Value = RandomGlobalProgram> {
    unrepeated(Programs(RandomGlobalProgram::new))
}
