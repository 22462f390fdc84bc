//! Programs with named inputs and outputs: saving, loading and timing them.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyDict, PyTuple};
use tilery_ir::{Param, Params};
use tilery_programs::{BenchmarkOptions, Loader, Port};
use tilery_tensor::Number;

use crate::boundary::{callback, library_call, raise};
use crate::device::{Device, Spec};
use crate::program::Compiled;
use crate::value::{Value, shared};
use crate::vertex::PythonVertex;

#[pyclass(frozen, module = "tilery._native")]
pub struct Portable(pub tilery_programs::Portable);

#[derive(FromPyObject)]
enum Saved {
    Contents(PyBackedBytes),
    Path(PathBuf),
}

fn names(ports: &[Port]) -> Vec<&str> {
    ports.iter().map(|port| port.name.as_str()).collect()
}

#[pymethods]
impl Portable {
    #[new]
    fn new(compiled: &Compiled, inputs: Vec<String>, outputs: Vec<String>) -> PyResult<Self> {
        tilery_programs::Portable::new(compiled.program.clone(), [inputs, outputs])
            .map(Self)
            .map_err(raise)
    }

    /// `saved` is a path, or the contents of a file. `device` is a function of the file's spec. Each vertex has a function of its parameters.
    #[staticmethod]
    fn load(
        py: Python<'_>,
        saved: Saved,
        device: Py<PyAny>,
        vertices: Vec<(String, Py<PyAny>)>,
    ) -> PyResult<Self> {
        let mut loader = Loader::new().device_with(move |spec| {
            callback(|py| {
                let device = device.bind(py).call1((Spec(spec.clone()),))?;
                Ok(device.cast::<Device>()?.get().0.clone())
            })
        });
        for (name, bind) in vertices {
            loader = loader.vertex_with(name.clone(), move |params| {
                let adapter = callback(|py| bind.call1(py, (dict(py, params)?,)))?;
                Ok(PythonVertex::new(name.clone(), params.clone(), adapter))
            });
        }
        library_call(py, "load", || match &saved {
            Saved::Contents(bytes) => loader.load_bytes(bytes).map(Self),
            Saved::Path(path) => loader.load_portable(path).map(Self),
        })
    }

    fn save(&self, py: Python<'_>, path: PathBuf, nesting: String) -> PyResult<()> {
        let program = tilery_programs::Portable { nesting: Some(nesting), ..self.0.clone() };
        library_call(py, "save", || program.save(&path))
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        library_call(py, "pickle", || self.0.to_bytes())
    }

    #[getter]
    fn compiled(&self) -> Compiled {
        self.0.compiled.clone().into()
    }

    #[getter]
    fn inputs(&self) -> Vec<&str> {
        names(&self.0.inputs)
    }

    #[getter]
    fn outputs(&self) -> Vec<&str> {
        names(&self.0.outputs)
    }

    #[getter]
    fn nesting(&self) -> Option<&str> {
        self.0.nesting.as_deref()
    }

    /// The graph's arguments. One that needn't move stays the same object, so it can be donated.
    fn accept(&self, py: Python<'_>, given: Vec<Py<Value>>) -> PyResult<Vec<Py<Value>>> {
        let moved: Vec<_> = library_call(py, "run", || {
            let values = shared(&given)?;
            let before: Vec<_> = values.iter().map(tilery_runtime::Value::address).collect();
            let after = self.0.accept(values)?.into_iter().zip(before);
            Ok(after.map(|(value, before)| (value.address() != before).then_some(value)).collect())
        })?;
        let argument = |(same, moved): (_, Option<tilery_runtime::Value>)| {
            moved.map_or(Ok(same), |value| Py::new(py, Value::from(value)))
        };
        given.into_iter().zip(moved).map(argument).collect()
    }

    /// The host's minimum, median and mean seconds, the cycles, the simulated seconds and the text.
    fn benchmark(
        &self,
        py: Python<'_>,
        iterations: usize,
        evict_caches: bool,
        seed: u64,
    ) -> PyResult<([f64; 3], u64, f64, String)> {
        let options = BenchmarkOptions::new(iterations).evict_caches(evict_caches).seed(seed);
        let it = library_call(py, "benchmark", || self.0.benchmark(options))?;
        let host = [it.min, it.median, it.mean].map(|time| time.as_secs_f64());
        Ok((host, it.cycles, it.simulated_seconds, it.to_string()))
    }
}

fn dict<'py>(py: Python<'py>, params: &Params) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    params.iter().try_for_each(|(name, value)| dict.set_item(name, object(py, value)?))?;
    Ok(dict)
}

fn object<'py>(py: Python<'py>, param: &Param) -> PyResult<Bound<'py, PyAny>> {
    use pyo3::IntoPyObjectExt;
    match param {
        Param::Number(Number::Bool(value)) => value.into_bound_py_any(py),
        Param::Number(Number::Int(value)) => value.into_bound_py_any(py),
        Param::Number(Number::Float(value)) => value.into_bound_py_any(py),
        Param::DType(dtype) => dtype.numpy_name().into_bound_py_any(py),
        Param::Text(text) => text.into_bound_py_any(py),
        Param::List(items) => {
            let items = items.iter().map(|item| object(py, item)).collect::<PyResult<Vec<_>>>()?;
            PyTuple::new(py, items).map(Bound::into_any)
        }
        _ => Ok(py.None().into_bound(py)),
    }
}
