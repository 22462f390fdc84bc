//! NumPy's functions that rearrange axes and take diagonals. Most are lazy views.

use tilery_ir::Run;
use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{Result, Shape, Tuple, ensure, error};

use crate::axes::one_axis;
use crate::lower::position_dtype;
use crate::{Axes, GlobalArray};

impl GlobalArray {
    /// A view of the elements as a vector.
    #[track_caller]
    pub fn ravel(&self) -> Result<Self> {
        self.reshape([self.size()])
    }

    /// A view with two axes swapped.
    #[track_caller]
    pub fn swapaxes(&self, first: isize, second: isize) -> Result<Self> {
        library("swapaxes", || {
            let mut order: Vec<_> = (0..self.ndim()).collect();
            order.swap(one_axis(first, self.shape())?, one_axis(second, self.shape())?);
            self.permuted(&order)
        })
    }

    /// A view in which the axes `from` stand at the positions `to`, and the others keep their
    /// order.
    ///
    /// Fails unless both have as many entries.
    #[track_caller]
    pub fn moveaxis(&self, from: impl Axes, to: impl Axes) -> Result<Self> {
        library("moveaxis", || {
            let (from, to) = (from.resolve(self.shape())?, to.resolve(self.shape())?);
            ensure!(from.len() == to.len(), Shape,
                "the axes {} can't go to the positions {}", Tuple(&from), Tuple(&to);
                "give one position for each axis");
            let mut others = (0..self.ndim()).filter(|axis| !from.contains(axis));
            let moved = |place| to.iter().position(|&it| it == place).map(|at| from[at]);
            let order = (0..self.ndim()).filter_map(|place| moved(place).or_else(|| others.next()));
            self.permuted(&order.collect::<Vec<_>>())
        })
    }

    /// A view with axes of length 1 at these positions of the result.
    #[track_caller]
    pub fn expand_dims(&self, positions: impl AsRef<[isize]>) -> Result<Self> {
        library("expand_dims", || {
            let mut shape = Shape::from_elem(1, self.ndim() + positions.as_ref().len());
            let new = positions.as_ref().resolve(&shape)?;
            let old = shape.iter_mut().enumerate().filter(|(axis, _)| !new.contains(axis));
            old.zip(self.shape()).for_each(|((_, len), own)| *len = *own);
            self.reshaped(&shape)
        })
    }

    /// A view without `axes`. Fails unless they have length 1.
    #[track_caller]
    pub fn squeeze(&self, axes: impl Axes) -> Result<Self> {
        library("squeeze", || {
            let axes = axes.resolve(self.shape())?;
            ensure!(axes.iter().all(|&axis| self.shape()[axis] == 1), Shape,
                "the axes {} of shape {} don't all have length 1", Tuple(&axes), Tuple(self.shape());
                "index them instead");
            let kept = (0..self.ndim()).filter(|axis| !axes.contains(axis));
            self.reshaped(&kept.map(|axis| self.shape()[axis]).collect::<Vec<_>>())
        })
    }

    /// A view that runs backwards along `axes`.
    #[track_caller]
    pub fn flip(&self, axes: impl Axes) -> Result<Self> {
        library("flip", || {
            let axes = axes.resolve(self.shape())?;
            let run = |(axis, &len): (usize, &usize)| match axes.contains(&axis) {
                true => Run { first: len.saturating_sub(1), step: -1, len },
                false => Run::from(0..len),
            };
            self.strided(&self.shape().iter().enumerate().map(run).collect::<Vec<_>>())
        })
    }

    /// A view of the diagonal that lies `offset` above the main one of two axes. The result lacks
    /// those, and has the diagonal as its last axis.
    #[track_caller]
    pub fn diagonal(&self, offset: isize, axes: [isize; 2]) -> Result<Self> {
        library("diagonal", || {
            let axes = axes.resolve(self.shape())?;
            let skipped = [offset.min(0).unsigned_abs(), offset.max(0).unsigned_abs()];
            let mut corner = self.clone();
            for (&axis, skipped) in axes.iter().zip(skipped) {
                corner =
                    corner.narrow(axis, skipped.min(self.shape()[axis])..self.shape()[axis])?;
            }
            let others: Vec<_> = (0..self.ndim()).filter(|axis| !axes.contains(axis)).collect();
            let mut shape: Shape = others.iter().map(|&axis| self.shape()[axis]).collect();
            shape.push(corner.shape()[axes[0]].min(corner.shape()[axes[1]]));
            let follows = |axis| others.iter().position(|&it| it == axis).or(Some(others.len()));
            corner.relabelled(&shape, (0..self.ndim()).map(follows))
        })
    }

    /// Of a matrix, a view of the diagonal that lies `k` above the main one. Of a vector, the
    /// square matrix with it on that diagonal and zeros elsewhere. Fails for any other rank.
    #[track_caller]
    pub fn diag(&self, k: isize) -> Result<Self> {
        library("diag", || match *self.shape() {
            [_, _] => self.diagonal(k, [0, 1]),
            [len] => {
                let (down, right) = (k.min(0).unsigned_abs(), k.max(0).unsigned_abs());
                let positions = Self::arange(self.device(), len, position_dtype(len))?;
                let on_diagonal = Self::map(Op::Eq, (positions.reshaped(&[len, 1])?, positions))?;
                on_diagonal.select(self, 0)?.pad([(down, right), (right, down)], 0)
            }
            _ => Err(error!(Shape, "{} is neither a vector nor a matrix", self.aval();
                "diagonal takes the diagonals of other arrays")),
        })
    }

    /// The array with zeros above the diagonal that lies `k` above the main one of its last two
    /// axes.
    #[track_caller]
    pub fn tril(&self, k: isize) -> Result<Self> {
        library("tril", || self.above_diagonal()?.less_equal(k)?.select(self, 0))
    }

    /// The array with zeros below the diagonal that lies `k` above the main one.
    #[track_caller]
    pub fn triu(&self, k: isize) -> Result<Self> {
        library("triu", || self.above_diagonal()?.greater_equal(k)?.select(self, 0))
    }

    /// How far each position of the last two axes lies above the main diagonal. A vector counts as
    /// every row of a square.
    fn above_diagonal(&self) -> Result<Self> {
        let columns = self.shape()[one_axis(-1, self.shape())?];
        let rows = self.shape()[self.ndim().saturating_sub(2)];
        let positions = |len| Self::arange(self.device(), len, position_dtype(rows.max(columns)));
        positions(columns)? - positions(rows)?.reshaped(&[rows, 1])?
    }

    /// A view whose first axis runs over `axes` in row-major order, and whose others are the rest.
    pub(crate) fn merged_in_front(&self, axes: &[usize]) -> Result<Self> {
        let others = (0..self.ndim()).filter(|axis| !axes.contains(axis));
        let moved = self.permuted(&axes.iter().copied().chain(others).collect::<Vec<_>>())?;
        let (merged, rest) = moved.shape().split_at(axes.len());
        moved.reshaped(&[&[merged.iter().product()], rest].concat())
    }
}
