//! The scalar functions that neither the standard library nor `libm` has.

use std::f64::consts::{PI, TAU};
use std::ops::RangeInclusive;

pub fn sign(x: f64) -> f64 {
    if x == 0.0 { x } else { x.signum() }
}

pub fn minimum(x: f64, y: f64) -> f64 {
    if x.is_nan() || y.is_nan() { f64::NAN } else { std::cmp::min_by(x, y, f64::total_cmp) }
}

pub fn maximum(x: f64, y: f64) -> f64 {
    -minimum(-x, -y)
}

/// `x` to the power `y`, modulo 2^128.
pub fn power(x: i128, y: i128) -> i128 {
    match y {
        ..0 if x.abs() == 1 => power(x, -y),
        ..0 => 0,
        0 => 1,
        _ => power(x.wrapping_mul(x), y / 2).wrapping_mul(if y % 2 == 1 { x } else { 1 }),
    }
}

pub fn logistic(x: f64) -> f64 {
    let decay = libm::exp(-x.abs());
    (if x < 0.0 { decay } else { 1.0 }) / (1.0 + decay)
}

/// Solves `erf(root) = x` by bisection, which needs no approximation of its own.
pub fn erf_inv(x: f64) -> f64 {
    /// `erfc` here is less than the distance from 1 to the `f64` below it.
    const BEYOND_EVERY_ROOT: f64 = 6.0;

    let target = x.abs();
    if target == 1.0 {
        return f64::INFINITY.copysign(x);
    }
    if target > 1.0 || x.is_nan() {
        return f64::NAN;
    }
    // Near 1, `erf` has lost the digits that `erfc` keeps.
    let excess = |bits| match f64::from_bits(bits) {
        root if target < 0.5 => libm::erf(root) - target,
        root => (1.0 - target) - libm::erfc(root),
    };
    // Positive floats are in the order of their bits.
    let (mut below, mut above) = (0, BEYOND_EVERY_ROOT.to_bits());
    while above - below > 1 {
        let middle = below.midpoint(above);
        if excess(middle) < 0.0 { below = middle } else { above = middle }
    }
    f64::from_bits(if -excess(below) < excess(above) { below } else { above }).copysign(x)
}

/// Integrates the Abel-Plana formula, which needs no series and no table:
/// `digamma(x) = ln x - 1 / 2x - 2 * integral over t > 0 of t / ((t² + x²) (exp(2πt) - 1))`.
pub fn digamma(x: f64) -> f64 {
    if x.is_nan() || (x <= 0.0 && x == x.floor()) {
        return f64::NAN;
    }
    if x < 0.0 {
        return digamma(1.0 - x) - PI / libm::tan(PI * (x - x.round()));
    }
    // Below 1, the integrand's poles at ±ix come too near the path.
    if x < 1.0 {
        return digamma(x + 1.0) - 1.0 / x;
    }
    let integral = integrate_decay(|t| t / ((t * t + x * x) * libm::expm1(TAU * t)));
    libm::log(x) - (0.5 / x + 2.0 * integral)
}

/// The integral over `t > 0` of a smooth function that falls as `exp(-2πt)` does.
///
/// With `t = exp(u - exp(-u))` both tails vanish so fast that a plain sum over `u` is as accurate
/// as an `f64`.
fn integrate_decay(integrand: impl Fn(f64) -> f64) -> f64 {
    const STEP: f64 = 0.125;
    /// The terms beyond these are below 1e-25.
    const STEPS: RangeInclusive<i32> = -32..=20;

    let term = |u: f64| {
        let decay = libm::exp(-u);
        let t = libm::exp(u - decay);
        integrand(t) * t * (1.0 + decay)
    };
    STEP * STEPS.map(|step| term(STEP * f64::from(step))).sum::<f64>()
}
