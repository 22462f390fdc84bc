//! The scalar functions that `libm` lacks.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, PI};

use half::{bf16, f16};

/// Squares and multiplies in `f64`, whose spare bits absorb the error of every step.
#[inline(always)]
pub fn integer_pow(x: f32, y: i32) -> f32 {
    let x = f64::from(x);
    let mut power = 1.0;
    // The first steps have a fixed count, so that small exponents vectorise.
    let (mut square, mut bits) = (x, y.unsigned_abs());
    for _ in 0..3 {
        power *= if bits & 1 == 1 { square } else { 1.0 };
        (square, bits) = (square * square, bits >> 1);
    }
    if bits != 0 {
        return libm::pow(x, y.into()) as f32;
    }
    (if y < 0 { 1.0 / power } else { power }) as f32
}

pub fn logaddexp(x: f64, y: f64) -> f64 {
    // Equal infinities have no difference.
    if x == y {
        return x + LN_2;
    }
    x.max(y) + libm::log1p(libm::exp(-(x - y).abs()))
}

pub fn erf_inv(x: f64) -> f64 {
    let size = x.abs();
    if size < 1e-9 {
        return x / FRAC_2_SQRT_PI;
    }
    if size >= 1.0 || x.is_nan() {
        return if size == 1.0 { x * f64::INFINITY } else { f64::NAN };
    }
    // Winitzki's approximation is good to two or three digits, and each Halley step triples them.
    const A: f64 = 0.147;
    let log = libm::log1p(-size * size);
    let middle = 2.0 / (PI * A) + log / 2.0;
    let mut root = ((middle * middle - log / A).sqrt() - middle).max(0.0).sqrt();
    for _ in 0..3 {
        let excess =
            if size < 0.5 { libm::erf(root) - size } else { 1.0 - size - libm::erfc(root) };
        let newton = excess / (FRAC_2_SQRT_PI * libm::exp(-root * root));
        root -= newton / (1.0 + root * newton);
    }
    root.copysign(x)
}

pub fn digamma(x: f64) -> f64 {
    if x <= 0.0 {
        let offset = x - x.round();
        return if offset == 0.0 {
            f64::NAN
        } else {
            digamma(1.0 - x) - PI / libm::tan(PI * offset)
        };
    }
    // digamma(x) = digamma(x + 1) - 1 / x carries x up to where the asymptotic series is exact.
    let steps = (12.0 - x).ceil() as u32;
    let skipped: f64 = (0..steps).rev().map(|step| 1.0 / (x + f64::from(step))).sum();
    let x = x + f64::from(steps);
    // The Bernoulli numbers B(2n), each over 2n.
    const SERIES: [f64; 7] =
        [1. / 12., -1. / 120., 1. / 252., -1. / 240., 1. / 132., -691. / 32760., 1. / 12.];
    let tail = SERIES.iter().rev().fold(0.0, |sum, term| (sum + term) / (x * x));
    libm::log(x) - (0.5 / x + tail) - skipped
}

pub trait NextAfter {
    fn next_after(self, towards: Self) -> Self;
}

macro_rules! next_after {
    ($($T:ty),*) => {$(
        impl NextAfter for $T {
            fn next_after(self, towards: Self) -> Self {
                let zero = Self::from_bits(0);
                if self.is_nan() || towards.is_nan() {
                    Self::NAN
                } else if self == towards {
                    towards
                } else if self == zero {
                    Self::from_bits(1).copysign(towards)
                } else if (self < towards) == (self > zero) {
                    Self::from_bits(self.to_bits() + 1)
                } else {
                    Self::from_bits(self.to_bits() - 1)
                }
            }
        }
    )*};
}

next_after!(f16, bf16, f32, f64);
