//! The absolute and relative error of each element.

use std::ops::Range;

use rayon::prelude::*;
use tilery_tensor::{DType, Number, Tensor};

use crate::series::{BLOCK, chunks, split, widen};

/// One of the two ways to measure an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// `|actual - reference|`.
    Absolute,
    /// The absolute error over `|reference|`.
    Relative,
}

/// How far one element is from its reference.
#[derive(Clone, Copy, Debug)]
pub struct ElementError {
    /// The reference's magnitude.
    pub magnitude: f64,
    /// The absolute error. It is finite unless a NaN or an infinity has no match.
    pub abs: f64,
}

impl ElementError {
    /// The relative error, which is infinite where the reference alone is zero.
    #[inline]
    pub fn rel(self) -> f64 {
        // The floor keeps an error that underflows from passing at zero tolerance.
        const FLOOR: f64 = f64::from_bits(1);
        let ratio = self.abs / self.magnitude;
        let ratio = if ratio > FLOOR { ratio } else { FLOOR };
        if (self.abs > 0.0) & (self.abs < f64::INFINITY) { ratio } else { self.abs }
    }

    /// The absolute or the relative error.
    #[inline]
    pub fn get(self, measure: Measure) -> f64 {
        match measure {
            Measure::Absolute => self.abs,
            Measure::Relative => self.rel(),
        }
    }
}

/// Two tensors of one shape, seen as the errors between them.
#[derive(Clone)]
pub struct Errors {
    actual: Tensor,
    reference: Tensor,
    equal_nan: bool,
}

impl Errors {
    /// `None` if the shapes differ.
    pub(crate) fn between(actual: &Tensor, reference: &Tensor, equal_nan: bool) -> Option<Self> {
        let errors = Self { actual: actual.clone(), reference: reference.clone(), equal_nan };
        (actual.shape() == reference.shape()).then_some(errors)
    }

    /// The shape of both tensors.
    pub fn shape(&self) -> &[usize] {
        self.actual.shape()
    }

    /// All row-major positions, cut into tasks.
    pub fn chunks(&self) -> impl IndexedParallelIterator<Item = Range<usize>> {
        chunks(self.actual.ty().size())
    }

    /// Shows `visit` the position and the error of each element in `range`.
    pub fn for_each(&self, range: Range<usize>, mut visit: impl FnMut(usize, ElementError)) {
        let (mut abs, mut reference) = ([0.0; BLOCK], [0.0; BLOCK]);
        for part in split(range, BLOCK) {
            self.subtract(part.start, &mut abs[..part.len()], &mut reference[..part.len()]);
            for ((position, &abs), reference) in part.zip(&abs).zip(&reference) {
                visit(position, ElementError { magnitude: reference.abs(), abs });
            }
        }
    }

    /// Fills `block` with the errors from position `start` on.
    pub(crate) fn read(&self, measure: Measure, start: usize, block: &mut [f64]) {
        let reference = &mut [0.0; BLOCK][..block.len()];
        self.subtract(start, block, reference);
        if measure == Measure::Relative {
            for (error, reference) in block.iter_mut().zip(reference) {
                *error = ElementError { magnitude: reference.abs(), abs: *error }.rel();
            }
        }
    }

    /// The actual and the reference element at a position.
    pub(crate) fn numbers(&self, position: usize) -> [Number; 2] {
        [&self.actual, &self.reference]
            .map(|tensor| tensor.number(position).expect("the position is inside the shape"))
    }

    /// Subtracts in `f64`, and goes back over the rare elements for which that is not enough.
    fn subtract(&self, start: usize, abs: &mut [f64], reference: &mut [f64]) {
        let wide = |tensor: &Tensor| matches!(tensor.dtype(), DType::I64 | DType::U64);
        let exact_below = if wide(&self.actual) || wide(&self.reference) {
            (1u64 << 52) as f64
        } else {
            f64::MAX
        };
        let plain = |abs: f64, reference: f64| abs + reference.abs() < exact_below;

        widen(&self.actual, start, abs);
        widen(&self.reference, start, reference);
        let mut all_plain = true;
        for (value, &reference) in abs.iter_mut().zip(&*reference) {
            *value = (*value - reference).abs();
            all_plain &= plain(*value, reference);
        }
        if !all_plain {
            for ((position, abs), &reference) in (start..).zip(abs).zip(&*reference) {
                if !plain(*abs, reference) {
                    *abs = self.distance(self.numbers(position));
                }
            }
        }
    }

    fn distance(&self, numbers: [Number; 2]) -> f64 {
        let [a, b] = numbers.map(Number::to_f64);
        if a.is_nan() || b.is_nan() {
            return if a.is_nan() && b.is_nan() && self.equal_nan { 0.0 } else { f64::NAN };
        }
        if a.is_infinite() || b.is_infinite() {
            return if a == b { 0.0 } else { f64::INFINITY };
        }
        let fit_i128 = a.abs().max(b.abs()) < i128::MAX as f64;
        match numbers.map(Number::to_integer) {
            [Some(a), Some(b)] if fit_i128 => a.abs_diff(b) as f64,
            _ => (a - b).abs().min(f64::MAX),
        }
    }
}
