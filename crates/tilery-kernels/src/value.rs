//! The types that kernels compute in, and the casts from bytes to them.

use bytemuck::Pod;
use tilery_tensor::DType;

use crate::SimdLevel;

/// An integer, `f32` or `f64`. Other dtypes are converted to one of these to be computed with.
pub trait Value: Pod + PartialOrd + Send + Sync {
    const IS_FLOAT: bool;
    const ZERO: Self;
    const ONE: Self;
    const LOWEST: Self;
    const HIGHEST: Self;
    /// The one that ops give. An integer has none, and this is never used.
    const NAN: Self;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// `self * factor + addend`, rounded once.
    fn times_plus(self, factor: Self, addend: Self) -> Self;
    /// The minimum, where NaN wins and -0 is below +0.
    fn lesser(self, other: Self) -> Self;
    /// The maximum, where NaN wins and +0 is above -0.
    fn greater(self, other: Self) -> Self;

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

/// A function that replaces any NaN with the one that ops give.
///
/// Which payload an instruction keeps depends on the order of its operands, and the compiler may
/// choose one order in a loop's body and the other in its tail.
#[inline(always)]
pub fn canonicalizer<T: Value>() -> impl Fn(T) -> T + Copy {
    // If the compiler could see that this is a NaN, it might take any other NaN for it.
    let nan = std::hint::black_box(T::NAN);
    #[inline(always)]
    move |value| if value.is_unordered() { nan } else { value }
}

pub fn has_nan<T: Value>(level: SimdLevel, values: &[T]) -> bool {
    level.vectorize(
        #[inline(always)]
        || {
            let mut found = 0;
            for value in values {
                found |= u32::from(value.is_unordered());
            }
            found != 0
        },
    )
}

macro_rules! integers {
    ($($T:ty),*) => {$(
        impl Value for $T {
            const IS_FLOAT: bool = false;
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            const NAN: Self = 0;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn times_plus(self, factor: Self, addend: Self) -> Self {
                self.times(factor).plus(addend)
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                self.max(other)
            }
        }
    )*};
}

macro_rules! floats {
    ($($T:ty: $nan:literal),*) => {$(
        impl Value for $T {
            const IS_FLOAT: bool = true;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;
            const NAN: Self = Self::from_bits($nan);

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }

            #[inline(always)]
            fn times_plus(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                // The picks differ only for NaNs and zeros, whose set bits are the ones to keep.
                let pick = |a: Self, b: Self| if a < b { a } else { b };
                Self::from_bits(pick(self, other).to_bits() | pick(other, self).to_bits())
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                // As above, except that the result is negative only if both picks are.
                let pick = |a: Self, b: Self| if a > b { a } else { b }.to_bits();
                let (first, second) = (pick(self, other), pick(other, self));
                let sign = Self::to_bits(-0.0);
                Self::from_bits((first | second) ^ ((first ^ second) & sign))
            }
        }
    )*};
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64);
floats!(f32: 0x7fc0_0000, f64: 0x7ff8_0000_0000_0000);

/// The dtype whose [`Value`] stands in for `dtype`.
pub fn working_dtype(dtype: DType) -> DType {
    match dtype {
        DType::Bool => DType::U8,
        DType::F16 | DType::BF16 => DType::F32,
        other => other,
    }
}

/// The bits of a float's infinity, which are those of its exponent.
pub fn infinity_bits(dtype: DType) -> Option<u64> {
    match dtype {
        DType::F16 => Some(0x7c00),
        DType::BF16 => Some(0x7f80),
        DType::F32 => Some(0x7f80 << 16),
        DType::F64 => Some(0x7ff0 << 48),
        _ => None,
    }
}

/// Evaluates `$body` with `$T` naming the type that `$key` maps to.
macro_rules! with_type {
    ($key:expr, $T:ident => $body:expr, $($pattern:pat => $rust:ty),*) => {
        match $key {
            $($pattern => {
                type $T = $rust;
                $body
            })*
            other => unreachable!("no kernel for {other}"),
        }
    };
}

/// Evaluates `$body` with `$T` naming the integer type of `$dtype`, or one of the extra types.
macro_rules! with_integer {
    ($dtype:expr, $T:ident => $body:expr $(, $($extra:tt)+)?) => {{
        use tilery_tensor::DType::*;
        $crate::value::with_type!($dtype, $T => $body,
            I8 => i8, I16 => i16, I32 => i32, I64 => i64,
            U8 => u8, U16 => u16, U32 => u32, U64 => u64
            $(, $($extra)+)?)
    }};
}

/// Evaluates `$body` with `$T` naming the [`Value`] type of `$dtype`.
macro_rules! with_value {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::value::with_integer!($dtype, $T => $body, F32 => f32, F64 => f64)
    };
}

/// Evaluates `$body` with `$T` naming the unsigned integer of `$width` bytes.
macro_rules! with_width {
    ($width:expr, $T:ident => $body:expr) => {
        $crate::value::with_type!($width, $T => $body, 1 => u8, 2 => u16, 4 => u32, 8 => u64)
    };
}

pub(crate) use {with_integer, with_type, with_value, with_width};

/// Reads bytes as elements. An empty slice needn't be aligned.
#[inline(always)]
pub fn cast<T: Pod>(bytes: &[u8]) -> &[T] {
    if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }
}

#[inline(always)]
pub fn cast_mut<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    if bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(bytes) }
}
