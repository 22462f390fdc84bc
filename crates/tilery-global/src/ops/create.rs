//! Arrays that the tiles make themselves.

use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_runtime::{Device, library};
use tilery_tensor::{DType, Number, Result, TensorType};

use super::position_dtype;
use crate::GlobalArray;
use crate::plan::{Block, Job, Work};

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
            let job = creation(device, &TensorType::new(dtype, shape)?);
            job.run(|site, _| {
                device.tile_map(Op::full(site.block().to_vec(), value, dtype).on(site.tiles()), ())
            })
        })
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
