//! Conversions between dtypes, each of which rounds at most once.

use tilery_tensor::{DType, round_to_odd};

use super::Loop;
use super::halves::{is_half, through_f32};
use super::loops::{portable, vectorized};
use crate::SimdLevel;
use crate::value::{Value, with_integer, with_value, working_dtype};

pub fn plan(level: SimdLevel, from: DType, to: DType) -> Loop {
    let body = match working_dtype(from) {
        source if to == DType::Bool => {
            with_value!(source, S => portable(|[x]: [S; 1]| x != S::ZERO))
        }
        DType::F32 if working_dtype(to) == DType::F32 => vectorized(level, |[x]: [f32; 1]| x),
        DType::F64 if is_half(to) => portable(|[x]| round_to_odd(x)),
        source if is_half(to) => {
            with_integer!(source, S => portable(|[x]: [S; 1]| integer_to_odd(x.into())))
        }
        source => with_value!(source, S => with_value!(to, T => portable(|[x]: [S; 1]| x as T))),
    };
    through_f32(level, body, from, to)
}

#[inline(always)]
fn integer_to_odd(x: i128) -> f32 {
    // Beyond 2^53 the bits that `f64` would round away fold into one that it keeps.
    let lost = if x.unsigned_abs() < 1 << 53 { 0 } else { x & 0x7ff };
    let kept = if lost == 0 { x } else { (x - lost) | 0x800 };
    round_to_odd(if kept < 0 { kept as i64 as f64 } else { kept as u64 as f64 })
}
