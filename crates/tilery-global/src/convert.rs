//! Between global arrays, tile arrays and host data.

use tilery_collectives::{Mesh, assemble};
use tilery_ir::{Affine, IntoTiles, Run, Runs, Tiles, ValueType};
use tilery_runtime::{Call, Device, HostArray, Sendable, Source, TileShardedArray, Value, library};
use tilery_tensor::{IntoTensor, Number, Result, Tensor, TensorType, ensure};

use crate::array::Wishes;
use crate::fetch::Window;
use crate::view::{Kind, View};
use crate::{GlobalArray, Layout};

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
        let mut array = array.into_global(device)?;
        match layout.into() {
            Some(layout) => array.moved(layout.of_rank(array.ndim())?, Wishes::given(layout)),
            None => {
                array.form.wishes.given = false;
                array.plan_copy()?.copy(&array)
            }
        }
    })
}

/// What can be seen as a [`GlobalArray`] for free.
pub trait AsGlobal {
    /// The same data, where it is. A tile array's axis 0 is split over a mesh axis named `tiles`.
    fn array(&self) -> GlobalArray;
}

impl AsGlobal for HostArray {
    fn array(&self) -> GlobalArray {
        GlobalArray::on_host(self.as_value().clone())
    }
}

impl AsGlobal for TileShardedArray {
    fn array(&self) -> GlobalArray {
        let array = if self.tiles().is_empty() {
            let nothing = Tensor::zeros(self.aval().clone());
            nothing.map(|nothing| GlobalArray::on_host(Value::host(self.device(), nothing)))
        } else {
            Layout::rows(self.tiles(), self.shape().len()).and_then(|layout| {
                let wishes = Wishes::given(&layout);
                GlobalArray::on_tiles(self, self.shape(), layout, wishes)
            })
        };
        array.expect("the tile array has passed the same checks")
    }
}

/// Host data (see [`IntoTensor`]), or a reference to a [`GlobalArray`].
pub trait IntoGlobal {
    /// Moves nothing: host data becomes an array with no place yet.
    ///
    /// Fails if the array is of another device.
    fn into_global(self, device: &Device) -> Result<GlobalArray>;
}

impl<T: IntoTensor> IntoGlobal for T {
    fn into_global(self, device: &Device) -> Result<GlobalArray> {
        Ok(GlobalArray::on_host(Value::host(device, self.into_tensor()?)))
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
    /// The stored value, if it is this very array: host data, or a tile array's own rows.
    fn as_stored(&self) -> Option<&Value> {
        let is_rows = |it: &Layout| it.parts(0) == it.tiles().len() && it.splits[0].is_sorted();
        let same = self.form.views.is_empty() && self.value.ty().whole() == self.aval();
        (same && self.form.layout.as_ref().is_none_or(is_rows)).then_some(&self.value)
    }

    fn select_rows(&self, rows: Run) -> Result<Self> {
        let mut coords: Vec<_> = (0..self.ndim()).map(Affine::variable).collect();
        coords[0] = Affine { offset: rows.first as i64, steps: [rows.step as i64][..].into() };
        let shape = self.aval().row().stacked(rows.len)?.shape().into();
        self.viewed(View { shape, kind: Kind::Strided(coords) })
    }
}

#[doc(hidden)]
impl Sendable for GlobalArray {
    fn whole(&self) -> &TensorType {
        self.aval()
    }

    fn gather(&self, call: &Call, rows: Runs, tiles: Tiles, copy: bool) -> Result<Value> {
        if let Some(value) = self.as_stored() {
            return value.gather(call, rows, tiles, copy);
        }
        ensure!(rows.len() == tiles.len(), Shape,
            "there are {} indices, but {} tiles", rows.len(), tiles.len();
            "give one index for each tile");
        let row = self.aval().row();
        if let ([run], false) = (&rows.runs().collect::<Vec<_>>()[..], copy) {
            let blocks =
                self.select_rows(*run)?.blocks(&Layout::rows(&tiles, self.ndim())?, None)?;
            return Ok(blocks.tile_reshape(row.shape())?.as_value().clone());
        }

        let windows: Vec<_> = [1].iter().chain(row.shape()).copied().map(Window::block).collect();
        let (mut pieces, mut first) = (Vec::new(), 0);
        for run in rows.runs() {
            let layout =
                Layout::rows(&tiles.select(&(first..first + run.len).into()), self.ndim())?;
            for mut piece in self.select_rows(run)?.pieces(Some(&layout), &windows)? {
                piece.to[0].offset += first as i64;
                piece.to.remove(1);
                pieces.push(piece);
            }
            first += run.len;
        }
        let result = ValueType::sharded(row, tiles)?;
        assemble(self.device(), "reshard", &[&self.stored()?], result, pieces, Number::Int(0))
    }

    fn replicate(&self, call: &Call, tiles: Tiles) -> Result<Value> {
        match self.as_stored() {
            Some(value) => value.replicate(call, tiles),
            None if tiles.is_empty() => {
                let result = ValueType::sharded(self.aval().clone(), tiles)?;
                assemble(self.device(), "reshard", &[], result, Vec::new(), Number::Int(0))
            }
            None => {
                let layout = Layout::replicated(&Mesh::new(&tiles, [("tiles", tiles.len())])?);
                Ok(self.blocks(&layout.of_rank(self.ndim())?, None)?.as_value().clone())
            }
        }
    }

    /// Unless the array is stored that way, its rows are first dealt over its tiles.
    fn to_value(&self) -> Result<Value> {
        match (self.as_stored(), self.shape().first(), &self.form.layout) {
            (Some(value), ..) => Ok(value.clone()),
            (None, Some(&rows), layout) => {
                let everywhere = || (0..self.device().num_tiles()).collect();
                let tiles = layout.as_ref().map_or_else(everywhere, |it| it.tiles().to_vec());
                let tiles = (0..rows).map(|row| tiles[row % tiles.len()]).into_tiles()?;
                self.device().call("reshard", |call| call.put_sharded(self, tiles))
            }
            (None, None, _) => self.to_host(),
        }
    }
}
