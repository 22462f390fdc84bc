//! Arrays on tiles, and their free views.

use std::fmt;

use ndarray::{ArrayD, SliceInfoElem};
use tilery_ir::{Integer, Tiles, ValueType, View};
use tilery_tensor::{DType, Element, Result, SourceLine, Tensor, TensorType, error};

use crate::{Device, Value};

/// An array with one shard on each entry of its tile list, along axis 0.
///
/// Arrays are immutable values: clones and views are free, and nothing changes what another live
/// array reads. A shard is charged to its tile until the last array that can see it is dropped.
///
/// The arithmetic operators are [`Device::tile_map`], and return its `Result`.
#[derive(Clone)]
pub struct TileShardedArray(pub(crate) Value);

impl TileShardedArray {
    /// The device that made it.
    pub fn device(&self) -> &Device {
        self.0.device()
    }

    /// The tile of each shard.
    pub fn tiles(&self) -> &Tiles {
        self.0.ty().tiles().expect("a tile array is on tiles")
    }

    /// The length of the tile list, which is that of axis 0.
    pub fn num_tiles(&self) -> usize {
        self.tiles().len()
    }

    /// The type of the whole array.
    pub fn aval(&self) -> &TensorType {
        self.0.ty().whole()
    }

    /// The type of one shard.
    pub fn tile_aval(&self) -> &TensorType {
        self.0.ty().shard()
    }

    /// The shape of the whole array.
    pub fn shape(&self) -> &[usize] {
        self.aval().shape()
    }

    /// The shape of one shard.
    pub fn tile_shape(&self) -> &[usize] {
        self.tile_aval().shape()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.aval().dtype()
    }

    /// The number of axes of the whole array.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements in the whole array.
    pub fn size(&self) -> usize {
        self.aval().size()
    }

    /// Transfers the array to the host. Fails if it is traced.
    #[track_caller]
    pub fn to_tensor(&self) -> Result<Tensor> {
        self.device().call("read", |call| call.read(&self.0))
    }

    /// Transfers the array to the host. Fails if it is traced, or if `T` is not its dtype.
    #[track_caller]
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        self.device().call("read", |call| call.read(&self.0)?.to_ndarray())
    }

    /// A view, with keys from `ndarray`'s `s!` macro: `x.slice(s![1..3;2, 5, 3..8])`.
    ///
    /// The first key selects shards, with any step; an integer there keeps the axis. Ranges are cut
    /// to fit. Fails if an index is out of range, if there are too many keys, or unless the other
    /// keys have step 1 and leave each shard contiguous.
    #[track_caller]
    pub fn slice(&self, keys: impl AsRef<[SliceInfoElem]>) -> Result<Self> {
        self.view("slice", |ty| View::slice(ty, keys.as_ref()))
    }

    /// A view in another shape. Fails unless axis 0 stays the number of tiles, or is -1.
    #[track_caller]
    pub fn reshape(&self, shape: impl IntoIterator<Item: Integer>) -> Result<Self> {
        self.view("reshape", |ty| View::reshape(ty, &lengths(shape)))
    }

    /// A view with each shard in another shape, in which one length may be -1.
    ///
    /// Fails if the number of elements differs.
    #[track_caller]
    pub fn tile_reshape(&self, shape: impl IntoIterator<Item: Integer>) -> Result<Self> {
        self.view("tile_reshape", |ty| View::tile_reshape(ty, &lengths(shape)))
    }

    /// A view without the axes of length 1. Axis 0 always stays.
    #[track_caller]
    pub fn squeeze(&self) -> Result<Self> {
        self.view("squeeze", |ty| Ok(View::squeeze(ty)))
    }

    /// Joins arrays along axis 0, tile lists too. Nothing moves.
    ///
    /// Fails if there are none, or if their shards differ in shape or dtype.
    #[track_caller]
    pub fn concatenate<'a>(arrays: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let values: Vec<_> = arrays.into_iter().map(|array| &array.0).collect();
        let Some(first) = values.first() else {
            let error = error!(Argument, "there are no arrays"; "give at least one");
            return Err(error.during("concatenate", &SourceLine::caller()));
        };
        first.device().call("concatenate", |call| call.view(View::Concatenate, &values)).map(Self)
    }

    #[track_caller]
    fn view(&self, name: &str, view: impl FnOnce(&ValueType) -> Result<View>) -> Result<Self> {
        self.device().call(name, |call| call.view(view(self.0.ty())?, &[&self.0])).map(Self)
    }
}

/// Takes enough to break the limit on axes, and no more.
fn lengths(shape: impl IntoIterator<Item: Integer>) -> Vec<i128> {
    shape.into_iter().take(2 * tilery_tensor::MAX_RANK).map(Integer::widen).collect()
}

/// Prints the type, the tiles and abbreviated values. Nothing is charged.
impl fmt::Debug for TileShardedArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for TileShardedArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}
