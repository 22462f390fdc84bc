//! Scalars that every tile knows.

use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_tensor::{DType, IntoTensor, Number, Result, ensure};

use super::Operands;
use super::map::{Supply, supplied};
use crate::{Device, Value};

/// A loop's index, or a scalar computed from it. Every tile knows it, at no cost.
///
/// It can be an operand of a map, pick the source shard of a gather, bound an inner loop, or be a
/// predicate. The arithmetic operators take another index or a plain number, and return a `Result`.
#[derive(Clone, Debug)]
pub struct LoopIndex(pub(crate) Value);

impl Device {
    /// An `i32` that every tile knows, such as the start of a counter in a `while_loop`.
    pub fn loop_index(&self, value: i32) -> Result<LoopIndex> {
        Ok(LoopIndex(Value::everywhere(self, value.into_tensor()?)))
    }

    /// An element-wise op on loop indices and plain numbers: `index_map(Op::Lt, (&i, 10))`.
    ///
    /// Fails as [`tile_map`](Self::tile_map) does, or if an operand is an array.
    #[track_caller]
    pub fn index_map(&self, op: Op, operands: impl Operands) -> Result<LoopIndex> {
        self.map_to_index(op, supplied(operands))
    }

    #[track_caller]
    fn map_to_index(&self, op: Op, supplied: Supply) -> Result<LoopIndex> {
        self.map_values(op.into_mapping(), supplied, |mut results| {
            ensure!(results.len() == 1 && results[0].ty().is_everywhere(), Type,
                "an operand is an array, so the result is no loop index"; "use tile_map");
            Ok(LoopIndex(results.remove(0)))
        })
    }
}

impl LoopIndex {
    /// The device of its loop.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// Its dtype, which is `i32` for the index itself.
    pub fn dtype(&self) -> DType {
        self.0.ty().dtype()
    }

    /// The same number in another dtype, to use with an array of that dtype.
    #[track_caller]
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        self.device().index_map(Op::convert(dtype), self)
    }

    /// The number. Fails if it is traced.
    #[track_caller]
    pub fn value(&self) -> Result<Number> {
        self.device().call("read", |_| self.0.number())
    }
}
