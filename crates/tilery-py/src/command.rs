//! The `tilery` command.

use std::ffi::OsString;

use pyo3::prelude::*;

use crate::parallel::in_pool;

#[pyfunction]
pub fn command(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
    in_pool(py, || Ok(tilery_cli::run(arguments)))
}
