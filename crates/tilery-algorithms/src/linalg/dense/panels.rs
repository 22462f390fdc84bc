//! The loops of elimination and substitution.
//!
//! An exchange can't follow data, so each tile keeps whole columns, and swaps rows by itself. A
//! *panel* is a few such columns. In each trip one tile factors a panel and sends it to the others,
//! which update their own.

use tilery_global::{ComplexArray, GlobalArray, Layout};
use tilery_runtime::{LoopIndex, Supplied, TileShardedArray};
use tilery_tensor::{DType, Result};

use super::elimination::PANEL;
use super::{BLOCK, Dealing, Elimination, counted, dims, resized, stretch, transposed};

/// Matrices, none of them empty, whose columns are dealt over tiles.
pub(super) struct Panels {
    blocks: TileShardedArray,
    dealing: Dealing,
    layout: Layout,
    /// Batch, panel, column, row and part.
    shape: [usize; 5],
    /// The columns, without padding.
    width: usize,
}

impl Panels {
    pub fn of_matrices(a: &ComplexArray) -> Result<Self> {
        let [_, height, width] = dims(a);
        // A tile may hold a panel of its own, the one that it factors and the one that it is sent.
        let column_bytes = height * a.parts().len() * a.real().dtype().width();
        let room = a.device().spec().tile_bytes() as usize / 6 / column_bytes;
        Self::new(a, room.clamp(1, if width <= BLOCK { width } else { PANEL }))
    }

    pub fn of_sides(b: &ComplexArray) -> Result<Self> {
        Self::new(b, 1)
    }

    fn new(a: &ComplexArray, block: usize) -> Result<Self> {
        let [count, height, width] = dims(a);
        let shape = [count, width.div_ceil(block), block, height, a.parts().len()];
        let dealing = Dealing::new(a, shape[1])?;
        let layout = Layout::new(&dealing.mesh, [["batch"], ["columns"]])?;
        let columns = transposed(&resized(a, height, shape[1] * block)?)?.interleaved()?;
        let blocks = columns.reshape(shape)?.reshard(&layout)?.shards()?;
        Ok(Self { blocks, dealing, layout, shape, width })
    }

    /// Turns them into their LU factors. It gives, for each row, the one that it stands for and
    /// the one that it was swapped with.
    pub fn eliminate(&mut self) -> Result<[GlobalArray; 2]> {
        let (device, head, numbers) =
            (self.blocks.device().clone(), self.dealing.head()?, self.numbers()?);
        let trip = |turn: LoopIndex, [blocks, rows, swaps]: [TileShardedArray; 3]| {
            let operands =
                [head.deal(&self.panel(&blocks, &turn)?)?, rows.into(), swaps.into(), known(&turn)];
            let [panel, rows, swaps]: [TileShardedArray; 3] =
                device.tile_map_many(Elimination::Pivot, operands)?;
            let sent = |it| self.dealing.deal(&head.gather(it)?);
            let operands =
                [blocks.into(), sent(&panel)?, numbers.clone(), sent(&swaps)?, known(&turn)];
            Ok([device.tile_map(Elimination::Update, operands)?, rows, swaps])
        };
        let order =
            || counted(&device, self.shape[0], self.shape[3])?.reshard(&head.layout()?)?.shards();
        let [blocks, rows, swaps] =
            device.fori_loop(0, self.turns(), trip, [self.blocks.clone(), order()?, order()?])?;
        self.blocks = blocks;
        Ok([head.gather(&rows)?, head.gather(&swaps)?])
    }

    /// Turns them into Cholesky's factors.
    pub fn take_roots(&mut self) -> Result<()> {
        let (device, head, numbers) =
            (self.blocks.device().clone(), self.dealing.head()?, self.numbers()?);
        let trip = |turn: LoopIndex, blocks: TileShardedArray| {
            let operands = [head.deal(&self.panel(&blocks, &turn)?)?, known(&turn)];
            let panel = head.gather(&device.tile_map(Elimination::Root, operands)?)?;
            let operands =
                [blocks.into(), self.dealing.deal(&panel)?, numbers.clone(), known(&turn)];
            device.tile_map(Elimination::Downdate, operands)
        };
        self.blocks = device.fori_loop(0, self.turns(), trip, self.blocks.clone())?;
        Ok(())
    }

    /// Solves for these right-hand sides, with one triangle of `factors`.
    pub fn substitute(&mut self, factors: &Self, sweep: Elimination) -> Result<()> {
        let (device, turns) = (factors.blocks.device(), factors.turns());
        let trip = |trip: LoopIndex, blocks: TileShardedArray| {
            let turn =
                if sweep == Elimination::Forward { trip } else { ((&trip * -1)? + (turns - 1))? };
            let panel = self.dealing.deal(&factors.panel(&factors.blocks, &turn)?)?;
            device.tile_map(sweep, [blocks.into(), panel, known(&turn)])
        };
        self.blocks = device.fori_loop(0, turns, trip, self.blocks.clone())?;
        Ok(())
    }

    pub fn matrices(&self) -> Result<ComplexArray> {
        let [count, panels, block, height, parts] = self.shape;
        let all = GlobalArray::from_shards(&self.blocks, &self.layout, self.shape)?.released()?;
        let columns = all.reshape([count, panels * block, height, parts])?;
        resized(&transposed(&ComplexArray::from_interleaved(&columns)?)?, height, self.width)
    }

    /// One panel of these blocks, which have the shape of its own.
    fn panel(&self, blocks: &TileShardedArray, number: &LoopIndex) -> Result<GlobalArray> {
        stretch(&GlobalArray::from_shards(blocks, &self.layout, self.shape)?, 1, number, 1)
    }

    /// The panels that meet the diagonal.
    fn turns(&self) -> usize {
        self.width.min(self.shape[3]).div_ceil(self.shape[2])
    }

    /// Which panels each tile has.
    fn numbers(&self) -> Result<Supplied> {
        let numbers = GlobalArray::arange(self.blocks.device(), self.shape[1], DType::I32)?;
        Ok(numbers.reshard(&Layout::new(&self.dealing.mesh, [["columns"]])?)?.shards()?.into())
    }
}

fn known(turn: &LoopIndex) -> Supplied {
    Supplied::Value(turn.as_value().clone())
}
