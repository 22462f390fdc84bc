//! `tile_map`, its operands, and the operators that stand for it.

use smallvec::SmallVec;
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, Mapping};
use tilery_tensor::{DType, Number, Result, error};

use super::{LoopIndex, TileShardedArray, for_tuples};
use crate::{Device, Input, MapInput, Value};

impl Device {
    /// Runs an op or a vertex on every shard, where it lies.
    ///
    /// `operands` is one [`Operand`], or an array, vector or tuple of them. Fails if they lie on
    /// different tiles (it never moves data), if their types don't suit the work, if a tile is out
    /// of memory, if a vertex fails, or unless there is exactly one result.
    #[track_caller]
    pub fn tile_map(
        &self,
        work: impl IntoMapping,
        operands: impl Operands,
    ) -> Result<TileShardedArray> {
        self.map_to_one(work.into_mapping(), supplied(operands))
    }

    /// [`tile_map`](Self::tile_map) for any number of results, as an array or a vector.
    #[track_caller]
    pub fn tile_map_many<R: TryFrom<Vec<TileShardedArray>>>(
        &self,
        work: impl IntoMapping,
        operands: impl Operands,
    ) -> Result<R> {
        self.map_to_many(work.into_mapping(), supplied(operands))
    }

    // Not generic, so that it isn't compiled again for each type of work and of operands.
    #[track_caller]
    fn map_to_one(&self, mapping: Mapping, supplied: Supply) -> Result<TileShardedArray> {
        self.map_to_many(mapping, supplied).map(|[result]: [_; 1]| result)
    }

    #[track_caller]
    fn map_to_many<R: TryFrom<Vec<TileShardedArray>>>(
        &self,
        mapping: Mapping,
        supplied: Supply,
    ) -> Result<R> {
        self.map_values(mapping, supplied, |results| {
            results.iter().try_for_each(|result| result.ty().require_tiles().map(drop))?;
            let count = results.len();
            R::try_from(results.into_iter().map(TileShardedArray).collect()).map_err(|_| {
                error!(Argument, "it has {count} results"; "take them all: `let [a, b] = device.tile_map_many(..)?`")
            })
        })
    }

    #[track_caller]
    pub(super) fn map_values<R>(
        &self,
        mapping: Mapping,
        supplied: Supply,
        wrap: impl FnOnce(Vec<Value>) -> Result<R>,
    ) -> Result<R> {
        let inputs = supplied.iter().map(|operand| match operand {
            // A borrowed operand was cloned, so it is never the only handle.
            Supplied::Value(value) => MapInput::Value(Input { value, handed_over: true }),
            Supplied::Number(number) => MapInput::Number(*number),
        });
        let inputs: SmallVec<[_; 4]> = inputs.collect();
        let name = mapping.name().to_owned();
        self.call(&name, |call| wrap(call.map(mapping, &inputs)?))
    }
}

impl TileShardedArray {
    /// The values in another dtype, as [`Op::ConvertElementType`] gives them.
    #[track_caller]
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        self.device().tile_map(Op::convert(dtype), self)
    }

    /// An array of this shape and dtype, on these tiles, that holds `value` throughout.
    ///
    /// Fails if the value doesn't fit the dtype, or if a tile is out of memory.
    #[track_caller]
    pub fn full_like(&self, value: impl Into<Number>) -> Result<Self> {
        let full = Op::full(self.tile_shape().to_vec(), value, self.dtype());
        self.device().tile_map(full.on(self.tiles()), ())
    }
}

/// An operand, whatever its Rust type.
#[derive(Clone)]
pub enum Supplied {
    /// An array or a loop index.
    Value(Value),
    /// A number with no dtype yet.
    Number(Number),
}

impl From<TileShardedArray> for Supplied {
    fn from(array: TileShardedArray) -> Self {
        Self::Value(array.0)
    }
}

#[doc(hidden)]
impl Operand for Supplied {
    fn into_supplied(self) -> Self {
        self
    }
}

pub(super) type Supply = SmallVec<[Supplied; 4]>;

pub(super) fn supplied(operands: impl Operands) -> Supply {
    let mut supply = Supply::new();
    operands.supply(&mut supply);
    supply
}

/// A tile array, a loop index or a plain number.
///
/// A number or a loop index takes the dtype of the other operands, if it fits. Pass an array by
/// value to give it up to an in-place op.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an operand of a tile op",
    note = "an operand is a `TileShardedArray`, a `LoopIndex` or a number; put host data on \
        tiles first",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait Operand {
    #[doc(hidden)]
    fn into_supplied(self) -> Supplied;
}

#[diagnostic::do_not_recommend]
impl<N: Into<Number>> Operand for N {
    fn into_supplied(self) -> Supplied {
        Supplied::Number(self.into())
    }
}

/// One [`Operand`], or an array, a vector or a tuple of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of operands",
    note = "pass one array as `&x`, several as `[&x, &y]`, a mixture as `(&x, 2.0)`, or none as \
        `()`",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait Operands {
    #[doc(hidden)]
    fn supply(self, to: &mut Supply);
}

impl<O: Operand, const N: usize> Operands for [O; N] {
    fn supply(self, to: &mut Supply) {
        to.extend(self.map(O::into_supplied));
    }
}

impl<O: Operand> Operands for Vec<O> {
    fn supply(self, to: &mut Supply) {
        to.extend(self.into_iter().map(O::into_supplied));
    }
}

macro_rules! tuple_operands {
    ($($O:ident $operand:ident),*) => {
        impl<$($O: Operand),*> Operands for ($($O,)*) {
            fn supply(self, to: &mut Supply) {
                let ($($operand,)*) = self;
                to.extend([$($operand.into_supplied()),*]);
            }
        }
    };
}

for_tuples!(tuple_operands);

/// Makes a handle, and a reference to one, an operand with the operators that `$map` runs.
macro_rules! operand {
    ($Handle:ty, $map:ident) => {
        operand!($Handle, $Handle, $map, |this| this.0);
        operand!(&$Handle, $Handle, $map, |this| this.0.clone());
    };
    ($Self:ty, $Handle:ty, $map:ident, |$this:ident| $value:expr) => {
        impl Operand for $Self {
            fn into_supplied(self) -> Supplied {
                let $this = self;
                Supplied::Value($value)
            }
        }

        impl Operands for $Self {
            fn supply(self, to: &mut Supply) {
                to.push(self.into_supplied());
            }
        }

        operand!(@unary $Self, $Handle, $map, Neg neg Neg, Not not BitwiseNot);
        operand!(@binary $Self, $Handle, $map,
            Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem,
            BitAnd bitand BitwiseAnd, BitOr bitor BitwiseOr, BitXor bitxor BitwiseXor);
        // One type for each kind of literal, so that `1.0 - &x` needs no suffix.
        operand!(@left f64, $Self, $Handle, $map, Add add, Sub sub, Mul mul, Div div);
        operand!(@left i32, $Self, $Handle, $map, Add add, Sub sub, Mul mul, Div div);
    };
    (@unary $Self:ty, $Handle:ty, $map:ident, $($Trait:ident $method:ident $op:ident),*) => {$(
        impl std::ops::$Trait for $Self {
            type Output = Result<$Handle>;

            #[track_caller]
            fn $method(self) -> Result<$Handle> {
                self.device().clone().$map(Op::$op, self)
            }
        }
    )*};
    (@binary $Self:ty, $Handle:ty, $map:ident, $($Trait:ident $method:ident $op:ident),*) => {$(
        impl<O: Operand> std::ops::$Trait<O> for $Self {
            type Output = Result<$Handle>;

            #[track_caller]
            fn $method(self, other: O) -> Result<$Handle> {
                self.device().clone().$map(Op::$op, (self, other))
            }
        }
    )*};
    (@left $Number:ty, $Self:ty, $Handle:ty, $map:ident, $($Trait:ident $method:ident),*) => {$(
        impl std::ops::$Trait<$Self> for $Number {
            type Output = Result<$Handle>;

            #[track_caller]
            fn $method(self, other: $Self) -> Result<$Handle> {
                other.device().clone().$map(Op::$Trait, (self, other))
            }
        }
    )*};
}

operand!(TileShardedArray, tile_map);
operand!(LoopIndex, index_map);
