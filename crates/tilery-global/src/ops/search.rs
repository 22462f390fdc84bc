//! Searching and counting. A result whose length depends on data can't be traced.

use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{DType, Result, ensure};

use crate::GlobalArray;
use crate::lower::position_dtype;

/// Up to this length, comparing with every entry is quicker than a binary search.
const SHORT_TABLE: usize = 32;

/// Which end of a run of equal entries [`GlobalArray::searchsorted`] finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The first of them.
    Left,
    /// The place after the last.
    Right,
}

/// The distinct elements of an array, from [`GlobalArray::unique`]. The positions are `i64`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unique {
    /// Each, in ascending order. NaNs come last, and are all distinct.
    pub values: GlobalArray,
    /// Where each first occurs in the flattened array.
    pub first: GlobalArray,
    /// For each element of the array, its position among `values`.
    pub inverse: GlobalArray,
    /// How often each occurs.
    pub counts: GlobalArray,
}

impl GlobalArray {
    /// Where each of `values` would go in this sorted vector, as `i64`. NaNs sort last.
    #[track_caller]
    pub fn searchsorted(&self, values: &Self, side: Side) -> Result<Self> {
        library("searchsorted", || {
            ensure!(self.ndim() == 1, Shape, "the table is {}", self.aval(); "give a sorted vector");
            let (both, len) = (Self::promote([self, values])?, self.size());
            let (table, values, counter) = (&both[0], &both[1], position_dtype(2 * len));
            let precedes = |entry: &Self, value: &Self| match side {
                Side::Left => sorts_before(entry, value),
                Side::Right => !sorts_before(value, entry)?,
            };
            if len <= SHORT_TABLE {
                return precedes(table, &values.expand_dims([-1])?)?
                    .sum_as(-1, counter)?
                    .converted(DType::I64);
            }
            let mut found = Self::full(self.device(), values.shape(), 0, counter)?;
            for bit in (0..=len.ilog2()).rev() {
                let further = (&found + (1usize << bit))?.minimum(len)?;
                found =
                    precedes(&table.take(&(&further - 1)?, 0)?, values)?.select(further, found)?;
            }
            found.converted(DType::I64)
        })
    }

    /// Whether each element is among those of `others`.
    #[track_caller]
    pub fn isin(&self, others: &Self) -> Result<Self> {
        library("isin", || {
            if others.size() <= SHORT_TABLE {
                return self.expand_dims([-1])?.equal(others.ravel()?)?.any(-1);
            }
            let table = others.ravel()?.sort(0)?;
            let nearest = table.searchsorted(self, Side::Left)?.minimum(table.size() - 1)?;
            table.take(&nearest, 0)?.equal(self)
        })
    }

    /// The coordinates of the nonzero elements: one vector for each axis. Their count is read back.
    #[track_caller]
    pub fn nonzero(&self) -> Result<Vec<Self>> {
        library("nonzero", || {
            ensure!(self.ndim() > 0, Shape, "{} has no axis to give positions on", self.aval(); "reshape it to a vector");
            self.flatnonzero()?.unravel_index(self.shape())
        })
    }

    /// These row-major positions in an array of `shape`, as coordinates.
    #[track_caller]
    pub fn unravel_index(&self, shape: impl AsRef<[usize]>) -> Result<Vec<Self>> {
        library("unravel_index", || {
            let shape = shape.as_ref();
            let strides = tilery_tensor::row_major_strides(shape);
            let coordinate = |(&stride, &len): (&usize, &usize)| match shape.len() {
                1 => Ok(self.clone()),
                _ => (self / stride.max(1))? % len.max(1),
            };
            strides.iter().zip(shape).map(coordinate).collect()
        })
    }

    /// The distinct elements. Their count is read back.
    #[track_caller]
    pub fn unique(&self) -> Result<Unique> {
        Self::unique_by(std::slice::from_ref(self))
    }

    /// Like [`unique`](Self::unique), for elements that have a part in each of `keys`.
    #[doc(hidden)]
    #[track_caller]
    pub fn unique_by(keys: &[Self]) -> Result<Unique> {
        library("unique", || {
            let (x, size) = (&keys[0], keys[0].size());
            let mut operands = keys.iter().map(Self::ravel).collect::<Result<Vec<_>>>()?;
            operands.push(Self::arange(x.device(), size, DType::I64)?);
            if size == 0 {
                let none = &operands[keys.len()];
                let (first, counts, inverse) =
                    (none.clone(), none.clone(), none.reshaped(x.shape())?);
                return Ok(Unique { values: operands[0].clone(), first, inverse, counts });
            }
            let mut sorted = Self::lax(Op::Sort { dimension: 0, num_keys: keys.len() }, operands)?;
            let order = sorted.remove(keys.len());
            let differs =
                |key: &Self| key.narrow(0, 1..size)?.not_equal(key.narrow(0, 0..size - 1)?);
            let changes = sorted[1..]
                .iter()
                .try_fold(differs(&sorted[0])?, |any, key| any | differs(key)?)?;
            let is_new = changes.pad([(1, 0)], true)?;
            let starts = is_new.flatnonzero()?;
            Ok(Unique {
                values: sorted[0].take(&starts, 0)?,
                first: order.take(&starts, 0)?,
                inverse: (is_new.cumsum(0)? - 1)?
                    .take(&order.argsort(0)?, 0)?
                    .reshaped(x.shape())?,
                counts: starts.pad([(0, 1)], size)?.diff(1, 0)?,
            })
        })
    }

    /// How often each integer from 0 occurs in this vector, or the sum of its `weights`.
    ///
    /// The result has at least `least_len` entries, and the largest integer is read back to decide.
    /// Fails if one is negative.
    #[track_caller]
    pub fn bincount(&self, weights: Option<&Self>, least_len: usize) -> Result<Self> {
        library("bincount", || {
            ensure!(self.ndim() == 1 && !self.dtype().is_float(), Type, "the bins are {}", self.aval();
                "give a vector of integers");
            let (bins, mut len) = (self.converted(DType::I64)?, least_len);
            if self.size() > 0 {
                let ends = Self::stack([&bins.min(0)?, &bins.max(0)?], 0)?.to_tensor()?;
                let ends = ends.as_slice::<i64>()?;
                ensure!(ends[0] >= 0, Argument, "there is a bin {}", ends[0]; "bins count from 0");
                len = len.max(ends[1] as usize + 1);
            }
            bins.totals(weights.map(|it| it.converted(DType::F64)).transpose()?.as_ref(), len)
        })
    }

    /// How many elements lie between each two of the sorted `edges`, or the sum of their `weights`.
    ///
    /// A bin has its left edge, and the last has both.
    #[track_caller]
    pub fn histogram(&self, edges: &Self, weights: Option<&Self>) -> Result<Self> {
        library("histogram", || {
            ensure!(edges.ndim() == 1 && edges.size() > 0, Shape, "the edges are {}", edges.aval(); "give a vector");
            let (values, count) = (self.ravel()?, edges.size());
            let places = edges.searchsorted(&values, Side::Right)?;
            let places = values.equal(edges.index(-1)?)?.select(count - 1, places)?;
            let totals =
                places.totals(weights.map(Self::ravel).transpose()?.as_ref(), count + 1)?;
            totals.narrow(0, 1..count)
        })
    }

    fn totals(&self, weights: Option<&Self>, len: usize) -> Result<Self> {
        let zeros = |dtype| Self::full(self.device(), [len], 0, dtype);
        let Some(weights) = weights else { return zeros(DType::I64)?.at(self).add(1) };
        ensure!(weights.shape() == self.shape(), Shape, "the weights are {}", weights.aval(); "give one for each element");
        zeros(weights.dtype())?.at(self).add(weights)
    }
}

fn sorts_before(a: &GlobalArray, b: &GlobalArray) -> Result<GlobalArray> {
    if a.dtype().is_float() { a.less(b)? | (b.isnan()? & a.equal(a)?)? } else { a.less(b) }
}
