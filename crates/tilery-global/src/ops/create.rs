//! Arrays that need no transfer: those that the tiles make, and constants.

use tilery_ir::global::{GlobalOp, Layout, ShardingHints};
use tilery_ir::op::Op;
use tilery_ir::{IntoTiles, Spec};
use tilery_runtime::{Device, library};
use tilery_tensor::{DType, Number, Result, Tensor, TensorType};

use crate::lower::{emit, position_dtype};
use crate::{GlobalArray, IntoGlobal};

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

    /// A constant of the program, spread thinly over the tiles from `first_tile` on, around the
    /// device.
    #[doc(hidden)]
    pub fn resident(device: &Device, data: &Tensor, first_tile: usize) -> Result<Self> {
        let whole = data.into_global(device)?;
        if device.is_host() {
            return Ok(whole);
        }
        let parts = thin_grid(device.spec(), data.ty());
        let tiles =
            (0..parts.iter().product()).map(|it: usize| (first_tile + it) % device.num_tiles());
        let layout = Layout::grid(tiles.into_tiles()?, &parts)?;
        let blocks = device.tile_constant_sharded(whole.host_blocks(&layout)?, layout.tiles())?;
        Self::on_tiles(&blocks, data.shape(), layout, ShardingHints::default())?
            .padded_with(Some(Number::Int(0)))
    }
}

/// The parts of each axis that spread an array evenly, in blocks of whole rows if those will do.
fn thin_grid(spec: &Spec, ty: &TensorType) -> Vec<usize> {
    let least_block = spec.tile_bytes().div_ceil(512) as usize;
    let tiles = (ty.nbytes() / least_block).clamp(1, spec.num_tiles());
    let grid = |most_parts: usize| {
        let mut budget = tiles;
        let split = |&len: &usize| {
            let parts = len.div_ceil(len.div_ceil(budget.min(most_parts)).max(1)).max(1);
            budget /= parts;
            parts
        };
        ty.shape().iter().map(split).collect::<Vec<_>>()
    };
    let even_enough = ty.nbytes() / tiles + 4 * least_block;
    let block_bytes = |parts: &Vec<usize>| {
        let block = ty.shape().iter().zip(parts).map(|(len, &parts)| len.div_ceil(parts));
        (block.product::<usize>() * ty.dtype().width()).max(even_enough)
    };
    (1..=tiles).rev().map(grid).min_by_key(block_bytes).expect("there is a tile")
}
