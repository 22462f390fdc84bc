//! Discrete Fourier transforms of any length, along any axes.
//!
//! An axis is transformed where each tile has whole rows of it, so one that is split is first
//! brought together by an all-to-all. `docs/numpy.md` has the method for rows that no tile can hold.

mod long;
mod rows;

use tilery_global::{Axes, ComplexArray, GlobalArray, Key, Numeric};
use tilery_runtime::library;
use tilery_tensor::{DType, Result, Tuple, ensure};

pub(crate) use self::rows::Rows;
use crate::differentiable::differentiable_parts;

/// Which of a transform and its inverse is divided by the length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Norm {
    /// The inverse.
    #[default]
    Backward,
    /// Both, by its square root.
    Ortho,
    /// The transform.
    Forward,
}

/// A transform along some axes, with NumPy's conventions: `Fft::along([0, 1]).forward(&x)`.
///
/// Each method fails if an axis is missing, or would have no points. Integers become `f64`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fft {
    axes: Vec<isize>,
    lengths: Option<Vec<usize>>,
    norm: Norm,
}

impl Fft {
    /// A transform along each of `axes`.
    pub fn along(axes: impl Into<Vec<isize>>) -> Self {
        Self { axes: axes.into(), lengths: None, norm: Norm::default() }
    }

    /// Sets the points along each axis, which is cropped or padded with zeros to suit.
    pub fn lengths(self, lengths: impl Into<Vec<usize>>) -> Self {
        Self { lengths: Some(lengths.into()), ..self }
    }

    /// Sets the scaling.
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }

    /// NumPy's `fftn`.
    #[track_caller]
    pub fn forward(&self, x: &impl Numeric) -> Result<ComplexArray> {
        library("fft", || self.in_turn(x.widened(), &self.steps(&x.widened(), |len| len)?, false))
    }

    /// NumPy's `ifftn`.
    #[track_caller]
    pub fn inverse(&self, x: &impl Numeric) -> Result<ComplexArray> {
        library("ifft", || self.in_turn(x.widened(), &self.steps(&x.widened(), |len| len)?, true))
    }

    /// NumPy's `rfftn`, which leaves out the negative frequencies of the last of the axes.
    #[track_caller]
    pub fn real_forward(&self, x: &GlobalArray) -> Result<ComplexArray> {
        library("rfft", || {
            let steps = self.steps(&x.widened(), |len| len)?;
            let (last, others) = split_last(&steps)?;
            let whole = self.in_turn(x.widened(), &[last], false)?;
            self.in_turn(resized(&whole, last.0, last.1 / 2 + 1)?, others, false)
        })
    }

    /// NumPy's `irfftn`. The last of the axes is taken to have had an even length, unless it is set.
    #[track_caller]
    pub fn real_inverse(&self, x: &impl Numeric) -> Result<GlobalArray> {
        library("irfft", || {
            let steps = self.steps(&x.widened(), |len| 2 * len.saturating_sub(1))?;
            let ((axis, len), others) = split_last(&steps)?;
            let half = resized(&self.in_turn(x.widened(), others, true)?, axis, len / 2 + 1)?;
            let mirrored = half
                .conj()?
                .each(|part| stretch(part, axis, 1..len.div_ceil(2))?.flip(axis as isize))?;
            let whole = ComplexArray::each_of(&[&half, &mirrored], |it| {
                GlobalArray::concatenate(it, axis as isize)
            })?;
            Ok(self.in_turn(whole, &[(axis, len)], true)?.real().clone())
        })
    }

    /// Each axis with its points. Unless they are set, `of_last` gives those of the last.
    fn steps(&self, x: &ComplexArray, of_last: fn(usize) -> usize) -> Result<Vec<(usize, usize)>> {
        let axes = self
            .axes
            .iter()
            .map(|axis| Ok(axis.resolve(x.shape())?[0]))
            .collect::<Result<Vec<_>>>()?;
        let mut lengths: Vec<_> = axes.iter().map(|&axis| x.shape()[axis]).collect();
        lengths.last_mut().into_iter().for_each(|last| *last = of_last(*last));
        let lengths = self.lengths.clone().unwrap_or(lengths);
        ensure!(lengths.len() == axes.len() && !lengths.contains(&0), Shape,
            "the axes {} would have {} points", Tuple(&axes), Tuple(&lengths); "give each at least one");
        Ok(axes.into_iter().zip(lengths).collect())
    }

    fn in_turn(
        &self,
        x: ComplexArray,
        steps: &[(usize, usize)],
        is_inverse: bool,
    ) -> Result<ComplexArray> {
        let dtype = match x.real().dtype() {
            DType::F16 | DType::BF16 | DType::F32 => DType::F32,
            _ => DType::F64,
        };
        steps.iter().rev().try_fold(x.each(|part| part.astype(dtype))?, |x, &(axis, len)| {
            let divisor = match (self.norm, is_inverse) {
                (Norm::Ortho, _) => (len as f64).sqrt(),
                (Norm::Backward, true) | (Norm::Forward, false) => len as f64,
                _ => 1.0,
            };
            let rows = resized(&x, axis, len)?.each(|part| part.swapaxes(axis as isize, -1))?;
            let result =
                transformed(&rows, is_inverse)?.each(|part| part.swapaxes(axis as isize, -1))?;
            if divisor == 1.0 { Ok(result) } else { result.each(|part| part * divisor.recip()) }
        })
    }
}

/// Along the last axis, unscaled. Its transpose is the transform the other way.
fn transformed(x: &ComplexArray, is_inverse: bool) -> Result<ComplexArray> {
    let results = differentiable_parts(
        "fft",
        &[x],
        |x| Ok(vec![long::transform(&x[0], is_inverse)?]),
        move |_, _, cotangents| {
            cotangents.iter().flatten().map(|it| transformed(it, !is_inverse)).collect()
        },
    );
    Ok(results?.remove(0))
}

fn split_last<T: Copy>(steps: &[T]) -> Result<(T, &[T])> {
    ensure!(!steps.is_empty(), Shape, "there is no axis to transform"; "give one");
    Ok((steps[steps.len() - 1], &steps[..steps.len() - 1]))
}

fn stretch(x: &GlobalArray, axis: usize, range: std::ops::Range<usize>) -> Result<GlobalArray> {
    x.index([vec![Key::from(..); axis], vec![range.into()]].concat())
}

/// Cropped, or padded with zeros, to `len` along an axis.
fn resized(x: &ComplexArray, axis: usize, len: usize) -> Result<ComplexArray> {
    let missing = len.saturating_sub(x.shape()[axis]);
    let widths: Vec<_> =
        (0..x.shape().len()).map(|it| (0, if it == axis { missing } else { 0 })).collect();
    x.each(|part| if missing > 0 { part.pad(&widths, 0) } else { stretch(part, axis, 0..len) })
}
