//! A Python vertex that has been traced into built-in ops.

use pyo3::prelude::*;
use tilery_ir::ValueType;
use tilery_tensor::DType;

use crate::boundary::{call, user_line};
use crate::control::invoke;
use crate::device::Device;
use crate::value::{Type, wrapped};
use crate::vertex::GivenCycles;

#[pyclass(frozen, module = "tilery._native")]
pub struct Trace(pub tilery_ir::Trace);

#[pymethods]
impl Trace {
    /// `function` takes one shard of each operand, the tile and the shard's number.
    #[new]
    #[expect(clippy::too_many_arguments, reason = "these are the arguments of vertex")]
    fn new(
        py: Python<'_>,
        device: &Device,
        name: String,
        shards: Vec<Py<Type>>,
        function: Py<PyAny>,
        in_place: Vec<(usize, usize)>,
        cycles: Option<GivenCycles>,
        scratch: Option<usize>,
    ) -> PyResult<Self> {
        let place = [(); 2].map(|()| ValueType::everywhere(DType::I64));
        let inputs = shards.iter().map(|ty| ty.get().0.clone()).chain(place).collect();
        let graph = call(py, &device.0, &name, |call| {
            call.trace_only(inputs, |inputs| invoke(&function, (wrapped(inputs),)))
        })?;
        let (line, graph) = (user_line(py)?, graph.into());
        Ok(Self(tilery_ir::Trace {
            name,
            line,
            graph,
            in_place,
            cycles: cycles.map(Into::into),
            scratch,
        }))
    }
}
