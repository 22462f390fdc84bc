//! Global arrays.

use std::collections::BTreeMap;

use pyo3::prelude::*;
use tilery_global::nn::{self, Sliding};
use tilery_global::{AnyTerm, AsGlobal, GlobalArray, einsum, shard, visualize};
use tilery_ir::ValueType;
use tilery_ir::op::{Op, Padding};
use tilery_runtime::{HostArray, Purpose, Sendable};
use tilery_tensor::{Result, error};

use crate::boundary::library_call;
use crate::device::Device;
use crate::map::{Given, params};
use crate::mesh::{GivenLayout, Mesh};
use crate::movement::{Key, slice_keys};
use crate::tensor::Tensor;
use crate::value::{Plain, Type, Value};

/// All that there is to a global array but its data. `jit` keys its programs on it.
#[pyclass(frozen, eq, hash, module = "tilery._native")]
#[derive(PartialEq, Eq, Hash)]
pub struct Form(pub tilery_global::Form);

/// The value is kept as Python's, so that a program can use it up.
#[pyclass(frozen, module = "tilery._native")]
pub struct Global {
    value: Py<Value>,
    form: tilery_global::Form,
}

#[derive(FromPyObject)]
enum GivenPurpose {
    Named(String),
    Like(Py<Form>),
}

#[derive(FromPyObject)]
enum Term {
    Array(Py<Global>),
    Index(Py<Value>),
    Number(Plain),
}

#[derive(FromPyObject)]
enum GivenPadding {
    Named(String),
    Explicit(Vec<(isize, isize)>),
}

/// The stride, the padding and the dilation.
#[derive(FromPyObject)]
struct GivenSliding(Option<Vec<usize>>, GivenPadding, Vec<usize>);

impl GivenSliding {
    fn sliding(self) -> Result<Sliding> {
        let padding = match self.1 {
            GivenPadding::Explicit(amounts) => Padding::Explicit(amounts),
            GivenPadding::Named(name) => match &*name.to_lowercase() {
                "valid" => Padding::Valid,
                "same" => Padding::Same,
                "same_lower" => Padding::SameLower,
                _ => {
                    return Err(error!(Argument, "there is no padding {name:?}";
                        "choose \"valid\", \"same\" or \"same_lower\", or give the amounts"));
                }
            },
        };
        Ok(self
            .0
            .into_iter()
            .fold(Sliding::new().padding(padding).dilation(self.2), Sliding::stride))
    }
}

impl Global {
    pub fn array(&self) -> Result<GlobalArray> {
        Ok(GlobalArray::from_parts(self.value.get().share()?, self.form.clone()))
    }

    /// Runs `work` as one call from the user's line.
    pub fn make(
        py: Python<'_>,
        operation: &str,
        work: impl FnOnce() -> Result<GlobalArray> + Send,
    ) -> PyResult<Self> {
        let array = library_call(py, operation, work)?;
        let value = Py::new(py, Value::from(array.as_value().clone()))?;
        Ok(Self { value, form: array.form().clone() })
    }

    fn derive(
        &self,
        py: Python<'_>,
        operation: &str,
        work: impl FnOnce(&GlobalArray) -> Result<GlobalArray> + Send,
    ) -> PyResult<Self> {
        Self::make(py, operation, || work(&self.array()?))
    }
}

fn arrays(all: &[Py<Global>]) -> Result<Vec<GlobalArray>> {
    all.iter().map(|array| array.get().array()).collect()
}

#[pymethods]
impl Global {
    /// With no form, the value is host data or a tile array, and is seen as it is.
    #[new]
    fn new(py: Python<'_>, value: Py<Value>, form: Option<&Form>) -> PyResult<Self> {
        if let Some(Form(form)) = form {
            return Ok(Self { value, form: form.clone() });
        }
        Self::make(py, "array", || match value.get().share()? {
            data if data.ty().tiles().is_none() => Ok(HostArray::from_value(data).array()),
            _ => Ok(value.get().tile_array()?.array()),
        })
    }

    #[getter]
    fn r#type(&self) -> Type {
        Type(ValueType::host(self.form.aval().clone()))
    }

    /// Host data has no form, so that it shares a program with NumPy's arrays.
    fn parts(&self, py: Python<'_>, purpose: GivenPurpose) -> PyResult<(Py<Value>, Option<Form>)> {
        let purpose = match &purpose {
            GivenPurpose::Like(model) => Purpose::Like(&model.get().0),
            GivenPurpose::Named(name) if name == "carry" => Purpose::Carry,
            GivenPurpose::Named(name) if name == "read" => Purpose::Read,
            GivenPurpose::Named(_) => Purpose::Keep,
        };
        let kept = self.form.clone().without_padding();
        let (value, form) = match purpose {
            Purpose::Keep => (self.value.clone_ref(py), kept),
            Purpose::Like(model) if model.downcast_ref() == Some(&kept) => {
                (self.value.clone_ref(py), kept)
            }
            _ => {
                let (value, form) =
                    library_call(py, "reshard", || self.array()?.into_parts(purpose))?;
                (Py::new(py, Value::from(value))?, form)
            }
        };
        Ok((value, (!form.is_host_data()).then_some(Form(form))))
    }

    fn to_value(&self, py: Python<'_>) -> PyResult<Value> {
        library_call(py, "reshard", || self.array()?.to_value().map(Value::from))
    }

    fn read(&self, py: Python<'_>) -> PyResult<Tensor> {
        library_call(py, "read", || self.array()?.to_tensor().map(Tensor))
    }

    fn peek(&self, py: Python<'_>) -> PyResult<Tensor> {
        library_call(py, "read", || self.array()?.preview().map(Tensor))
    }

    fn layout(&self, py: Python<'_>) -> PyResult<Option<(Mesh, Vec<Vec<String>>)>> {
        let owned = |names: Vec<&str>| names.into_iter().map(String::from).collect();
        let layout = library_call(py, "layout", || Ok(self.array()?.layout()))?;
        Ok(layout.map(|it| (Mesh(it.mesh().clone()), it.spec().into_iter().map(owned).collect())))
    }

    /// As text, and as HTML.
    fn picture(&self, py: Python<'_>) -> PyResult<(String, String)> {
        let picture = library_call(py, "visualize", || Ok(visualize(&self.array()?)))?;
        Ok((picture.to_string(), picture.to_html()))
    }

    fn shards(&self, py: Python<'_>) -> PyResult<Value> {
        library_call(py, "shards", || Ok(self.array()?.shards()?.as_value().clone().into()))
    }

    fn shard(
        &self,
        py: Python<'_>,
        operation: &str,
        layout: Option<GivenLayout>,
    ) -> PyResult<Self> {
        self.derive(py, operation, |x| match layout.map(|it| it.layout()).transpose()? {
            Some(layout) if operation == "reshard" => x.reshard(&layout),
            layout => shard(x.device(), x, layout.as_ref()),
        })
    }

    fn slice(&self, py: Python<'_>, keys: Vec<Option<Key>>) -> PyResult<Self> {
        self.derive(py, "indexing", |x| x.slice(slice_keys(keys)))
    }

    fn transpose(&self, py: Python<'_>, axes: Vec<isize>) -> PyResult<Self> {
        self.derive(py, "transpose", |x| x.transpose(axes))
    }

    fn reshape(&self, py: Python<'_>, shape: Vec<i128>) -> PyResult<Self> {
        self.derive(py, "reshape", |x| x.reshape(shape))
    }

    fn broadcast_to(&self, py: Python<'_>, shape: Vec<usize>) -> PyResult<Self> {
        self.derive(py, "broadcast_to", |x| x.broadcast_to(shape))
    }

    fn diag(&self, py: Python<'_>, k: isize) -> PyResult<Self> {
        self.derive(py, "diag", |x| x.diag(k))
    }

    fn pad(&self, py: Python<'_>, widths: Vec<(usize, usize)>, value: Plain) -> PyResult<Self> {
        self.derive(py, "pad", |x| x.pad(widths, value.0))
    }

    fn reduce(&self, py: Python<'_>, name: &str, axes: Vec<isize>, ddof: usize) -> PyResult<Self> {
        self.derive(py, name, |x| match name {
            "sum" => x.sum(axes),
            "prod" => x.prod(axes),
            "min" => x.min(axes),
            "max" => x.max(axes),
            "all" => x.all(axes),
            "any" => x.any(axes),
            "mean" => x.mean(axes),
            "var" => x.var(axes, ddof),
            _ => x.std(axes, ddof),
        })
    }

    fn along(&self, py: Python<'_>, name: &str, axis: isize) -> PyResult<Self> {
        self.derive(py, name, |x| match name {
            "argmax" => x.argmax(axis),
            "argmin" => x.argmin(axis),
            "cumsum" => x.cumsum(axis),
            "cumprod" => x.cumprod(axis),
            "sort" => x.sort(axis),
            _ => x.argsort(axis),
        })
    }

    fn take(&self, py: Python<'_>, indices: &Self, axis: isize) -> PyResult<Self> {
        self.derive(py, "take", |x| x.take(&indices.array()?, axis))
    }

    fn matmul(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        self.derive(py, "matmul", |x| x.matmul(&other.array()?))
    }

    fn conv(
        &self,
        py: Python<'_>,
        filters: &Self,
        sliding: GivenSliding,
        groups: usize,
    ) -> PyResult<Self> {
        self.derive(py, "conv", |x| nn::conv(x, &filters.array()?, &sliding.sliding()?, groups))
    }

    fn max_pool(
        &self,
        py: Python<'_>,
        window: Vec<usize>,
        sliding: GivenSliding,
    ) -> PyResult<Self> {
        self.derive(py, "max_pool", |x| nn::max_pool(x, window, &sliding.sliding()?))
    }

    fn avg_pool(
        &self,
        py: Python<'_>,
        window: Vec<usize>,
        sliding: GivenSliding,
        count_padding: bool,
    ) -> PyResult<Self> {
        self.derive(py, "avg_pool", |x| nn::avg_pool(x, window, &sliding.sliding()?, count_padding))
    }

    #[staticmethod]
    fn from_shards(
        py: Python<'_>,
        blocks: &Value,
        layout: GivenLayout,
        shape: Vec<usize>,
    ) -> PyResult<Self> {
        Self::make(py, "from_shards", || {
            GlobalArray::from_shards(&blocks.tile_array()?, &layout.layout()?, shape)
        })
    }

    #[staticmethod]
    fn full(
        py: Python<'_>,
        device: &Device,
        shape: Vec<usize>,
        value: Plain,
        dtype: &str,
    ) -> PyResult<Self> {
        Self::make(py, "full", || GlobalArray::full(&device.0, shape, value.0, dtype.parse()?))
    }

    #[staticmethod]
    fn arange(py: Python<'_>, device: &Device, len: usize, dtype: &str) -> PyResult<Self> {
        Self::make(py, "arange", || GlobalArray::arange(&device.0, len, dtype.parse()?))
    }

    #[staticmethod]
    fn map(
        py: Python<'_>,
        name: &str,
        params: BTreeMap<String, Option<Given>>,
        terms: Vec<Term>,
    ) -> PyResult<Self> {
        Self::make(py, name, || {
            let terms = terms.iter().map(|term| match term {
                Term::Array(array) => Ok(AnyTerm::Array(array.get().array()?.into())),
                Term::Index(index) => index.get().share().map(AnyTerm::Index),
                Term::Number(number) => Ok(AnyTerm::Number(number.0)),
            });
            GlobalArray::map(
                Op::from_name(name, &self::params(params))?,
                terms.collect::<Result<Vec<_>>>()?,
            )
        })
    }

    #[staticmethod]
    fn concatenate(py: Python<'_>, arrays: Vec<Py<Self>>, axis: isize) -> PyResult<Self> {
        Self::make(py, "concatenate", || GlobalArray::concatenate(&self::arrays(&arrays)?, axis))
    }

    #[staticmethod]
    fn einsum(py: Python<'_>, subscripts: &str, arrays: Vec<Py<Self>>) -> PyResult<Self> {
        Self::make(py, "einsum", || einsum(subscripts, &self::arrays(&arrays)?))
    }
}
