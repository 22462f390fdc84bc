//! The exponential and its kin in `f64`, with no branches, so that loops over them vectorise.

use std::f64::consts::{LN_2, LOG2_E};

/// What `LN_2` lacks of the true value.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
/// Adding this rounds a small number to a whole one, and leaves it in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const FRACTION_BITS: u32 = 52;

/// Taylor's series for `(exp(r) - 1 - r) / r^2`, which is long enough for `|r| <= ln(2) / 2`.
const EXP: [f64; 12] = {
    let (mut terms, mut power, mut factorial) = ([0.0; _], 0, 1.0);
    while power < terms.len() {
        factorial *= (power + 2) as f64;
        terms[power] = 1.0 / factorial;
        power += 1;
    }
    terms
};

/// `n` and `e` such that `exp(x)` is `2^n * (1 + e)`.
#[inline(always)]
fn reduced(x: f64) -> (f64, f64) {
    let n = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
    let r = n.mul_add(-LN_2_REST, n.mul_add(-LN_2, x));
    let mut sum = EXP[EXP.len() - 1];
    for power in (0..EXP.len() - 1).rev() {
        sum = sum.mul_add(r, EXP[power]);
    }
    (n, sum.mul_add(r * r, r))
}

#[inline(always)]
fn power_of_two(whole: f64) -> f64 {
    f64::from_bits((whole + (ROUNDER + 1023.0)).to_bits() << FRACTION_BITS)
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let (n, excess) = reduced(x.clamp(-746.0, 710.0));
    // Two factors reach both the subnormals and infinity.
    let half = n.mul_add(0.5, ROUNDER) - ROUNDER;
    (excess + 1.0) * power_of_two(half) * power_of_two(n - half)
}

#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    let (n, excess) = reduced((2.0 * x.abs()).clamp(0.0, 40.0));
    let scale = power_of_two(n);
    let expm1 = excess.mul_add(scale, scale - 1.0);
    // The sum rounds, so the quotient is corrected by what it dropped.
    let sum = expm1 + 2.0;
    let (inverse, dropped) = (1.0 / sum, (expm1.max(2.0) - sum) + expm1.min(2.0));
    let quotient = expm1 * inverse;
    let residue = quotient.mul_add(-dropped, quotient.mul_add(-sum, expm1));
    residue.mul_add(inverse, quotient).copysign(x)
}

#[inline(always)]
pub fn logistic(x: f64) -> f64 {
    let small = exp(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}
