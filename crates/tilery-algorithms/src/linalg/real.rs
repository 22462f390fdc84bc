//! The floats of linear algebra, and the loops that its vertices share.

use ndarray::NdFloat;
use tilery_ir::FnVertex;
use tilery_kernels::SimdLevel;
use tilery_machine::Prices;
use tilery_tensor::Element;

/// `f32` or `f64`.
pub(super) trait Real: NdFloat + Element {}

impl Real for f32 {}
impl Real for f64 {}

/// Charges six workers `each` instructions for every element of the first operand.
pub(super) fn costing(each: u64, vertex: FnVertex) -> FnVertex {
    vertex.workers(6).assumed_instructions(move |operands| {
        each * operands[0].size() as u64 * Prices::slowdown(operands[0].dtype())
    })
}

/// Runs `body` with the host's widest vectors. Only what is inlined into it gets them.
#[inline(always)]
pub(super) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    SimdLevel::best().vectorize(body)
}

/// The sum of `term` over pairs of elements, in lanes so that the host can vectorise it.
#[inline(always)]
pub(super) fn sum_over<T: Real>(x: &[T], y: &[T], term: impl Fn(T, T) -> T) -> T {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks::<16>(), y.as_chunks::<16>());
    let mut lanes = [T::zero(); 16];
    for (x, y) in x.iter().zip(y) {
        for lane in 0..16 {
            lanes[lane] += term(x[lane], y[lane]);
        }
    }
    let rest = x_rest.iter().zip(y_rest).map(|(&x, &y)| term(x, y));
    lanes.into_iter().chain(rest).fold(T::zero(), |sum, term| sum + term)
}

/// `y += factor * x`.
#[inline(always)]
pub(super) fn add_scaled<T: Real>(y: &mut [T], factor: T, x: &[T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y += factor * x);
}

/// The largest magnitude, or NaN if there is one, or 0 if there is nothing.
pub(super) fn largest<'a, T: Real>(values: impl IntoIterator<Item = &'a T>) -> T {
    let (mut most, mut has_nan) = (T::zero(), false);
    for value in values {
        most = if value.abs() > most { value.abs() } else { most };
        has_nan |= value.is_nan();
    }
    if has_nan { T::nan() } else { most }
}
