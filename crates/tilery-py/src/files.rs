//! Tensor files. A tensor comes with whether its last axis holds the parts of complex numbers.

use std::path::PathBuf;

use pyo3::prelude::*;
use tilery_tensor::Stored;

use crate::boundary::detached;
use crate::tensor::Tensor;

fn taken(Stored { tensor, is_complex }: Stored) -> (Tensor, bool) {
    (Tensor(tensor), is_complex)
}

fn given((data, is_complex): &(Py<Tensor>, bool)) -> Stored {
    Stored { tensor: data.get().0.clone(), is_complex: *is_complex }
}

#[pyfunction]
pub fn load_tensor(py: Python<'_>, path: PathBuf) -> PyResult<(Tensor, bool)> {
    detached(py, || Stored::load(&path)).map(taken)
}

#[pyfunction]
pub fn load_tensors(py: Python<'_>, path: PathBuf) -> PyResult<Vec<(String, (Tensor, bool))>> {
    let named = detached(py, || Stored::load_all(&path))?;
    Ok(named.into_iter().map(|(name, stored)| (name, taken(stored))).collect())
}

#[pyfunction]
pub fn save_tensor(py: Python<'_>, path: PathBuf, data: (Py<Tensor>, bool)) -> PyResult<()> {
    detached(py, || given(&data).save(&path))
}

#[pyfunction]
pub fn save_tensors(
    py: Python<'_>,
    path: PathBuf,
    named: Vec<(String, (Py<Tensor>, bool))>,
) -> PyResult<()> {
    let named: Vec<_> = named.iter().map(|(name, data)| (name.clone(), given(data))).collect();
    detached(py, || Stored::save_all(&path, &named))
}
