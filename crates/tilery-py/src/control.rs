//! Barriers, clocks, loops and branches. Bodies are Python functions of flat lists of values.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use tilery_tensor::Result;

use crate::boundary::{call, callback};
use crate::device::Device;
use crate::value::{Value, shared, wrapped};

/// Calls a function that returns a list of values.
pub fn invoke(
    function: &Py<PyAny>,
    arguments: impl for<'py> PyCallArgs<'py>,
) -> Result<Vec<tilery_runtime::Value>> {
    // The list is dropped with the GIL held, so that its arrays stop sharing their shards at once.
    callback(|py| Ok(shared(&function.bind(py).call1(arguments)?.extract::<Vec<_>>()?)))?
}

#[pyfunction]
pub fn barrier(py: Python<'_>, device: &Device, arrays: Vec<Py<Value>>) -> PyResult<()> {
    call(py, &device.0, "tile_data_barrier", |call| call.barrier(&shared(&arrays)?))
}

#[pyfunction]
pub fn clock(
    py: Python<'_>,
    device: &Device,
    arrays: Vec<Py<Value>>,
    sync: bool,
) -> PyResult<Value> {
    call(py, &device.0, "cycle_count", |call| call.clock(&shared(&arrays)?, sync).map(Value::from))
}

#[pyfunction]
pub fn fori_loop(
    py: Python<'_>,
    device: &Device,
    lower: &Value,
    upper: &Value,
    body: Py<PyAny>,
    init: Vec<Py<Value>>,
) -> PyResult<Vec<Value>> {
    call(py, &device.0, "fori_loop", |call| {
        let mut body = |index, carry| invoke(&body, (Value::from(index), wrapped(carry)));
        call.fori_loop([lower.share()?, upper.share()?], &mut body, shared(&init)?).map(wrapped)
    })
}

#[pyfunction]
pub fn while_loop(
    py: Python<'_>,
    device: &Device,
    test: Py<PyAny>,
    body: Py<PyAny>,
    init: Vec<Py<Value>>,
) -> PyResult<Vec<Value>> {
    call(py, &device.0, "while_loop", |call| {
        let mut test = |carry| invoke(&test, (wrapped(carry),)).map(|mut one| one.remove(0));
        let mut body = |carry| invoke(&body, (wrapped(carry),));
        call.while_loop(&mut test, &mut body, shared(&init)?).map(wrapped)
    })
}

#[pyfunction]
pub fn cond(
    py: Python<'_>,
    device: &Device,
    predicate: &Value,
    branch: Py<PyAny>,
) -> PyResult<Vec<Value>> {
    call(py, &device.0, "cond", |call| {
        call.cond(&predicate.share()?, &mut |taken| invoke(&branch, (taken,))).map(wrapped)
    })
}
