//! `f64` functions with no branches and no tables, so that loops over them vectorise.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::polynomial::polynomial;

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

/// Taylor's series for `2 (atanh(s) - s) / s^3` in powers of `s^2`, long enough for `|s| < 0.172`.
const ATANH: [f64; 10] = {
    let (mut terms, mut power) = ([0.0; _], 0);
    while power < terms.len() {
        terms[power] = 2.0 / (2 * power + 3) as f64;
        power += 1;
    }
    terms
};

/// `erf(x) / x - 1` in powers of `x^2`, for `|x| <= 1`: a least-squares fit at Chebyshev's nodes.
const ERF: [f64; 12] = [
    1.283_791_670_955_125_6e-1,
    -3.761_263_890_318_347e-1,
    1.128_379_167_094_321_9e-1,
    -2.686_617_064_302_657_5e-2,
    5.223_977_605_729_029e-3,
    -8.548_325_919_651_14e-4,
    1.205_529_346_521_502e-4,
    -1.492_471_250_952_280_4e-5,
    1.644_715_486_812_280_8e-6,
    -1.620_660_835_686_792_9e-7,
    1.371_262_881_467_487_2e-8,
    -7.783_072_047_256_754e-10,
];
/// `log(erfc(1 + t))` for `t` from 0 to 5, fitted likewise with `erfc` as the weight.
const LOG_ERFC: [f64; 18] = [
    -1.849_605_509_933_248_2,
    -2.638_967_514_234_774,
    -8.431_072_563_597_376e-1,
    -4.156_109_801_615_207e-2,
    1.003_382_506_998_648_3e-2,
    -1.977_900_466_716_432e-3,
    2.373_132_093_821_592_2e-4,
    2.630_561_967_655_508_4e-5,
    -2.721_762_949_671_648_3e-5,
    9.698_156_294_865_169e-6,
    -2.159_832_177_375_01e-6,
    2.260_160_079_430_128_7e-7,
    4.628_317_642_244_594_5e-8,
    -2.873_549_014_168_892_8e-8,
    7.229_844_843_412_316e-9,
    -1.083_367_062_280_243_4e-9,
    9.378_029_958_036_289e-11,
    -3.625_237_868_876_99e-12,
];

/// `n` and `e` such that `exp(x)` is `2^n * (1 + e)`.
#[inline(always)]
fn reduced(x: f64) -> (f64, f64) {
    let n = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
    let r = n.mul_add(-LN_2_REST, n.mul_add(-LN_2, x));
    (n, polynomial(r, EXP).mul_add(r * r, r))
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

#[inline(always)]
pub fn log(x: f64) -> f64 {
    let (normal, shift) =
        if x < f64::MIN_POSITIVE { (x * power_of_two(52.0), 52.0) } else { (x, 0.0) };
    // `normal` is `2^exponent * (1 + f)`, with `1 + f` from `sqrt(1/2)` to `sqrt(2)`.
    let (one, least) = (1f64.to_bits(), FRAC_1_SQRT_2.to_bits());
    let bits = normal.to_bits().wrapping_add(one - least);
    let f = f64::from_bits(bits % (1 << FRACTION_BITS) + least) - 1.0;
    let biased = f64::from_bits(ROUNDER.to_bits() + (bits >> FRACTION_BITS));
    let exponent = biased - (ROUNDER + 1023.0 + shift);
    // `log(1 + f)` is `2 atanh(s)`, and `2 s` is `f - s f`, whose first term is exact.
    let s = f / (2.0 + f);
    let log1p = polynomial(s * s, ATANH).mul_add(s * s, -f).mul_add(s, f);
    let finite = exponent.mul_add(LN_2, exponent.mul_add(LN_2_REST, log1p));
    let positive = if x < f64::INFINITY { finite } else { x };
    let other = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    if x > 0.0 { positive } else { other }
}

#[inline(always)]
pub fn erf(x: f64) -> f64 {
    let size = x.abs().clamp(0.0, 6.0);
    let near = polynomial(size * size, ERF).mul_add(size, size);
    let far = 1.0 - exp(polynomial(size - 1.0, LOG_ERFC));
    (if size < 1.0 { near } else { far }).copysign(x)
}
