//! Padding around an array, and between its elements.

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{Number, Result, TensorType, ensure};

use crate::GlobalArray;

/// Where [`GlobalArray::pad_with`] takes its padding from. The examples pad `1 2 3` by two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PadMode {
    /// `1 1 | 1 2 3 | 3 3`
    Edge,
    /// `3 2 | 1 2 3 | 2 1`
    Reflect,
    /// `2 1 | 1 2 3 | 3 2`
    Symmetric,
    /// `2 3 | 1 2 3 | 1 2`
    Wrap,
}

impl GlobalArray {
    /// Adds `value` before and after each axis, as often as its entry of `widths` says.
    ///
    /// Fails unless there is one entry for each axis, or if `value` doesn't fit the dtype.
    #[track_caller]
    pub fn pad(
        &self,
        widths: impl AsRef<[(usize, usize)]>,
        value: impl Into<Number>,
    ) -> Result<Self> {
        let op = GlobalOp::Pad { widths: widths.as_ref().into(), fill: value.into() };
        library("pad", || self.apply(op, &[]))
    }

    /// Like [`pad`](Self::pad), with the array's own elements. Fails if a padded axis is empty.
    #[track_caller]
    pub fn pad_with(&self, widths: impl AsRef<[(usize, usize)]>, mode: PadMode) -> Result<Self> {
        library("pad", || {
            let widths = widths.as_ref().to_vec();
            let same_shape = GlobalOp::Pad { widths: widths.clone(), fill: Number::Int(0) };
            same_shape.result_types(std::slice::from_ref(self.aval()))?;
            let mut padded = widths.into_iter().enumerate().filter(|&(_, width)| width != (0, 0));
            padded.try_fold(self.clone(), |x, (axis, width)| x.pad_axis(axis, width, mode))
        })
    }

    /// Puts `value` between neighbouring elements, `holes[axis]` times along each axis.
    ///
    /// Fails as [`pad`](Self::pad) does.
    #[track_caller]
    pub fn pad_interior(
        &self,
        holes: impl AsRef<[usize]>,
        value: impl Into<Number>,
    ) -> Result<Self> {
        let (holes, value) = (holes.as_ref(), value.into());
        library("pad", || {
            ensure!(holes.len() == self.ndim(), Shape,
                "there are amounts for {} axes, but the array is {}", holes.len(), self.aval();
                "give one for each axis");
            value.to_tensor(self.dtype())?;
            // Each element leads a row of holes on an axis of its own, and the last row is cut
            // short.
            let (mut apart, mut widths, mut merged, mut kept) = (vec![], vec![], vec![], vec![]);
            for (&len, &holes) in self.shape().iter().zip(holes) {
                let holes = if len > 1 { holes } else { 0 };
                apart.push(len);
                widths.push((0, 0));
                if holes > 0 {
                    apart.push(1);
                    widths.push((0, holes));
                }
                let spread = len.saturating_mul(holes.saturating_add(1));
                merged.push(spread);
                kept.push((0..spread - holes).into());
            }
            if apart.len() == self.ndim() {
                return Ok(self.clone());
            }
            TensorType::new(self.dtype(), &merged)?;
            self.reshaped(&apart)?.pad(widths, value)?.reshaped(&merged)?.strided(&kept)
        })
    }

    /// The table's `pad`: `(low, high, interior)` for each axis, where a negative end crops.
    pub(crate) fn pad_general(
        &self,
        config: &[(isize, isize, usize)],
        value: Number,
    ) -> Result<Self> {
        let op = Op::Pad { padding_config: config.into() };
        let result =
            op.result_types(&[self.aval().clone(), TensorType::scalar(self.dtype())])?.remove(0);
        let spread = self.pad_interior(config.iter().map(|it| it.2).collect::<Vec<_>>(), value)?;
        let added = |amount: isize| amount.max(0) as usize;
        let widths: Vec<_> =
            config.iter().map(|&(low, high, _)| (added(low), added(high))).collect();
        let kept = config
            .iter()
            .zip(result.shape())
            .map(|(&(low, ..), &len)| (added(-low)..added(-low) + len).into());
        spread.pad(widths, value)?.strided(&kept.collect::<Vec<_>>())
    }

    /// Every mode repeats a period: one that ends where the axis starts, and one that starts where
    /// it ends.
    fn pad_axis(
        &self,
        axis: usize,
        (before, after): (usize, usize),
        mode: PadMode,
    ) -> Result<Self> {
        let (len, along) = (self.shape()[axis], axis as isize);
        ensure!(len > 0, Shape, "axis {axis} is empty, and has nothing to repeat";
            "pad it with a constant");
        let backwards = self.flip(along)?;
        // Padding that is narrower than a half of the period is a view of that half.
        let period = |near: Self, far: Self, width: usize, is_before: bool| match is_before {
            _ if width <= near.shape()[axis] => Ok(near),
            true => Self::concatenate([&far, &near], along),
            false => Self::concatenate([&near, &far], along),
        };
        let [leading, trailing] = match mode {
            PadMode::Wrap => [self.clone(), self.clone()],
            PadMode::Symmetric => [
                period(backwards.clone(), self.clone(), before, true)?,
                period(backwards, self.clone(), after, false)?,
            ],
            PadMode::Reflect if len > 1 => [
                period(
                    backwards.narrow(axis, 0..len - 1)?,
                    self.narrow(axis, 0..len - 1)?,
                    before,
                    true,
                )?,
                period(backwards.narrow(axis, 1..len)?, self.narrow(axis, 1..len)?, after, false)?,
            ],
            PadMode::Edge | PadMode::Reflect => {
                [self.narrow(axis, 0..1)?, self.narrow(axis, len - 1..len)?]
            }
        };
        let repeated = |period: Self, width: usize| {
            let mut counts = vec![1; self.ndim()];
            counts[axis] = width.div_ceil(period.shape()[axis]);
            period.tile(counts)
        };
        let (leading, trailing) = (repeated(leading, before)?, repeated(trailing, after)?);
        let end = leading.shape()[axis];
        let (leading, trailing) =
            (leading.narrow(axis, end - before..end)?, trailing.narrow(axis, 0..after)?);
        Self::concatenate([&leading, self, &trailing], along)
    }
}
