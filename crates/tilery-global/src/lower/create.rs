//! Arrays that the tiles make, with no transfer.

use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_runtime::{Device, Supplied};
use tilery_tensor::{DType, Result, TensorType};

use super::position_dtype;
use crate::GlobalArray;
use crate::plan::{BlockCost, LoopBlock, ShardingRule};

/// An op with a shape and no operands. Each tile runs it for the shape of its block.
pub(super) fn generate(device: &Device, op: &Op) -> Result<GlobalArray> {
    creation(device, &op.result_types(&[])?[0]).run(|partitioning, _| {
        let mut local = op.clone();
        if let Op::Full { shape, .. }
        | Op::RandomUniform { shape, .. }
        | Op::RandomNormal { shape, .. } = &mut local
        {
            *shape = partitioning.block().into();
        }
        device.tile_map(local.on(partitioning.tiles()), ())
    })
}

pub(super) fn iota(device: &Device, len: usize, dtype: DType) -> Result<GlobalArray> {
    let counter = position_dtype(len);
    let rule = creation(device, &TensorType::new(counter, [len])?);
    rule.run(|partitioning, _| partitioning.trips(0, counter))?.converted(dtype)
}

/// A scalar that every tile knows, in the memory of one.
pub(super) fn scalar(known: &GlobalArray) -> Result<GlobalArray> {
    let device = known.device();
    let stored = creation(device, known.aval()).run(|partitioning, _| {
        device.tile_map(Op::Copy.on(partitioning.tiles()), [Supplied::Value(known.value.clone())])
    });
    stored?.with_weakness(true)
}

fn creation<'a>(device: &'a Device, ty: &TensorType) -> ShardingRule<'a> {
    ShardingRule {
        device,
        lens: ty.shape().into(),
        reads: Vec::new(),
        dtype: ty.dtype(),
        fold: None,
        cost: Some(&|block: &LoopBlock| BlockCost { cycles: block.passes(1), scratch: 0 }),
    }
}
