//! Checks a block of indices, and turns each into the address of a cell.

use std::fmt::Display;
use std::ops::Range;

use tilery_ir::{Param, Params, Shard, Signature, Vertex};
use tilery_tensor::{DType, Error, Number, Result, TensorType, Tuple, error, with_element};

/// The address of padding, and of an index that is skipped. No tile has such a cell.
pub(super) const NOWHERE: u32 = u32::MAX;

/// The shape of the user's index, to name a place in it.
#[derive(Clone)]
pub(super) struct IndexShape {
    pub shape: Vec<usize>,
    /// The axis of `shape` that lies along the scatter's, if it has that many.
    pub along: usize,
}

impl IndexShape {
    /// The error for `index`, at `row` along the scatter's axis and `entry` among the other axes.
    pub fn refuse(&self, index: i128, row: usize, mut entry: usize, slots: impl Display) -> Error {
        let mut position = vec![0; self.shape.len()];
        for (axis, &len) in self.shape.iter().enumerate().rev() {
            let len = len.max(1);
            (position[axis], entry) =
                if axis == self.along { (row % len, entry) } else { (entry % len, entry / len) };
        }
        error!(Index,
            "index {index} at position {} is out of range for an axis of {slots}", Tuple(&position);
            "indices are at least 0 and below the axis's size; set out_of_range to skip the others")
    }
}

/// Takes a shard of shape `(rows, batch)`. An address is `index * batch + entry in the block`.
#[derive(Clone)]
pub(super) struct Address {
    pub index: IndexShape,
    pub slots: usize,
    pub skips: bool,
    /// The rows of the index that the shards hold between them. What follows is padding.
    pub rows: Range<usize>,
    /// The entries of the whole batch, and the blocks that they are in.
    pub batch: usize,
    pub batch_blocks: usize,
}

impl Vertex for Address {
    fn name(&self) -> &str {
        "scatter.address"
    }

    fn params(&self) -> Params {
        let params = [
            ("shape", Param::List(self.index.shape.iter().map(|&len| len.into()).collect())),
            ("along", self.index.along.into()),
            ("slots", self.slots.into()),
            ("skips", self.skips.into()),
            ("first_row", self.rows.start.into()),
            ("end_row", self.rows.end.into()),
            ("batch", self.batch.into()),
            ("batch_blocks", self.batch_blocks.into()),
        ];
        params.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        let signature = Signature::new().output(operands[0].with_dtype(DType::U32));
        Ok(signature.workers(6).instructions(5 * operands[0].size() as u64).assumed())
    }

    fn run(&self, mut shard: Shard<'_>) -> Result<()> {
        let (block, at) = (&shard.operand_types()[0], shard.position().shard);
        let (height, width) = (block.shape()[0], block.shape()[1]);
        let top = self.rows.start + at / self.batch_blocks * height;
        let left = at % self.batch_blocks * width;
        let addresses = shard.output::<u32>(0)?;
        addresses.fill(NOWHERE);
        with_element!(block.dtype(), T => {
            let indices = shard.input::<T>(0)?;
            for i in 0..height.min(self.rows.end.saturating_sub(top)) {
                for j in 0..width.min(self.batch.saturating_sub(left)) {
                    let index = Number::from(indices[i * width + j]).to_integer().unwrap_or(-1);
                    if (0..self.slots as i128).contains(&index) {
                        addresses[i * width + j] = (index as usize * width + j) as u32;
                    } else if !self.skips {
                        return Err(self.index.refuse(index, top + i, left + j, self.slots));
                    }
                }
            }
        });
        Ok(())
    }
}
