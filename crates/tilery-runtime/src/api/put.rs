//! Putting data on tiles, and moving whole shards or listed elements.

use tilery_ir::{Constant, Exchange, Integer, IntoTiles, Run, Tiles};
use tilery_tensor::{IntoTensor, Number, Result, SourceLine};

use super::{HostArray, LoopIndex, TileShardedArray};
use crate::{Call, Device, Sendable, Value, on_behalf_of};

impl Device {
    /// Puts row `i` of `source` on `tiles[i]`.
    ///
    /// From a tile array this is an exchange, and shards already on their tile are shared. Fails
    /// unless axis 0 has one entry for each tile, if a tile doesn't exist, or if one is out of
    /// memory.
    #[track_caller]
    pub fn tile_put_sharded(
        &self,
        source: impl Source,
        tiles: impl IntoTiles,
    ) -> Result<TileShardedArray> {
        self.place("tile_put_sharded", tiles, |call, tiles| {
            call.put_sharded(&source.open(self)?, tiles)
        })
    }

    /// Puts the whole of `source`, which may be 0-d, on each of `tiles`. This adds axis 0.
    ///
    /// Fails if a tile doesn't exist, or is out of memory.
    #[track_caller]
    pub fn tile_put_replicated(
        &self,
        source: impl Source,
        tiles: impl IntoTiles,
    ) -> Result<TileShardedArray> {
        self.place("tile_put_replicated", tiles, |call, tiles| {
            source.open(self)?.replicate(call, tiles)
        })
    }

    /// Like [`tile_put_sharded`](Self::tile_put_sharded), but the data is part of the program: it
    /// costs no transfer, and stays in memory for the whole of a compiled run.
    #[track_caller]
    pub fn tile_constant_sharded(
        &self,
        data: impl IntoTensor,
        tiles: impl IntoTiles,
    ) -> Result<TileShardedArray> {
        self.place("tile_constant_sharded", tiles, |call, tiles| {
            call.constant(Constant::Sharded(data.into_tensor()?, tiles))
        })
    }

    /// Like [`tile_put_replicated`](Self::tile_put_replicated), as a constant of the program.
    #[track_caller]
    pub fn tile_constant_replicated(
        &self,
        data: impl IntoTensor,
        tiles: impl IntoTiles,
    ) -> Result<TileShardedArray> {
        self.place("tile_constant_replicated", tiles, |call, tiles| {
            call.constant(Constant::Replicated(data.into_tensor()?, tiles))
        })
    }

    /// Shard `i` of the result is `source[indices[i]]`, on `tiles[i]`. Indices may repeat.
    ///
    /// A shard that is on its tile already is shared: it isn't copied, exchanged or charged again.
    /// Fails if an index is negative or out of range, or unless there is one for each tile.
    #[track_caller]
    pub fn tile_gather(
        &self,
        source: impl Source,
        indices: impl Rows,
        tiles: impl IntoTiles,
    ) -> Result<TileShardedArray> {
        self.place("tile_gather", tiles, |call, tiles| {
            indices.gather(call, &source.open(self)?, tiles, false)
        })
    }

    /// Like [`tile_gather`](Self::tile_gather), but every shard gets memory of its own.
    #[track_caller]
    pub fn tile_gather_copy(
        &self,
        source: impl Source,
        indices: impl Rows,
        tiles: impl IntoTiles,
    ) -> Result<TileShardedArray> {
        self.place("tile_gather", tiles, |call, tiles| {
            indices.gather(call, &source.open(self)?, tiles, true)
        })
    }

    /// An exchange by a fixed table, for patterns with no regularity. Element `j` of shard `i` is
    /// element `offsets[i, j]` of the flattened shard `shards[i, j]` of `source`, or `fill` where
    /// that shard is -1.
    ///
    /// An element is sent once to each tile that wants it. Fails if an entry is out of range, or
    /// unless both lists are integers of one shape, with a row for each of `tiles`.
    #[track_caller]
    pub fn tile_take(
        &self,
        source: impl Source,
        shards: impl IntoTensor,
        offsets: impl IntoTensor,
        tiles: impl IntoTiles,
        fill: impl Into<Number>,
    ) -> Result<TileShardedArray> {
        self.place("tile_take", tiles, |call, tiles| {
            let (shards, offsets) = (shards.into_tensor()?, offsets.into_tensor()?);
            call.take(&source.open(self)?, [&shards, &offsets], tiles, fill.into())
        })
    }

    #[track_caller]
    fn place(
        &self,
        name: &str,
        tiles: impl IntoTiles,
        work: impl FnOnce(&Call, Tiles) -> Result<Value>,
    ) -> Result<TileShardedArray> {
        // A library's array makes calls of its own to send itself.
        let place = || self.call(name, |call| work(call, tiles.into_tiles()?));
        on_behalf_of(name, SourceLine::caller(), place).map(TileShardedArray)
    }
}

/// What can be put on tiles: host data (see [`IntoTensor`]), or a reference to a
/// [`TileShardedArray`], a global array, a [`HostArray`] or a [`LoopIndex`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be put on tiles",
    note = "borrow a device's array or a loop index, as in `&x`",
    note = "host data is an `ndarray` array, a slice, a `Vec`, a number or a `Tensor`, of \
        `bool`, sized integers or floats",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait Source {
    #[doc(hidden)]
    type Opened: Sendable;

    #[doc(hidden)]
    fn open(self, device: &Device) -> Result<Self::Opened>;
}

#[diagnostic::do_not_recommend]
impl<T: IntoTensor> Source for T {
    type Opened = Value;

    fn open(self, device: &Device) -> Result<Value> {
        Ok(Value::host(device, self.into_tensor()?))
    }
}

macro_rules! sources {
    ($($Handle:ty),*) => {$(
        impl Source for &$Handle {
            type Opened = Value;

            fn open(self, _: &Device) -> Result<Value> {
                Ok(self.0.clone())
            }
        }
    )*};
}

sources!(TileShardedArray, HostArray, LoopIndex);

/// The indices of a gather: any list of integers, or one `&LoopIndex` for every tile.
///
/// A shard that a loop index picks is always copied, even on its own tile.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of rows to gather",
    note = "pass integers, as in `[2, 0, 1]` or `0..3`, or borrow a loop index, as in `&i`",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait Rows {
    #[doc(hidden)]
    fn gather(self, call: &Call, source: &dyn Sendable, tiles: Tiles, copy: bool) -> Result<Value>;
}

#[diagnostic::do_not_recommend]
impl<L: IntoIterator<Item: Integer>> Rows for L {
    fn gather(self, call: &Call, source: &dyn Sendable, tiles: Tiles, copy: bool) -> Result<Value> {
        source.gather(call, Exchange::rows(source.whole(), self)?, tiles, copy)
    }
}

impl Rows for &LoopIndex {
    fn gather(self, call: &Call, source: &dyn Sendable, tiles: Tiles, _: bool) -> Result<Value> {
        let choices = Run::repeat(0, tiles.len()).into();
        call.pick(&source.to_value()?, std::slice::from_ref(&self.0), choices, tiles)
    }
}
