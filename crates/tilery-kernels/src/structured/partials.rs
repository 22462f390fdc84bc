//! Folds of floats that lie side by side.
//!
//! A sum takes a row of 32 elements at a time into 32 partial sums, or 16 if it is short, and then
//! halves them until one is left. No step depends on the width of a vector, so nor do the bits.

use bytemuck::Pod;
use pulp::Simd;

use crate::value::Value;

const PARTIALS: usize = 32;
/// Fewer elements than this are added in order.
const FEWEST_PARTIALS: usize = 16;

/// The bytes of a row of the widest partial sums.
const ROW_BYTES: usize = PARTIALS * size_of::<f64>();
/// Each window of this is a mask for the end of a row.
static ZEROS_THEN_ONES: [[u8; ROW_BYTES]; 2] = [[0; _], [u8::MAX; _]];

/// `f32` or `f64`, with the vector instructions that a fold needs.
pub trait Float: Value {
    type Vector<S: Simd>: Pod;

    /// The greatest or the least element, by the rules of [`Value::greater`] and [`Value::lesser`].
    fn extreme<const GREATEST: bool>(list: &[Self]) -> Self;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn and<S: Simd>(simd: S, pair: [Self::Vector<S>; 2]) -> Self::Vector<S>;
    fn add<S: Simd>(simd: S, pair: [Self::Vector<S>; 2]) -> Self::Vector<S>;
    fn mul_add<S: Simd>(simd: S, terms: [Self::Vector<S>; 3]) -> Self::Vector<S>;
    fn rotated<S: Simd>(simd: S, vector: Self::Vector<S>, lanes: usize) -> Self::Vector<S>;
}

macro_rules! floats {
    ($($T:ty: $Vector:ident, $Rank:ty, $splat:ident $and:ident $add:ident $mul_add:ident $rotate:ident;)*) => {$(
        impl Float for $T {
            type Vector<S: Simd> = S::$Vector;

            /// Integers that order as their floats do have a maximum that is one quick instruction.
            #[inline(always)]
            fn extreme<const GREATEST: bool>(list: &[Self]) -> Self {
                let flipped = |bits: $Rank| if bits < 0 { bits ^ <$Rank>::MAX } else { bits };
                let signed = |x: Self| if GREATEST { x } else { -x };
                let mut best = flipped(Self::NEG_INFINITY.to_bits() as $Rank);
                for &x in list {
                    let rank = flipped(signed(x).to_bits() as $Rank);
                    best = best.max(if x.is_nan() { <$Rank>::MAX } else { rank });
                }
                signed(Self::from_bits(flipped(best) as _))
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$Vector {
                simd.$splat(value)
            }
            #[inline(always)]
            fn and<S: Simd>(simd: S, [x, y]: [S::$Vector; 2]) -> S::$Vector {
                simd.$and(x, y)
            }
            #[inline(always)]
            fn add<S: Simd>(simd: S, [x, y]: [S::$Vector; 2]) -> S::$Vector {
                simd.$add(x, y)
            }
            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, [x, y, z]: [S::$Vector; 3]) -> S::$Vector {
                simd.$mul_add(x, y, z)
            }
            #[inline(always)]
            fn rotated<S: Simd>(simd: S, vector: S::$Vector, lanes: usize) -> S::$Vector {
                simd.$rotate(vector, lanes)
            }
        }
    )*};
}

floats! {
    f32: f32s, i32, splat_f32s and_f32s add_f32s mul_add_f32s rotate_right_f32s;
    f64: f64s, i64, splat_f64s and_f64s add_f64s mul_add_f64s rotate_right_f64s;
}

const fn lanes<T: Float, S: Simd>() -> usize {
    size_of::<T::Vector<S>>() / size_of::<T>()
}

#[inline(always)]
fn load<T: Float, S: Simd>(elements: &[T]) -> T::Vector<S> {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&elements[..lanes::<T, S>()]))
}

#[inline(always)]
fn first_lane<T: Float, S: Simd>(vector: T::Vector<S>) -> T {
    bytemuck::cast_slice(&[vector])[0]
}

/// How many partial sums a list of `len` elements has.
pub fn count(len: usize) -> usize {
    [PARTIALS, FEWEST_PARTIALS].into_iter().find(|&row| row <= len).unwrap_or(1)
}

/// Which of `count` partial sums takes an element. The last row ends where the list does.
pub fn taking(element: usize, len: usize, count: usize) -> usize {
    if element < len - len % count { element % count } else { count - (len - element) }
}

/// The sum of one list's elements, or of the products of two lists'.
#[inline(always)]
pub fn sum<T: Float, S: Simd, const FACTORS: usize>(simd: S, lists: [&[T]; FACTORS]) -> T {
    let (left, right) = (lists[0], &lists[FACTORS - 1][..lists[0].len()]);
    match left.len() {
        PARTIALS.. => by_rows::<T, S, FACTORS, PARTIALS>(simd, left, right),
        FEWEST_PARTIALS.. => by_rows::<T, S, FACTORS, FEWEST_PARTIALS>(simd, left, right),
        _ => {
            let mut total = T::ZERO;
            for (&x, &y) in left.iter().zip(right) {
                total = if FACTORS == 1 { total.plus(x) } else { x.times_plus(y, total) };
            }
            total
        }
    }
}

#[inline(always)]
fn by_rows<T: Float, S: Simd, const FACTORS: usize, const ROW: usize>(
    simd: S,
    left: &[T],
    right: &[T],
) -> T {
    let lanes = lanes::<T, S>();
    let mut partials = [T::splat(simd, T::ZERO); ROW];
    let partials = &mut partials[..ROW / lanes];
    for (left, right) in left.as_chunks::<ROW>().0.iter().zip(right.as_chunks::<ROW>().0) {
        for (at, total) in partials.iter_mut().enumerate() {
            let [x, y] = [load::<T, S>(&left[at * lanes..]), load::<T, S>(&right[at * lanes..])];
            *total = added::<T, S, FACTORS>(simd, [x, y, *total]);
        }
    }
    // The last row overlaps the one before it, and what both hold is masked.
    if let (rest @ 1.., Some(left), Some(right)) =
        (left.len() % ROW, left.last_chunk::<ROW>(), right.last_chunk::<ROW>())
    {
        let mask = &ZEROS_THEN_ONES.as_flattened()[ROW_BYTES - (ROW - rest) * size_of::<T>()..];
        for (at, total) in partials.iter_mut().enumerate() {
            let size = size_of::<T::Vector<S>>();
            let mask = bytemuck::pod_read_unaligned(&mask[at * size..][..size]);
            let x = T::and(simd, [mask, load::<T, S>(&left[at * lanes..])]);
            let y = T::and(simd, [mask, load::<T, S>(&right[at * lanes..])]);
            *total = added::<T, S, FACTORS>(simd, [x, y, *total]);
        }
    }

    for halving in 1..=partials.len().ilog2() {
        let half = partials.len() >> halving;
        for at in 0..half {
            partials[at] = T::add(simd, [partials[at], partials[at + half]]);
        }
    }
    let mut total = partials[0];
    for halving in 1..=lanes.ilog2() {
        total = T::add(simd, [total, T::rotated(simd, total, lanes >> halving)]);
    }
    first_lane::<T, S>(total)
}

#[inline(always)]
fn added<T: Float, S: Simd, const FACTORS: usize>(
    simd: S,
    [x, y, total]: [T::Vector<S>; 3],
) -> T::Vector<S> {
    if FACTORS == 1 { T::add(simd, [total, x]) } else { T::mul_add(simd, [x, y, total]) }
}
