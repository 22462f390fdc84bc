//! Sampled functions: interpolation, convolution and slopes.

use tilery_ir::op::Padding;
use tilery_runtime::library;
use tilery_tensor::{DType, Result, ensure};

use super::ufunc::float_or_f64;
use super::{Side, nn};
use crate::GlobalArray;
use crate::axes::one_axis;

/// The longest filter that one convolution takes, so that a window always fits on a tile.
const FILTER_PART: usize = 2048;

impl GlobalArray {
    /// At each element, the piecewise linear function through the ascending `xs` and their `ys`.
    /// Beyond the ends it is flat. The result is `f64`.
    #[track_caller]
    pub fn interp(&self, xs: &Self, ys: &Self) -> Result<Self> {
        library("interp", || {
            ensure!(xs.ndim() == 1 && xs.size() > 0 && xs.shape() == ys.shape(), Shape,
                "the points are {} and {}", xs.aval(), ys.aval(); "give two vectors of one length");
            let [x, xs, ys] = [self, xs, ys].map(|it| it.converted(DType::F64));
            let (x, xs, ys) = (x?, xs?, ys?);
            let after = xs.searchsorted(&x, Side::Right)?;
            let (left, right) = ((&after - 1)?.maximum(0)?, after.minimum(xs.size() - 1)?);
            let (start, low) = (xs.take(&left, 0)?, ys.take(&left, 0)?);
            let slope = ((ys.take(&right, 0)? - &low)? / (xs.take(&right, 0)? - &start)?)?;
            let is_flat = ((left.equal(right)? & x.equal(&x)?)? | x.equal(&start)?)?;
            is_flat.select(&low, (slope * (x - start)? + &low)?)
        })
    }

    /// The full convolution of two vectors, which has one element fewer than both together.
    #[track_caller]
    pub fn convolve(&self, other: &Self) -> Result<Self> {
        library("convolve", || {
            ensure!([self, other].iter().all(|it| it.ndim() == 1 && it.size() > 0), Shape,
                "it got {} and {}", self.aval(), other.aval(); "give two vectors that are not empty");
            let mut both = Self::promote([self, other])?;
            both.sort_by_key(Self::size);
            let (filter, signal) = (&both[0], both[1].expand_dims([0, 1])?);
            let len = filter.size();
            let part = |start: usize| {
                let end = len.min(start + FILTER_PART);
                let overhang = (end - start - 1) as isize;
                let sliding =
                    nn::Sliding::new().padding(Padding::Explicit(vec![(overhang, overhang)]));
                let taps = filter.narrow(0, start..end)?.flip(0)?.expand_dims([0, 1])?;
                nn::conv(&signal, &taps, &sliding, 1)?.ravel()?.pad([(start, len - end)], 0)
            };
            (FILTER_PART..len)
                .step_by(FILTER_PART)
                .try_fold(part(0)?, |total, start| total + part(start)?)
        })
    }

    /// The slope along `axis`, for samples that are 1 apart: by central differences, and one-sided
    /// ones at the ends.
    #[track_caller]
    pub fn gradient(&self, axis: isize) -> Result<Self> {
        library("gradient", || {
            let (along, x) =
                (one_axis(axis, self.shape())?, self.converted(float_or_f64(self.dtype()))?);
            let len = x.shape()[along];
            ensure!(len > 1, Shape, "axis {along} of {} is too short for a slope", x.aval(); "give two samples at least");
            let rise = |from: usize, count: usize, run: usize| {
                (x.narrow(along, from + run..from + run + count)?
                    - x.narrow(along, from..from + count)?)?
                    / run
            };
            Self::concatenate([&rise(0, 1, 1)?, &rise(0, len - 2, 2)?, &rise(len - 2, 1, 1)?], axis)
        })
    }
}
