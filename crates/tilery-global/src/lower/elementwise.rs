//! Element-wise ops: each tile fetches its block of every operand, and runs the op.

use tilery_ir::op::Op;
use tilery_runtime::{Supplied, TileShardedArray};
use tilery_tensor::Result;

use crate::GlobalArray;
use crate::plan::{Partitioning, Read, ShardingRule};

pub(super) fn map(op: &Op, operands: &[GlobalArray]) -> Result<GlobalArray> {
    let types: Vec<_> = operands.iter().map(|operand| operand.aval().clone()).collect();
    let result = op.result_types(&types)?.remove(0);
    let read = |array: &GlobalArray| {
        let loops = array.shape().iter().zip(result.ndim() - array.ndim()..);
        Read::new(array, loops.map(|(&len, along)| (len == result.shape()[along]).then_some(along)))
    };
    // A number has no say in the layout, so that it makes no difference how it reaches the op.
    let arrays = operands.iter().filter(|operand| !operand.is_weak());
    let rule = ShardingRule {
        device: operands[0].device(),
        lens: result.shape().into(),
        reads: arrays.map(read).collect(),
        dtype: result.dtype(),
        fold: None,
        cost: Some(&|block| block.op(op)),
    };
    rule.run(|partitioning, blocks| {
        let mut blocks = blocks.into_iter().map(TileShardedArray::into);
        let supplied = operands.iter().map(|operand| match operand.is_weak() {
            true => partitioning.scalar(operand),
            false => Ok(blocks.next().expect("each array has been fetched")),
        });
        rule.device.tile_map(op.clone(), supplied.collect::<Result<Vec<_>>>()?)
    })
}

impl Partitioning {
    /// A 0-d array, as an operand of a map on these tiles.
    pub(super) fn scalar(&self, scalar: &GlobalArray) -> Result<Supplied> {
        match scalar.is_everywhere() {
            true => Ok(Supplied::Value(scalar.value.clone())),
            false => self.fetch(&Read::whole(scalar)).map(Supplied::from),
        }
    }
}
