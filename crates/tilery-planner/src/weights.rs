//! Where a program's constants lie while no op needs them: thinly spread, one copy of each.

use tilery_ir::global::{Form, Layout, ShardingHints};
use tilery_ir::{IntoTiles, Spec, ValueType};
use tilery_tensor::{Number, Result, TensorType};

/// Deals weights over the tiles, each starting where the one before it ended. Chips take them in
/// the order of the program, so that each holds some whole layers.
#[derive(Clone)]
pub(crate) struct Dealer<'a> {
    spec: &'a Spec,
    /// The bytes that each chip is to take.
    share: u64,
    dealt: u64,
    next_tile: usize,
}

impl<'a> Dealer<'a> {
    pub fn new(spec: &'a Spec, total: u64, chips: usize) -> Self {
        Self { spec, share: total.div_ceil(chips as u64).max(1), dealt: 0, next_tile: 0 }
    }

    /// The type of the next weight. With `is_typical` it starts at its chip's first tile, so that
    /// the weights of repeated layers look alike.
    pub fn deal(&mut self, ty: &TensorType, is_typical: bool) -> Result<ValueType> {
        let (bytes, size) = (ty.nbytes() as u64, self.spec.tiles_per_chip());
        // A weight goes to the chip where its middle falls, unless it is more than a chip's share.
        let chips = bytes.div_ceil(self.share).max(1) as usize;
        let first = ((self.dealt + bytes / 2 / chips as u64) / self.share) as usize;
        let first = first.min(self.spec.chips() - chips) * size;
        let parts = thin_grid(self.spec, chips * size, ty);
        let count: usize = parts.iter().product();
        let layout = Layout::grid((first..first + count).into_tiles()?, &parts)?;
        let layout = layout.starting_at(first + if is_typical { 0 } else { self.next_tile }, size);
        self.dealt += bytes;
        self.next_tile = (self.next_tile + count) % size;

        let block = TensorType::new(ty.dtype(), layout.block_shape(ty.shape()))?;
        let carrier = ValueType::sharded(block, layout.tiles().clone())?;
        let hints = ShardingHints { is_weight: true, ..ShardingHints::default() };
        let form = Form::placed(carrier, ty.shape(), layout, hints);
        ValueType::global(Form { padding: Some(Number::Int(0)), ..form }.into())
    }

    /// The first tile of the chip that has the latest weights.
    pub fn current_chip(&self) -> usize {
        let chip = (self.dealt.saturating_sub(1) / self.share) as usize;
        chip.min(self.spec.chips() - 1) * self.spec.tiles_per_chip()
    }
}

/// The parts of each axis that spread an array evenly, in blocks of whole rows if those will do.
fn thin_grid(spec: &Spec, most_tiles: usize, ty: &TensorType) -> Vec<usize> {
    let least_block = spec.tile_bytes().div_ceil(512) as usize;
    let tiles = (ty.nbytes() / least_block).clamp(1, most_tiles);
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
