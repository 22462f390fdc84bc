//! Products of arrays. Each is one `dot_general`, once its operands' axes are labelled.

use tilery_collectives::Reduction;
use tilery_ir::global::GlobalOp;
use tilery_ir::op::{DotDimensions, Op};
use tilery_runtime::library;
use tilery_tensor::{DType, Result, Tuple, ensure};

use crate::axes::{broadcast, signed};
use crate::{Axes, GlobalArray, IntoGlobal};

/// An array with a different label on each axis. Axes with the same label have the same length.
pub(super) struct Labelled {
    pub array: GlobalArray,
    pub labels: Vec<usize>,
}

impl GlobalArray {
    /// NumPy's `matmul`: leading axes broadcast, and a vector acts as a row or a column.
    ///
    /// Fails if either is 0-d, if the inner lengths differ, or if the dtypes do.
    #[track_caller]
    pub fn matmul(&self, other: impl IntoGlobal) -> Result<Self> {
        library("matmul", || {
            let (a, b) = (self, &other.into_global(self.device())?);
            let depth = b.shape().get(b.ndim().saturating_sub(2));
            ensure!(depth.is_some() && a.shape().last() == depth, Shape,
                "shapes {} and {} can't be multiplied", Tuple(a.shape()), Tuple(b.shape());
                "the last axis of the first must be as long as the last but one of the second");
            let batches = [a, b].map(|it| &it.shape()[..it.ndim().saturating_sub(2)]);
            let batch = broadcast(&batches)?;
            let [row, inner, column] = [0, 1, 2].map(|label| batch.len() + label);
            let (rows, columns) = ((a.ndim() > 1).then_some(row), (b.ndim() > 1).then_some(column));

            let label = |array: &Self, own: &[usize], last: Vec<usize>| {
                let stretched = |axis: usize, it: usize| axis < own.len() && own[axis] != batch[it];
                let labels = (batch.len() - own.len()..batch.len()).chain(last).enumerate();
                Labelled::new(array, labels.map(|(axis, it)| (!stretched(axis, it)).then_some(it)))
            };
            let lhs = label(a, batches[0], rows.into_iter().chain([inner]).collect())?;
            let rhs = label(b, batches[1], [inner].into_iter().chain(columns).collect())?;
            let output: Vec<_> = (0..batch.len()).chain(rows).chain(columns).collect();
            lhs.contract(&rhs, &output)?.arranged(&output)
        })
    }

    /// The sums of products over pairs of axes, `own` of this and `others` of the other. The result
    /// has the remaining axes of this, and then those of the other.
    ///
    /// Fails unless the axes pair up with equal lengths, or if the dtypes differ.
    #[track_caller]
    pub fn tensordot(
        &self,
        other: impl IntoGlobal,
        own: impl Axes,
        others: impl Axes,
    ) -> Result<Self> {
        library("tensordot", || {
            let other = other.into_global(self.device())?;
            let (own, others) = (own.resolve(self.shape())?, others.resolve(other.shape())?);
            let lens = |array: &Self, axes: &[usize]| -> Vec<_> {
                axes.iter().map(|&axis| array.shape()[axis]).collect()
            };
            ensure!(lens(self, &own) == lens(&other, &others), Shape,
                "the axes {} of shape {} don't match the axes {} of {}",
                Tuple(&own), Tuple(self.shape()), Tuple(&others), Tuple(other.shape());
                "pair each axis with one of the same length");
            let (lhs_contracting, rhs_contracting) = (signed(own), signed(others));
            let roles = DotDimensions { lhs_contracting, rhs_contracting, ..Default::default() };
            self.dot_general(&other, roles)
        })
    }

    /// NumPy's `dot`: over the last axis of this and the last but one of the other. With a 0-d
    /// array it is [`multiply`](Self::multiply).
    #[track_caller]
    pub fn dot(&self, other: impl IntoGlobal) -> Result<Self> {
        library("dot", || match other.into_global(self.device())? {
            other if self.ndim().min(other.ndim()) == 0 => self.multiply(other),
            other => self.tensordot(&other, -1, other.ndim().saturating_sub(2) as isize),
        })
    }

    /// The matrix of the products of every element of this with every element of the other.
    #[track_caller]
    pub fn outer(&self, other: impl IntoGlobal) -> Result<Self> {
        library("outer", || {
            let other = other.into_global(self.device())?;
            self.reshaped(&[self.size(), 1])?.multiply(other.reshaped(&[other.size()])?)
        })
    }

    fn dot_general(&self, other: &Self, dimension_numbers: DotDimensions) -> Result<Self> {
        check_dtypes(self, other)?;
        let op = Op::DotGeneral { dimension_numbers, preferred_element_type: None };
        self.apply(GlobalOp::Op(op), &[other])
    }
}

pub(super) fn check_dtypes(a: &GlobalArray, b: &GlobalArray) -> Result<()> {
    ensure!(a.dtype() == b.dtype(), Type,
        "the operands {} and {} have different dtypes", a.aval(), b.aval();
        "convert one with astype, or both with GlobalArray::promote");
    Ok(())
}

impl Labelled {
    /// Axes that share a label become their diagonal, and those with none, of length 1, are
    /// dropped.
    pub fn new(array: &GlobalArray, labels: impl Iterator<Item = Option<usize>>) -> Result<Self> {
        let (mut distinct, mut shape) = (Vec::new(), Vec::new());
        let follows = labels.zip(array.shape()).map(|(label, &len)| {
            if !distinct.contains(&label?) {
                distinct.push(label?);
                shape.push(len);
            }
            distinct.iter().position(|&it| Some(it) == label)
        });
        let follows: Vec<_> = follows.collect();
        Ok(Self { array: array.relabelled(&shape, follows)?, labels: distinct })
    }

    pub fn axis(&self, label: usize) -> Option<usize> {
        self.labels.iter().position(|&it| it == label)
    }

    /// The array with its axes in the order of `labels`, which has each of its own.
    pub fn arranged(&self, labels: &[usize]) -> Result<GlobalArray> {
        self.array.permuted(&labels.iter().flat_map(|&label| self.axis(label)).collect::<Vec<_>>())
    }

    /// Summed over every label that isn't `wanted`.
    pub fn summed(self, wanted: impl Fn(&usize) -> bool) -> Result<Self> {
        let axes: Vec<_> = (0..self.labels.len()).filter(|&it| !wanted(&self.labels[it])).collect();
        if axes.is_empty() {
            return Ok(self);
        }
        let array = self.array.fold(addition(self.array.dtype()), &axes)?;
        Ok(Self { array, labels: self.labels.into_iter().filter(wanted).collect() })
    }

    /// The product, summed over the labels that both have and that aren't `wanted`.
    pub fn contract(&self, other: &Self, wanted: &[usize]) -> Result<Self> {
        let (shared, rows): (Vec<_>, Vec<_>) =
            self.labels.iter().partition(|it| other.labels.contains(it));
        let (batch, inner): (Vec<_>, Vec<_>) =
            shared.into_iter().partition(|it| wanted.contains(it));
        let columns = other.labels.iter().copied().filter(|it| !self.labels.contains(it));
        let labels = [batch.clone(), rows, columns.collect()].concat();

        let axes =
            |side: &Self, labels: &[usize]| signed(labels.iter().flat_map(|&it| side.axis(it)));
        let dimension_numbers = DotDimensions {
            lhs_contracting: axes(self, &inner),
            rhs_contracting: axes(other, &inner),
            lhs_batch: axes(self, &batch),
            rhs_batch: axes(other, &batch),
        };
        Ok(Self { array: self.array.dot_general(&other.array, dimension_numbers)?, labels })
    }
}

/// The sum of bools is their or.
fn addition(dtype: DType) -> Reduction {
    if dtype == DType::Bool { Reduction::Max } else { Reduction::Sum }
}
