//! Turns a function of one element of each operand into a loop over slices.

use std::array;
use std::sync::Arc;

use bytemuck::Pod;

use super::Loop;
use crate::SimdLevel;
use crate::value::{Value, canonicalizer, cast, cast_mut, has_nan};

/// What a scalar function returns, and how that is stored.
pub trait Output: Sized {
    type Stored: Pod;
    fn storer() -> impl Fn(Self) -> Self::Stored;
}

impl<T: Value> Output for T {
    type Stored = T;

    #[inline(always)]
    fn storer() -> impl Fn(T) -> T {
        canonicalizer()
    }
}

impl Output for bool {
    type Stored = u8;

    #[inline(always)]
    fn storer() -> impl Fn(bool) -> u8 {
        u8::from
    }
}

/// A loop that is compiled for every SIMD level.
pub fn vectorized<T: Pod, R: Output, const N: usize>(
    level: SimdLevel,
    function: impl Fn([T; N]) -> R + Copy + Send + Sync + 'static,
) -> Loop {
    Arc::new(move |inputs, output| {
        level.vectorize(
            #[inline(always)]
            move || apply(function, inputs, output),
        );
    })
}

/// A loop that is compiled once, for a function that wider vectors wouldn't speed up.
pub fn portable<T: Pod, R: Output, const N: usize>(
    function: impl Fn([T; N]) -> R + Copy + Send + Sync + 'static,
) -> Loop {
    Arc::new(move |inputs, output| apply(function, inputs, output))
}

/// Two loops over each block: `start`, and then `finish` on the operand and on what that gave.
///
/// A processor overlaps more trips of a loop when each has a shorter chain of dependent steps.
pub fn staged<T: Value, F: Fn(T) -> T>(
    level: SimdLevel,
    start: impl Fn([T; 1]) -> T + Copy + Send + Sync + 'static,
    finish: impl Fn([T; 1]) -> F + Copy + Send + Sync + 'static,
) -> Loop {
    const BLOCK: usize = 512;
    Arc::new(move |inputs, output| {
        let (operand, results) = (cast::<T>(inputs[0]), cast_mut::<T>(output));
        assert_eq!(operand.len(), results.len(), "the operand and the result differ in length");
        level.vectorize(
            #[inline(always)]
            move || {
                let canonical = canonicalizer();
                for (results, operand) in results.chunks_mut(BLOCK).zip(operand.chunks(BLOCK)) {
                    for (result, &x) in results.iter_mut().zip(operand) {
                        *result = start([x]);
                    }
                    for (result, &x) in results.iter_mut().zip(operand) {
                        *result = canonical(finish([x])(*result));
                    }
                }
            },
        );
    })
}

/// Runs `quick`, and then has `slow` do again each element that came out as NaN.
pub fn patched<T: Value, const N: usize>(
    level: SimdLevel,
    quick: Loop,
    slow: impl Fn([T; N]) -> T + Send + Sync + 'static,
) -> Loop {
    Arc::new(move |inputs, output| {
        quick(inputs, output);
        let (results, canonical) = (cast_mut::<T>(output), canonicalizer());
        if has_nan(level, results) {
            for (at, result) in results.iter_mut().enumerate().filter(|it| it.1.is_unordered()) {
                *result = canonical(slow(array::from_fn(|operand| cast(inputs[operand])[at])));
            }
        }
    })
}

#[inline(always)]
fn apply<T: Pod, R: Output, const N: usize>(
    function: impl Fn([T; N]) -> R,
    inputs: &[&[u8]],
    output: &mut [u8],
) {
    // Zipped, not indexed: a bounds check would make the last vector's worth run one at a time.
    let operand = |position: usize| cast::<T>(inputs[position.min(N - 1)]);
    let operands = operand(0).iter().zip(operand(1)).zip(operand(2));
    let (output, stored) = (cast_mut::<R::Stored>(output), R::storer());
    assert_eq!(operands.len(), output.len(), "the operands and the result differ in length");
    for (result, ((&x, &y), &z)) in output.iter_mut().zip(operands) {
        *result = stored(function(array::from_fn(|position| [x, y, z][position])));
    }
}
