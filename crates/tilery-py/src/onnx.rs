//! ONNX models.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::boundary::library_call;
use crate::device::Device;
use crate::program::Compiled;
use crate::tensor::Tensor;

#[pyclass(frozen, module = "tilery._native")]
pub struct Model(tilery_onnx::Model);

#[derive(FromPyObject)]
enum GivenModel {
    Bytes(PyBackedBytes),
    Path(PathBuf),
}

fn plain(tensors: Vec<Py<Tensor>>) -> Vec<tilery_tensor::Tensor> {
    tensors.iter().map(|tensor| tensor.get().0.clone()).collect()
}

#[pymethods]
impl Model {
    #[new]
    fn new(
        py: Python<'_>,
        source: GivenModel,
        dims: Vec<(String, usize)>,
        plan: &str,
    ) -> PyResult<Self> {
        library_call(py, "load", || {
            let model = match source {
                GivenModel::Bytes(bytes) => {
                    let mut copy = tilery_tensor::try_with_capacity(bytes.len())?;
                    copy.extend_from_slice(&bytes);
                    tilery_onnx::Model::from_bytes(copy)?
                }
                GivenModel::Path(path) => tilery_onnx::load(path)?,
            };
            dims.iter()
                .try_fold(model.with_planning(plan.parse()?), |model, (name, size)| {
                    model.with_dim(name, *size)
                })
                .map(Self)
        })
    }

    /// Each name, and whether the input decides a shape.
    #[getter]
    fn inputs(&self) -> Vec<(&str, bool)> {
        self.0.inputs().iter().map(|input| (input.name.as_str(), input.decides_shape)).collect()
    }

    #[getter]
    fn output_names(&self) -> Vec<&str> {
        self.0.output_names()
    }

    #[getter]
    fn open_dims(&self) -> Vec<&str> {
        self.0.open_dims()
    }

    #[getter]
    fn compilations(&self, py: Python<'_>) -> usize {
        py.detach(|| self.0.compilations())
    }

    fn by_name(&self, py: Python<'_>, inputs: Vec<(String, Py<Tensor>)>) -> PyResult<Vec<Tensor>> {
        let named = inputs.iter().map(|(name, tensor)| (name, &tensor.get().0));
        library_call(py, "run", || Ok(self.0.by_name(named)?.into_iter().map(Tensor).collect()))
    }

    fn run(
        &self,
        py: Python<'_>,
        device: &Device,
        inputs: Vec<Py<Tensor>>,
        outputs: Vec<String>,
    ) -> PyResult<Vec<Tensor>> {
        let inputs = plain(inputs);
        library_call(py, "run", || {
            Ok(self
                .0
                .clone()
                .with_outputs(outputs)?
                .run(&device.0, inputs)?
                .into_iter()
                .map(Tensor)
                .collect())
        })
    }

    fn compile(
        &self,
        py: Python<'_>,
        device: &Device,
        inputs: Option<Vec<Py<Tensor>>>,
    ) -> PyResult<Compiled> {
        let inputs = inputs.map(plain);
        let program = library_call(py, "compile", || match inputs {
            Some(inputs) => self.0.compile_for(&device.0, &inputs),
            None => self.0.compile(&device.0),
        });
        Ok(program?.untyped().clone().into())
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
