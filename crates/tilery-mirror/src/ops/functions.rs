//! The scalar functions that neither the standard library nor `libm` has.

use std::f64::consts::PI;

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

pub fn digamma(x: f64) -> f64 {
    /// From here on, the series is as accurate as an `f64`.
    const SERIES_FROM: f64 = 10.0;
    /// The Bernoulli numbers B2, B4 and so on, each divided by its index.
    const SERIES: [f64; 7] =
        [1. / 12., -1. / 120., 1. / 252., -1. / 240., 1. / 132., -691. / 32760., 1. / 12.];

    if x.is_nan() || (x <= 0.0 && x == x.floor()) {
        return f64::NAN;
    }
    if x < 0.0 {
        return digamma(1.0 - x) - PI / libm::tan(PI * (x - x.round()));
    }
    // digamma(x) = digamma(x + 1) - 1 / x
    let steps = (SERIES_FROM - x).ceil().max(0.0);
    let skipped: f64 = (0..steps as u32).rev().map(|step| 1.0 / (x + f64::from(step))).sum();
    let x = x + steps;
    let series = SERIES.iter().rev().fold(0.0, |sum, term| (sum + term) / (x * x));
    (libm::log(x) - skipped) - (0.5 / x + series)
}
