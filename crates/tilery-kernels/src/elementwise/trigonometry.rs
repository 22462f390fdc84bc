//! Sines, cosines and angles with no branches, so that loops over them vectorise.
//!
//! Each gives NaN for the rare operands that it can't do accurately.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use super::polynomial::polynomial;

/// Taylor's series for `(atan(t) - t) / t^3` in powers of `t^2`, long enough for `|t| < 0.415`.
const ATAN: [f64; 19] = {
    let (mut terms, mut power) = ([0.0; _], 0);
    while power < terms.len() {
        terms[power] = if power % 2 == 0 { -1.0 } else { 1.0 } / (2 * power + 3) as f64;
        power += 1;
    }
    terms
};

macro_rules! sines {
    ($module:ident: $T:ident, $terms:literal terms, up to $largest:literal, $pi_rest:expr) => {
        pub mod $module {
            use std::$T::consts::{FRAC_1_PI, PI};

            use super::polynomial;

            /// What `PI` lacks of the true value, and then what that lacks.
            const PI_REST: [$T; 2] = $pi_rest;
            /// Up to here, those three parts reduce an angle without losing a digit.
            const LARGEST_ANGLE: $T = $largest;
            /// Adding this rounds a small number to a whole one, and leaves it in the low bits.
            const ROUNDER: $T = 1.5 / $T::EPSILON;
            /// Taylor's series for `(sin(r) - r) / r^3` in powers of `r^2`, for `|r| <= pi / 2`.
            const SIN: [$T; $terms] = {
                let (mut terms, mut power, mut term) = ([0.0; _], 0, 1.0);
                while power < terms.len() {
                    term /= -(((2 * power + 2) * (2 * power + 3)) as f64);
                    terms[power] = term as $T;
                    power += 1;
                }
                terms
            };

            /// `sin(x + offset * pi)`, for an offset of 0 or a half.
            #[inline(always)]
            fn shifted_sin(x: $T, offset: $T) -> $T {
                let rounded = x.mul_add(FRAC_1_PI, offset) + ROUNDER;
                let n = (rounded - ROUNDER) - offset;
                let r = n.mul_add(-PI_REST[1], n.mul_add(-PI_REST[0], n.mul_add(-PI, x)));
                let sine = (polynomial(r * r, SIN) * (r * r)).mul_add(r, r).clamp(-1.0, 1.0);
                // Each half turn flips the sign.
                let signed =
                    $T::from_bits(sine.to_bits() ^ (rounded.to_bits() & 1).rotate_right(1));
                if x.abs() <= LARGEST_ANGLE { signed } else { $T::NAN }
            }

            #[inline(always)]
            pub fn sin(x: $T) -> $T {
                if x == 0.0 { x } else { shifted_sin(x, 0.0) }
            }

            #[inline(always)]
            pub fn cos(x: $T) -> $T {
                // Near its peak the series may be a unit off, and `cos(0)` should be exactly 1.
                if x.abs() < 1e-4 { (x * x).mul_add(-0.5, 1.0) } else { shifted_sin(x, 0.5) }
            }
        }
    };
}

sines!(single: f32, 6 terms, up to 2e5, [-8.742_278e-8, -3.430_249e-15]);
sines!(double: f64, 10 terms, up to 1e9, [1.224_646_799_147_353_2e-16, -2.994_769_809_718_339_7e-33]);

#[inline(always)]
pub fn atan2(ordinate: f64, abscissa: f64) -> f64 {
    let is_steep = ordinate.abs() > abscissa.abs();
    let [short, long] = if is_steep { [abscissa, ordinate] } else { [ordinate, abscissa] };
    let (short, long) = (short.abs(), long.abs());
    // Angles nearer to the diagonal than to an axis are measured from the diagonal.
    let is_diagonal = short > long * (SQRT_2 - 1.0);
    let (rise, run) = if is_diagonal { (short - long, short + long) } else { (short, long) };
    let t = rise / run;
    let from_line = (polynomial(t * t, ATAN) * (t * t)).mul_add(t, t);
    let from_axis = if is_diagonal { FRAC_PI_4 + from_line } else { from_line };
    let acute = if is_steep { FRAC_PI_2 - from_axis } else { from_axis };
    let angle = if abscissa.is_sign_negative() { PI - acute } else { acute };
    if (1e-300..1e300).contains(&long) { angle.copysign(ordinate) } else { f64::NAN }
}
