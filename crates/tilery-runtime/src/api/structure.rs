//! Nested groups of arrays, as loops carry them and programs return them.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use tilery_tensor::{Error, Result, ensure};

use super::{HostArray, LoopIndex, TileShardedArray, for_tuples};
use crate::Value;

/// An array of any kind or a loop index, or tuples, arrays and vectors of them, nested in any way.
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

/// What a library's array needs beside its value to be put together again.
pub type Note = Arc<dyn Any + Send + Sync>;

/// Why a structure is taken apart, which decides the value that a library's array gives.
#[derive(Clone, Copy, Default)]
pub enum Purpose<'a> {
    /// To be put together again as it is.
    #[default]
    Keep,
    /// To start a loop's carry, or as the result of a first branch. Others must be made like it.
    Carry,
    /// To stand in for the array that left this note.
    Like(&'a (dyn Any + Send + Sync)),
    /// To be compared, so the value must hold just what the user sees.
    Read,
}

/// The values in a structure, and its layout.
#[derive(Default)]
pub struct Flat {
    values: VecDeque<Value>,
    layout: Layout,
    purpose: Purpose<'static>,
    /// The layout that the structure must come to have.
    model: Layout,
    failure: Option<Error>,
}

impl Flat {
    /// Adds an array of a library's.
    pub fn push(&mut self, part: impl FnOnce(Purpose) -> Result<(Value, Note)>) {
        match self.layout.note(self.values.len(), &self.model, self.purpose, part) {
            Ok(value) => self.values.push_back(value),
            Err(error) => self.failure = self.failure.take().or(Some(error)),
        }
    }

    /// Takes back what [`push`](Self::push) added.
    pub fn pop(&mut self) -> (Value, Note) {
        self.values.pop_front().zip(self.layout.notes.pop_front()).expect("the layout was checked")
    }

    fn fill(mut self, arrays: impl Arrays) -> Result<(Layout, Vec<Value>)> {
        arrays.flatten(&mut self);
        self.failure.map_or(Ok((self.layout, self.values.into())), Err)
    }
}

/// What the Rust type of a structure doesn't say.
#[derive(Clone, Default)]
pub struct Layout {
    /// The length of each vector.
    pub(super) lengths: VecDeque<usize>,
    notes: VecDeque<Note>,
    /// The position, among the values, of the array that left each note.
    noted: Vec<usize>,
}

impl Layout {
    /// Takes a structure apart.
    pub fn of(arrays: impl Arrays, purpose: Purpose<'static>) -> Result<(Self, Vec<Value>)> {
        Flat { purpose, ..Flat::default() }.fill(arrays)
    }

    /// The values of a structure that must have this layout.
    pub fn values(&self, arrays: impl Arrays) -> Result<Vec<Value>> {
        let (layout, values) = Flat { model: self.clone(), ..Flat::default() }.fill(arrays)?;
        self.check(&layout).map(|()| values)
    }

    pub(super) fn check(&self, other: &Self) -> Result<()> {
        ensure!(self.lengths == other.lengths, Shape,
            "expected vectors of lengths {:?}, and got {:?}", self.lengths, other.lengths;
            "both must have the same number of arrays");
        ensure!(self.notes.len() == other.notes.len(), Type,
            "expected {} global arrays, and got {}", self.notes.len(), other.notes.len();
            "pass the same kinds of array that the function was compiled for");
        Ok(())
    }

    /// Keeps the note of a library's array, made like its counterpart in `model` if it has one.
    pub(super) fn note(
        &mut self,
        position: usize,
        model: &Self,
        purpose: Purpose,
        part: impl FnOnce(Purpose) -> Result<(Value, Note)>,
    ) -> Result<Value> {
        let like = model.notes.get(self.notes.len()).map(|note| Purpose::Like(&**note));
        let (value, note) = part(like.unwrap_or(purpose))?;
        self.notes.push_back(note);
        self.noted.push(position);
        Ok(value)
    }

    /// The layout of one vector of values, some of which have notes.
    pub(super) fn list(notes: impl ExactSizeIterator<Item = Option<Note>>) -> Self {
        let lengths = [notes.len()].into();
        let noted = notes.enumerate().filter_map(|(position, note)| Some((position, note?)));
        let (noted, notes) = noted.unzip();
        Self { lengths, notes, noted }
    }

    /// The note that came with the value at `position`, if one did.
    pub(super) fn note_at(&self, position: usize) -> Option<Note> {
        self.notes.get(self.noted.binary_search(&position).ok()?).cloned()
    }

    /// Puts the values of a structure with this layout together again.
    pub fn rebuild<A: Arrays>(&self, values: Vec<Value>) -> A {
        A::rebuild(&mut Flat { values: values.into(), layout: self.clone(), ..Flat::default() })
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
        into.layout.lengths.push_back(self.len());
        self.into_iter().for_each(|item| item.flatten(into));
    }

    fn rebuild(from: &mut Flat) -> Self {
        (0..from.layout.lengths.pop_front().unwrap_or(0)).map(|_| A::rebuild(from)).collect()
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
