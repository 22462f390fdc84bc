//! Joining, splitting and repeating arrays.

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{Result, Tuple, ensure, error};

use crate::GlobalArray;
use crate::axes::one_axis;

impl GlobalArray {
    /// Joins arrays along `axis`. Fails if there are none, or if they differ in anything else.
    #[track_caller]
    pub fn concatenate<'a>(
        arrays: impl IntoIterator<Item = &'a Self>,
        axis: isize,
    ) -> Result<Self> {
        let arrays: Vec<_> = arrays.into_iter().collect();
        library("concatenate", || concatenate(&arrays, axis))
    }

    /// Joins arrays of one shape along a new `axis`. Fails as `concatenate` does.
    #[track_caller]
    pub fn stack<'a>(arrays: impl IntoIterator<Item = &'a Self>, axis: isize) -> Result<Self> {
        library("stack", || {
            let slices = arrays.into_iter().map(|array| array.expand_dims([axis]));
            Self::concatenate(&slices.collect::<Result<Vec<_>>>()?, axis)
        })
    }

    /// Views of the stretches of `axis` between the positions `cuts`, which work as a range's ends.
    #[track_caller]
    pub fn split_at(&self, cuts: impl AsRef<[isize]>, axis: isize) -> Result<Vec<Self>> {
        library("split", || {
            let axis = one_axis(axis, self.shape())?;
            let len = self.shape()[axis];
            let position = |&cut: &isize| match cut {
                ..0 => len.saturating_add_signed(cut),
                0.. => len.min(cut as usize),
            };
            let cuts = cuts.as_ref().iter().map(position);
            let stretches = [0].into_iter().chain(cuts.clone()).zip(cuts.chain([len]));
            stretches.map(|(start, end)| self.narrow(axis, start..end.max(start))).collect()
        })
    }

    /// Views of `sections` equal stretches of `axis`. Fails unless that many divide it.
    #[track_caller]
    pub fn split(&self, sections: usize, axis: isize) -> Result<Vec<Self>> {
        const MAX_SECTIONS: usize = 1 << 24;
        library("split", || {
            let len = self.shape()[one_axis(axis, self.shape())?];
            ensure!(sections > 0 && len.is_multiple_of(sections), Shape,
                "{len} entries don't divide into {sections} sections"; "give the positions of the cuts");
            ensure!(sections <= MAX_SECTIONS, Limit,
                "there are {sections} sections, and the limit is {MAX_SECTIONS}"; "use reshape");
            let cuts = (1..sections).map(|section| (len / sections * section) as isize);
            self.split_at(cuts.collect::<Vec<_>>(), axis)
        })
    }

    /// The array with its elements moved `shift` places up `axis`. Those that fall off the end come
    /// round to the start.
    #[track_caller]
    pub fn roll(&self, shift: isize, axis: isize) -> Result<Self> {
        library("roll", || {
            let along = one_axis(axis, self.shape())?;
            let len = self.shape()[along];
            let cut = len - shift.rem_euclid(len.max(1) as isize) as usize;
            concatenate(&[&self.narrow(along, cut..len)?, &self.narrow(along, 0..cut)?], axis)
        })
    }

    /// A view of `counts` copies of the whole array along each axis. The shorter of `counts` and
    /// the shape is filled with ones in front.
    #[track_caller]
    pub fn tile(&self, counts: impl AsRef<[usize]>) -> Result<Self> {
        library("tile", || {
            let rank = self.ndim().max(counts.as_ref().len());
            let filled = |list: &[usize]| [&vec![1; rank - list.len()], list].concat();
            let (shape, counts) = (filled(self.shape()), filled(counts.as_ref()));
            let (mut spread, mut follows) = (Vec::new(), Vec::new());
            for (&len, &count) in shape.iter().zip(&counts) {
                spread.extend((count != 1).then_some(count));
                follows.push(Some(spread.len()));
                spread.push(len);
            }
            let copies = self.reshaped(&shape)?.relabelled(&spread, follows)?;
            copies.reshape(shape.iter().zip(counts).map(|(len, count)| len.saturating_mul(count)))
        })
    }

    /// A view in which each slice along `axis` stands `count` times.
    #[track_caller]
    pub fn repeat(&self, count: usize, axis: isize) -> Result<Self> {
        library("repeat", || {
            let axis = one_axis(axis, self.shape())?;
            let mut shape = self.shape().to_vec();
            shape.insert(axis + 1, count);
            let follows = (0..self.ndim()).map(|own| Some(own + usize::from(own > axis)));
            let copies = self.relabelled(&shape, follows)?;
            shape.remove(axis + 1);
            shape[axis] = shape[axis].saturating_mul(count);
            copies.reshaped(&shape)
        })
    }

    /// The array with slice `i` along `axis` standing `counts[i]` times.
    ///
    /// Fails unless there is a count for each slice.
    #[track_caller]
    pub fn repeat_each(&self, counts: impl AsRef<[usize]>, axis: isize) -> Result<Self> {
        library("repeat", || {
            let (counts, len) = (counts.as_ref(), self.shape()[one_axis(axis, self.shape())?]);
            ensure!(counts.len() == len, Shape,
                "there are {} counts for an axis of {len} in shape {}", counts.len(), Tuple(self.shape());
                "give one count, or one for each entry");
            let total = counts.iter().copied().fold(0, usize::saturating_add);
            let mut indices = tilery_tensor::try_with_capacity(total)?;
            for (index, &count) in (0i64..).zip(counts) {
                indices.extend(std::iter::repeat_n(index, count));
            }
            self.take(indices, axis)
        })
    }
}

fn concatenate(arrays: &[&GlobalArray], axis: isize) -> Result<GlobalArray> {
    let (first, others) = arrays
        .split_first()
        .ok_or_else(|| error!(Argument, "there are no arrays"; "give at least one"))?;
    let axis = one_axis(axis, first.shape())?;
    for (position, array) in arrays.iter().enumerate() {
        ensure!(array.dtype() == first.dtype(), Type,
            "array {position} holds {}, but array 0 holds {}", array.dtype(), first.dtype();
            "convert one with astype, or all with GlobalArray::promote");
        let agrees = |other: usize| other == axis || array.shape()[other] == first.shape()[other];
        ensure!(array.ndim() == first.ndim() && (0..first.ndim()).all(agrees), Shape,
            "array {position} is {}, but array 0 is {}", array.aval(), first.aval();
            "the shapes may differ only along axis {axis}");
    }
    first.apply(GlobalOp::Op(Op::Concatenate { dimension: axis as isize }), others)
}
