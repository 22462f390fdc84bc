//! x86's own conversions of `f16`, which are several times as fast as ours and give the same bits.
//!
//! Each converts whole groups of eight from the start, if it can, and returns how many it did.

#![allow(unsafe_code)]

use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

use bytemuck::cast;
use pulp::Arch;

use crate::SimdLevel;

const LANES: usize = 8;

fn is_available(level: SimdLevel) -> bool {
    !matches!(level.0, Arch::Scalar) && is_x86_feature_detected!("f16c")
}

pub fn widen(level: SimdLevel, halves: &[u16], singles: &mut [f32]) -> usize {
    #[target_feature(enable = "f16c")]
    fn convert(halves: &[[u16; LANES]], singles: &mut [[f32; LANES]]) -> usize {
        for (singles, &halves) in singles.iter_mut().zip(halves) {
            *singles = cast(_mm256_cvtph_ps(cast(halves)));
        }
        singles.len() * LANES
    }
    if !is_available(level) {
        return 0;
    }
    // SAFETY: the processor has these instructions.
    unsafe { convert(halves.as_chunks().0, singles.as_chunks_mut().0) }
}

pub fn narrow(level: SimdLevel, singles: &[f32], halves: &mut [u16]) -> usize {
    #[target_feature(enable = "f16c")]
    fn convert(singles: &[[f32; LANES]], halves: &mut [[u16; LANES]]) -> usize {
        for (halves, &singles) in halves.iter_mut().zip(singles) {
            *halves = cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(singles)));
        }
        halves.len() * LANES
    }
    if !is_available(level) {
        return 0;
    }
    // SAFETY: the processor has these instructions.
    unsafe { convert(singles.as_chunks().0, halves.as_chunks_mut().0) }
}

/// Whether [`round`] is used. It takes eight at a time, so wider levels round by arithmetic.
pub fn rounds(level: SimdLevel) -> bool {
    matches!(level.0, Arch::V3(_)) && is_available(level)
}

/// Replaces each by the nearest `f16`.
pub fn round(level: SimdLevel, singles: &mut [f32]) -> usize {
    #[target_feature(enable = "f16c")]
    fn convert(singles: &mut [[f32; LANES]]) -> usize {
        for singles in &mut *singles {
            let halves = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(*singles));
            *singles = cast(_mm256_cvtph_ps(halves));
        }
        singles.len() * LANES
    }
    if !rounds(level) {
        return 0;
    }
    // SAFETY: the processor has these instructions.
    unsafe { convert(singles.as_chunks_mut().0) }
}
