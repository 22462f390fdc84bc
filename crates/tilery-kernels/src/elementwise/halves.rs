//! `f16` and `bf16`, which are widened to `f32` a block at a time and rounded once at the end.

use std::sync::Arc;

use tilery_tensor::DType;

use super::Loop;
use crate::SimdLevel;
use crate::value::{cast, cast_mut};

const BLOCK: usize = 256;
const MAX_OPERANDS: usize = 3;

/// The widened operands and the unrounded result. No vector straddles two cache lines.
#[repr(align(64))]
struct Blocks([[f32; BLOCK]; MAX_OPERANDS + 1]);

pub fn is_half(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::BF16)
}

/// Adapts `body`, which reads and writes `f32` in place of halves, to the real dtypes.
pub fn through_f32(level: SimdLevel, body: Loop, operands: DType, result: DType) -> Loop {
    if !is_half(operands) && !is_half(result) {
        return body;
    }
    Arc::new(move |inputs, output| {
        let Blocks([widened @ .., unrounded]) = &mut Blocks([[0.0; _]; _]);
        for (block, output) in output.chunks_mut(BLOCK * result.width()).enumerate() {
            let len = output.len() / result.width();
            let mut blocks: [&[u8]; MAX_OPERANDS] = [&[]; _];
            for ((slot, input), wide) in blocks.iter_mut().zip(inputs).zip(&mut *widened) {
                *slot = &input[block * BLOCK * operands.width()..][..len * operands.width()];
                if is_half(operands) {
                    widen(level, operands, slot, &mut wide[..len]);
                    *slot = bytemuck::cast_slice(&wide[..len]);
                }
            }
            if is_half(result) {
                body(&blocks, bytemuck::cast_slice_mut(&mut unrounded[..len]));
                narrow(level, result, &unrounded[..len], output);
            } else {
                body(&blocks, output);
            }
        }
    })
}

/// How much further the exponent of an `f32` is biased than that of an `f16`, in place.
const REBIAS: u32 = (127 - 15) << 23;
/// The bits of fraction that an `f16` lacks.
const EXTRA_BITS: u32 = 13;
/// From this up to 1, an `f32` steps by the gap between subnormal `f16`.
const SUBNORMAL_BASE: f32 = 0.5;

// `half` converts a slice with a call for every eight elements, which takes several times as long
// as most ops. These conversions have no branches, so they vectorise.

pub fn widen(level: SimdLevel, dtype: DType, halves: &[u8], singles: &mut [f32]) {
    let halves = cast::<u16>(halves);
    let done = match dtype {
        #[cfg(target_arch = "x86_64")]
        DType::F16 => super::f16c::widen(level, halves, singles),
        _ => 0,
    };
    let pairs = singles[done..].iter_mut().zip(&halves[done..]);
    level.vectorize(
        #[inline(always)]
        || {
            for (single, &half) in pairs {
                let bits = u32::from(half);
                *single =
                    f32::from_bits(if dtype == DType::F16 { widen_f16(bits) } else { bits << 16 });
            }
        },
    );
}

pub fn narrow(level: SimdLevel, dtype: DType, singles: &[f32], halves: &mut [u8]) {
    let halves = cast_mut::<u16>(halves);
    let done = match dtype {
        #[cfg(target_arch = "x86_64")]
        DType::F16 => super::f16c::narrow(level, singles, halves),
        _ => 0,
    };
    let pairs = halves[done..].iter_mut().zip(&singles[done..]);
    level.vectorize(
        #[inline(always)]
        || {
            for (half, single) in pairs {
                let bits = single.to_bits();
                *half = if dtype == DType::F16 { narrow_f16(bits) } else { shift_to_even(bits, 16) }
                    as u16;
            }
        },
    );
}

#[inline(always)]
fn widen_f16(bits: u32) -> u32 {
    let size = bits & 0x7fff;
    let subnormal = (f32::from_bits(SUBNORMAL_BASE.to_bits() + size) - SUBNORMAL_BASE).to_bits();
    let normal = (size << EXTRA_BITS) + if size < 0x7c00 { REBIAS } else { 2 * REBIAS };
    (bits ^ size) << 16 | if size < 0x0400 { subnormal } else { normal }
}

#[inline(always)]
fn narrow_f16(bits: u32) -> u32 {
    let size = bits & 0x7fff_ffff;
    let subnormal = (f32::from_bits(size) + SUBNORMAL_BASE).to_bits() - SUBNORMAL_BASE.to_bits();
    let normal = shift_to_even(size.wrapping_sub(REBIAS), EXTRA_BITS).min(0x7c00);
    let number = if size < REBIAS + (0x0400 << EXTRA_BITS) { subnormal } else { normal };
    (bits ^ size) >> 16 | if size > f32::INFINITY.to_bits() { 0x7e00 } else { number }
}

/// `bits >> by`, rounded to nearest even. The canonical NaN survives it.
#[inline(always)]
pub fn shift_to_even(bits: u32, by: u32) -> u32 {
    bits.wrapping_add((1 << (by - 1)) - 1 + (bits >> by & 1)) >> by
}
