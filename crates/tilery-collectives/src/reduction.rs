//! The ways to combine shards.

use std::str::FromStr;

use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Error, Number, Result, ensure, error};

/// How a collective combines shards, element by element.
///
/// Sums and products of `f16` and `bf16` are kept and sent in `f32`, and rounded once at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum. Integers wrap.
    Sum,
    /// The product. Integers wrap.
    Prod,
    /// The least. NaN wins.
    Min,
    /// The greatest. NaN wins.
    Max,
}

#[doc(hidden)]
impl Reduction {
    /// The op that combines two shards.
    pub fn binary(self) -> Op {
        match self {
            Self::Sum => Op::Add,
            Self::Prod => Op::Mul,
            Self::Min => Op::Min,
            Self::Max => Op::Max,
        }
    }

    /// The op that combines along `axes` of one shard.
    pub fn over(self, axes: Vec<isize>) -> Op {
        match self {
            Self::Sum => Op::ReduceSum { axes },
            Self::Prod => Op::ReduceProd { axes },
            Self::Min => Op::ReduceMin { axes },
            Self::Max => Op::ReduceMax { axes },
        }
    }

    /// The value that changes nothing.
    pub fn identity(self, dtype: DType) -> Number {
        let bits = 8 * dtype.width();
        let (least, greatest) = match dtype {
            DType::Bool => (Number::Bool(false), Number::Bool(true)),
            _ if dtype.is_float() => (f64::NEG_INFINITY.into(), f64::INFINITY.into()),
            _ if dtype.is_unsigned_integer() => (Number::Int(0), Number::Int((1 << bits) - 1)),
            _ => (Number::Int(-1 << (bits - 1)), Number::Int((1 << (bits - 1)) - 1)),
        };
        match self {
            Self::Sum => Number::Int(0),
            Self::Prod => Number::Int(1),
            Self::Min => greatest,
            Self::Max => least,
        }
    }
}

impl Reduction {
    /// Fails even if there is just one shard, so that a program doesn't work by luck.
    pub(crate) fn check(self, x: &TileShardedArray) -> Result<()> {
        ensure!(x.dtype() != DType::Bool || matches!(self, Self::Min | Self::Max), Type,
            "bools have no sum or product";
            "use min for \"all\" and max for \"any\", or convert them to count them");
        Ok(())
    }

    /// `x` in the dtype of partial results, in which halves neither round nor overflow part-way.
    pub(crate) fn widen(self, x: TileShardedArray) -> Result<TileShardedArray> {
        match (self, x.dtype()) {
            (Self::Sum | Self::Prod, DType::F16 | DType::BF16) => x.astype(DType::F32),
            _ => Ok(x),
        }
    }

    /// Combines what a tile has just received with its own shard, in the memory of the former.
    pub(crate) fn merge(
        self,
        received: TileShardedArray,
        own: &TileShardedArray,
    ) -> Result<TileShardedArray> {
        own.device().tile_map(self.binary().in_place(), (received, own))
    }
}

/// Undoes [`Reduction::widen`], once a result is complete.
pub(crate) fn narrow(total: TileShardedArray, dtype: DType) -> Result<TileShardedArray> {
    if total.dtype() == dtype { Ok(total) } else { total.astype(dtype) }
}

/// Takes `sum`, `prod`, `min` or `max`.
impl FromStr for Reduction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "sum" => Ok(Self::Sum),
            "prod" => Ok(Self::Prod),
            "min" => Ok(Self::Min),
            "max" => Ok(Self::Max),
            _ => Err(error!(Argument, "there is no reduction {name:?}";
                "choose \"sum\", \"prod\", \"min\" or \"max\"")),
        }
    }
}
