//! A Python function as a vertex.
//!
//! It gets copies of its operands, so it may keep them for as long as it likes.

use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use tilery_ir::{Params, Shard, Signature, Vertex};
use tilery_tensor::{Result, TensorType, ensure, with_element};

use crate::boundary::callback;
use crate::tensor::{Tensor, tensor_type};

pub struct PythonVertex {
    pub name: String,
    pub params: Params,
    /// A `tilery._vertex.BoundVertex`.
    pub adapter: Py<PyAny>,
}

/// Each output's dtype, shape and in-place operand; then the cycles and the scratch.
type Described = (Vec<(String, Vec<usize>, Option<usize>)>, Option<u64>, usize);

impl Vertex for PythonVertex {
    fn name(&self) -> &str {
        &self.name
    }

    fn params(&self) -> Params {
        self.params.clone()
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        let types: Vec<_> =
            operands.iter().map(|ty| (ty.dtype().numpy_name(), ty.shape())).collect();
        let (outputs, cycles, scratch): Described =
            callback(|py| self.adapter.bind(py).call_method1("describe", (types,))?.extract())?;
        let mut signature = Signature::new().on_driving_thread().scratch(scratch);
        for (dtype, shape, operand) in outputs {
            signature = match operand {
                Some(operand) => signature.in_place(operand),
                None => signature.output(tensor_type(&dtype, &shape)?),
            };
        }
        Ok(match cycles {
            Some(cycles) => signature.cycles(cycles),
            None => signature,
        })
    }

    fn check_savable(&self) -> Result<()> {
        callback(|py| self.adapter.bind(py).call_method0("check_savable").map(drop))
    }

    fn run(&self, mut shard: Shard<'_>) -> Result<()> {
        let (position, inputs) = (shard.position(), shard.input_bytes());
        let returned: Vec<Py<Tensor>> = callback(|py| {
            let copies: Vec<_> = inputs.iter().map(|bytes| PyByteArray::new(py, bytes)).collect();
            self.adapter
                .bind(py)
                .call_method1("run", (position.tile, position.shard, copies))?
                .extract()
        })?;

        let declared: Vec<_> = shard.output_types().collect();
        const REMEDY: &str =
            "return exactly the declared types, or say what they are with outputs=";
        ensure!(returned.len() == declared.len(), Shape,
            "it returned {} outputs, not {}", returned.len(), declared.len(); "{REMEDY}");
        for (output, (returned, declared)) in returned.iter().zip(declared).enumerate() {
            let returned = &returned.get().0;
            let describe = |ty: &TensorType| {
                format!("{} of shape {}", ty.dtype().numpy_name(), tilery_tensor::Tuple(ty.shape()))
            };
            let difference = || {
                format!(
                    "output {output} is {}, not {}",
                    describe(returned.ty()),
                    describe(declared)
                )
            };
            ensure!(returned.shape() == declared.shape(), Shape, "{}", difference(); "{REMEDY}");
            ensure!(returned.dtype() == declared.dtype(), Type, "{}", difference(); "{REMEDY}");
            with_element!(declared.dtype(), T => shard.output::<T>(output)?.copy_from_slice(returned.as_slice()?));
        }
        Ok(())
    }
}
