//! What the vertices share: arithmetic on real or complex floats.

use num_complex::{Complex, ComplexFloat};
use rustfft::num_traits::Float;
use tilery_tensor::Element;

/// A real or a complex float.
pub(super) trait Scalar:
    ComplexFloat<Real: Element + bytemuck::Pod> + bytemuck::Pod + From<Self::Real>
{
}

impl Scalar for f32 {}
impl Scalar for f64 {}
impl Scalar for Complex<f32> {}
impl Scalar for Complex<f64> {}

/// Part `at` of `count`.
#[inline(always)]
pub(super) fn nth<T>(all: &mut [T], at: usize, count: usize) -> &mut [T] {
    let len = all.len() / count;
    &mut all[at * len..][..len]
}

#[inline(always)]
pub(super) fn subtract_scaled<S: Scalar>(y: &mut [S], factor: S, x: &[S]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y = *y - factor * x);
}

/// Scales first, so that the square of a complex divisor can't overflow.
#[inline(always)]
pub(super) fn divided<S: Scalar>(x: S, by: S) -> S {
    if size_of::<S>() == size_of::<S::Real>() {
        return x / by;
    }
    let unit: S = Float::recip(by.l1_norm()).into();
    x * unit / (by * unit)
}
