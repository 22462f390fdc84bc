//! The reductions. Each is a summary of some elements, which merges with that of any others, so a
//! slot's elements may be spread over tiles and over time in any way.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::ops::Neg;

use bytemuck::{Pod, Zeroable};
use tilery_tensor::Element;

/// What the vertices compute in. Narrower dtypes are widened first.
pub(super) trait Value: Element + Pod {
    const ONE: Self;
    const LOWEST: Self;
    const HIGHEST: Self;

    /// Wide enough for the sum of 2^32 integers.
    type Total: Pod;

    /// Integers wrap.
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn total(self) -> Self::Total;
    fn add_totals(a: Self::Total, b: Self::Total) -> Self::Total;
    /// Integers round down.
    fn divide(total: Self::Total, count: u32) -> Self;

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

/// What has gradients.
pub(super) trait Float: Value<Total = Self> + Into<f64> + Neg<Output = Self> {
    /// An unsigned integer of the same width.
    type Rank: Pod + Ord;

    fn nearest(value: f64) -> Self;
    /// Ranks order as their numbers do, with NaN above all. No number has rank 0.
    fn rank(self) -> Self::Rank;
    fn of_rank(rank: Self::Rank) -> Self;
}

macro_rules! values {
    (integers $($Integer:ty: $Total:ty),*; floats $($Float:ty: $Rank:ty),*) => {
        $(impl Value for $Integer {
            const ONE: Self = 1;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            type Total = $Total;
            fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
            fn times(self, other: Self) -> Self { self.wrapping_mul(other) }
            fn total(self) -> $Total { self.into() }
            fn add_totals(a: $Total, b: $Total) -> $Total { a.wrapping_add(b) }
            fn divide(total: $Total, count: u32) -> Self { total.div_euclid(count.into()) as Self }
        })*
        $(impl Value for $Float {
            const ONE: Self = 1.0;
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;
            type Total = Self;
            fn plus(self, other: Self) -> Self { self + other }
            fn times(self, other: Self) -> Self { self * other }
            fn total(self) -> Self { self }
            fn add_totals(a: Self, b: Self) -> Self { a + b }
            fn divide(total: Self, count: u32) -> Self { total / count as Self }
        }

        impl Float for $Float {
            type Rank = $Rank;
            fn nearest(value: f64) -> Self { value as Self }
            fn rank(self) -> $Rank {
                let flipped = if self.is_sign_negative() { <$Rank>::MAX } else { !(<$Rank>::MAX >> 1) };
                if self.is_nan() { <$Rank>::MAX } else { self.to_bits() ^ flipped }
            }
            fn of_rank(rank: $Rank) -> Self {
                Self::from_bits(if rank > <$Rank>::MAX >> 1 { rank & (<$Rank>::MAX >> 1) } else { !rank })
            }
        })*
    };
}

values!(integers i32: i64, u32: u64, i64: i128, u64: u128; floats f32: u32, f64: u64);

/// A summary of the elements of one slot. It is stored as 32-bit words.
///
/// It must be packed, so that words at any address can be cast to it, even those of an empty shard.
/// Its counts wrap, since a damaged program can give it any words.
pub(super) trait Fold: Pod {
    type Value: Value;
    const NAME: &str;

    /// The summary of no elements.
    fn empty() -> Self {
        Self::zeroed()
    }

    /// `turn` is 1 for `initial`, and counts on along the scatter's axis.
    fn of(value: Self::Value, turn: u32) -> Self;
    fn merge(self, other: Self) -> Self;
    fn result(self) -> Self::Value;
}

/// A summary that knows what each of its elements contributed.
pub(super) trait Gradient: Fold<Value: Float> {
    /// The gradient to one element, given the gradient to the slot.
    fn gradient(self, value: Self::Value, turn: u32, grad: Self::Value) -> Self::Value;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Sum<T>(T);

impl<T: Value> Fold for Sum<T> {
    type Value = T;
    const NAME: &str = "sum";

    fn of(value: T, _: u32) -> Self {
        Self(value)
    }

    fn merge(self, other: Self) -> Self {
        Self(self.0.plus(other.0))
    }

    fn result(self) -> T {
        self.0
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Mean<T, Total> {
    total: Total,
    count: u32,
    value: PhantomData<T>,
}

impl<T: Value<Total = Total>, Total: Pod> Fold for Mean<T, Total> {
    type Value = T;
    const NAME: &str = "mean";

    fn of(value: T, _: u32) -> Self {
        Self { total: value.total(), count: 1, value: PhantomData }
    }

    fn merge(self, other: Self) -> Self {
        let total = T::add_totals(self.total, other.total);
        Self { total, count: self.count.wrapping_add(other.count), ..self }
    }

    fn result(self) -> T {
        T::divide(self.total, self.count.max(1))
    }
}

impl<T: Float> Gradient for Mean<T, T> {
    fn gradient(self, _: T, _: u32, grad: T) -> T {
        T::divide(grad, self.count)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Product<T>(T);

impl<T: Value> Fold for Product<T> {
    type Value = T;
    const NAME: &str = "mul";

    fn empty() -> Self {
        Self(T::ONE)
    }

    fn of(value: T, _: u32) -> Self {
        Self(value)
    }

    fn merge(self, other: Self) -> Self {
        Self(self.0.times(other.0))
    }

    fn result(self) -> T {
        self.0
    }
}

/// A product from which any one factor can be taken out again, even a zero, and even if the whole
/// overflows or vanishes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Factors<T> {
    /// The signs of all the factors, and the digits of the ordinary ones.
    mantissa: f64,
    exponent: i64,
    zeros: u32,
    /// A NaN counts as a zero and an infinity, whose product it is.
    infinities: u32,
    value: PhantomData<T>,
}

impl<T: Float> Factors<T> {
    fn to_f64(self) -> f64 {
        let zero = if self.zeros > 0 { 0.0 } else { 1.0 };
        let infinity = if self.infinities > 0 { f64::INFINITY } else { 1.0 };
        let exponent = self.exponent.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        libm::ldexp(self.mantissa * zero * infinity, exponent)
    }
}

impl<T: Float> Fold for Factors<T> {
    type Value = T;
    const NAME: &str = "factors";

    fn empty() -> Self {
        Self { mantissa: 1.0, ..Self::zeroed() }
    }

    fn of(value: T, _: u32) -> Self {
        let value: f64 = value.into();
        let (zeros, infinities) = (value == 0.0 || value.is_nan(), !value.is_finite());
        let (mantissa, exponent) = match zeros || infinities {
            true => (1f64.copysign(value), 0),
            false => libm::frexp(value),
        };
        let (exponent, zeros, infinities) = (exponent.into(), zeros.into(), infinities.into());
        Self { mantissa, exponent, zeros, infinities, value: PhantomData }
    }

    fn merge(self, other: Self) -> Self {
        let (mantissa, carry) = libm::frexp(self.mantissa * other.mantissa);
        Self {
            mantissa,
            exponent: self.exponent.wrapping_add(other.exponent).wrapping_add(carry.into()),
            zeros: self.zeros.wrapping_add(other.zeros),
            infinities: self.infinities.wrapping_add(other.infinities),
            ..self
        }
    }

    fn result(self) -> T {
        T::nearest(self.to_f64())
    }
}

impl<T: Float> Gradient for Factors<T> {
    fn gradient(self, value: T, turn: u32, grad: T) -> T {
        let own = Self::of(value, turn);
        let others = Self {
            mantissa: self.mantissa / own.mantissa,
            exponent: self.exponent.wrapping_sub(own.exponent),
            zeros: self.zeros.wrapping_sub(own.zeros),
            infinities: self.infinities.wrapping_sub(own.infinities),
            ..self
        };
        others.merge(Self::of(grad, turn)).result()
    }
}

/// The largest element if `MAX`, or else the smallest. A NaN beats everything.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Extreme<T, const MAX: bool> {
    best: T,
    /// How many elements equal it. With none, the slot is untouched.
    ties: u32,
}

impl<T: Value, const MAX: bool> Extreme<T, MAX> {
    fn reaches(value: T, other: T) -> bool {
        value.is_nan() | if MAX { value >= other } else { value <= other }
    }
}

impl<T: Value, const MAX: bool> Fold for Extreme<T, MAX> {
    type Value = T;
    const NAME: &str = if MAX { "tied_max" } else { "tied_min" };

    fn empty() -> Self {
        Self { best: if MAX { T::LOWEST } else { T::HIGHEST }, ties: 0 }
    }

    fn of(value: T, _: u32) -> Self {
        Self { best: value, ties: 1 }
    }

    fn merge(self, other: Self) -> Self {
        let stays = Self::reaches(self.best, other.best);
        let joins = Self::reaches(other.best, self.best);
        Self {
            best: select_unpredictable(stays, self.best, other.best),
            ties: (u32::from(stays) * self.ties).wrapping_add(u32::from(joins) * other.ties),
        }
    }

    fn result(self) -> T {
        if self.ties > 0 { self.best } else { T::zeroed() }
    }
}

impl<T: Float, const MAX: bool> Gradient for Extreme<T, MAX> {
    fn gradient(self, value: T, _: u32, grad: T) -> T {
        if Self::reaches(value, self.best) { T::divide(grad, self.ties) } else { T::zeroed() }
    }
}

/// [`Extreme`] in half the memory, for floats whose ties don't matter.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Ranked<T, Rank, const MAX: bool> {
    /// Of the largest element, or of the smallest one's negative. It is 0 if the slot is untouched.
    rank: Rank,
    value: PhantomData<T>,
}

impl<T: Float<Rank = Rank>, Rank: Pod + Ord, const MAX: bool> Fold for Ranked<T, Rank, MAX> {
    type Value = T;
    const NAME: &str = if MAX { "max" } else { "min" };

    fn of(value: T, _: u32) -> Self {
        Self { rank: (if MAX { value } else { -value }).rank(), value: PhantomData }
    }

    fn merge(self, other: Self) -> Self {
        Self { rank: Ord::max(self.rank, other.rank), ..self }
    }

    fn result(self) -> T {
        let rank = self.rank;
        let best = if MAX { T::of_rank(rank) } else { -T::of_rank(rank) };
        if rank == Rank::zeroed() { T::zeroed() } else { best }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Last<T> {
    value: T,
    turn: u32,
}

impl<T: Value> Fold for Last<T> {
    type Value = T;
    const NAME: &str = "none";

    fn of(value: T, turn: u32) -> Self {
        Self { value, turn }
    }

    fn merge(self, other: Self) -> Self {
        if other.turn > self.turn { other } else { self }
    }

    fn result(self) -> T {
        self.value
    }
}

impl<T: Float> Gradient for Last<T> {
    fn gradient(self, _: T, turn: u32, grad: T) -> T {
        if turn == self.turn { grad } else { T::zeroed() }
    }
}
