//! Arrays that need no transfer: those that the tiles make, and constants.

use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, IntoTiles, Spec};
use tilery_runtime::{Device, library};
use tilery_tensor::{DType, Number, Result, Tensor, TensorType};

use super::position_dtype;
use crate::array::Wishes;
use crate::plan::{Block, Job, Work};
use crate::{GlobalArray, IntoGlobal, Layout};

impl GlobalArray {
    /// An array of `shape` that holds `value` throughout. Fails if that doesn't fit `dtype`.
    #[track_caller]
    pub fn full(
        device: &Device,
        shape: impl AsRef<[usize]>,
        value: impl Into<Number>,
        dtype: DType,
    ) -> Result<Self> {
        let value = value.into();
        library("full", || {
            Self::generated(device, &TensorType::new(dtype, shape)?, |block| {
                Op::full(block, value, dtype)
            })
        })
    }

    /// An array of which each tile makes its block, by the op for the block's shape.
    #[doc(hidden)]
    pub fn generated(
        device: &Device,
        ty: &TensorType,
        op: impl Fn(Vec<usize>) -> Op,
    ) -> Result<Self> {
        creation(device, ty)
            .run(|site, _| device.tile_map(op(site.block().into()).on(site.tiles()), ()))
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
        Ok(Self::on_tiles(&blocks, data.shape(), layout, Wishes::default())?
            .padded_with(Number::Int(0)))
    }

    /// The vector 0, 1, ..., `len - 1`, converted to `dtype`.
    #[track_caller]
    pub fn arange(device: &Device, len: usize, dtype: DType) -> Result<Self> {
        library("arange", || {
            let counter = position_dtype(len);
            let job = creation(device, &TensorType::new(counter, [len])?);
            job.run(|site, _| site.trips(0, counter))?.astype(dtype)
        })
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

fn creation<'a>(device: &'a Device, ty: &TensorType) -> Job<'a> {
    let work = &|block: &Block| Work { cycles: block.passes(1), scratch: 0 };
    Job {
        device,
        lens: ty.shape().into(),
        reads: Vec::new(),
        dtype: ty.dtype(),
        fold: None,
        work: Some(work),
    }
}
