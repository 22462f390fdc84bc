//! The global array: a value, and the form in which it is seen.

use std::fmt;
use std::sync::Arc;

use ndarray::ArrayD;
use tilery_ir::ValueType;
use tilery_ir::global::{Destination, Form, GlobalOp, Layout, LazyView, ShardingHints};
use tilery_runtime::{Device, Placeholder, TileShardedArray, Value, library};
use tilery_tensor::{DType, Element, Number, Result, Tensor, TensorType, ensure};

use crate::lower::{Primitives, emit};

/// An ordinary array, whose blocks lie on tiles as a [`Layout`] or the planner says.
///
/// Slices, transposes and reshapes are lazy: nothing moves until an op or a put needs the elements.
/// Every other op runs on the tiles, and fails if the planner finds no way to fit it.
///
/// The arithmetic operators are [`map`](Self::map): they promote no dtype, and return a `Result`.
/// Methods that are named after NumPy's ufuncs, such as [`exp`](Self::exp) and
/// [`maximum`](Self::maximum), promote as NumPy does.
#[derive(Clone)]
pub struct GlobalArray {
    /// A global value, host data, or a scalar that every tile knows.
    pub(crate) value: Value,
    pub(crate) form: Arc<Form>,
}

#[doc(hidden)]
impl GlobalArray {
    /// The array in blocks of its own, so that a loop doesn't move a view of it on every trip.
    pub fn settled(&self) -> Result<Self> {
        self.placed()
    }

    /// The same array, whose layout no longer binds the planner as a user's would.
    pub fn released(&self) -> Result<Self> {
        Self::bind(&self.value, Form { hints: ShardingHints::default(), ..Form::clone(&self.form) })
    }

    /// Any value as a global array, where it is. A tile array's rows are its blocks.
    pub fn of(value: Value) -> Self {
        let form = match (value.ty().form(), value.ty().tiles()) {
            (Some(form), _) => form.clone(),
            (None, None) => Form::unplaced(value.ty().clone()).into(),
            (None, Some(_)) => {
                return Self::of_rows(value).expect("the tile array has passed the same checks");
            }
        };
        Self { value, form }
    }

    pub fn as_value(&self) -> &Value {
        &self.value
    }

    pub fn into_value(self) -> Value {
        self.value
    }

    /// Whether it stands for a plain number.
    pub fn is_weak(&self) -> bool {
        self.form.is_weak
    }

    /// The same data, as a plain number or as an array. Only 0-d arrays are ever weak.
    pub fn with_weakness(&self, is_weak: bool) -> Result<Self> {
        match self.is_everywhere() {
            _ if is_weak == self.is_weak() => Ok(self.clone()),
            true => self.placed()?.with_weakness(is_weak),
            false => Self::bind(&self.value, Form { is_weak, ..Form::clone(&self.form) }),
        }
    }

    /// The elements for printing, at no charge. Fails if there are too many for that to be quick.
    pub fn preview(&self) -> Result<Tensor> {
        const MOST: usize = 1 << 24;
        ensure!(self.size() <= MOST, HostMemory, "{} is too large to print", self.aval());
        self.peek()
    }
}

impl GlobalArray {
    fn of_rows(rows: Value) -> Result<Self> {
        let (whole, tiles) = (rows.ty().whole(), rows.ty().require_tiles()?);
        if tiles.is_empty() {
            return Ok(Self::of(Value::host(rows.device(), Tensor::zeros(whole.clone())?)));
        }
        let layout = Layout::rows(tiles, whole.ndim())?;
        let hints = ShardingHints::given(&layout);
        Self::bind(&rows, Form::placed(rows.ty().clone(), whole.shape(), layout, hints))
    }

    /// The data of `value`, seen in `form`. It costs nothing.
    pub(crate) fn bind(value: &Value, form: Form) -> Result<Self> {
        Ok(Self::of(value.reinterpreted(GlobalOp::Bind, ValueType::global(form.into())?)))
    }

    pub(crate) fn on_tiles(
        blocks: &TileShardedArray,
        shape: &[usize],
        layout: Layout,
        hints: ShardingHints,
    ) -> Result<Self> {
        let blocks = blocks.as_value();
        Self::bind(blocks, Form::placed(blocks.ty().clone(), shape, layout, hints))
    }

    pub(crate) fn padded_with(&self, padding: Option<Number>) -> Result<Self> {
        Self::bind(&self.value, Form { padding, ..Form::clone(&self.form) })
    }

    pub(crate) fn viewed(&self, view: LazyView) -> Result<Self> {
        TensorType::new(self.dtype(), &view.shape)?;
        let mut views = self.form.views.clone();
        views.push(view.clone());
        if views == self.form.views {
            return Ok(self.clone());
        }
        if self.is_everywhere() {
            return self.placed()?.viewed(view);
        }
        let form = Form { views, is_weak: false, ..Form::clone(&self.form) };
        Ok(Self::of(
            self.value.reinterpreted(GlobalOp::View(view), ValueType::global(form.into())?),
        ))
    }

    /// Whether it is a scalar that every tile knows, such as a loop index.
    pub(crate) fn is_everywhere(&self) -> bool {
        self.value.ty().is_everywhere()
    }

    /// The device that made it.
    pub fn device(&self) -> &Device {
        self.value.device()
    }

    /// Its dtype and shape.
    pub fn aval(&self) -> &TensorType {
        self.value.ty().whole()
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
        let hints = &self.form.hints;
        let kept = |it: Layout| {
            if hints.given {
                Some(it)
            } else {
                it.without_copies(hints.chip_axes.unwrap_or(0)).ok()
            }
        };
        self.form
            .inherited_layout()
            .and_then(kept)
            .or_else(|| Some(self.plan_copy().ok()?.layout().clone()))
    }

    /// The blocks, padded with zeros, in the row-major order of the mesh.
    ///
    /// A lazy view is exchanged into blocks of its own, and host data is placed by the planner.
    #[track_caller]
    pub fn shards(&self) -> Result<TileShardedArray> {
        library("shards", || {
            let mut blocks = emit(self.device(), GlobalOp::Blocks, &[&self.placed()?])?;
            Ok(TileShardedArray::from_value(blocks.remove(0)))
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
            ensure!(blocks.tiles() == layout.mesh().require_tiles()?, Tiles,
                "the shards are on tiles {}, but the mesh is on {}", blocks.tiles(), layout.tiles();
                "move them with tile_put_sharded, or make the mesh from their tiles");
            let block = TensorType::new(ty.dtype(), layout.block_shape(ty.shape()))?;
            ensure!(*blocks.tile_aval() == block, Shape,
                "the shards are {}, but {ty} in this layout has blocks of {block}",
                blocks.tile_aval();
                "an axis of length n in p parts has blocks of ceil(n / p)");
            let hints = ShardingHints::given(&layout);
            Self::on_tiles(blocks, ty.shape(), layout, hints)
        })
    }

    /// The same array in another layout, by one exchange. What is computed from it keeps to that.
    ///
    /// Fails if the layout has more entries than the array has axes, or if a tile is out of memory.
    #[track_caller]
    pub fn reshard(&self, layout: &Layout) -> Result<Self> {
        library("reshard", || self.sent_to(Destination::Given(layout.of_rank(self.ndim())?)))
    }

    /// An argument of `compile` that stands for an array in `layout`, so that any size can be
    /// estimated with no data. Fails as [`reshard`](Self::reshard) does.
    #[track_caller]
    pub fn placeholder(
        device: &Device,
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: &Layout,
    ) -> Result<Placeholder<Self>> {
        Self::type_in(device, TensorType::new(dtype, shape)?, layout).map(Placeholder::of)
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn type_in(device: &Device, ty: TensorType, layout: &Layout) -> Result<ValueType> {
        device.call("shard", |call| {
            let op = GlobalOp::Reshard(Destination::Given(layout.of_rank(ty.ndim())?));
            Ok(call.planned(op, vec![ValueType::host(ty)], &Primitives)?.results[0]
                .without_padding())
        })
    }

    /// On tiles, and not a view.
    pub(crate) fn placed(&self) -> Result<Self> {
        match self.form.is_placed() {
            true => Ok(self.clone()),
            false => self.sent_to(Destination::Nearest),
        }
    }

    pub(crate) fn sent_to(&self, destination: Destination) -> Result<Self> {
        self.apply(GlobalOp::Reshard(destination), &[])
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

    /// Like [`to_ndarray`](Self::to_ndarray) for a fixed rank, as in
    /// `let a: Array2<f32> = x.to_array()?`. Fails if the rank is another.
    #[track_caller]
    pub fn to_array<T: Element, D: ndarray::Dimension>(&self) -> Result<ndarray::Array<T, D>> {
        library("read", || {
            let rank = D::NDIM.unwrap_or(self.ndim());
            ensure!(rank == self.ndim(), Shape, "{} doesn't have {rank} axes", self.aval();
                "reshape it first, or read it with to_ndarray");
            Ok(self.read()?.to_ndarray()?.into_dimensionality().expect("the rank was checked"))
        })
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
