//! Reductions, and the positions of extremes.

use tilery_collectives::Reduction;
use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{DType, Result, Tuple, ensure};

use super::{accumulator, position_dtype};
use crate::axes::{one_axis, signed};
use crate::plan::{Block, Fold, Job, Read, Work};
use crate::{Axes, GlobalArray};

impl GlobalArray {
    /// The sum over `axes`, which the result lacks. Integers wrap, and bools are counted in `i64`.
    ///
    /// Like every reduction, it fails if an axis doesn't exist or is named twice.
    #[track_caller]
    pub fn sum(&self, axes: impl Axes) -> Result<Self> {
        library("sum", || self.counted()?.fold(Reduction::Sum, &axes.resolve(self.shape())?))
    }

    /// The product over `axes`.
    #[track_caller]
    pub fn prod(&self, axes: impl Axes) -> Result<Self> {
        library("prod", || self.counted()?.fold(Reduction::Prod, &axes.resolve(self.shape())?))
    }

    /// The least element over `axes`, or NaN if there is one. Fails if an axis is empty.
    #[track_caller]
    pub fn min(&self, axes: impl Axes) -> Result<Self> {
        library("min", || self.fold(Reduction::Min, &self.occupied(axes.resolve(self.shape())?)?))
    }

    /// The greatest element over `axes`, or NaN if there is one. Fails if an axis is empty.
    #[track_caller]
    pub fn max(&self, axes: impl Axes) -> Result<Self> {
        library("max", || self.fold(Reduction::Max, &self.occupied(axes.resolve(self.shape())?)?))
    }

    /// Whether every element over `axes` is nonzero.
    #[track_caller]
    pub fn all(&self, axes: impl Axes) -> Result<Self> {
        library("all", || {
            self.astype(DType::Bool)?.fold(Reduction::Min, &axes.resolve(self.shape())?)
        })
    }

    /// Whether any element over `axes` is nonzero.
    #[track_caller]
    pub fn any(&self, axes: impl Axes) -> Result<Self> {
        library("any", || {
            self.astype(DType::Bool)?.fold(Reduction::Max, &axes.resolve(self.shape())?)
        })
    }

    /// The mean over `axes`. That of integers or bools is an `f64`, and that of nothing is NaN.
    #[track_caller]
    pub fn mean(&self, axes: impl Axes) -> Result<Self> {
        library("mean", || {
            let axes = axes.resolve(self.shape())?;
            self.fractional()?.average(&axes, 0)?.astype(self.mean_dtype())
        })
    }

    /// The variance over `axes`: the squared deviations, summed and divided by their count less
    /// `ddof`.
    #[track_caller]
    pub fn var(&self, axes: impl Axes, ddof: usize) -> Result<Self> {
        library("var", || {
            self.variance(&axes.resolve(self.shape())?, ddof)?.astype(self.mean_dtype())
        })
    }

    /// The square root of [`var`](Self::var).
    #[track_caller]
    pub fn std(&self, axes: impl Axes, ddof: usize) -> Result<Self> {
        library("std", || {
            let variance = self.variance(&axes.resolve(self.shape())?, ddof)?;
            Self::map(Op::Sqrt, [variance])?.astype(self.mean_dtype())
        })
    }

    /// The position along `axis` of the first NaN, or else of the first greatest element, as an
    /// `i64`.
    ///
    /// Fails if the axis is empty.
    #[track_caller]
    pub fn argmax(&self, axis: isize) -> Result<Self> {
        library("argmax", || self.position_of(Reduction::Max, axis))
    }

    /// Like [`argmax`](Self::argmax), for the least element.
    #[track_caller]
    pub fn argmin(&self, axis: isize) -> Result<Self> {
        library("argmin", || self.position_of(Reduction::Min, axis))
    }

    pub(crate) fn fold(&self, op: Reduction, axes: &[usize]) -> Result<Self> {
        let (local, dtype) = (op.over(signed(axes.iter().copied())), self.dtype());
        let is_arithmetic = matches!(op, Reduction::Sum | Reduction::Prod);
        let partial = if is_arithmetic { accumulator(dtype) } else { dtype };
        let work = |block: &Block| {
            let widened = if block.result.dtype() == dtype { 0 } else { block.operands[0].size() };
            Work { scratch: widened * partial.width(), ..block.op(&local) }
        };
        let fold = Fold { loops: axes.len(), op, partial, streams: true };
        self.folding(axes, fold, &work).run(|site, mut blocks| {
            if site.is_partial() && partial != dtype {
                blocks = vec![self.device().tile_map(Op::convert(partial), blocks)?];
            }
            self.device().tile_map(local.clone(), blocks)
        })
    }

    fn folding<'a>(
        &'a self,
        axes: &[usize],
        fold: Fold,
        work: &'a dyn Fn(&Block) -> Work,
    ) -> Job<'a> {
        let kept = (0..self.ndim()).filter(|axis| !axes.contains(axis));
        let order: Vec<_> = kept.chain(axes.iter().copied()).collect();
        let loops = (0..self.ndim()).map(|axis| order.iter().position(|&it| it == axis));
        Job {
            device: self.device(),
            lens: order.iter().map(|&axis| self.shape()[axis]).collect(),
            reads: vec![Read::new(self, loops).filled(fold.op.identity(self.dtype()))],
            dtype: self.dtype(),
            fold: Some(fold),
            work: Some(work),
        }
    }

    /// Each tile names a candidate, and the first of the best candidates wins.
    fn position_of(&self, op: Reduction, axis: isize) -> Result<Self> {
        let axes = self.occupied(vec![one_axis(axis, self.shape())?])?;
        let (device, index_dtype) = (self.device(), position_dtype(self.shape()[axes[0]]));
        let local = match op {
            Reduction::Max => Op::Argmax { axis, index_dtype },
            _ => Op::Argmin { axis, index_dtype },
        };
        let work = |block: &Block| {
            // Settling between candidates takes several more ops.
            let settling = if block.parts.last() == Some(&1) { 0 } else { 6 };
            let cycles =
                block.op(&local).cycles + block.passes(settling) + settling * block.exchange(0) / 2;
            Work { cycles, scratch: 2 * block.result.size() * DType::I64.width() }
        };
        let fold = Fold { loops: 1, op, partial: self.dtype(), streams: false };
        let job = self.folding(&axes, fold, &work);
        let site = job.plan()?;
        let blocks = site.fetch(&job.reads[0])?;
        let positions = device.tile_map(local.clone(), &blocks)?;
        if !site.is_partial() {
            return site.result(&positions)?.astype(DType::I64);
        }

        let positions = site.stacked(&(positions + site.first_trip(job.kept(), index_dtype)?)?)?;
        let values = site.stacked(&device.tile_map(op.over(vec![axis]), blocks)?)?;
        let is_best = Self::map(Op::Eq, (&values, values.fold(op, &[0])?))?;
        let is_best = (is_best | Self::map(Op::Ne, [&values; 2])?)?;
        let candidates = is_best.select(positions, Reduction::Min.identity(index_dtype))?;
        candidates.fold(Reduction::Min, &[0])?.astype(DType::I64)
    }

    /// In a dtype that has sums.
    pub(super) fn counted(&self) -> Result<Self> {
        self.astype(if self.dtype() == DType::Bool { DType::I64 } else { self.dtype() })
    }

    fn mean_dtype(&self) -> DType {
        if self.dtype().is_float() { self.dtype() } else { DType::F64 }
    }

    fn fractional(&self) -> Result<Self> {
        self.astype(accumulator(self.mean_dtype()))
    }

    fn average(&self, axes: &[usize], ddof: usize) -> Result<Self> {
        let count: usize = axes.iter().map(|&axis| self.shape()[axis]).product();
        self.fold(Reduction::Sum, axes)? / count.saturating_sub(ddof)
    }

    fn variance(&self, axes: &[usize], ddof: usize) -> Result<Self> {
        let x = self.fractional()?;
        let kept = |axis: usize| if axes.contains(&axis) { 1 } else { self.shape()[axis] };
        let mean = x.average(axes, 0)?.reshaped(&(0..self.ndim()).map(kept).collect::<Vec<_>>())?;
        Self::map(Op::Square, [(x - mean)?])?.average(axes, ddof)
    }

    fn occupied(&self, axes: Vec<usize>) -> Result<Vec<usize>> {
        ensure!(axes.iter().all(|&axis| self.shape()[axis] > 0), Shape,
            "{} has no elements along the axes {}", self.aval(), Tuple(&axes);
            "an empty axis has no extreme");
        Ok(axes)
    }
}
