//! Compiled programs.

use std::collections::HashSet;
use std::sync::Arc;

use pyo3::prelude::*;
use tilery_runtime::{Assumptions, Input, Parameter, Planning};
use tilery_tensor::Result;

use crate::boundary::{call, detached};
use crate::control::invoke;
use crate::device::Device;
use crate::profile::Profile;
use crate::value::{Type, Value, wrapped};

#[pyclass(frozen, module = "tilery._native")]
pub struct Compiled {
    pub program: Arc<tilery_runtime::Compiled>,
}

impl From<Arc<tilery_runtime::Compiled>> for Compiled {
    fn from(program: Arc<tilery_runtime::Compiled>) -> Self {
        Self { program }
    }
}

#[pymethods]
impl Compiled {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        types: Vec<Py<Type>>,
        donated: Vec<bool>,
        plan: &str,
        function: Py<PyAny>,
    ) -> PyResult<Self> {
        let parameters = types
            .iter()
            .zip(&donated)
            .map(|(ty, &donated)| Parameter { ty: ty.get().0.clone(), donated });
        let parameters: Vec<_> = parameters.collect();
        let program = call(py, &device.0, "jit", |call| {
            call.compile(&parameters, plan.parse::<Planning>()?.into(), |inputs| {
                invoke(&function, (wrapped(inputs),))
            })
        })?;
        Ok(Self { program: program.into() })
    }

    #[getter]
    fn argument_types(&self) -> Vec<Type> {
        self.program.closed_graph().arguments.iter().cloned().map(Type).collect()
    }

    fn run(&self, py: Python<'_>, arguments: Vec<Py<Value>>) -> PyResult<Vec<Value>> {
        let is_donated =
            |position: usize| self.program.closed_graph().donated.get(position) == Some(&true);
        call(py, self.program.device(), "run", |call| {
            // An array that is passed twice is shared, whether it is donated or not.
            let mut seen = HashSet::new();
            let handles = arguments.iter().enumerate().map(|(position, argument)| {
                argument.get().lend(is_donated(position) && seen.insert(argument.as_ptr()))
            });
            let handles = handles.collect::<Result<Vec<_>>>()?;
            let inputs: Vec<_> =
                handles.iter().map(|value| Input { value, handed_over: true }).collect();
            let results = self.program.run(call, &inputs)?;
            let donations =
                arguments.iter().enumerate().filter(|&(position, _)| is_donated(position));
            donations.for_each(|(_, argument)| argument.get().give_up(call));
            Ok(wrapped(results))
        })
    }

    fn estimate(&self, py: Python<'_>, trips: Vec<u64>, branches: Vec<bool>) -> PyResult<Profile> {
        detached(py, || {
            self.program.estimate(&Assumptions::new().trips(trips).branches(branches)).map(Profile)
        })
    }

    fn schedule(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || Ok(self.program.schedule()))
    }

    fn explain(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || self.program.explain())
    }

    fn lowered(&self, py: Python<'_>, after: Option<&str>) -> PyResult<String> {
        detached(py, || {
            after.map_or_else(|| Ok(self.program.lowered()), |it| self.program.text_after(it))
        })
    }
}
