//! `f16` and `bf16`, which are widened to `f32` a block at a time and rounded once at the end.

use std::sync::Arc;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use tilery_tensor::DType;

use super::Loop;
use crate::value::{cast, cast_mut};

const BLOCK: usize = 256;
const MAX_OPERANDS: usize = 3;

pub fn is_half(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::BF16)
}

/// Adapts `body`, which reads and writes `f32` in place of halves, to the real dtypes.
pub fn through_f32(body: Loop, operands: DType, result: DType) -> Loop {
    if !is_half(operands) && !is_half(result) {
        return body;
    }
    Arc::new(move |inputs, output| {
        let mut widened = [[0f32; BLOCK]; MAX_OPERANDS];
        let mut unrounded = [0f32; BLOCK];
        for (block, output) in output.chunks_mut(BLOCK * result.width()).enumerate() {
            let len = output.len() / result.width();
            let mut blocks: [&[u8]; MAX_OPERANDS] = [&[]; _];
            for ((slot, input), wide) in blocks.iter_mut().zip(inputs).zip(&mut widened) {
                *slot = &input[block * BLOCK * operands.width()..][..len * operands.width()];
                if is_half(operands) {
                    widen(operands, slot, &mut wide[..len]);
                    *slot = bytemuck::cast_slice(&wide[..len]);
                }
            }
            if is_half(result) {
                body(&blocks, bytemuck::cast_slice_mut(&mut unrounded[..len]));
                narrow(result, &unrounded[..len], output);
            } else {
                body(&blocks, output);
            }
        }
    })
}

fn widen(dtype: DType, halves: &[u8], singles: &mut [f32]) {
    if dtype == DType::F16 {
        return cast::<f16>(halves).convert_to_f32_slice(singles);
    }
    for (single, &bits) in singles.iter_mut().zip(cast::<u16>(halves)) {
        *single = f32::from_bits(u32::from(bits) << 16);
    }
}

fn narrow(dtype: DType, singles: &[f32], halves: &mut [u8]) {
    match dtype {
        DType::F16 => cast_mut::<f16>(halves).convert_from_f32_slice(singles),
        _ => cast_mut::<bf16>(halves).convert_from_f32_slice(singles),
    }
}
