//! The global array: what is stored, and how it is seen.

use std::fmt;

use ndarray::ArrayD;
use tilery_ir::Tiles;
use tilery_runtime::{Device, TileShardedArray, Value, library};
use tilery_tensor::{DType, Element, Number, Result, Tensor, TensorType, ensure};

use crate::Layout;
use crate::view::{View, Views};

/// An ordinary array, whose blocks lie on tiles as a [`Layout`] or the planner says.
///
/// Slices, transposes and reshapes are lazy: nothing moves until an op or a put needs the elements.
/// Every other op runs on the tiles, and fails if the planner finds no way to fit it. The
/// arithmetic operators are [`map`](Self::map), and return its `Result`.
#[derive(Clone)]
pub struct GlobalArray {
    /// Host data in the stored shape, or one block on each tile in any shape of the right size.
    pub(crate) value: Value,
    pub(crate) form: Form,
}

/// All that there is to a global array but its data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    pub(crate) ty: TensorType,
    pub(crate) views: Views,
    /// Of the stored array. There is none on the host.
    pub(crate) layout: Option<Layout>,
    /// What the blocks hold beyond the ends of the array, if that is known.
    pub(crate) padding: Option<Number>,
    pub(crate) wishes: Wishes,
}

/// What the user has said about where an array, and all that is computed from it, should be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Wishes {
    /// The tiles that the planner tries before the whole device.
    pub home: Option<Tiles>,
    /// Whether the layout is the user's, and so is kept as long as it fits.
    pub given: bool,
}

impl Wishes {
    pub fn given(layout: &Layout) -> Self {
        Self { home: Some(Tiles::union([layout.tiles()])), given: true }
    }
}

impl GlobalArray {
    pub(crate) fn on_host(value: Value) -> Self {
        let ty = value.ty().whole().clone();
        let (views, wishes) = (Views::none(ty.shape()), Wishes::default());
        Self { value, form: Form { ty, views, layout: None, padding: None, wishes } }
    }

    pub(crate) fn on_tiles(
        blocks: &TileShardedArray,
        shape: &[usize],
        layout: Layout,
        wishes: Wishes,
    ) -> Result<Self> {
        let (ty, views) = (TensorType::new(blocks.dtype(), shape)?, Views::none(shape));
        let form = Form { ty, views, layout: Some(layout), padding: None, wishes };
        Ok(Self { value: blocks.as_value().clone(), form })
    }

    pub(crate) fn padded_with(mut self, padding: Number) -> Self {
        self.form.padding = Some(padding);
        self
    }

    pub(crate) fn viewed(&self, view: View) -> Result<Self> {
        let mut array = self.clone();
        array.form.ty = TensorType::new(self.dtype(), &view.shape)?;
        array.form.views.push(view);
        Ok(array)
    }

    /// The stored value, with its blocks in their own shape.
    pub(crate) fn stored(&self) -> Result<Value> {
        let block = self.form.layout.as_ref().map(|it| it.block_shape(&self.form.views.stored));
        match block {
            Some(block) if block != self.value.ty().shard().shape() => {
                let blocks = TileShardedArray::from_value(self.value.clone());
                Ok(blocks.tile_reshape(block)?.as_value().clone())
            }
            _ => Ok(self.value.clone()),
        }
    }

    /// The layout that follows from where the elements are stored, if one does.
    pub(crate) fn inherited_layout(&self) -> Option<Layout> {
        self.form.views.follow(self.form.layout.as_ref()?)
    }

    /// The device that made it.
    pub fn device(&self) -> &Device {
        self.value.device()
    }

    /// Its dtype and shape.
    pub fn aval(&self) -> &TensorType {
        &self.form.ty
    }

    /// The length of each axis. Padding is never counted.
    pub fn shape(&self) -> &[usize] {
        self.aval().shape()
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.aval().ndim()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.aval().size()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.aval().dtype()
    }

    /// The layout of [`shards`](Self::shards), or `None` for host data that has no place yet.
    ///
    /// For a lazy view, it is the one that the view would be given.
    pub fn layout(&self) -> Option<Layout> {
        self.form.layout.as_ref()?;
        self.inherited_layout().or_else(|| Some(self.plan_copy().ok()?.layout().clone()))
    }

    /// The blocks, padded with zeros, in the row-major order of the mesh.
    ///
    /// A lazy view is exchanged into blocks of its own, and host data is placed by the planner.
    #[track_caller]
    pub fn shards(&self) -> Result<TileShardedArray> {
        library("shards", || {
            let array = self.placed()?;
            let layout = array.form.layout.as_ref().expect("it is placed");
            array.blocks(layout, Some(Number::Int(0)))
        })
    }

    /// The free inverse of [`shards`](Self::shards). Whatever the padding holds is ignored.
    ///
    /// Copies of a block must be equal. Fails unless `blocks` is on the tiles of the mesh and has
    /// the layout's [`block_shape`](Layout::block_shape).
    #[track_caller]
    pub fn from_shards(
        blocks: &TileShardedArray,
        layout: &Layout,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        library("from_shards", || {
            let ty = TensorType::new(blocks.dtype(), shape)?;
            let layout = layout.of_rank(ty.ndim())?;
            ensure!(blocks.tiles() == layout.tiles(), Tiles,
                "the shards are on tiles {}, but the mesh is on {}", blocks.tiles(), layout.tiles();
                "move them with tile_put_sharded, or make the mesh from their tiles");
            let block = TensorType::new(ty.dtype(), layout.block_shape(ty.shape()))?;
            ensure!(*blocks.tile_aval() == block, Shape,
                "the shards are {}, but {ty} in this layout has blocks of {block}",
                blocks.tile_aval();
                "an axis of length n in p parts has blocks of ceil(n / p)");
            let wishes = Wishes::given(&layout);
            Self::on_tiles(blocks, ty.shape(), layout, wishes)
        })
    }

    /// The same array in another layout, by one exchange. What is computed from it keeps to that.
    ///
    /// Fails if the layout has more entries than the array has axes, or if a tile is out of memory.
    #[track_caller]
    pub fn reshard(&self, layout: &Layout) -> Result<Self> {
        library("reshard", || self.moved(layout.of_rank(self.ndim())?, Wishes::given(layout)))
    }

    /// On tiles, and not a view.
    pub(crate) fn placed(&self) -> Result<Self> {
        match self.inherited_layout() {
            Some(_) if self.form.views.is_empty() => Ok(self.clone()),
            Some(layout) => self.moved(layout, self.form.wishes.clone()),
            None => self.plan_copy()?.copy(self),
        }
    }

    pub(crate) fn moved(&self, layout: Layout, wishes: Wishes) -> Result<Self> {
        let zero = Number::Int(0);
        let blocks = self.blocks(&layout, Some(zero))?;
        Ok(Self::on_tiles(&blocks, self.shape(), layout, wishes)?.padded_with(zero))
    }

    /// Transfers the array to the host: one copy of each element, and no padding. Fails if it is
    /// traced.
    #[track_caller]
    pub fn to_tensor(&self) -> Result<Tensor> {
        library("read", || self.read())
    }

    /// Like [`to_tensor`](Self::to_tensor), and fails if `T` is not its dtype.
    #[track_caller]
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        library("read", || self.read()?.to_ndarray())
    }

    /// The elements for printing, at no charge. Fails if there are too many for that to be quick.
    #[doc(hidden)]
    pub fn preview(&self) -> Result<Tensor> {
        const MOST: usize = 1 << 24;
        ensure!(self.size() <= MOST, HostMemory, "{} is too large to print", self.aval());
        self.peek()
    }
}

/// Prints the type, the layout and abbreviated values. Nothing is charged.
impl fmt::Debug for GlobalArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.layout() {
            Some(layout) => write!(f, "{} as {layout}", self.aval())?,
            None => write!(f, "{} on the host", self.aval())?,
        }
        match self.preview() {
            Ok(data) => write!(f, "\n{data}"),
            Err(_) if self.value.is_traced() => write!(f, " (traced)"),
            Err(_) => Ok(()),
        }
    }
}

impl fmt::Display for GlobalArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}
