//! Horner's rule, for the series and fits of either precision.

use crate::value::Value;

/// The coefficients start with the constant term.
#[inline(always)]
pub fn polynomial<T: Value, const N: usize>(x: T, coefficients: [T; N]) -> T {
    let mut sum = coefficients[N - 1];
    for power in (0..N - 1).rev() {
        sum = sum.times_plus(x, coefficients[power]);
    }
    sum
}
