//! Scatter-reduce and linear algebra.

use pyo3::prelude::*;
use tilery_algorithms::linalg::Linalg;
use tilery_algorithms::{scatter_reduce, scatter_reduce_backward};
use tilery_global::GlobalArray;
use tilery_tensor::Result;

use crate::boundary::library_call;
use crate::lists::Integers;
use crate::value::Value;

/// Runs `work`, which gives several arrays, as one call from the user's line.
fn several(
    py: Python<'_>,
    operation: &str,
    work: impl FnOnce() -> Result<Vec<GlobalArray>> + Send,
) -> PyResult<Vec<Value>> {
    let arrays = library_call(py, operation, work)?;
    arrays.into_iter().map(|array| Ok(array.into_value().into())).collect()
}

/// The options of a scatter, but for `initial`.
#[pyclass(frozen, module = "tilery._native")]
pub struct Scatter(tilery_algorithms::Scatter);

impl Scatter {
    fn with(&self, initial: Option<&Value>) -> Result<tilery_algorithms::Scatter> {
        let initial = initial.map(Value::array).transpose()?;
        Ok(initial.iter().fold(self.0.clone(), tilery_algorithms::Scatter::initial))
    }
}

#[pymethods]
impl Scatter {
    #[new]
    fn new(
        py: Python<'_>,
        modes: (String, String),
        sizes: (isize, Option<usize>, usize),
        broadcast_index: bool,
        tiles: Option<Integers>,
    ) -> PyResult<Self> {
        let ((reduction, out_of_range), (axis, axis_size, group_size)) = (modes, sizes);
        library_call(py, "scatter_reduce", || {
            let mut options = tilery_algorithms::Scatter::new(reduction.parse()?)
                .out_of_range(out_of_range.parse()?)
                .axis(axis)
                .group_size(group_size)
                .broadcast_index(broadcast_index);
            if let Some(axis_size) = axis_size {
                options = options.axis_size(axis_size);
            }
            if let Some(tiles) = tiles {
                options = options.tiles(&tiles.tiles()?);
            }
            Ok(Self(options))
        })
    }

    fn forward(
        &self,
        py: Python<'_>,
        src: &Value,
        index: &Value,
        initial: Option<&Value>,
    ) -> PyResult<Value> {
        Value::make(py, "scatter_reduce", || {
            scatter_reduce(&src.array()?, &index.array()?, &self.with(initial)?)
        })
    }

    fn backward(
        &self,
        py: Python<'_>,
        grad: &Value,
        src: &Value,
        index: &Value,
        initial: Option<&Value>,
    ) -> PyResult<Vec<Value>> {
        several(py, "scatter_reduce_backward", || {
            let (grad, src, index) = (grad.array()?, src.array()?, index.array()?);
            let (d_src, d_initial) =
                scatter_reduce_backward(&grad, &src, &index, &self.with(initial)?)?;
            Ok([d_src].into_iter().chain(d_initial).collect())
        })
    }
}

fn on(tiles: Option<Integers>) -> Result<Linalg> {
    tiles.map_or(Ok(Linalg::new()), |tiles| Ok(Linalg::new().tiles(&tiles.tiles()?)))
}

/// The factorisations that give two matrices.
#[pyclass(frozen, from_py_object, module = "tilery._native", rename_all = "UPPERCASE")]
#[derive(Clone, Copy)]
pub enum Factorisation {
    Qr,
    Hessenberg,
}

#[pyfunction]
pub fn factor(
    py: Python<'_>,
    kind: Factorisation,
    a: &Value,
    tiles: Option<Integers>,
) -> PyResult<Vec<Value>> {
    let (name, factor): (_, fn(&_, &_) -> _) = match kind {
        Factorisation::Qr => ("qr", Linalg::qr),
        Factorisation::Hessenberg => ("hessenberg", Linalg::hessenberg),
    };
    several(py, name, || {
        factor(&on(tiles)?, &a.array()?).map(|(first, second)| vec![first, second])
    })
}

#[pyfunction]
pub fn eigh(
    py: Python<'_>,
    a: &Value,
    max_sweeps: usize,
    with_info: bool,
    tiles: Option<Integers>,
) -> PyResult<Vec<Value>> {
    several(py, "eigh", || {
        let (options, a) = (on(tiles)?.max_sweeps(max_sweeps), a.array()?);
        match with_info {
            true => options
                .eigh_with_info(&a)
                .map(|it| vec![it.values, it.vectors, it.sweeps, it.converged]),
            false => options.eigh(&a).map(|(values, vectors)| vec![values, vectors]),
        }
    })
}

#[pyfunction]
pub fn matmul_by(
    py: Python<'_>,
    method: &str,
    a: &Value,
    b: &Value,
    tiles: Option<Integers>,
) -> PyResult<Value> {
    Value::make(py, "matmul", || on(tiles)?.matmul(&a.array()?, &b.array()?, method.parse()?))
}
