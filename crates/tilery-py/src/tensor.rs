//! Host tensors, which cross to and from NumPy as bytes.

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use tilery_tensor::{Result, TensorType, check_host_memory};

use crate::boundary::{callback, raise};

pub fn tensor_type(dtype: &str, shape: &[usize]) -> Result<TensorType> {
    TensorType::new(dtype.parse()?, shape)
}

/// Fails if an array of this type is beyond the limits, or is more than the host has free.
#[pyfunction]
pub fn check_size(dtype: &str, shape: Vec<usize>) -> PyResult<()> {
    tensor_type(dtype, &shape).and_then(|ty| check_host_memory(ty.nbytes())).map_err(raise)
}

#[pyclass(frozen, module = "tilery._native")]
pub struct Tensor(pub tilery_tensor::Tensor);

#[pymethods]
impl Tensor {
    /// Copies row-major elements, in the host's byte order.
    #[new]
    fn new(dtype: &str, shape: Vec<usize>, data: PyBuffer<u8>) -> PyResult<Self> {
        let copy = |bytes: &mut [u8]| callback(|py| data.copy_to_slice(py, bytes));
        let filled = |ty| tilery_tensor::Tensor::filled(ty, copy);
        tensor_type(dtype, &shape).and_then(filled).map(Self).map_err(raise)
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        self.0.dtype().numpy_name()
    }

    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.0.shape().to_vec()
    }

    fn copy_into(&self, py: Python<'_>, target: PyBuffer<u8>) -> PyResult<()> {
        target.copy_from_slice(py, self.0.as_bytes())
    }
}
