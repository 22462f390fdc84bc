//! Barriers, clocks, loops and branches. Bodies are Python functions of flat lists of values.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use tilery_global::control::{self, Leaves};
use tilery_ir::global::GlobalOp;
use tilery_tensor::Result;

use crate::boundary::{call, callback};
use crate::device::Device;
use crate::map::Operand;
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
    call(py, &device.0, "tile_data_barrier", |call| {
        let carrier = |it: &tilery_runtime::Value| {
            it.reinterpreted(GlobalOp::Bind, it.ty().carrier().clone())
        };
        call.barrier(&shared(&arrays)?.iter().map(carrier).collect::<Vec<_>>())
    })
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
    lower: Operand,
    upper: Operand,
    body: Py<PyAny>,
    init: Vec<Operand>,
) -> PyResult<Vec<Value>> {
    call(py, &device.0, "fori_loop", |call| {
        let mut body = |index, carry| leaves_of(&body, (Value::from(index), wrapped(carry)));
        let bounds = [lower.supplied()?, upper.supplied()?];
        control::fori_loop(call, bounds, &mut body, &leaves(&init)?).map(wrapped)
    })
}

#[pyfunction]
pub fn while_loop(
    py: Python<'_>,
    device: &Device,
    test: Py<PyAny>,
    body: Py<PyAny>,
    init: Vec<Operand>,
) -> PyResult<Vec<Value>> {
    call(py, &device.0, "while_loop", |call| {
        let mut test = |carry| leaves_of(&test, (wrapped(carry),)).map(|mut one| one.remove(0));
        let mut body = |carry| leaves_of(&body, (wrapped(carry),));
        control::while_loop(call, &mut test, &mut body, &leaves(&init)?).map(wrapped)
    })
}

#[pyfunction]
pub fn cond(
    py: Python<'_>,
    device: &Device,
    predicate: Operand,
    branch: Py<PyAny>,
) -> PyResult<Vec<Value>> {
    call(py, &device.0, "cond", |call| {
        let mut branch = |taken| leaves_of(&branch, (taken,));
        control::cond(call, predicate.supplied()?, &mut branch).map(wrapped)
    })
}

/// The body gives the carry and then the results to stack, in one list. So does this.
#[pyfunction]
pub fn scan(
    py: Python<'_>,
    device: &Device,
    body: Py<PyAny>,
    init: Vec<Operand>,
    arrays: Vec<Py<Value>>,
    length: Option<usize>,
    reverse: bool,
) -> PyResult<Vec<Value>> {
    call(py, &device.0, "scan", |call| {
        let mut body = |carry, rows| {
            let mut carry = leaves_of(&body, (wrapped(carry), wrapped(rows)))?;
            let results = carry.split_off(init.len());
            Ok([carry, results])
        };
        let both =
            control::scan(call, &mut body, &leaves(&init)?, shared(&arrays)?, length, reverse);
        Ok(wrapped(both?.concat()))
    })
}

/// Like [`invoke`], for a list that may hold plain numbers too.
fn leaves_of(function: &Py<PyAny>, arguments: impl for<'py> PyCallArgs<'py>) -> Result<Leaves> {
    callback(|py| Ok(leaves(&function.bind(py).call1(arguments)?.extract::<Vec<_>>()?)))?
}

fn leaves(operands: &[Operand]) -> Result<Leaves> {
    operands.iter().map(Operand::supplied).collect()
}
