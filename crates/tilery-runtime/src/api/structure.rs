//! Nested groups of arrays, as loops carry them and programs return them.

use std::collections::VecDeque;
use std::sync::Arc;

use tilery_ir::ValueType;
use tilery_tensor::{Error, Result, ensure};

use super::{HostArray, LoopIndex, TileShardedArray, for_tuples};
use crate::Value;

/// An array of any kind or a loop index, or tuples, arrays and vectors of them, nested in any way.
///
/// [`impl_arrays!`](crate::impl_arrays) adds a struct of your own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array or a group of arrays",
    note = "results and carries are owned: write `x.clone()`, not `&x`",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait Arrays: Sized {
    #[doc(hidden)]
    fn flatten(self, into: &mut Flat);

    #[doc(hidden)]
    fn rebuild(from: &mut Flat) -> Self;
}

/// Why a structure is taken apart, which decides the value that a global array gives.
#[derive(Clone, Copy, Default)]
pub enum Purpose<'a> {
    /// To be put together again as it is.
    #[default]
    Keep,
    /// To start a loop's carry, or as the result of a first branch. Others must be made like it.
    Carry,
    /// To stand in for a value of this type.
    Like(&'a ValueType),
    /// To be compared, so the value must hold just what the user sees.
    Read,
}

/// The values in a structure, and how they nest.
#[derive(Default)]
pub struct Flat {
    values: VecDeque<Value>,
    lengths: VecDeque<usize>,
    purpose: Purpose<'static>,
    /// The types that the values must come to have, if any.
    models: Arc<[ValueType]>,
    failure: Option<Error>,
}

impl Flat {
    /// Takes a structure apart for a program whose arguments from here on have the types `models`.
    pub(super) fn of_arguments(
        arrays: impl Arrays,
        models: &[ValueType],
    ) -> Result<(VecDeque<usize>, Vec<Value>)> {
        Self { purpose: Purpose::Carry, models: models.into(), ..Self::default() }.fill(arrays)
    }

    /// Adds a global array, whose value depends on the purpose.
    pub fn push(&mut self, leaf: impl FnOnce(Purpose) -> Result<Value>) {
        match leaf(self.models.get(self.values.len()).map_or(self.purpose, Purpose::Like)) {
            Ok(value) => self.values.push_back(value),
            Err(error) => self.failure = self.failure.take().or(Some(error)),
        }
    }

    /// Takes back the next value.
    pub fn pop(&mut self) -> Value {
        self.values.pop_front().expect("the structure was checked")
    }

    fn fill(mut self, arrays: impl Arrays) -> Result<(VecDeque<usize>, Vec<Value>)> {
        arrays.flatten(&mut self);
        self.failure.map_or(Ok((self.lengths, self.values.into())), Err)
    }
}

/// What the Rust type of a structure doesn't say.
#[derive(Clone, Default)]
pub struct TreeDef {
    /// The length of each vector.
    pub(super) lengths: VecDeque<usize>,
    /// The type of each value.
    pub(super) types: Arc<[ValueType]>,
}

impl TreeDef {
    /// Takes a structure apart.
    pub fn of(arrays: impl Arrays, purpose: Purpose<'static>) -> Result<(Self, Vec<Value>)> {
        let (lengths, values) = Flat { purpose, ..Flat::default() }.fill(arrays)?;
        Ok((Self { lengths, types: values.iter().map(|it| it.ty().clone()).collect() }, values))
    }

    /// The values of a structure that must be like this one.
    pub fn values(&self, arrays: impl Arrays) -> Result<Vec<Value>> {
        let (lengths, values) =
            Flat { models: self.types.clone(), ..Flat::default() }.fill(arrays)?;
        self.check(&lengths).map(|()| values)
    }

    pub(super) fn check(&self, lengths: &VecDeque<usize>) -> Result<()> {
        ensure!(self.lengths == *lengths, Shape,
            "expected vectors of lengths {:?}, and got {lengths:?}", self.lengths;
            "both must have the same number of arrays");
        Ok(())
    }

    /// Puts the values of such a structure together again.
    pub fn rebuild<A: Arrays>(&self, values: Vec<Value>) -> A {
        A::rebuild(&mut Flat {
            values: values.into(),
            lengths: self.lengths.clone(),
            ..Flat::default()
        })
    }
}

/// Lets a struct of arrays be an argument, a result or a carry. Name it, and all its fields.
///
/// Each field is anything that is [`Arrays`], another such struct included. The struct is an
/// argument by value, and by reference if it is `Clone`.
#[macro_export]
macro_rules! impl_arrays {
    ($Struct:ty { $($field:tt),* $(,)? }) => {
        impl $crate::Arrays for $Struct {
            fn flatten(self, _into: &mut $crate::Flat) {
                $($crate::Arrays::flatten(self.$field, _into);)*
            }

            fn rebuild(_from: &mut $crate::Flat) -> Self {
                Self { $($field: $crate::Arrays::rebuild(_from)),* }
            }
        }

        impl $crate::Arguments for $Struct {
            type Traced = Self;

            fn collect(self, into: &mut $crate::Collected) -> $crate::CollectResult {
                into.push_all(self)
            }
        }

        impl<'a> $crate::Arguments for &'a $Struct
        where
            for<'b> $Struct: Clone,
        {
            type Traced = $Struct;

            fn collect(self, into: &mut $crate::Collected) -> $crate::CollectResult {
                into.push_all(<$Struct as Clone>::clone(self))
            }
        }
    };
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
                Self(from.pop())
            }
        }
    )*};
}

leaves!(TileShardedArray, HostArray, LoopIndex);

impl<A: Arrays> Arrays for Vec<A> {
    fn flatten(self, into: &mut Flat) {
        into.lengths.push_back(self.len());
        self.into_iter().for_each(|item| item.flatten(into));
    }

    fn rebuild(from: &mut Flat) -> Self {
        (0..from.lengths.pop_front().unwrap_or(0)).map(|_| A::rebuild(from)).collect()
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
