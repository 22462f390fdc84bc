//! `f32` functions with no branches and no tables, so that loops over them vectorise.
//!
//! The coefficients are minimax fits, each rounded to `f32` before the next was fitted.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::double;
use super::polynomial::polynomial;

/// What `LN_2` lacks of the true value.
const LN_2_REST: f32 = -1.904_654_2e-9;
/// Adding this rounds a small number to a whole one, and leaves it in the low bits.
const ROUNDER: f32 = 12_582_912.0;
const FRACTION_BITS: u32 = 23;

/// `(exp(r) - 1 - r) / r^2` for `|r| <= ln(2) / 2`.
const EXP: [f32; 5] = [0.499_999_97, 0.166_665_46, 4.166_743_5e-2, 8.366_259e-3, 1.387_064_6e-3];
/// `(log(1 + f) - f) / f^2` for `1 + f` from `sqrt(1/2)` to `sqrt(2)`.
const LOG: [f32; 9] = [
    -0.499_999_88,
    0.333_333_25,
    -0.250_016_1,
    0.200_020_13,
    -0.166_084_3,
    0.141_805_96,
    -0.132_475,
    0.129_147_29,
    -0.076_231_7,
];
/// `erf(x) / x - 1` in powers of `x^2`, for `|x| <= 1`.
const ERF: [f32; 7] = [
    0.128_379_17,
    -0.376_126_26,
    0.112_835_79,
    -2.685_334_7e-2,
    5.187_162e-3,
    -7.997_853e-4,
    7.806_903e-5,
];
/// `log(erfc(1 + t))` for `t` from 0 to 3.
const LOG_ERFC: [f32; 7] = [
    -1.849_605_6,
    -2.638_962_7,
    -0.843_172_4,
    -4.126_216_5e-2,
    9.452_441e-3,
    -1.480_680_9e-3,
    8.992_557e-5,
];

/// Unlike `min`, keeps a NaN, and is one instruction.
#[inline(always)]
fn at_most(x: f32, limit: f32) -> f32 {
    if x > limit { limit } else { x }
}

/// The whole number nearest to `x / ln(2)`, as a float and as an integer.
#[inline(always)]
fn doublings(x: f32) -> (f32, i32) {
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    (shifted - ROUNDER, shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32)
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) as u32) << FRACTION_BITS)
}

#[inline(always)]
fn small_expm1(r: f32) -> f32 {
    polynomial(r, EXP).mul_add(r * r, r)
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let x = x.clamp(-104.0, 89.0);
    let (n, exponent) = doublings(x);
    let r = n.mul_add(-LN_2_REST, n.mul_add(-LN_2, x));
    // Two factors reach both the subnormals and infinity.
    let half = exponent >> 1;
    (small_expm1(r) + 1.0) * power_of_two(half) * power_of_two(exponent - half)
}

/// `exp(2 |x|) - 1`, as far as it matters to [`tanh`].
#[inline(always)]
pub fn doubled_expm1(x: f32) -> f32 {
    let doubled = at_most(2.0 * x.abs(), 20.0);
    let (n, exponent) = doublings(doubled);
    let scale = power_of_two(exponent);
    small_expm1(n.mul_add(-LN_2, doubled)).mul_add(scale, scale - 1.0)
}

#[inline(always)]
pub fn tanh(x: f32, expm1: f32) -> f32 {
    (expm1 / (expm1 + 2.0)).copysign(x)
}

#[inline(always)]
pub fn logistic(x: f32) -> f32 {
    let small = exp(-x.abs());
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

#[inline(always)]
pub fn log(x: f32) -> f32 {
    let (normal, shift) = if x < f32::MIN_POSITIVE { (x * power_of_two(23), 23) } else { (x, 0) };
    let bits = normal.to_bits() as i32;
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> FRACTION_BITS;
    let f = f32::from_bits(bits.wrapping_sub(exponent << FRACTION_BITS) as u32) - 1.0;
    let finite = ((exponent - shift) as f32).mul_add(LN_2, polynomial(f, LOG).mul_add(f * f, f));
    let positive = if x < f32::INFINITY { finite } else { x };
    let other = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if x > 0.0 { positive } else { other }
}

#[inline(always)]
pub fn erf(x: f32) -> f32 {
    let size = at_most(x.abs(), 4.0);
    let near = polynomial(size * size, ERF).mul_add(size, size);
    let far = 1.0 - exp(polynomial(size - 1.0, LOG_ERFC));
    (if size < 1.0 { near } else { far }).copysign(x)
}

/// It gives NaN in the corners that C's `pow` has rules for.
#[inline(always)]
pub fn pow(x: f32, y: f32) -> f32 {
    // The logarithm needs more digits than the result has.
    let size = double::exp(f64::from(y) * double::log(x.abs().into())) as f32;
    let by_parity = if (0.5 * y).trunc() == 0.5 * y { size } else { -size };
    let of_negative = if y.trunc() == y { by_parity } else { f32::NAN };
    if x.is_sign_negative() { of_negative } else { size }
}
