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

    /// A matrix of zeros with ones on diagonal `k`, which is above the main one if it is positive.
    #[track_caller]
    pub fn eye(
        device: &Device,
        [rows, columns]: [usize; 2],
        k: isize,
        dtype: DType,
    ) -> Result<Self> {
        library("eye", || {
            let counter = position_dtype(rows + columns);
            let k = k.clamp(-(rows as isize), columns as isize);
            let diagonal = (Self::arange(device, rows, counter)? + k)?.expand_dims([1])?;
            diagonal.equal(Self::arange(device, columns, counter)?)?.astype(dtype)
        })
    }

    /// `count` evenly spaced `f64` numbers from `start`, up to `stop` or else one step short of it.
    #[track_caller]
    pub fn linspace(
        device: &Device,
        [start, stop]: [f64; 2],
        count: usize,
        reaches_stop: bool,
    ) -> Result<Self> {
        library("linspace", || {
            let (steps, positions) = (
                count.saturating_sub(reaches_stop.into()),
                Self::arange(device, count, DType::F64)?,
            );
            let spaced = positions.affine((stop - start) / steps.max(1) as f64, start)?;
            if reaches_stop && count > 1 {
                positions.equal(steps)?.select(stop, spaced)
            } else {
                Ok(spaced)
            }
        })
    }

    /// The result of an op that has no operands, of which each tile makes its block.
    #[doc(hidden)]
    pub fn generated(device: &Device, op: Op) -> Result<Self> {
        Ok(Self::of(emit(device, GlobalOp::Op(op), &[])?.remove(0)))
    }
}
