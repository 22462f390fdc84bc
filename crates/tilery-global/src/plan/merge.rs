//! Merges the partial results of tiles that each made some of the trips of a folded loop.

use tilery_collectives::{Reduction, all_reduce, reduce_scatter};
use tilery_ir::op::Op;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Result};

use super::Partitioning;
use crate::{GlobalArray, Layout};

/// Below this, one all-reduce is quicker than scattering the result and gathering it again.
const LEAST_SCATTERED_BYTES: usize = 4096;

impl Partitioning {
    /// The result in `dtype`, from each tile's partial one.
    ///
    /// Along the user's meshes every tile ends with a copy. Otherwise the planner deals the work
    /// out.
    pub(super) fn merged(
        &self,
        blocks: TileShardedArray,
        op: Reduction,
        dtype: DType,
    ) -> Result<GlobalArray> {
        let folded = self.layout().splits[self.kept..].concat();
        let is_users = |axis: &usize| {
            self.hints().given || self.hints().chip_axes.is_some_and(|it| *axis < it)
        };
        let (users, own): (Vec<_>, Vec<_>) = folded.into_iter().partition(is_users);
        let is_split = |axes: &[usize]| axes.iter().any(|&it| self.layout().mesh().shape()[it] > 1);
        let merged = match (is_split(&users), is_split(&own)) {
            (false, false) => self.result(&blocks)?,
            (true, _) if let Some(chips) = self.chips_to_scatter_over(dtype)? => {
                let partials = match is_split(&own) {
                    true => self.stacked_by(&blocks, &[users, own])?.fold(op, &[1])?,
                    false => self.stacked_by(&blocks, &[users])?,
                };
                drop(blocks);
                return self.across_chips(&partials, &chips, op, dtype);
            }
            (true, false) => return self.everywhere(blocks, op, dtype),
            (false, true) => self.stacked(&blocks)?.fold(op, &[0])?,
            (true, true) => {
                self.stacked_by(&blocks, &[users, own])?.fold(op, &[1])?.fold(op, &[0])?
            }
        };
        drop(blocks);
        merged.converted(dtype)
    }

    /// The loops' layout on the user's mesh of chips, if the result is worth dealing over it.
    fn chips_to_scatter_over(&self, dtype: DType) -> Result<Option<Layout>> {
        let chips = self.hints().chip_axes.map(|it| self.layout().between_chips(it)).transpose()?;
        let bytes = self.lens[..self.kept].iter().product::<usize>() * dtype.width();
        Ok(chips.filter(|_| bytes >= LEAST_SCATTERED_BYTES))
    }

    /// Each chip merges some rows of all the chips' `partials`, and then they share the rows.
    fn across_chips(
        &self,
        partials: &GlobalArray,
        chips: &Layout,
        op: Reduction,
        dtype: DType,
    ) -> Result<GlobalArray> {
        let (kept, folded) = chips.splits.split_at(self.kept);
        let mut dealt = [&[Vec::new()], kept].concat();
        let long =
            (0..self.kept).find(|&it| self.lens[it] >= partials.shape()[0] * chips.parts(it));
        dealt[1 + long.unwrap_or(0)].extend(folded.concat());
        let scattered =
            partials.reshard(&chips.with_splits(dealt))?.fold(op, &[0])?.converted(dtype)?;
        match self.leaves_scattered {
            true => Ok(scattered),
            false => scattered.reshard(&chips.with_splits(kept.into())),
        }
    }

    /// A large result is scattered by rows and then gathered, which a reshard that follows can
    /// skip.
    fn everywhere(
        &self,
        mut blocks: TileShardedArray,
        op: Reduction,
        dtype: DType,
    ) -> Result<GlobalArray> {
        let (along, parts) = (self.along(self.kept..self.lens.len()), self.partials());
        let shape = self.block()[..self.kept].to_vec();
        let can_scatter = shape.first().is_some_and(|&rows| {
            rows >= parts && (self.layout().parts(0) == 1 || rows.is_multiple_of(parts))
        });
        if !can_scatter || blocks.tile_aval().nbytes() < LEAST_SCATTERED_BYTES {
            return self.result(&all_reduce(&blocks, op, along)?)?.converted(dtype);
        }

        let rows = shape[0].div_ceil(parts);
        blocks = blocks.tile_reshape(&shape)?;
        if rows * parts > shape[0] {
            let mut padding_config = vec![(0, 0, 0); shape.len()];
            padding_config[0].1 = (rows * parts - shape[0]) as isize;
            let zero = op.identity(blocks.dtype());
            blocks =
                blocks.device().clone().tile_map(Op::Pad { padding_config }, (blocks, zero))?;
        }
        let pieces = reduce_scatter(
            &blocks.tile_reshape([&[parts, rows], &shape[1..]].concat())?,
            op,
            along,
        )?;
        drop(blocks);
        let (mut splits, whole) =
            (self.layout().splits.clone(), self.layout().pick((0..self.kept).map(Some)));
        let folded = splits.split_off(self.kept).concat();
        splits[0].extend(folded);
        let (shape, hints) = (&self.lens[..self.kept], self.hints().clone());
        let scattered =
            GlobalArray::on_tiles(&pieces, shape, whole.with_splits(splits), hints.clone())?
                .converted(dtype)?;
        match self.leaves_scattered {
            true => Ok(scattered),
            false => GlobalArray::on_tiles(&scattered.blocks(&whole, None)?, shape, whole, hints),
        }
    }

    /// The partial results, stacked along a new first axis.
    pub fn stacked(&self, blocks: &TileShardedArray) -> Result<GlobalArray> {
        self.stacked_by(blocks, &[self.layout().splits[self.kept..].concat()])
    }

    /// With a new axis for each group of the mesh axes that split the folded loops.
    fn stacked_by(&self, blocks: &TileShardedArray, groups: &[Vec<usize>]) -> Result<GlobalArray> {
        let layout =
            self.layout().with_splits([groups, &self.layout().splits[..self.kept]].concat());
        let counts = (0..groups.len()).map(|axis| layout.parts(axis));
        let shape: Vec<_> = counts.chain(self.lens[..self.kept].iter().copied()).collect();
        GlobalArray::on_tiles(blocks, &shape, layout, self.hints().clone())
    }
}
