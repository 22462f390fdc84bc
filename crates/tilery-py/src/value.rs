//! Values, which an in-place op can use up, and their types.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyTuple};
use tilery_global::GlobalArray;
use tilery_ir::global::Form;
use tilery_ir::{IntoTiles, Place, ValueType};
use tilery_runtime::{Call, TileShardedArray};
use tilery_tensor::{Number, Result, error};

use crate::boundary::{call, detached, library_call, raise};
use crate::device::Device;
use crate::lists::Integers;
use crate::mesh::GivenLayout;
use crate::ownership::{InCall, Moment};
use crate::tensor::{Tensor, tensor_type};

/// A plain Python number.
#[derive(Clone, Copy)]
pub struct Plain(pub Number);

impl<'py> FromPyObject<'_, 'py> for Plain {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(match () {
            () if object.is_instance_of::<PyBool>() => Number::Bool(object.extract()?),
            () if object.is_instance_of::<PyFloat>() => Number::Float(object.extract()?),
            () => object
                .extract()
                .map(Number::Int)
                .or_else(|_| object.extract().map(Number::Float))?,
        }))
    }
}

/// A dtype, a shape and a place.
#[pyclass(frozen, eq, hash, module = "tilery._native")]
#[derive(PartialEq, Eq, Hash)]
pub struct Type(pub ValueType);

#[pymethods]
impl Type {
    #[new]
    fn new(dtype: &str, shape: Vec<usize>, tiles: Option<Integers>) -> PyResult<Self> {
        let placed = |whole| match tiles {
            Some(tiles) => ValueType::split(&whole, tiles.tiles()?),
            None => Ok(ValueType::host(whole)),
        };
        tensor_type(dtype, &shape).and_then(placed).map(Self).map_err(raise)
    }

    /// That of a plain number, as a program's argument.
    #[staticmethod]
    fn of_number(dtype: &str) -> PyResult<Self> {
        let weak = |ty| Form { is_weak: true, ..Form::unplaced(ValueType::host(ty)) };
        tensor_type(dtype, &[])
            .and_then(|ty| ValueType::global(weak(ty).into()))
            .map(Self)
            .map_err(raise)
    }

    /// Whether an argument of another type can be moved or read to stand in for one of this.
    fn takes(&self, argument: &Value) -> bool {
        self.0.form().is_some() || (*self.0.place() == Place::Host && argument.ty.form().is_some())
    }

    /// That of a global array of this dtype and shape.
    fn in_layout(&self, py: Python<'_>, device: &Device, layout: GivenLayout) -> PyResult<Self> {
        let ty = self.0.whole().clone();
        library_call(py, "TensorType", || {
            GlobalArray::type_in(&device.0, ty, &layout.layout()?).map(Self)
        })
    }

    /// What a jitted function is compiled once for. An array that the planner placed is moved to
    /// where the first one lay, so it doesn't matter which tiles it is on.
    #[getter]
    fn jit_key(&self) -> PyResult<Self> {
        let is_movable = |form: &&Arc<Form>| form.is_placed() && form.hints.is_movable();
        let Some(form) = self.0.form().filter(is_movable) else { return Ok(Self(self.0.clone())) };
        let key = || {
            let tiles = (0..form.carrier.shard_count()).into_tiles()?;
            let layout = form.layout.as_ref().map(|it| it.on(tiles.clone()));
            let carrier = ValueType::sharded(form.carrier.shard().clone(), tiles)?;
            ValueType::global(Form { layout, carrier, ..Form::clone(form) }.into())
        };
        key().map(Self).map_err(raise)
    }

    /// Without the place.
    #[getter]
    fn whole(&self) -> Self {
        Self(ValueType::host(self.0.whole().clone()))
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().numpy_name()
    }

    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.0.whole().shape().to_vec()
    }

    #[getter]
    fn tiles(&self) -> Option<Vec<usize>> {
        self.0.tiles().map(|tiles| tiles.to_vec())
    }

    #[getter]
    fn tiles_text(&self) -> Option<String> {
        self.0.tiles().map(|tiles| tiles.to_string())
    }
}

/// The outer `Arc` lends the handle to a call without making it a second live array.
pub type Handle = Arc<tilery_runtime::Value>;

#[pyclass(frozen, module = "tilery._native")]
pub struct Value {
    ty: ValueType,
    made: Moment,
    /// Or else the call that it was given up to.
    handle: Mutex<Result<Handle, String>>,
}

impl From<tilery_runtime::Value> for Value {
    fn from(value: tilery_runtime::Value) -> Self {
        Self {
            ty: value.ty().clone(),
            made: Moment::now(),
            handle: Mutex::new(Ok(Arc::new(value))),
        }
    }
}

impl Value {
    pub fn handle(&self) -> Result<Handle> {
        self.lock().clone().map_err(|taker| {
            error!(Argument, "{} was given up to {taker}, and can't be used again", self.ty;
                "use that call's result, or leave out inplace or donate_argnums")
        })
    }

    /// Another live array with the same shards.
    pub fn share(&self) -> Result<tilery_runtime::Value> {
        self.handle().map(|handle| (*handle).clone())
    }

    /// Like [`share`](Self::share), and fails unless the value is on tiles.
    pub fn tile_array(&self) -> Result<TileShardedArray> {
        self.ty.require_tiles()?;
        self.share().map(TileShardedArray::from_value)
    }

    /// Like [`share`](Self::share), seen as a global array.
    pub fn array(&self) -> Result<GlobalArray> {
        self.share().map(GlobalArray::of)
    }

    /// Runs `work` as one call from the user's line.
    pub fn make(
        py: Python<'_>,
        operation: &str,
        work: impl FnOnce() -> Result<GlobalArray> + Send,
    ) -> PyResult<Self> {
        library_call(py, operation, || work().map(|array| array.into_value().into()))
    }

    pub fn ty(&self) -> &ValueType {
        &self.ty
    }

    /// The handle itself if it may be overwritten, and otherwise a second live array.
    pub fn lend(&self, may_overwrite: bool) -> Result<Handle> {
        if may_overwrite && self.made.is_local() {
            self.handle()
        } else {
            self.share().map(Arc::new)
        }
    }

    /// Uses the value up, unless the running body or jitted function only closes over it.
    pub fn give_up(&self, call: &Call) {
        if self.ty.carrier().tiles().is_some() && self.made.is_local() {
            let _dropped_after_unlocking =
                std::mem::replace(&mut *self.lock(), Err(call.to_string()));
        }
    }

    /// What `work` makes of the array, which it may overwrite. This is used up unless that fails.
    pub fn change(
        &self,
        taker: &str,
        work: impl FnOnce(&mut GlobalArray) -> Result<()>,
    ) -> Result<Self> {
        let mut array = self.array()?;
        *self.lock() = Err(taker.into());
        match work(&mut array) {
            Ok(()) => Ok(array.into_value().into()),
            Err(error) => {
                *self.lock() = Ok(Arc::new(array.into_value()));
                Err(error)
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Result<Handle, String>> {
        self.handle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn shared(values: &[Py<Value>]) -> Result<Vec<tilery_runtime::Value>> {
    values.iter().map(|value| value.get().share()).collect()
}

pub fn wrapped(values: Vec<tilery_runtime::Value>) -> Vec<Value> {
    values.into_iter().map(Value::from).collect()
}

#[pymethods]
impl Value {
    #[staticmethod]
    fn host(device: &Device, data: &Tensor) -> Self {
        tilery_runtime::Value::host(&device.0, data.0.clone()).into()
    }

    /// A plain number, as a program's argument.
    #[staticmethod]
    fn number(device: &Device, data: &Tensor) -> PyResult<Self> {
        let array = GlobalArray::of(tilery_runtime::Value::host(&device.0, data.0.clone()));
        Ok(array.with_weakness(true).map_err(raise)?.into_value().into())
    }

    #[staticmethod]
    fn scalar(
        py: Python<'_>,
        device: &Device,
        operation: &str,
        number: Plain,
        dtype: &str,
    ) -> PyResult<Self> {
        let scalar = call(py, &device.0, operation, |_| number.0.to_tensor(dtype.parse()?))?;
        Ok(tilery_runtime::Value::everywhere(&device.0, scalar).into())
    }

    #[getter]
    fn r#type(&self) -> Type {
        Type(self.ty.clone())
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.ty.whole().shape())
    }

    /// Its type as a program's argument.
    #[getter]
    fn argument_type(&self) -> Type {
        Type(self.ty.without_padding())
    }

    /// Whether the running loop body, branch or jitted function made it.
    #[getter]
    fn is_local(&self) -> bool {
        let _in_call = InCall::begin();
        self.made.is_local()
    }

    #[getter]
    fn is_weak(&self) -> bool {
        self.ty.is_weak()
    }

    #[getter]
    fn place(&self) -> &'static str {
        match self.ty.place() {
            Place::Host => "host",
            Place::Everywhere => "everywhere",
            Place::Tiles(_) => "tiles",
            Place::Global(_) => "global",
        }
    }

    #[getter]
    fn state(&self) -> &'static str {
        self.handle()
            .map_or("given up", |handle| if handle.is_traced() { "traced" } else { "live" })
    }

    fn alias(&self, py: Python<'_>, device: &Device, operation: &str) -> PyResult<Self> {
        call(py, &device.0, operation, |_| self.share().map(Self::from))
    }

    fn read(&self, py: Python<'_>, device: &Device) -> PyResult<Tensor> {
        call(py, &device.0, "read", |call| call.read(&*self.handle()?).map(Tensor))
    }

    fn peek(&self, py: Python<'_>) -> PyResult<Tensor> {
        detached(py, || self.handle()?.preview().map(Tensor))
    }
}
