//! Quantiles, covariances, and the reductions that leave NaNs out.

use tilery_runtime::library;
use tilery_tensor::{DType, Result, ensure};

use super::Term;
use super::ufunc::float_or_f64;
use crate::{Axes, GlobalArray, Keep};

impl GlobalArray {
    /// The array with `value` in place of each NaN. So `x.without_nans(0)?.sum(0)` is `nansum`.
    #[track_caller]
    pub fn without_nans(&self, value: impl Term) -> Result<Self> {
        if self.dtype().is_float() { self.isnan()?.select(value, self) } else { Ok(self.clone()) }
    }

    /// The greatest element that is not NaN, or NaN if all are.
    #[track_caller]
    pub fn nanmax(&self, axes: impl Axes + Clone) -> Result<Self> {
        library("nanmax", || {
            self.unless_all_nan(self.without_nans(f64::NEG_INFINITY)?.max(axes.clone())?, axes)
        })
    }

    /// The least element that is not NaN, or NaN if all are.
    #[track_caller]
    pub fn nanmin(&self, axes: impl Axes + Clone) -> Result<Self> {
        library("nanmin", || {
            self.unless_all_nan(self.without_nans(f64::INFINITY)?.min(axes.clone())?, axes)
        })
    }

    /// The mean of the elements that are not NaN.
    #[track_caller]
    pub fn nanmean(&self, axes: impl Axes + Clone) -> Result<Self> {
        library("nanmean", || {
            self.as_floats(|x| x.without_nans(0)?.sum(axes.clone())? / x.count_numbers(axes)?)
        })
    }

    /// The variance of the elements that are not NaN.
    #[track_caller]
    pub fn nanvar(&self, axes: impl Axes + Clone, ddof: f64) -> Result<Self> {
        library("nanvar", || {
            self.as_floats(|x| {
                let squares = (x - x.nanmean(Keep(axes.clone()))?)?.square()?;
                let freedom = (x.count_numbers(axes.clone())? - ddof)?;
                x.isnan()?.select(0, squares)?.sum(axes)?
                    / freedom.greater(0)?.select(freedom, f64::NAN)?
            })
        })
    }

    /// The quantiles at `fractions`, whose axes come first, between the nearest two elements.
    ///
    /// A NaN gives NaN, unless `skips_nans`.
    #[track_caller]
    pub fn quantile(&self, fractions: &Self, axes: impl Axes, skips_nans: bool) -> Result<Self> {
        library("quantile", || {
            self.as_floats(|x| {
                let (are_kept, axes) = (axes.are_kept(), axes.resolve(x.shape())?);
                let rows = x.merged_in_front(&axes)?;
                let rows = if rows.shape()[0] == 0 {
                    rows.pad_general(&first_axis(rows.ndim()), f64::NAN.into())?
                } else {
                    rows.sort(0)?
                };
                let (len, counts) =
                    (rows.shape()[0], rows.count_numbers(Keep(0))?.converted(DType::F64)?);
                let last = (&counts - 1)?.maximum(0)?;
                let places =
                    (fractions.converted(DType::F64)?.ravel()?.along(0, rows.ndim())? * &last)?;
                let below = places.floor()?;
                let at = |place: Self| rows.take_along_axis(&place.converted(DType::I64)?, 0);
                let (low, high) = (at(below.clone())?, at((&below + 1)?.minimum(last)?)?);
                let share = (places - below)?.converted(x.dtype())?;
                let between = share.equal(0)?.select(&low, ((high - &low)? * share + &low)?)?;
                let found = if skips_nans {
                    between
                } else {
                    counts.less(len)?.select(f64::NAN, between)?
                };
                let lens = x.shape().iter().enumerate();
                let kept = lens.filter_map(|(axis, &len)| {
                    if axes.contains(&axis) { are_kept.then_some(1) } else { Some(len) }
                });
                found.reshaped(&fractions.shape().iter().copied().chain(kept).collect::<Vec<_>>())
            })
        })
    }

    /// The covariance of each two rows of this matrix, whose columns are observations.
    #[track_caller]
    pub fn cov(&self, ddof: f64) -> Result<Self> {
        library("cov", || {
            ensure!(self.ndim() == 2, Shape, "the data is {}", self.aval(); "give a row for each variable");
            self.as_floats(|x| {
                let centred = (x - x.mean(Keep(1))?)?;
                centred.matmul(&centred.t())? / (x.shape()[1] as f64 - ddof).max(0.0)
            })
        })
    }

    fn as_floats(&self, steps: impl FnOnce(&Self) -> Result<Self>) -> Result<Self> {
        self.converted(float_or_f64(self.dtype()))?.in_steps(steps)
    }

    /// In the array's own dtype.
    fn count_numbers(&self, axes: impl Axes) -> Result<Self> {
        self.equal(self)?.sum_as(axes, DType::I64)?.converted(self.dtype())
    }

    fn unless_all_nan(&self, reduced: Self, axes: impl Axes) -> Result<Self> {
        if self.dtype().is_float() {
            self.isnan()?.all(axes)?.select(f64::NAN, reduced)
        } else {
            Ok(reduced)
        }
    }
}

/// Padding of one row.
fn first_axis(rank: usize) -> Vec<(isize, isize, usize)> {
    (0..rank).map(|axis| (isize::from(axis == 0), 0, 0)).collect()
}
