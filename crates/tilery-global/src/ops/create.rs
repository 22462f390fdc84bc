//! Arrays that need no transfer: those that the tiles make, and constants.

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_runtime::{Device, library};
use tilery_tensor::{DType, Number, Result};

use crate::GlobalArray;
use crate::lower::{emit, position_dtype};

impl GlobalArray {
    /// An array of `shape` that holds `value` throughout. Fails if that doesn't fit `dtype`.
    #[track_caller]
    pub fn full(
        device: &Device,
        shape: impl AsRef<[usize]>,
        value: impl Into<Number>,
        dtype: DType,
    ) -> Result<Self> {
        let op = Op::full(shape.as_ref().to_vec(), value, dtype);
        library("full", || Self::generated(device, op))
    }

    /// The vector 0, 1, ..., `len - 1`, converted to `dtype`.
    #[track_caller]
    pub fn arange(device: &Device, len: usize, dtype: DType) -> Result<Self> {
        library("arange", || {
            Self::generated(device, Op::Iota { dtype: position_dtype(len), size: len })?
                .astype(dtype)
        })
    }

    /// The result of an op that has no operands, of which each tile makes its block.
    #[doc(hidden)]
    pub fn generated(device: &Device, op: Op) -> Result<Self> {
        Ok(Self::of(emit(device, GlobalOp::Op(op), &[])?.remove(0)))
    }
}
