//! Operands: the values at which ops go wrong, and ordinary ones.

use half::{bf16, f16};
use tilery_tensor::{DType, Number, Tensor, TensorType};

/// A tensor of `element(position)`, with integers wrapped and floats rounded to fit.
pub fn tensor(dtype: DType, shape: &[usize], mut element: impl FnMut(usize) -> Number) -> Tensor {
    let ty = TensorType::new(dtype, shape).unwrap();
    let bytes: Vec<u8> = (0..ty.size())
        .flat_map(|position| {
            let number = element(position);
            let (float, integer) = (number.to_f64(), number.to_integer().unwrap_or(0));
            let bits = match dtype {
                DType::Bool => integer as u64 & 1,
                DType::F16 => f16::from_f64(float).to_bits().into(),
                DType::BF16 => bf16::from_f64(float).to_bits().into(),
                DType::F32 => (float as f32).to_bits().into(),
                DType::F64 => float.to_bits(),
                _ => integer as u64,
            };
            bits.to_le_bytes().into_iter().take(dtype.width())
        })
        .collect();
    Tensor::from_bytes(ty, &bytes).unwrap()
}

/// The extremes of `dtype`, and the values near which some op changes its behaviour.
pub fn corners(dtype: DType) -> Vec<Number> {
    let bits = 8 * dtype.width() as i128;
    let [tiny, normal, huge]: [f64; 3] = match dtype {
        DType::Bool => return vec![false.into(), true.into()],
        DType::F16 => [f16::from_bits(1), f16::MIN_POSITIVE, f16::MAX].map(Into::into),
        DType::BF16 => [bf16::from_bits(1), bf16::MIN_POSITIVE, bf16::MAX].map(Into::into),
        DType::F32 => [f32::from_bits(1), f32::MIN_POSITIVE, f32::MAX].map(Into::into),
        DType::F64 => [f64::from_bits(1), f64::MIN_POSITIVE, f64::MAX],
        _ => {
            let top = 1 << (bits - 1);
            let near =
                [0, 1, -1, 2, -2, 3, -7, 100, bits - 1, bits, bits + 1, top, top - 1, top + 1];
            // A half would round these down if they were rounded to `f32` or `f64` first.
            let ties = [(1 << 30) + (1 << 22) + 1, (1 << 62) + (1 << 54) + 1, 65519, 65520];
            return near.into_iter().chain(ties).map(Number::Int).collect();
        }
    };
    let above_a_tie = 1.0 + 0.5f64.powi(11) + 0.5f64.powi(40);
    let sizes =
        [0.0, tiny, normal, 1e-5, 0.3, 0.5, 0.999, 1.0, above_a_tie, 1.5, 2.0, 2.5, 3.0, 9.1];
    let large = [88.5, 100.25, 255.5, 3e9, 1e19, huge, f64::INFINITY, f64::NAN];
    sizes.into_iter().chain(large).flat_map(|size| [size.into(), (-size).into()]).collect()
}

/// An endless, repeatable stream of well-mixed bits.
pub fn noise(mut state: u64) -> impl FnMut() -> u64 {
    move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state ^ state >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    }
}

/// Any bits at all, NaNs with payloads included.
pub fn raw(dtype: DType, len: usize, seed: u64) -> Tensor {
    let mut next = noise(seed);
    let mask = if dtype == DType::Bool { 1 } else { 0xff };
    let bytes: Vec<u8> = (0..len * dtype.width()).map(|_| next() as u8 & mask).collect();
    Tensor::from_bytes(TensorType::new(dtype, [len]).unwrap(), &bytes).unwrap()
}

/// Small numbers, of which about one in `rarity` is drawn from `special` instead.
pub fn mixed(dtype: DType, shape: &[usize], seed: u64, special: &[Number], rarity: u64) -> Tensor {
    let mut next = noise(seed);
    tensor(dtype, shape, |_| match next() % rarity {
        0 => special[next() as usize % special.len()],
        _ if dtype.is_float() => ((next() % 8001) as f64 / 1000.0 - 4.0).into(),
        _ => Number::Int(i128::from(next() % 9) - 4),
    })
}
