//! Gradients. Functions are Python ones of flat lists of values.

use pyo3::prelude::*;
use tilery_global::grad;
use tilery_tensor::Result;

use crate::boundary::{call, callback};
use crate::control::invoke;
use crate::device::Device;
use crate::value::{Value, shared, wrapped};

#[pyfunction]
pub fn value_and_grad(
    py: Python<'_>,
    device: &Device,
    function: Py<PyAny>,
    arguments: Vec<Py<Value>>,
) -> PyResult<(Vec<Value>, Vec<Value>)> {
    call(py, &device.0, "grad", |call| {
        let mut function = |arguments| invoke(&function, (wrapped(arguments),));
        Ok(grad::value_and_grad(call, &mut function, shared(&arguments)?)?.map(wrapped).into())
    })
}

#[pyclass(frozen, module = "tilery._native")]
pub struct BackwardPass(grad::BackwardPass);

#[pymethods]
impl BackwardPass {
    /// The function gives its results, and how many of the first are differentiated.
    #[staticmethod]
    fn of(
        py: Python<'_>,
        device: &Device,
        function: Py<PyAny>,
        arguments: Vec<Py<Value>>,
    ) -> PyResult<(Vec<Value>, Self)> {
        call(py, &device.0, "vjp", |call| {
            let mut function = |arguments| invoke_for_pair(&function, arguments, |it| it.extract());
            let (results, pass) = grad::vjp(call, &mut function, shared(&arguments)?)?;
            Ok((wrapped(results), Self(pass)))
        })
    }

    fn run(
        &self,
        py: Python<'_>,
        device: &Device,
        cotangents: Vec<Py<Value>>,
    ) -> PyResult<Vec<Value>> {
        call(py, &device.0, "vjp", |call| self.0.run(call, &shared(&cotangents)?).map(wrapped))
    }
}

#[pyfunction]
pub fn stop_gradient(
    py: Python<'_>,
    device: &Device,
    values: Vec<Py<Value>>,
) -> PyResult<Vec<Value>> {
    call(py, &device.0, "stop_gradient", |call| {
        grad::stop_gradient(call, shared(&values)?).map(wrapped)
    })
}

#[pyfunction]
pub fn checkpoint(
    py: Python<'_>,
    device: &Device,
    function: Py<PyAny>,
    arguments: Vec<Py<Value>>,
) -> PyResult<Vec<Value>> {
    call(py, &device.0, "checkpoint", |call| {
        let mut function = |arguments| invoke(&function, (wrapped(arguments),));
        grad::checkpoint(call, &mut function, shared(&arguments)?).map(wrapped)
    })
}

/// `forward` gives the results, and a function from their cotangents to a list of values or `None`.
#[pyfunction]
pub fn custom_vjp(
    py: Python<'_>,
    device: &Device,
    function: Py<PyAny>,
    forward: Py<PyAny>,
    arguments: Vec<Py<Value>>,
) -> PyResult<Vec<Value>> {
    let forward = move |arguments| {
        let (results, backward) = invoke_for_pair(&forward, arguments, |it| Ok(it.unbind()))?;
        let backward = move |cotangents| -> Result<_> {
            callback(|py| {
                let given: Vec<Option<Py<Value>>> =
                    backward.bind(py).call1((wrapped(cotangents),))?.extract()?;
                Ok(given
                    .iter()
                    .map(|it| it.as_ref().map(|it| it.get().share()).transpose())
                    .collect())
            })?
        };
        Ok((results, Box::new(backward) as grad::Backward))
    };
    call(py, &device.0, "custom_vjp", |call| {
        let mut function = |arguments| invoke(&function, (wrapped(arguments),));
        grad::custom_vjp(call, &mut function, forward, shared(&arguments)?).map(wrapped)
    })
}

/// Calls a function that returns a list of values, and something more.
fn invoke_for_pair<T>(
    function: &Py<PyAny>,
    arguments: Vec<tilery_runtime::Value>,
    read: impl FnOnce(Bound<PyAny>) -> PyResult<T>,
) -> Result<(Vec<tilery_runtime::Value>, T)> {
    let (values, more) = callback(|py| {
        let (values, more): (Vec<_>, _) =
            function.bind(py).call1((wrapped(arguments),))?.extract()?;
        Ok((shared(&values), read(more)?))
    })?;
    Ok((values?, more))
}
