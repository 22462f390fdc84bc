//! The tiles' random generators.

use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, IntoTiles};
use tilery_tensor::{DType, Number, Result};

use super::TileShardedArray;
use crate::Device;

impl Device {
    /// The tiles' random generators. Each tile starts with a stream of its own.
    pub fn random(&self) -> Random<'_> {
        Random(self)
    }
}

/// Draws from each tile's own generators. Shards that share a tile draw in shard order.
///
/// Each call is a [`tile_map`](Device::tile_map), and fails as that does.
#[derive(Clone, Copy, Debug)]
pub struct Random<'a>(&'a Device);

impl Random<'_> {
    /// The state of each tile's six generators, as shards of `u32[6, 4]`.
    #[track_caller]
    pub fn get_seeds(self, tiles: impl IntoTiles) -> Result<TileShardedArray> {
        self.0.tile_map(Op::GetSeeds.on(tiles), ())
    }

    /// Sets the generators of the tiles that `seeds` lies on.
    #[track_caller]
    pub fn set_seeds(self, seeds: &TileShardedArray) -> Result<()> {
        self.0.tile_map_many(Op::SetSeeds, seeds).map(|[]: [_; 0]| ())
    }

    /// A shard of `shape` on each tile, uniform from `low` up to `high`.
    #[track_caller]
    pub fn uniform(
        self,
        tiles: impl IntoTiles,
        shape: impl AsRef<[usize]>,
        dtype: DType,
        low: impl Into<Number>,
        high: impl Into<Number>,
    ) -> Result<TileShardedArray> {
        let (shape, low, high) = (shape.as_ref().to_vec(), low.into(), high.into());
        self.0.tile_map(Op::RandomUniform { shape, dtype, low, high }.on(tiles), ())
    }

    /// A shard of `shape` on each tile, normally distributed.
    #[track_caller]
    pub fn normal(
        self,
        tiles: impl IntoTiles,
        shape: impl AsRef<[usize]>,
        dtype: DType,
        mean: impl Into<Number>,
        stddev: impl Into<Number>,
    ) -> Result<TileShardedArray> {
        let (shape, mean, stddev) = (shape.as_ref().to_vec(), mean.into(), stddev.into());
        self.0.tile_map(Op::RandomNormal { shape, dtype, mean, stddev }.on(tiles), ())
    }

    /// Rounds `f32` to `f16`, up or down at random, so that the mean is kept.
    #[track_caller]
    pub fn stochastic_round(self, x: &TileShardedArray) -> Result<TileShardedArray> {
        self.0.tile_map(Op::StochasticRound, x)
    }
}
