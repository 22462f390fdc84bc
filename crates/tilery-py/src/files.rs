//! Tensor files.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::boundary::detached;
use crate::tensor::Tensor;

#[pyfunction]
pub fn load_tensor(py: Python<'_>, path: PathBuf) -> PyResult<Tensor> {
    detached(py, || tilery_tensor::Tensor::load(path)).map(Tensor)
}

#[pyfunction]
pub fn load_tensors(py: Python<'_>, path: PathBuf) -> PyResult<Vec<(String, Tensor)>> {
    let named = detached(py, || tilery_tensor::load_tensors(path))?;
    Ok(named.into_iter().map(|(name, tensor)| (name, Tensor(tensor))).collect())
}

#[pyfunction]
pub fn save_tensor(py: Python<'_>, path: PathBuf, data: &Tensor) -> PyResult<()> {
    detached(py, || data.0.save(path))
}

#[pyfunction]
pub fn save_tensors(
    py: Python<'_>,
    path: PathBuf,
    named: Vec<(String, Py<Tensor>)>,
) -> PyResult<()> {
    let named = named.iter().map(|(name, data)| (name, &data.get().0));
    detached(py, || tilery_tensor::save_tensors(path, named))
}
