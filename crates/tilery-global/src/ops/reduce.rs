//! Reductions, and the positions of extremes.

use tilery_collectives::Reduction;
use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{DType, Result, Tuple, ensure};

use super::ufunc::float_or_f64;
use crate::axes::signed;
use crate::lower::{accumulator, device_bytes};
use crate::plan::MAX_STEPS;
use crate::{Axes, GlobalArray, Keep};

impl GlobalArray {
    /// The sum over `axes`, which the result lacks unless they are wrapped in [`Keep`].
    /// Integers wrap, and bools are counted in `i64`.
    ///
    /// Like every reduction, it fails if an axis doesn't exist or is named twice.
    #[track_caller]
    pub fn sum(&self, axes: impl Axes) -> Result<Self> {
        self.sum_as(axes, self.counting_dtype())
    }

    /// The product over `axes`.
    #[track_caller]
    pub fn prod(&self, axes: impl Axes) -> Result<Self> {
        self.prod_as(axes, self.counting_dtype())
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
            self.reducing(axes, |axes| self.fold_as(DType::Bool, Reduction::Min, axes))
        })
    }

    /// Whether any element over `axes` is nonzero.
    #[track_caller]
    pub fn any(&self, axes: impl Axes) -> Result<Self> {
        library("any", || {
            self.reducing(axes, |axes| self.fold_as(DType::Bool, Reduction::Max, axes))
        })
    }

    /// The mean over `axes`. That of integers or bools is an `f64`, and that of nothing is NaN.
    #[track_caller]
    pub fn mean(&self, axes: impl Axes) -> Result<Self> {
        library("mean", || {
            self.reducing(axes, |axes| self.average(axes)?.converted(self.fraction_dtype()))
        })
    }

    /// The variance over `axes`: the squared deviations, summed and divided by their count less
    /// `ddof`.
    #[track_caller]
    pub fn var(&self, axes: impl Axes, ddof: usize) -> Result<Self> {
        library("var", || {
            self.reducing(axes, |axes| self.variance(axes, ddof)?.converted(self.fraction_dtype()))
        })
    }

    /// The square root of [`var`](Self::var).
    #[track_caller]
    pub fn std(&self, axes: impl Axes, ddof: usize) -> Result<Self> {
        library("std", || {
            self.reducing(axes, |axes| {
                self.variance(axes, ddof)?.sqrt()?.converted(self.fraction_dtype())
            })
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

    /// The dtype that NumPy sums in: 64 bits for integers.
    #[doc(hidden)]
    pub fn summing_dtype(&self) -> DType {
        match self.dtype() {
            own if own.is_float() => own,
            own if own.is_unsigned_integer() => DType::U64,
            _ => DType::I64,
        }
    }

    /// [`sum`](Self::sum) of the elements in `dtype`, with no converted copy of the whole array.
    #[track_caller]
    pub fn sum_as(&self, axes: impl Axes, dtype: DType) -> Result<Self> {
        let op = if dtype == DType::Bool { Reduction::Max } else { Reduction::Sum };
        library("sum", || self.reducing(axes, |axes| self.fold_as(dtype, op, axes)))
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn prod_as(&self, axes: impl Axes, dtype: DType) -> Result<Self> {
        let op = if dtype == DType::Bool { Reduction::Min } else { Reduction::Prod };
        library("prod", || self.reducing(axes, |axes| self.fold_as(dtype, op, axes)))
    }

    fn fold_as(&self, dtype: DType, op: Reduction, axes: &[usize]) -> Result<Self> {
        match dtype == self.dtype() {
            true => self.fold(op, axes),
            false => {
                self.apply(GlobalOp::ReduceAs(op.over(signed(axes.iter().copied())), dtype), &[])
            }
        }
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
        self.converted(self.counting_dtype())
    }

    fn counting_dtype(&self) -> DType {
        if self.dtype() == DType::Bool { DType::I64 } else { self.dtype() }
    }

    fn fraction_dtype(&self) -> DType {
        float_or_f64(self.dtype())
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
        let dtype = self.fraction_dtype();
        steps(&self.astype(accumulator(dtype))?)?.converted(dtype)
    }

    fn count(&self, axes: &[usize]) -> usize {
        axes.iter().map(|&axis| self.shape()[axis]).product()
    }

    /// The mean, which for halves is still in `f32`.
    fn average(&self, axes: &[usize]) -> Result<Self> {
        self.fold_as(accumulator(self.fraction_dtype()), Reduction::Sum, axes)? / self.count(axes)
    }

    /// If the deviations would crowd the device, they are summed a stretch at a time.
    fn variance(&self, axes: &[usize], ddof: usize) -> Result<Self> {
        let mean = self.with_axes_of(&self.average(axes)?, axes)?;
        let squares =
            |x: &Self| (x.astype(mean.dtype())? - &mean)?.square()?.fold(Reduction::Sum, axes);
        let bytes = self.aval().with_dtype(mean.dtype()).nbytes() as u64;
        let parts = bytes.div_ceil((device_bytes(self.device()) / 8).max(1)).min(MAX_STEPS as u64);
        let total = match axes.iter().copied().max_by_key(|&axis| self.shape()[axis]) {
            Some(axis) if parts > 1 => {
                let (len, stretch) =
                    (self.shape()[axis], self.shape()[axis].div_ceil(parts as usize));
                let part =
                    |start: usize| squares(&self.narrow(axis, start..len.min(start + stretch))?);
                (stretch..len)
                    .step_by(stretch)
                    .try_fold(part(0)?, |total, start| total + part(start)?)?
            }
            _ => squares(self)?,
        };
        total / self.count(axes).saturating_sub(ddof)
    }

    fn check_occupied(&self, axes: &[usize]) -> Result<()> {
        ensure!(axes.iter().all(|&axis| self.shape()[axis] > 0), Shape,
            "{} has no elements along the axes {}", self.aval(), Tuple(axes);
            "an empty axis has no extreme");
        Ok(())
    }
}
