//! Plain numbers, which have no dtype until they meet an array.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use half::{bf16, f16};

use crate::{DType, IntoTensor, Result, Tensor, error};

/// A number as a user writes it: an operand, a fill value or a parameter.
///
/// Floats are equal when their bits are, so a graph that holds a NaN equals itself.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// `true` or `false`, which count as 1 and 0.
    Bool(bool),
    /// Any integer.
    Int(i128),
    /// Any float.
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The value as an integer, if it is a whole number.
    pub fn to_integer(self) -> Option<i128> {
        match self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }

    /// The number as a 0-d tensor.
    ///
    /// Fails if it doesn't fit: an integer dtype must hold it exactly, and a float dtype may round
    /// it, but not to infinity.
    #[doc(hidden)]
    pub fn to_tensor(self, dtype: DType) -> Result<Tensor> {
        fn exact<T: TryFrom<i128> + IntoTensor>(number: Number) -> Option<Result<Tensor>> {
            T::try_from(number.to_integer()?).ok().map(T::into_tensor)
        }
        fn rounded<T: Into<f64> + IntoTensor + Copy>(to: T, from: f64) -> Option<Result<Tensor>> {
            (to.into().is_finite() == from.is_finite()).then(|| to.into_tensor())
        }
        let float = self.to_f64();
        let tensor = match dtype {
            DType::Bool => (float == 0.0 || float == 1.0).then(|| (float == 1.0).into_tensor()),
            DType::I8 => exact::<i8>(self),
            DType::I16 => exact::<i16>(self),
            DType::I32 => exact::<i32>(self),
            DType::I64 => exact::<i64>(self),
            DType::U8 => exact::<u8>(self),
            DType::U16 => exact::<u16>(self),
            DType::U32 => exact::<u32>(self),
            DType::U64 => exact::<u64>(self),
            DType::F16 => rounded(f16::from_f32(round_to_odd(float)), float),
            DType::BF16 => rounded(bf16::from_f32(round_to_odd(float)), float),
            DType::F32 => rounded(float as f32, float),
            DType::F64 => rounded(float, float),
        };
        tensor.unwrap_or_else(|| {
            Err(error!(Type, "the number {self} doesn't fit {dtype}";
                "dtypes are never promoted: convert the array with astype first"))
        })
    }

    fn identity(self) -> (u8, i128) {
        match self {
            Self::Bool(value) => (0, value.into()),
            Self::Int(value) => (1, value),
            Self::Float(value) => (2, value.to_bits().into()),
        }
    }
}

/// An `f32` that rounds to a narrower float just as `value` itself would: if it isn't exact, its last
/// bit is set, so it can't pass for a tie.
#[inline]
pub fn round_to_odd(value: f64) -> f32 {
    let near = value as f32;
    match value.partial_cmp(&near.into()) {
        Some(Ordering::Greater) if near.to_bits().is_multiple_of(2) => near.next_up(),
        Some(Ordering::Less) if near.to_bits().is_multiple_of(2) => near.next_down(),
        _ => near,
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => fmt::Debug::fmt(value, f),
        }
    }
}

macro_rules! numbers {
    ($variant:ident, |$value:ident| $convert:expr, $($rust:ty),*) => {
        $(impl From<$rust> for Number {
            fn from($value: $rust) -> Self {
                Self::$variant($convert)
            }
        })*
    };
}

numbers!(Bool, |value| value, bool);
numbers!(Int, |value| value as i128, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
numbers!(Float, |value| value.into(), f16, bf16, f32);
numbers!(Float, |value| value, f64);

#[cfg(test)]
mod tests {
    use super::*;

    fn fits(number: impl Into<Number>, dtype: DType) -> bool {
        number.into().to_tensor(dtype).is_ok()
    }

    #[test]
    fn integers_must_fit_exactly() {
        assert!(fits(255, DType::U8) && fits(u64::MAX, DType::U64) && fits(2.0, DType::I8));
        assert!(!fits(256, DType::U8) && !fits(-1, DType::U64) && !fits(2, DType::Bool));
        assert!(!fits(0.5, DType::I32) && !fits(f64::NAN, DType::I32) && !fits(1e300, DType::I64));
    }

    #[test]
    fn halves_are_rounded_once() {
        let nearest = |value: f64, dtype| Number::from(value).to_tensor(dtype).unwrap().number(0);
        for (value, expected) in
            [(2049.0 + 1e-10, 2050.0), (2049.0, 2048.0), (2051.0 - 1e-10, 2050.0)]
        {
            assert_eq!(nearest(value, DType::F16), Some(expected.into()));
        }
        assert_eq!(nearest(-257.0 - 1e-10, DType::BF16), Some((-258.0).into()));
    }

    #[test]
    fn floats_may_round_but_not_overflow() {
        assert!(fits(0.1, DType::F16) && fits(f64::INFINITY, DType::F16));
        assert!(!fits(70_000, DType::F16) && !fits(1e39, DType::F32));
    }
}
