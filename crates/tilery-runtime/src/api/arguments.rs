//! The arguments of a program, when it is compiled and when it is run.

use std::collections::VecDeque;
use std::marker::PhantomData;

use ndarray::{ArrayBase, Data, Dimension};
use tilery_ir::{IntoTiles, ValueType};
use tilery_tensor::{DType, Element, IntoTensor, Result, Tensor, TensorType};

use super::structure::{Flat, Purpose, TreeDef};
use super::{Arrays, HostArray, TileShardedArray, for_tuples};
use crate::{Device, Parameter, Value};

/// What a program takes: tile arrays, host data and [`Placeholder`]s, alone or in tuples, arrays
/// and vectors.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be an argument of a program",
    note = "pass a device's array as `&x`, host data as an `ndarray` array or a `Tensor`, and \
        several as a tuple",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait Arguments {
    /// What the compiled function sees: a [`TileShardedArray`] for each tile array, and a
    /// [`HostArray`] for host data.
    type Traced: Arrays;

    #[doc(hidden)]
    fn collect(self, into: &mut Collected) -> Result<()>;
}

/// Arguments, whatever their Rust type.
pub struct Collected<'a> {
    device: &'a Device,
    /// The type of each.
    pub parameters: Vec<Parameter>,
    /// Fewer than the parameters if there were placeholders.
    pub values: Vec<Value>,
    lengths: VecDeque<usize>,
    /// The types that global arrays are given, if the program exists already.
    models: &'a [ValueType],
}

impl<'a> Collected<'a> {
    /// Takes arguments apart. Host data becomes values of `device`.
    pub fn of(device: &'a Device, arguments: impl Arguments) -> Result<Self> {
        Self::like(&[], device, arguments)
    }

    /// Like [`of`](Self::of), with global arrays made like the `models`.
    pub(super) fn like(
        models: &'a [ValueType],
        device: &'a Device,
        arguments: impl Arguments,
    ) -> Result<Self> {
        let (parameters, values, lengths) = Default::default();
        let mut collected = Self { device, parameters, values, lengths, models };
        arguments.collect(&mut collected).map(|()| collected)
    }

    /// How the arguments nest.
    pub fn tree(&self) -> TreeDef {
        let types = self.parameters.iter().map(|parameter| parameter.ty.clone()).collect();
        TreeDef { lengths: self.lengths.clone(), types }
    }

    /// Adds the arrays of a structure.
    pub fn push_all(&mut self, arrays: impl Arrays) -> Result<()> {
        let models = self.models.get(self.parameters.len()..).unwrap_or_default();
        let (lengths, values) = Flat::of_arguments(arrays, models)?;
        self.lengths.extend(lengths);
        values.into_iter().try_for_each(|value| self.push(value))
    }

    /// Adds a global array, whose value depends on the purpose.
    pub fn push_global(&mut self, leaf: impl FnOnce(Purpose) -> Result<Value>) -> Result<()> {
        self.push(leaf(
            self.models.get(self.parameters.len()).map_or(Purpose::Carry, Purpose::Like),
        )?)
    }

    fn declare(&mut self, ty: &ValueType) {
        self.parameters.push(Parameter { ty: ty.clone(), donated: false });
    }

    fn push(&mut self, value: Value) -> Result<()> {
        self.declare(value.ty());
        self.values.push(value);
        Ok(())
    }

    fn push_data(&mut self, data: impl IntoTensor) -> Result<()> {
        self.push(Value::host(self.device, data.into_tensor()?))
    }
}

/// An argument of `compile` that has a type but no data, so that any size can be estimated.
#[derive(Clone, Debug)]
pub struct Placeholder<A>(ValueType, PhantomData<A>);

impl Placeholder<TileShardedArray> {
    /// A tile array of `shape`. Fails unless axis 0 has one entry for each tile.
    pub fn sharded(
        dtype: DType,
        shape: impl AsRef<[usize]>,
        tiles: impl IntoTiles,
    ) -> Result<Self> {
        Ok(Self(
            ValueType::split(&TensorType::new(dtype, shape)?, tiles.into_tiles()?)?,
            PhantomData,
        ))
    }
}

impl Placeholder<HostArray> {
    /// Host data of `shape`. Fails if that is beyond the limits.
    pub fn host(dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        Ok(Self(ValueType::host(TensorType::new(dtype, shape)?), PhantomData))
    }
}

impl<A> Placeholder<A> {
    #[doc(hidden)]
    pub fn of(ty: ValueType) -> Self {
        Self(ty, PhantomData)
    }
}

impl<A: Arrays> Arguments for Placeholder<A> {
    type Traced = A;

    fn collect(self, into: &mut Collected) -> Result<()> {
        into.declare(&self.0);
        Ok(())
    }
}

/// Marks arguments of `compile` whose memory the program may reuse.
///
/// Pass them to `run` by value. Shards that another live array shares are copied first.
#[derive(Clone, Debug)]
pub struct Donated<A>(pub A);

impl<A: Arguments> Arguments for Donated<A> {
    type Traced = A::Traced;

    fn collect(self, into: &mut Collected) -> Result<()> {
        let first = into.parameters.len();
        self.0.collect(into)?;
        into.parameters[first..].iter_mut().for_each(|parameter| parameter.donated = true);
        Ok(())
    }
}

macro_rules! leaves {
    ($([$($generics:tt)*] $Self:ty => $Traced:ty, |$this:ident, $into:ident| $collect:expr;)*) => {$(
        impl<$($generics)*> Arguments for $Self {
            type Traced = $Traced;

            fn collect(self, $into: &mut Collected) -> Result<()> {
                let $this = self;
                $collect
            }
        }
    )*};
}

leaves! {
    [] TileShardedArray => TileShardedArray, |this, into| into.push(this.0);
    [] &TileShardedArray => TileShardedArray, |this, into| into.push(this.0.clone());
    [] &HostArray => HostArray, |this, into| into.push(this.0.clone());
    [] Tensor => HostArray, |this, into| into.push_data(this);
    [] &Tensor => HostArray, |this, into| into.push_data(this);
    [T: Element, S: Data<Elem = T>, D: Dimension] ArrayBase<S, D> => HostArray, |this, into| into.push_data(this);
    [T: Element, S: Data<Elem = T>, D: Dimension] &ArrayBase<S, D> => HostArray, |this, into| into.push_data(this);
    [] () => (), |_this, _into| Ok(());
}

impl<A: Arguments> Arguments for Vec<A> {
    type Traced = Vec<A::Traced>;

    fn collect(self, into: &mut Collected) -> Result<()> {
        into.lengths.push_back(self.len());
        self.into_iter().try_for_each(|item| item.collect(into))
    }
}

impl<A: Arguments, const N: usize> Arguments for [A; N] {
    type Traced = [A::Traced; N];

    fn collect(self, into: &mut Collected) -> Result<()> {
        self.into_iter().try_for_each(|item| item.collect(into))
    }
}

macro_rules! tuple_arguments {
    () => {};
    ($($A:ident $item:ident),+) => {
        impl<$($A: Arguments),*> Arguments for ($($A,)*) {
            type Traced = ($($A::Traced,)*);

            fn collect(self, into: &mut Collected) -> Result<()> {
                let ($($item,)*) = self;
                $($item.collect(into)?;)*
                Ok(())
            }
        }
    };
}

for_tuples!(tuple_arguments);
