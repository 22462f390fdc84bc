//! A Python function as a vertex.
//!
//! Plain Python gets copies of its operands, so it may keep them for as long as it likes.

use std::sync::OnceLock;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use tilery_ir::{IntoMapping, Mapping, Params, Shard, ShardCycles, Signature, Traceable, Vertex};
use tilery_tensor::{DType, Result, TensorType, Tuple, ensure, error};

use crate::boundary::callback;
use crate::machine_code::MachineCode;
use crate::tensor::{Tensor, tensor_type};
use crate::traced::Trace;

pub struct PythonVertex {
    name: String,
    params: Params,
    /// A `tilery._vertex.BoundVertex`.
    adapter: Py<PyAny>,
    machine_code: OnceLock<MachineCode>,
}

/// Each output's dtype, shape and in-place operand; then the cycles and the scratch.
type Described = (Vec<(String, Vec<usize>, Option<usize>)>, Option<GivenCycles>, usize);

/// What a `cycles` rule gave.
#[derive(FromPyObject)]
pub enum GivenCycles {
    Same(u64),
    Each(Vec<u64>),
}

impl From<GivenCycles> for ShardCycles {
    fn from(given: GivenCycles) -> Self {
        match given {
            GivenCycles::Same(cycles) => Self::Same(cycles),
            GivenCycles::Each(each) => Self::Each(each.into()),
        }
    }
}

/// What `tile_map` runs for a `tilery._vertex.BoundVertex`.
pub fn mapping(name: &str, params: Params, adapter: Py<PyAny>) -> Result<Mapping> {
    if !callback(|py| adapter.bind(py).getattr(intern!(py, "is_traced"))?.is_truthy())? {
        return Ok(PythonVertex::new(name.to_owned(), params, adapter).into_mapping());
    }
    let trace = move |operands: &[TensorType]| {
        callback(|py| {
            let trace = adapter.bind(py).call_method1("trace", (named(operands),))?;
            Ok(trace.cast::<Trace>()?.get().0.clone())
        })
    };
    Ok(Traceable { name: name.to_owned(), trace: Box::new(trace) }.into_mapping())
}

fn named(types: &[TensorType]) -> Vec<(&str, &[usize])> {
    types.iter().map(|ty| (ty.dtype().numpy_name(), ty.shape())).collect()
}

impl PythonVertex {
    pub fn new(name: String, params: Params, adapter: Py<PyAny>) -> Self {
        Self { name, params, adapter, machine_code: OnceLock::new() }
    }

    /// Calls the adapter's `run`. That gives the bytes of each output if all have their declared
    /// types, and otherwise a tuple of tensors, which are returned here.
    fn interpret(&self, shard: &mut Shard<'_>) -> Result<Option<Vec<Py<Tensor>>>> {
        let (position, inputs) = (shard.position(), shard.input_bytes());
        callback(|py| {
            let copies = PyList::new(py, inputs.iter().map(|bytes| PyBytes::new(py, bytes)))?;
            let arguments = (position.tile, position.shard, copies);
            let returned = self.adapter.bind(py).call_method1(intern!(py, "run"), arguments)?;
            let Ok(outputs) = returned.cast::<PyList>() else {
                return returned.extract().map(Some);
            };
            let types = shard.output_types();
            for ((target, ty), output) in shard.output_bytes().zip(types).zip(outputs) {
                target.copy_from_slice(output.cast::<PyBytes>()?.as_bytes());
                normalize(ty, target);
            }
            Ok(None)
        })
    }
}

impl Vertex for PythonVertex {
    fn name(&self) -> &str {
        &self.name
    }

    fn params(&self) -> Params {
        self.params.clone()
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        let ((outputs, cycles, scratch), machine_code): (Described, _) = callback(|py| {
            let adapter = self.adapter.bind(py);
            let described = adapter.call_method1("describe", (named(operands),))?.extract()?;
            let kernel = Some(adapter.getattr("kernel")?).filter(|kernel| !kernel.is_none());
            Ok((described, kernel.as_ref().map(MachineCode::new).transpose()?))
        })?;
        let mut signature = Signature::new().reading_originals().scratch(scratch);
        if let Some(code) = machine_code {
            ensure!(self.machine_code.set(code).is_ok(), Vertex, "it is applied twice");
        } else {
            signature = signature.on_driving_thread();
        }
        for (dtype, shape, operand) in outputs {
            signature = match operand {
                Some(operand) => signature.in_place(operand),
                None => signature.output(tensor_type(&dtype, &shape)?),
            };
        }
        Ok(match cycles {
            Some(GivenCycles::Same(cycles)) => signature.cycles(cycles),
            Some(GivenCycles::Each(each)) => signature.cycles_by_shard(each),
            None => signature,
        })
    }

    fn check_savable(&self) -> Result<()> {
        callback(|py| self.adapter.bind(py).call_method0("check_savable").map(drop))
    }

    fn run(&self, mut shard: Shard<'_>) -> Result<()> {
        let Some(code) = self.machine_code.get() else {
            return self.interpret(&mut shard)?.map_or(Ok(()), |it| store(&mut shard, &it));
        };
        let (position, inputs, types) =
            (shard.position(), shard.input_bytes(), shard.output_types());
        let mut outputs: Vec<_> = shard.output_bytes().collect();
        if code.run(inputs, outputs.iter_mut().map(|it| &mut **it), [position.tile, position.shard])
        {
            types.zip(outputs).for_each(|(ty, output)| normalize(ty, output));
            return Ok(());
        }
        // Machine code can only say that it failed. A call through Python raises the exception.
        self.interpret(&mut shard)?;
        Err(error!(Vertex, "it raised an exception, but not when it was called again";
            "run it on the host mirror, where it is plain Python"))
    }
}

/// A view can make a `bool` of any byte.
fn normalize(ty: &TensorType, bytes: &mut [u8]) {
    if ty.dtype() == DType::Bool {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
}

/// Checks what a function returned against what it declared.
fn store(shard: &mut Shard<'_>, returned: &[Py<Tensor>]) -> Result<()> {
    const REMEDY: &str = "return exactly the declared types, or say what they are with outputs=";
    let declared: Vec<_> = shard.output_types().collect();
    ensure!(returned.len() == declared.len(), Shape,
        "it returned {} outputs, not {}", returned.len(), declared.len(); "{REMEDY}");
    let describe =
        |ty: &TensorType| format!("{} of shape {}", ty.dtype().numpy_name(), Tuple(ty.shape()));
    let outputs = returned.iter().zip(declared).zip(shard.output_bytes());
    for (output, ((returned, declared), target)) in outputs.enumerate() {
        let returned = &returned.get().0;
        let difference = || {
            format!("output {output} is {}, not {}", describe(returned.ty()), describe(declared))
        };
        ensure!(returned.shape() == declared.shape(), Shape, "{}", difference(); "{REMEDY}");
        ensure!(returned.dtype() == declared.dtype(), Type, "{}", difference(); "{REMEDY}");
        target.copy_from_slice(returned.as_bytes());
    }
    Ok(())
}
