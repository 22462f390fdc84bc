//! Between global arrays, tile arrays and host data.

use tilery_ir::global::{Destination, GlobalOp, Layout};
use tilery_ir::{Exchange, IntoTiles, Runs, Tiles};
use tilery_runtime::{Call, Device, HostArray, Sendable, Source, TileShardedArray, Value, library};
use tilery_tensor::{IntoTensor, Result, TensorType};

use crate::GlobalArray;
use crate::lower::emit;

/// Puts an array on tiles: in `layout`, or with `None` where the planner chooses.
///
/// Fails as [`reshard`](GlobalArray::reshard) does, or if the array fits nowhere.
#[track_caller]
pub fn shard<'a>(
    device: &Device,
    array: impl IntoGlobal,
    layout: impl Into<Option<&'a Layout>>,
) -> Result<GlobalArray> {
    library("shard", || {
        let array = array.into_global(device)?;
        let given = layout.into().map(|layout| layout.of_rank(array.ndim())).transpose()?;
        array.sent_to(given.map_or(Destination::Planned, Destination::Given))
    })
}

/// What can be seen as a [`GlobalArray`] for free.
pub trait AsGlobal {
    /// The same data, where it is. A tile array's axis 0 is split over a mesh axis named `tiles`.
    fn array(&self) -> GlobalArray;
}

impl AsGlobal for HostArray {
    fn array(&self) -> GlobalArray {
        GlobalArray::of(self.as_value().clone())
    }
}

impl AsGlobal for TileShardedArray {
    fn array(&self) -> GlobalArray {
        GlobalArray::of(self.as_value().clone())
    }
}

/// Host data (see [`IntoTensor`]), or a reference to a [`GlobalArray`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither host data nor a reference to a global array",
    note = "pass a global array as `&x`, and add `?` after the call that made it"
)]
pub trait IntoGlobal {
    /// Moves nothing: host data becomes an array with no place yet.
    ///
    /// Fails if the array is of another device.
    fn into_global(self, device: &Device) -> Result<GlobalArray>;
}

#[diagnostic::do_not_recommend]
impl<T: IntoTensor> IntoGlobal for T {
    fn into_global(self, device: &Device) -> Result<GlobalArray> {
        Ok(GlobalArray::of(Value::host(device, self.into_tensor()?)))
    }
}

impl IntoGlobal for &GlobalArray {
    fn into_global(self, device: &Device) -> Result<GlobalArray> {
        device.call("shard", |call| call.check_usable([&self.value])).map(|()| self.clone())
    }
}

impl Source for &GlobalArray {
    type Opened = GlobalArray;

    fn open(self, device: &Device) -> Result<GlobalArray> {
        self.into_global(device)
    }
}

impl GlobalArray {
    /// The carrier, if it is this very array: host data, a scalar, or a tile array's own rows.
    fn as_stored(&self) -> Option<Value> {
        let is_rows = |it: &Layout| it.parts(0) == it.tiles().len() && it.splits[0].is_sorted();
        let is_whole = self.form.views.is_empty() && self.form.carrier.whole() == self.aval();
        (is_whole && self.form.layout.as_ref().is_none_or(is_rows))
            .then(|| self.value.reinterpreted(GlobalOp::Bind, self.form.carrier.clone()))
    }

    fn send(&self, exchange: Exchange) -> Result<Value> {
        Ok(emit(self.device(), GlobalOp::Send(exchange), &[self])?.remove(0))
    }
}

#[doc(hidden)]
impl Sendable for GlobalArray {
    fn whole(&self) -> &TensorType {
        self.aval()
    }

    fn gather(&self, call: &Call, rows: Runs, tiles: Tiles, copy: bool) -> Result<Value> {
        match self.as_stored() {
            Some(value) => value.gather(call, rows, tiles, copy),
            None => self.send(Exchange::Gather { rows, tiles, copy }),
        }
    }

    fn replicate(&self, call: &Call, tiles: Tiles) -> Result<Value> {
        match self.as_stored() {
            Some(value) => value.replicate(call, tiles),
            None => self.send(Exchange::Replicate(tiles)),
        }
    }

    /// Unless the array is stored that way, its rows are first dealt over its tiles.
    fn to_value(&self) -> Result<Value> {
        match (self.as_stored(), self.shape().first()) {
            (Some(value), _) => Ok(value),
            (None, Some(&rows)) => {
                let all = || (0..self.device().num_tiles()).collect();
                let tiles = self.form.layout.as_ref().map_or_else(all, |it| it.tiles().to_vec());
                let tiles = (0..rows).map(|row| tiles[row % tiles.len()]).into_tiles()?;
                self.device().call("reshard", |call| call.put_sharded(self, tiles))
            }
            (None, None) => self.to_host(),
        }
    }
}
