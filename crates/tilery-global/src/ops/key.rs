//! What an array can be indexed by.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use ndarray::{Dimension, NewAxis, Slice, SliceInfo, SliceInfoElem};
use tilery_ir::Run;
use tilery_runtime::{LoopIndex, difference};
use tilery_tensor::{DType, Result, ensure, error};

use crate::GlobalArray;

/// One entry of an index, with the meaning that it has in NumPy.
///
/// Integers, ranges, `Slice` and `NewAxis` convert to one, and so do references to global arrays
/// and loop indices.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Key {
    /// An integer, a range or a new axis, as `ndarray`'s `s!` macro has them.
    Basic(SliceInfoElem),
    /// As many whole axes as the other keys leave.
    Ellipsis,
    /// Integers, which pick slices, or bools, which pick the elements where they hold.
    Array(GlobalArray),
    /// `len` positions from a `start` that is only known at run time, as Python's `i:i + len`.
    ///
    /// They must all lie within the axis.
    Window {
        /// One integer.
        start: GlobalArray,
        /// The length of the stretch.
        len: usize,
        /// Which of its positions are taken: every one, every second and so on.
        step: usize,
    },
    /// Python's slice, which with a negative step starts at `start`.
    #[doc(hidden)]
    Stepped { start: Option<isize>, end: Option<isize>, step: isize },
}

impl Key {
    /// The window that starts at a loop index.
    pub fn window(start: &LoopIndex, len: usize) -> Self {
        Self::Window { start: GlobalArray::of(start.as_value().clone()), len, step: 1 }
    }

    /// The window between two scalars. Fails unless they are a fixed distance apart.
    #[doc(hidden)]
    pub fn between(start: GlobalArray, end: &GlobalArray, step: isize) -> Result<Self> {
        for bound in [&start, end] {
            ensure!(bound.ndim() == 0 && bound.dtype().is_integer(), Type,
                "a slice's bound is {}", bound.aval(); "give one integer");
        }
        ensure!(step > 0, Argument, "a slice with computed bounds has the step {step}";
            "give a positive step, and reverse the result");
        let len = difference(&end.value, &start.value).ok_or_else(|| {
            error!(Trace, "the slice's length depends on data, so its shape is unknown";
                "write the end as the start plus a number, as in x[i:i + 2], or use dynamic_slice")
        })?;
        Ok(Self::Window {
            start,
            len: len.clamp(0, isize::MAX as i128) as usize,
            step: step as usize,
        })
    }

    /// The number of an array's axes that it stands for.
    pub(super) fn axes(&self) -> usize {
        match self {
            Self::Basic(SliceInfoElem::NewAxis) | Self::Ellipsis => 0,
            Self::Array(mask) if mask.dtype() == DType::Bool => mask.ndim(),
            _ => 1,
        }
    }
}

/// The positions that Python's slice takes from an axis of `len`.
pub(super) fn stepped(
    start: Option<isize>,
    end: Option<isize>,
    step: isize,
    len: usize,
) -> Result<Run> {
    ensure!(step != 0, Argument, "a slice has the step 0"; "give a positive or a negative one");
    let len = len as isize;
    let (lowest, highest) = if step > 0 { (0, len) } else { (-1, len - 1) };
    let position = |at: isize| if at < 0 { at + len } else { at }.clamp(lowest, highest);
    let first = start.map_or(if step > 0 { lowest } else { highest }, position);
    let end = end.map_or(if step > 0 { highest } else { lowest }, position);
    let span = ((end - first) * step.signum()).max(0) as usize;
    Ok(Run { first: first.max(0) as usize, step, len: span.div_ceil(step.unsigned_abs()) })
}

macro_rules! basic_keys {
    ($($Basic:ty),*) => {$(
        impl From<$Basic> for Key {
            fn from(key: $Basic) -> Self {
                Self::Basic(key.into())
            }
        }
    )*};
    ($($Integer:ty),*; $($Other:ty),*) => {
        basic_keys!($($Integer, Range<$Integer>, RangeFrom<$Integer>, RangeTo<$Integer>,)* $($Other),*);
    };
}

basic_keys!(i32, isize, usize; RangeFull, Slice, NewAxis, SliceInfoElem);

impl From<&GlobalArray> for Key {
    fn from(array: &GlobalArray) -> Self {
        Self::Array(array.clone())
    }
}

impl From<&LoopIndex> for Key {
    fn from(index: &LoopIndex) -> Self {
        Self::Array(GlobalArray::of(index.as_value().clone()))
    }
}

/// A whole index: one [`Key`], a tuple of up to six, a vector of them, or the result of `s![..]`.
pub trait Keys {
    #[doc(hidden)]
    fn into_vec(self) -> Vec<Key>;
}

impl<K: Into<Key>> Keys for K {
    fn into_vec(self) -> Vec<Key> {
        vec![self.into()]
    }
}

impl Keys for Vec<Key> {
    fn into_vec(self) -> Vec<Key> {
        self
    }
}

impl<T: AsRef<[SliceInfoElem]>, In: Dimension, Out: Dimension> Keys for SliceInfo<T, In, Out> {
    fn into_vec(self) -> Vec<Key> {
        self.as_ref().iter().copied().map(Key::Basic).collect()
    }
}

macro_rules! tuple_keys {
    ($(($($K:ident $key:ident),+))*) => {$(
        impl<$($K: Into<Key>),+> Keys for ($($K,)+) {
            fn into_vec(self) -> Vec<Key> {
                let ($($key,)+) = self;
                vec![$($key.into()),+]
            }
        }
    )*};
}

tuple_keys! {
    (A a, B b) (A a, B b, C c) (A a, B b, C c, D d) (A a, B b, C c, D d, E e)
    (A a, B b, C c, D d, E e, F f)
}
