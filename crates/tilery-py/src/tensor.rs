//! Host tensors, which cross to and from NumPy as bytes.

use std::ops::Range;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::PySlice;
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
    fn new(dtype: &str, shape: Vec<usize>, data: &Bound<'_, PyAny>) -> PyResult<Self> {
        let copy = |bytes: &mut [u8]| {
            callback(|py| {
                in_parts(data, bytes.len(), |part, range| part.copy_to_slice(py, &mut bytes[range]))
            })
        };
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

    fn copy_into(&self, py: Python<'_>, target: &Bound<'_, PyAny>) -> PyResult<()> {
        let bytes = self.0.as_bytes();
        in_parts(target, bytes.len(), |part, range| part.copy_from_slice(py, &bytes[range]))
    }
}

/// Shows `visit` a flat array of `len` bytes a part at a time, so that Ctrl-C is noticed.
fn in_parts(
    array: &Bound<'_, PyAny>,
    len: usize,
    mut visit: impl FnMut(PyBuffer<u8>, Range<usize>) -> PyResult<()>,
) -> PyResult<()> {
    const PART: usize = 128 << 20;
    if len <= PART {
        return visit(PyBuffer::get(array)?, 0..len);
    }
    for start in (0..len).step_by(PART) {
        array.py().check_signals()?;
        let end = len.min(start + PART);
        let part = array.get_item(PySlice::new(array.py(), start as isize, end as isize, 1))?;
        visit(PyBuffer::get(&part)?, start..end)?;
    }
    Ok(())
}
