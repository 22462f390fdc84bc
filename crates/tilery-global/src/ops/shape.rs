//! The lazy ops, which only change how the stored elements are seen.

use std::ops::Range;

use ndarray::SliceInfoElem;
use tilery_ir::global::{LazyView, ViewMap};
use tilery_ir::{Affine, Integer, Run};
use tilery_runtime::library;
use tilery_tensor::{MAX_RANK, Result, Shape, Tuple, ensure, error};

use crate::axes::broadcast;
use crate::{Axes, GlobalArray};

/// Each reshape that has other views on both sides multiplies the pieces of an exchange.
const MAX_LAZY_RESHAPES: usize = 3;

/// The lengths of a shape: any list of integers, or a tuple of up to six. `M` only tells those
/// apart.
pub trait Lengths<M> {
    fn into_vec(self) -> Vec<i128>;
}

impl<L: IntoIterator<Item: Integer>> Lengths<()> for L {
    /// Takes enough to break the limit on axes, and no more.
    fn into_vec(self) -> Vec<i128> {
        self.into_iter().take(2 * MAX_RANK).map(Integer::widen).collect()
    }
}

macro_rules! tuple_lengths {
    ($(($($I:ident $len:ident),+))*) => {$(
        impl<$($I: Integer),+> Lengths<[(); 0]> for ($($I,)+) {
            fn into_vec(self) -> Vec<i128> {
                let ($($len,)+) = self;
                vec![$($len.widen()),+]
            }
        }
    )*};
}

tuple_lengths! {
    (A a) (A a, B b) (A a, B b, C c) (A a, B b, C c, D d) (A a, B b, C c, D d, E e)
    (A a, B b, C c, D d, E e, F f)
}

impl GlobalArray {
    /// A view, with keys from `ndarray`'s `s!` macro. Ranges are cut to fit, and take any step.
    ///
    /// Fails if an index is out of range, or if there are too many keys.
    #[track_caller]
    pub fn slice(&self, keys: impl AsRef<[SliceInfoElem]>) -> Result<Self> {
        library("slice", || {
            let keys = keys.as_ref();
            let indexed = keys.iter().filter(|key| !key.is_new_axis()).count();
            ensure!(indexed <= self.ndim(), Index,
                "{indexed} keys are too many for shape {}", Tuple(self.shape());
                "give at most one key for each axis");
            let rest = std::iter::repeat_n((..).into(), self.ndim() - indexed);
            let (mut shape, mut coords) = (Shape::new(), Vec::new());
            for key in keys.iter().copied().chain(rest) {
                if key.is_new_axis() {
                    shape.push(1);
                    continue;
                }
                let axis = coords.len();
                let Run { first, step, len } = Run::selected(key, axis, self.shape()[axis])?;
                let step = if len > 1 { step as i64 } else { 0 };
                coords
                    .push(Affine::weighted(first as i64, [(step, &Affine::variable(shape.len()))]));
                shape.extend(key.is_slice().then_some(len));
            }
            self.viewed(LazyView { shape, map: ViewMap::Strided(coords) })
        })
    }

    /// A view in which axis `i` is axis `axes[i]` of this. Fails unless each is named once.
    #[track_caller]
    pub fn transpose(&self, axes: impl Axes) -> Result<Self> {
        library("transpose", || {
            let axes = axes.resolve(self.shape())?;
            ensure!(axes.len() == self.ndim(), Shape,
                "the axes {} don't reorder shape {}", Tuple(&axes), Tuple(self.shape());
                "name each axis once");
            self.permuted(&axes)
        })
    }

    /// A view with the axes in reverse order.
    #[must_use]
    pub fn t(&self) -> Self {
        let reversed: Vec<_> = (0..self.ndim()).rev().collect();
        self.permuted(&reversed).expect("the size is unchanged")
    }

    /// A view of the elements in row-major order, in a shape of which one length may be -1.
    /// The shape is a list of integers, or a tuple of them.
    ///
    /// Fails if the number of elements differs.
    #[track_caller]
    pub fn reshape<M>(&self, shape: impl Lengths<M>) -> Result<Self> {
        let shape = shape.into_vec();
        library("reshape", || {
            let size = self.size();
            let holds_all = |it: &Shape| it.iter().copied().fold(1, usize::saturating_mul) == size;
            let resolved =
                tilery_ir::View::lengths(size, &shape).filter(holds_all).ok_or_else(|| {
                    error!(Shape, "an array of shape {} can't take shape {}",
                    Tuple(self.shape()), Tuple(&shape);
                    "the lengths must multiply to {size}, and at most one may be -1")
                })?;
            self.reshaped(&resolved)
        })
    }

    /// A view that repeats the array to fill `shape`, by NumPy's rule. Fails if that can't be done.
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        library("broadcast_to", || {
            let shape = shape.as_ref();
            ensure!(broadcast(&[self.shape(), shape])?[..] == *shape, Shape,
                "shape {} can't be broadcast to {}", Tuple(self.shape()), Tuple(shape);
                "only axes of length 1 stretch, and new axes go in front");
            let new = shape.len() - self.ndim();
            let follows = |axis: usize| (self.shape()[axis] != 1).then_some(new + axis);
            self.relabelled(shape, (0..self.ndim()).map(follows))
        })
    }

    /// A view of `shape`, in which each axis of this follows the given one, or stays at 0.
    pub(crate) fn relabelled(
        &self,
        shape: &[usize],
        follows: impl IntoIterator<Item = Option<usize>>,
    ) -> Result<Self> {
        let coords =
            follows.into_iter().map(|axis| axis.map_or(Affine::constant(0), Affine::variable));
        self.viewed(LazyView { shape: shape.into(), map: ViewMap::Strided(coords.collect()) })
    }

    pub(crate) fn permuted(&self, axes: &[usize]) -> Result<Self> {
        let shape: Shape = axes.iter().map(|&axis| self.shape()[axis]).collect();
        self.relabelled(&shape, (0..self.ndim()).map(|axis| axes.iter().position(|&it| it == axis)))
    }

    pub(crate) fn narrow(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        let mut coords: Vec<_> = (0..self.ndim()).map(Affine::variable).collect();
        let mut shape = Shape::from(self.shape());
        (coords[axis].offset, shape[axis]) = (range.start as i64, range.len());
        self.viewed(LazyView { shape, map: ViewMap::Strided(coords) })
    }

    /// A view of the positions in each run, along the first axes.
    pub(crate) fn strided(&self, runs: &[Run]) -> Result<Self> {
        let mut coords: Vec<_> = (0..self.ndim()).map(Affine::variable).collect();
        let mut shape = Shape::from(self.shape());
        for (axis, &Run { first, step, len }) in runs.iter().enumerate() {
            let step = if len > 1 { step as i64 } else { 0 };
            coords[axis] = Affine::weighted(first as i64, [(step, &Affine::variable(axis))]);
            shape[axis] = len;
        }
        self.viewed(LazyView { shape, map: ViewMap::Strided(coords) })
    }

    /// A vector, as an array of `rank` axes that lies along `axis`.
    #[doc(hidden)]
    pub fn along(&self, axis: usize, rank: usize) -> Result<Self> {
        self.reshape((0..rank).map(|other| if other == axis { self.size() } else { 1 }))
    }

    /// `shape` must have as many elements.
    pub(crate) fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        let long =
            |shape: &[usize]| (0..shape.len()).filter(|&it| shape[it] != 1).collect::<Vec<_>>();
        let (old, new) = (long(self.shape()), long(shape));
        // Adding or dropping axes of length 1 needs no division.
        if old.iter().map(|&it| self.shape()[it]).eq(new.iter().map(|&it| shape[it])) {
            let follows = |axis| old.iter().position(|&it| it == axis).map(|at| new[at]);
            return self.relabelled(shape, (0..self.ndim()).map(follows));
        }
        let view = LazyView { shape: shape.into(), map: ViewMap::Reshape };
        match self.viewed(view.clone())? {
            lazy if lazy.form.views.reshapes() <= MAX_LAZY_RESHAPES => Ok(lazy),
            _ => self.placed()?.viewed(view),
        }
    }
}
