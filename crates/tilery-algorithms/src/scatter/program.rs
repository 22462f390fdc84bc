//! The tile program of a scatter in its plain form, and of its gradient.
//!
//! An exchange can't route by index. So every block of the source goes to all the workers that
//! might want it, each of which has a block of the output and masks the rows that are not its own.

use std::ops::Range;

use tilery_collectives::Mesh;
use tilery_global::GlobalArray;
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, Mapping, Tiles};
use tilery_runtime::{Device, Exchange, TileShardedArray, route, scope};
use tilery_tensor::{DType, Result};

use super::address::{Address, IndexShape};
use super::plan::{Axes, Plan};
use super::vertices::{Gradients, Pass, Vertices, working_dtype};
use crate::blocks::{converted, cut, join, rows_of};

pub(super) struct Program {
    pub device: Device,
    pub plan: Plan,
    /// The tile of each worker.
    pub workers: Tiles,
    pub src: GlobalArray,
    pub index: GlobalArray,
    pub initial: Option<GlobalArray>,
    pub index_shape: IndexShape,
    pub skips: bool,
}

impl Program {
    pub fn forward(&self, vertices: &Vertices) -> Result<GlobalArray> {
        let initial = self.initial.as_ref().map(|initial| self.to_owners(initial)).transpose()?;
        let summaries = self.summarise(vertices, initial.as_ref())?;
        self.output(self.device.tile_map((vertices.finish)(), summaries)?)
    }

    /// The gradients to the source and to `initial`.
    pub fn backward(
        &self,
        gradients: &Gradients,
        grad: &GlobalArray,
    ) -> Result<(GlobalArray, Option<GlobalArray>)> {
        let (device, owned_grad) = (&self.device, self.to_owners(grad)?);
        let worker_grad = self.to_workers(&owned_grad)?;
        match gradients {
            Gradients::Copied(of_source) => {
                let d_src = self.source_gradient(|rows| {
                    let vertex = of_source(self.pass(rows), self.plan.owned_shape()[2]);
                    device.tile_map(self.in_turn(vertex), (self.addresses(rows)?, &worker_grad))
                })?;
                Ok((d_src, self.initial.as_ref().map(|_| self.output(owned_grad)).transpose()?))
            }
            Gradients::Weighted { summaries, of_source, of_initial } => {
                let initial = self.initial.as_ref().map(|it| self.to_owners(it)).transpose()?;
                let summaries = self.summarise(summaries, initial.as_ref())?;
                let d_initial = initial.map(|initial| {
                    self.output(device.tile_map(of_initial(), (&summaries, initial, owned_grad))?)
                });
                let d_initial = d_initial.transpose()?;
                let summaries = self.to_workers(&summaries)?;
                let d_src = self.source_gradient(|rows| {
                    let operands =
                        (&summaries, self.addresses(rows)?, self.source(rows)?, &worker_grad);
                    device.tile_map(self.in_turn(of_source(self.pass(rows))), operands)
                })?;
                Ok((d_src, d_initial))
            }
        }
    }

    /// The summary of every slot, on its owner.
    fn summarise(
        &self,
        vertices: &Vertices,
        initial: Option<&TileShardedArray>,
    ) -> Result<TileShardedArray> {
        let (device, plan, [slots, batch, columns]) =
            (&self.device, &self.plan, self.plan.owned_shape());
        let start = (vertices.start)([plan.owners() * slots * batch, columns]);
        let mut summaries = device.tile_map(start.on(&self.workers), ())?;
        for rows in self.passes() {
            let operands = (summaries, self.addresses(&rows)?, self.source(&rows)?);
            summaries =
                device.tile_map(self.in_turn((vertices.fold)(self.pass(&rows))), operands)?;
        }
        if plan.blocks.rows > 1 {
            let by_owner = [plan.owners(), slots * batch, columns, vertices.words];
            summaries = deal(&summaries.tile_reshape(by_owner)?, plan.blocks.rows, plan.lanes())?;
            summaries = device.tile_map((vertices.merge)(), summaries)?;
        }
        match initial {
            Some(initial) => device.tile_map((vertices.include)(), (summaries, initial)),
            None => Ok(summaries),
        }
    }

    /// Joins what `of_pass` gives on the workers.
    fn source_gradient(
        &self,
        of_pass: impl Fn(&Range<usize>) -> Result<TileShardedArray>,
    ) -> Result<GlobalArray> {
        let parts =
            self.passes().map(|rows| rows_of(&self.collect(of_pass(&rows)?)?, 0..rows.len()));
        match &parts.collect::<Result<Vec<_>>>()?[..] {
            [] => Ok(self.src.clone()),
            [whole] => Ok(whole.clone()),
            parts => GlobalArray::concatenate(parts, 0),
        }
    }

    /// The gradient to the rows of a pass, padding included.
    ///
    /// Of the workers that saw a row, one at most has anything but zeros for it. So they share out
    /// the rows, and each adds up its own.
    fn collect(&self, mut parts: TileShardedArray) -> Result<GlobalArray> {
        let (device, Plan { sizes, blocks, .. }) = (&self.device, self.plan);
        let (height, [_, batch, columns]) = (parts.tile_shape()[0], self.plan.owned_shape());
        let shares = blocks.slots.min(height);
        let share = height.div_ceil(shares);
        if blocks.slots > 1 {
            let padding = (0, (shares * share - height) as isize, 0);
            let pad = Op::Pad { padding_config: vec![padding, (0, 0, 0), (0, 0, 0)] };
            parts = device.tile_map(pad, (parts, 0))?;
            parts = parts.tile_reshape([shares, share, batch, columns])?;
            parts = deal(&parts, blocks.slots, blocks.rows * self.plan.lanes())?;
            parts = device.tile_map(Op::reduce_sum([0]), parts)?;
        }
        let parts = converted(parts, self.src.dtype())?.tile_reshape([share, 1, batch, columns])?;
        let mesh = Mesh::new(parts.tiles(), Axes { slots: shares, ..blocks }.named())?;
        let by_block = join(&parts, &mesh, &[height, blocks.rows, sizes.batch, sizes.columns])?;
        by_block.transpose([1, 0, 2, 3])?.reshape([
            height * blocks.rows,
            sizes.batch,
            sizes.columns,
        ])
    }

    fn passes(&self) -> impl Iterator<Item = Range<usize>> {
        let (rows, each) = (self.plan.sizes.rows, self.plan.rows_a_pass);
        (0..rows).step_by(each).map(move |first| first..rows.min(first + each))
    }

    fn pass(&self, rows: &Range<usize>) -> Pass {
        Pass { first_row: rows.start, row_blocks: self.plan.blocks.rows, lanes: self.plan.lanes() }
    }

    /// Keeps a compiled program from fetching every pass at once.
    fn in_turn(&self, work: impl IntoMapping) -> Mapping {
        if self.plan.passes() > 1 { work.synced() } else { work.into_mapping() }
    }

    /// Some rows of the source, on the workers.
    fn source(&self, rows: &Range<usize>) -> Result<TileShardedArray> {
        let count = self.plan.blocks.rows * self.plan.lanes();
        let [_, axes @ ..] = self.plan.blocks.named();
        let mesh = Mesh::new(self.tiles(0..count), axes)?;
        let blocks = cut(&rows_of(&self.src, rows.clone())?, &mesh)?;
        self.multicast(&converted(blocks, self.dtype())?, |worker| worker % count)
    }

    /// The addresses of those rows, on the workers.
    fn addresses(&self, rows: &Range<usize>) -> Result<TileShardedArray> {
        let Plan { sizes, blocks, .. } = self.plan;
        let count = blocks.rows * blocks.batch;
        let tiles = self.tiles((0..count).map(|block| block * blocks.columns));
        let mesh = Mesh::new(tiles, [("rows", blocks.rows), ("batch", blocks.batch)])?;
        let address = Address {
            index: self.index_shape.clone(),
            slots: sizes.slots,
            skips: self.skips,
            rows: rows.clone(),
            batch: sizes.batch,
            batch_blocks: blocks.batch,
        };
        let indices = cut(&rows_of(&self.index, rows.clone())?, &mesh)?;
        let addresses = self.device.tile_map(address, indices)?;
        self.multicast(&addresses, |worker| worker / blocks.columns % count)
    }

    fn multicast(
        &self,
        blocks: &TileShardedArray,
        block_of: impl Fn(usize) -> usize,
    ) -> Result<TileShardedArray> {
        match blocks.num_tiles() == self.workers.len() {
            true => Ok(blocks.clone()),
            false => self.device.tile_gather(
                blocks,
                (0..self.workers.len()).map(block_of),
                &self.workers,
            ),
        }
    }

    /// An array of the output's shape, on the owners.
    fn to_owners(&self, array: &GlobalArray) -> Result<TileShardedArray> {
        converted(cut(array, &self.owners()?)?, self.dtype())
    }

    /// Gives each worker the parts of all the owners of its slots.
    fn to_workers(&self, owned: &TileShardedArray) -> Result<TileShardedArray> {
        let Axes { slots, rows, .. } = self.plan.blocks;
        let (owners, lanes) = (self.plan.owners(), self.plan.lanes());
        if rows == 1 {
            return Ok(owned.clone());
        }
        let all_gather = Exchange::onto(&self.workers, [&[owners], owned.tile_shape()].concat())
            .piece(
                owned,
                [0..slots, 0..owners, 0..rows, 0..lanes],
                |[block, owner, worker, lane]| {
                    route!([(block * owners + owner) * lanes + lane]
                    => [(block * rows + worker) * lanes + lane, owner])
                },
            );
        self.device.tile_exchange(all_gather)
    }

    /// The array whose blocks the owners have.
    fn output(&self, owned: TileShardedArray) -> Result<GlobalArray> {
        let Axes { slots, batch, columns, .. } = self.plan.sizes;
        let blocks = converted(owned, self.src.dtype())?.tile_reshape(self.plan.owned_shape())?;
        join(&blocks, &self.owners()?, &[slots, batch, columns])
    }

    fn owners(&self) -> Result<Mesh> {
        let (blocks, owners) = (self.plan.blocks, self.plan.owners());
        let tiles = first_of_each(&self.workers, owners, blocks.rows, self.plan.lanes());
        let [slots, _, batch, columns] = Axes { slots: blocks.slots * owners, ..blocks }.named();
        Mesh::new(tiles, [slots, batch, columns])
    }

    fn tiles(&self, workers: impl Iterator<Item = usize>) -> Tiles {
        self.workers.select(&workers.collect())
    }

    fn dtype(&self) -> DType {
        working_dtype(self.src.dtype())
    }
}

/// The tiles of the first `count` members of each team, where `tiles` is `(teams, members, lanes)`.
fn first_of_each(tiles: &Tiles, count: usize, members: usize, lanes: usize) -> Tiles {
    tiles.select(&(0..tiles.len()).filter(|shard| shard / lanes % members < count).collect())
}

/// Member `i` of each team collects row `i` from all the members, in each lane. The shards of `x`
/// are `(teams, members, lanes)`, and may have fewer rows than a team has members.
fn deal(x: &TileShardedArray, members: usize, lanes: usize) -> Result<TileShardedArray> {
    let (teams, rows) = (x.num_tiles() / (members * lanes), x.tile_shape()[0]);
    let tiles = first_of_each(x.tiles(), rows, members, lanes);
    let all_to_all = Exchange::onto(tiles, [&[members], &x.tile_shape()[1..]].concat()).piece(
        x,
        [0..teams, 0..members, 0..rows, 0..lanes],
        |[team, member, row, lane]| {
            route!([(team * members + member) * lanes + lane, row]
                => [(team * rows + row) * lanes + lane, member])
        },
    );
    scope("merge", || x.device().tile_exchange(all_to_all))
}
