//! Sums of products of two arrays: the core of `matmul` and `einsum`.

use tilery_collectives::Reduction;
use tilery_ir::op::{DotDimensions, Op};
use tilery_runtime::library;
use tilery_tensor::{DType, Result, TensorType, Tuple, ensure};

use super::accumulator;
use crate::axes::{broadcast, signed};
use crate::plan::{Block, Fold, Job, Read};
use crate::{GlobalArray, IntoGlobal};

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
        let (device, dtype) = (self.array.device(), self.array.dtype());
        ensure!(dtype == other.array.dtype(), Type,
            "the operands {} and {} have different dtypes", self.array.aval(), other.array.aval();
            "dtypes are never promoted: convert one with astype");
        let (shared, rows): (Vec<_>, Vec<_>) =
            self.labels.iter().partition(|it| other.labels.contains(it));
        let (batch, inner): (Vec<_>, Vec<_>) =
            shared.into_iter().partition(|it| wanted.contains(it));
        let columns = other.labels.iter().copied().filter(|it| !self.labels.contains(it));
        let labels = [batch.clone(), rows, columns.collect()].concat();
        let loops = [&labels[..], &inner].concat();

        let axes =
            |side: &Self, labels: &[usize]| signed(labels.iter().flat_map(|&it| side.axis(it)));
        let dimension_numbers = DotDimensions {
            lhs_contracting: axes(self, &inner),
            rhs_contracting: axes(other, &inner),
            lhs_batch: axes(self, &batch),
            rhs_batch: axes(other, &batch),
        };
        let dot = |result| Op::DotGeneral {
            dimension_numbers: dimension_numbers.clone(),
            preferred_element_type: Some(result),
        };
        let len = |label: &usize| {
            [self, other]
                .iter()
                .find_map(|it| Some(it.array.shape()[it.axis(*label)?]))
                .unwrap_or(1)
        };
        let lens: Vec<_> = loops.iter().map(len).collect();
        TensorType::new(dtype, &lens[..labels.len()])?;
        let read = |side: &Self| {
            let along = side.labels.iter().map(|label| loops.iter().position(|it| it == label));
            Read::new(&side.array, along).filled(0)
        };
        let (partial, priced) = (accumulator(dtype), dot(dtype));
        let job = Job {
            device,
            lens,
            reads: vec![read(self), read(other)],
            dtype,
            fold: Some(Fold { loops: inner.len(), op: addition(dtype), partial, streams: true }),
            work: Some(&|block: &Block| block.op(&priced)),
        };
        let array = job.run(|site, blocks| {
            device.tile_map(dot(if site.is_partial() { partial } else { dtype }), blocks)
        });
        Ok(Self { array: array?, labels })
    }
}

/// The sum of bools is their or.
fn addition(dtype: DType) -> Reduction {
    if dtype == DType::Bool { Reduction::Max } else { Reduction::Sum }
}
