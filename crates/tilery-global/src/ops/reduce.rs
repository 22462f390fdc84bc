//! Reductions, and the positions of extremes.

use tilery_collectives::Reduction;
use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{DType, Result, Tuple, ensure};

use super::ufunc::float_or_f64;
use crate::axes::signed;
use crate::lower::accumulator;
use crate::{Axes, GlobalArray, Keep};

impl GlobalArray {
    /// The sum over `axes`, which the result lacks unless they are wrapped in [`Keep`].
    /// Integers wrap, and bools are counted in `i64`.
    ///
    /// Like every reduction, it fails if an axis doesn't exist or is named twice.
    #[track_caller]
    pub fn sum(&self, axes: impl Axes) -> Result<Self> {
        library("sum", || self.reducing(axes, |axes| self.counted()?.fold(Reduction::Sum, axes)))
    }

    /// The product over `axes`.
    #[track_caller]
    pub fn prod(&self, axes: impl Axes) -> Result<Self> {
        library("prod", || self.reducing(axes, |axes| self.counted()?.fold(Reduction::Prod, axes)))
    }

    /// The least element over `axes`, or NaN if there is one. Fails if an axis is empty.
    #[track_caller]
    pub fn min(&self, axes: impl Axes) -> Result<Self> {
        library("min", || self.reducing(axes, |axes| self.extreme(Reduction::Min, axes)))
    }

    /// The greatest element over `axes`, or NaN if there is one. Fails if an axis is empty.
    #[track_caller]
    pub fn max(&self, axes: impl Axes) -> Result<Self> {
        library("max", || self.reducing(axes, |axes| self.extreme(Reduction::Max, axes)))
    }

    /// Whether every element over `axes` is nonzero.
    #[track_caller]
    pub fn all(&self, axes: impl Axes) -> Result<Self> {
        library("all", || {
            self.reducing(axes, |axes| self.converted(DType::Bool)?.fold(Reduction::Min, axes))
        })
    }

    /// Whether any element over `axes` is nonzero.
    #[track_caller]
    pub fn any(&self, axes: impl Axes) -> Result<Self> {
        library("any", || {
            self.reducing(axes, |axes| self.converted(DType::Bool)?.fold(Reduction::Max, axes))
        })
    }

    /// The mean over `axes`. That of integers or bools is an `f64`, and that of nothing is NaN.
    #[track_caller]
    pub fn mean(&self, axes: impl Axes) -> Result<Self> {
        library("mean", || self.reducing(axes, |axes| self.as_fractions(|x| x.average(axes, 0))))
    }

    /// The variance over `axes`: the squared deviations, summed and divided by their count less
    /// `ddof`.
    #[track_caller]
    pub fn var(&self, axes: impl Axes, ddof: usize) -> Result<Self> {
        library("var", || self.reducing(axes, |axes| self.as_fractions(|x| x.variance(axes, ddof))))
    }

    /// The square root of [`var`](Self::var).
    #[track_caller]
    pub fn std(&self, axes: impl Axes, ddof: usize) -> Result<Self> {
        library("std", || {
            self.reducing(axes, |axes| self.as_fractions(|x| x.variance(axes, ddof)?.sqrt()))
        })
    }

    /// The norm of the vectors along `axes`: `sum(|x|^order)^(1 / order)`.
    ///
    /// An infinite order gives the largest or the smallest magnitude, and 0 counts the nonzeros.
    #[track_caller]
    pub fn norm(&self, order: f64, axes: impl Axes) -> Result<Self> {
        let norm = |x: &Self, axes: &[usize]| match order {
            0.0 => x.not_equal(0)?.converted(x.dtype())?.fold(Reduction::Sum, axes),
            1.0 => x.abs()?.fold(Reduction::Sum, axes),
            2.0 => x.square()?.fold(Reduction::Sum, axes)?.sqrt(),
            f64::INFINITY => x.abs()?.fold(Reduction::Max, axes)?.maximum(0),
            f64::NEG_INFINITY => x.abs()?.extreme(Reduction::Min, axes),
            _ => x.abs()?.power(order)?.fold(Reduction::Sum, axes)?.power(order.recip()),
        };
        library("norm", || self.reducing(axes, |axes| self.as_fractions(|x| norm(x, axes))))
    }

    /// The norm of the matrices whose rows and columns are the two `axes`. Order 1 is the largest
    /// sum of magnitudes down a column, and infinity the largest along a row. Their negatives give
    /// the smallest.
    ///
    /// Fails for any other order. The Frobenius norm is [`norm`](Self::norm) of order 2.
    #[track_caller]
    pub fn matrix_norm(&self, order: f64, axes: impl Axes) -> Result<Self> {
        let norm = |axes: &[usize]| {
            ensure!(axes.len() == 2, Shape, "a matrix has two axes, not {}", Tuple(axes); "name two");
            ensure!(order.abs() == 1.0 || order.is_infinite(), Unsupported,
                "there is no matrix norm of order {order}"; "use 1, -1, an infinity or Frobenius's");
            let summed = axes[usize::from(order.is_infinite())];
            let sums = self.norm(1.0, Keep(summed as isize))?;
            sums.norm(f64::INFINITY.copysign(order), signed(axes.iter().copied()))
        };
        library("norm", || self.reducing(axes, norm))
    }

    /// The position of the first NaN, or else of the first greatest element, as an `i64`. Several
    /// axes count as one, in row-major order.
    ///
    /// Fails if an axis is empty.
    #[track_caller]
    pub fn argmax(&self, axes: impl Axes) -> Result<Self> {
        let op = |axis| Op::Argmax { axis, index_dtype: DType::I64 };
        library("argmax", || self.reducing(axes, |axes| self.position_of(op, axes)))
    }

    /// Like [`argmax`](Self::argmax), for the least element.
    #[track_caller]
    pub fn argmin(&self, axes: impl Axes) -> Result<Self> {
        let op = |axis| Op::Argmin { axis, index_dtype: DType::I64 };
        library("argmin", || self.reducing(axes, |axes| self.position_of(op, axes)))
    }

    /// In `dtype`, or else in the one that NumPy sums in: 64 bits for integers.
    #[doc(hidden)]
    pub fn widened(&self, dtype: Option<DType>) -> Result<Self> {
        self.astype(dtype.unwrap_or(match self.dtype() {
            own if own.is_float() => own,
            own if own.is_unsigned_integer() => DType::U64,
            _ => DType::I64,
        }))
    }

    pub(crate) fn fold(&self, op: Reduction, axes: &[usize]) -> Result<Self> {
        self.apply(GlobalOp::Op(op.over(signed(axes.iter().copied()))), &[])
    }

    /// Calls a reduction with the numbers of its axes, and puts them back if they are to be kept.
    pub(super) fn reducing(
        &self,
        axes: impl Axes,
        reduce: impl FnOnce(&[usize]) -> Result<Self>,
    ) -> Result<Self> {
        let are_kept = axes.are_kept();
        let axes = axes.resolve(self.shape())?;
        let reduced = reduce(&axes)?;
        if are_kept { self.with_axes_of(&reduced, &axes) } else { Ok(reduced) }
    }

    /// A reduction of this array over `axes`, with those back in place at length 1.
    pub(super) fn with_axes_of(&self, reduced: &Self, axes: &[usize]) -> Result<Self> {
        let kept = |axis: usize| if axes.contains(&axis) { 1 } else { self.shape()[axis] };
        reduced.reshaped(&(0..self.ndim()).map(kept).collect::<Vec<_>>())
    }

    /// In a dtype that has sums.
    pub(super) fn counted(&self) -> Result<Self> {
        self.converted(if self.dtype() == DType::Bool { DType::I64 } else { self.dtype() })
    }

    fn extreme(&self, op: Reduction, axes: &[usize]) -> Result<Self> {
        self.check_occupied(axes)?;
        self.fold(op, axes)
    }

    fn position_of(&self, op: fn(isize) -> Op, axes: &[usize]) -> Result<Self> {
        self.check_occupied(axes)?;
        if let [axis] = *axes {
            return self.apply(GlobalOp::Op(op(axis as isize)), &[]);
        }
        self.merged_in_front(axes)?.apply(GlobalOp::Op(op(0)), &[])
    }

    /// Steps that need fractions. Integers become `f64`, and halves stay in `f32` until the last.
    fn as_fractions(&self, steps: impl FnOnce(&Self) -> Result<Self>) -> Result<Self> {
        let dtype = float_or_f64(self.dtype());
        steps(&self.astype(accumulator(dtype))?)?.converted(dtype)
    }

    fn average(&self, axes: &[usize], ddof: usize) -> Result<Self> {
        let count: usize = axes.iter().map(|&axis| self.shape()[axis]).product();
        self.fold(Reduction::Sum, axes)? / count.saturating_sub(ddof)
    }

    fn variance(&self, axes: &[usize], ddof: usize) -> Result<Self> {
        (self - self.with_axes_of(&self.average(axes, 0)?, axes)?)?.square()?.average(axes, ddof)
    }

    fn check_occupied(&self, axes: &[usize]) -> Result<()> {
        ensure!(axes.iter().all(|&axis| self.shape()[axis] > 0), Shape,
            "{} has no elements along the axes {}", self.aval(), Tuple(axes);
            "an empty axis has no extreme");
        Ok(())
    }
}
