//! The pattern of a sparse matrix. Python keeps the values beside it.

use pyo3::prelude::*;
use tilery_algorithms::sparse;

use crate::boundary::library_call;
use crate::device::Device;
use crate::lists::Integers;
use crate::tensor::Tensor;
use crate::value::Value;

#[pyclass(frozen, module = "tilery._native")]
pub struct Pattern(sparse::Pattern);

#[pymethods]
impl Pattern {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        indices: &Tensor,
        indptr: &Tensor,
        shape: [usize; 2],
        tiles: Option<Integers>,
    ) -> PyResult<Self> {
        library_call(py, "sparse_matrix", || {
            let tiles = tiles.as_ref().map(Integers::tiles).transpose()?;
            sparse::Pattern::new(&device.0, &indices.0, &indptr.0, shape, tiles.as_ref()).map(Self)
        })
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.0.shape().into()
    }

    #[getter]
    fn tiles(&self) -> Vec<usize> {
        self.0.tiles().to_vec()
    }

    fn place(&self, py: Python<'_>, data: &Value) -> PyResult<Value> {
        Value::make(py, "sparse_matrix", || self.0.place(&data.array()?))
    }

    fn transposed(&self, py: Python<'_>) -> PyResult<Self> {
        library_call(py, "sparse_transpose", || self.0.transposed().map(Self))
    }

    fn transposed_values(&self, py: Python<'_>, values: &Value) -> PyResult<Value> {
        Value::make(py, "sparse_transpose", || self.0.transposed_values(&values.array()?))
    }

    fn product(&self, py: Python<'_>, values: &Value, x: &Value) -> PyResult<Value> {
        Value::make(py, "sparse_matmul", || self.0.product(&values.array()?, &x.array()?))
    }
}
