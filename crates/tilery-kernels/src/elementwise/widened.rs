//! Ops on halves that are held as `f32`, so that a chain converts them only at its ends.
//!
//! Each result is still rounded to the half's precision, so the bits are those of the op alone.

use std::sync::Arc;

use tilery_ir::op::Op;
use tilery_tensor::DType;

use super::halves::{is_half, narrow, shift_to_even, widen};
use super::loops::{Output, vectorized};
use super::{Elementwise, Loop, table};
use crate::SimdLevel;
use crate::value::{canonicalizer, cast, cast_mut};

impl Elementwise {
    /// Plans `op` for halves of `dtype` that are held as `f32`, as its result then is unless it is
    /// a `bool`. There is no plan for the ops that are too rare or too slow to gain by it.
    pub fn widened(level: SimdLevel, op: &Op, dtype: DType) -> Option<Self> {
        match dtype {
            DType::F16 => plan::<false>(level, op).map(Self),
            DType::BF16 => plan::<true>(level, op).map(Self),
            _ => None,
        }
    }

    /// From halves to the `f32` that [`widened`](Self::widened) ops take.
    pub fn widening(level: SimdLevel, dtype: DType) -> Self {
        debug_assert!(is_half(dtype));
        Self(Arc::new(move |inputs, output| widen(level, dtype, inputs[0], cast_mut(output))))
    }

    /// From the `f32` that [`widened`](Self::widened) ops give to halves.
    pub fn narrowing(level: SimdLevel, dtype: DType) -> Self {
        Self(Arc::new(move |inputs, output| narrow(level, dtype, cast(inputs[0]), output)))
    }
}

fn plan<const IS_BF16: bool>(level: SimdLevel, op: &Op) -> Option<Loop> {
    use Op::*;
    let unrounded = || table::plan(level, op, DType::F32);
    let then_rounded = || -> Loop {
        let unrounded = unrounded();
        Arc::new(move |inputs, output| {
            unrounded(inputs, output);
            round_all::<IS_BF16>(level, cast_mut(output));
        })
    };
    Some(match op {
        #[cfg(target_arch = "x86_64")]
        Add | Sub | Mul if !IS_BF16 && super::f16c::rounds(level) => then_rounded(),
        Add => vectorized(level, |[x, y]: [f32; 2]| Rounded::<IS_BF16>(x + y)),
        Sub => vectorized(level, |[x, y]: [f32; 2]| Rounded::<IS_BF16>(x - y)),
        Mul => vectorized(level, |[x, y]: [f32; 2]| Rounded::<IS_BF16>(x * y)),
        Abs | Neg | Min | Max | Clamp | Eq | Ne | Lt | Le | Gt | Ge => unrounded(),
        Div | Square | Reciprocal | Sqrt | Rsqrt | Exp | Log | Tanh | Logistic | Erf | Sin
        | Cos => then_rounded(),
        _ => return None,
    })
}

fn round_all<const IS_BF16: bool>(level: SimdLevel, values: &mut [f32]) {
    let done = match IS_BF16 {
        #[cfg(target_arch = "x86_64")]
        false => super::f16c::round(level, values),
        _ => 0,
    };
    level.vectorize(
        #[inline(always)]
        || {
            let stored = Rounded::<IS_BF16>::storer();
            for value in &mut values[done..] {
                *value = stored(Rounded(*value));
            }
        },
    );
}

/// A result that is stored as the nearest `bf16`, or else `f16`.
struct Rounded<const IS_BF16: bool>(f32);

impl<const IS_BF16: bool> Output for Rounded<IS_BF16> {
    type Stored = f32;

    #[inline(always)]
    fn storer() -> impl Fn(Self) -> f32 {
        let canonical = canonicalizer::<f32>();
        #[inline(always)]
        move |Self(x)| match IS_BF16 {
            true => f32::from_bits(shift_to_even(canonical(x).to_bits(), 16) << 16),
            false => canonical(nearest_f16(x)),
        }
    }
}

#[inline(always)]
fn nearest_f16(x: f32) -> f32 {
    const LEAST_NORMAL: u32 = (127 - 14) << 23;
    const OVERFLOW: u32 = (127 + 16) << 23;
    // Next to a number with 13 more in its exponent, `x` keeps just the digits that an `f16` has.
    let exponent = (x.to_bits() & f32::INFINITY.to_bits()).clamp(LEAST_NORMAL, OVERFLOW);
    let rounder = f32::from_bits(exponent + (13 << 23));
    let size = (x.abs() + rounder) - rounder;
    (if size >= f32::from_bits(OVERFLOW) { f32::INFINITY } else { size }).copysign(x)
}
