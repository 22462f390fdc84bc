//! Nested groups of arrays, as loops carry them and programs return them.

use std::collections::VecDeque;

use tilery_tensor::{Result, ensure};

use super::{HostArray, LoopIndex, TileShardedArray, for_tuples};
use crate::Value;

/// An array or a loop index, or tuples, arrays and vectors of them, nested in any way.
pub trait Arrays: Sized {
    #[doc(hidden)]
    fn flatten(self, into: &mut Flat);

    #[doc(hidden)]
    fn rebuild(from: &mut Flat) -> Self;
}

/// The values in a structure, and the length of each vector in it.
#[derive(Default)]
pub struct Flat {
    values: VecDeque<Value>,
    layout: Layout,
}

/// What the Rust type of a structure doesn't say.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Layout(pub(super) VecDeque<usize>);

impl Layout {
    /// Takes a structure apart.
    pub fn of(arrays: impl Arrays) -> (Self, Vec<Value>) {
        let mut flat = Flat::default();
        arrays.flatten(&mut flat);
        (flat.layout, flat.values.into())
    }

    /// The values of a structure that must have this layout.
    pub fn values(&self, arrays: impl Arrays) -> Result<Vec<Value>> {
        let (layout, values) = Self::of(arrays);
        self.check(&layout).map(|()| values)
    }

    pub(super) fn check(&self, other: &Self) -> Result<()> {
        ensure!(self == other, Shape, "expected vectors of lengths {:?}, and got {:?}", self.0, other.0;
            "both must have the same number of arrays");
        Ok(())
    }

    /// Puts the values of a structure with this layout together again.
    pub fn rebuild<A: Arrays>(&self, values: Vec<Value>) -> A {
        A::rebuild(&mut Flat { values: values.into(), layout: self.clone() })
    }
}

macro_rules! leaves {
    ($($Handle:ty),*) => {$(
        #[doc(hidden)]
        impl $Handle {
            /// The value must be of this kind.
            pub fn from_value(value: Value) -> Self {
                Self(value)
            }

            pub fn as_value(&self) -> &Value {
                &self.0
            }
        }

        impl Arrays for $Handle {
            fn flatten(self, into: &mut Flat) {
                into.values.push_back(self.0);
            }

            fn rebuild(from: &mut Flat) -> Self {
                Self(from.values.pop_front().expect("the layout was checked"))
            }
        }
    )*};
}

leaves!(TileShardedArray, HostArray, LoopIndex);

impl<A: Arrays> Arrays for Vec<A> {
    fn flatten(self, into: &mut Flat) {
        into.layout.0.push_back(self.len());
        self.into_iter().for_each(|item| item.flatten(into));
    }

    fn rebuild(from: &mut Flat) -> Self {
        (0..from.layout.0.pop_front().unwrap_or(0)).map(|_| A::rebuild(from)).collect()
    }
}

impl<A: Arrays, const N: usize> Arrays for [A; N] {
    fn flatten(self, into: &mut Flat) {
        self.into_iter().for_each(|item| item.flatten(into));
    }

    fn rebuild(from: &mut Flat) -> Self {
        std::array::from_fn(|_| A::rebuild(from))
    }
}

macro_rules! tuple_arrays {
    () => {
        impl Arrays for () {
            fn flatten(self, _: &mut Flat) {}

            fn rebuild(_: &mut Flat) -> Self {}
        }
    };
    ($($A:ident $item:ident),+) => {
        impl<$($A: Arrays),*> Arrays for ($($A,)*) {
            fn flatten(self, into: &mut Flat) {
                let ($($item,)*) = self;
                $($item.flatten(into);)*
            }

            fn rebuild(from: &mut Flat) -> Self {
                ($($A::rebuild(from),)*)
            }
        }
    };
}

for_tuples!(tuple_arrays);
