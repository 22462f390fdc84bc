//! Statistics.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::parallel::in_pool;
use crate::tensor::Tensor;

#[pyclass(frozen, module = "tilery._native")]
pub struct Stats(pub tilery_compare::Stats);

/// The text, the edges, the counts, and the count outside.
type Histogram = (String, Vec<f64>, Vec<usize>, usize);

#[pymethods]
impl Stats {
    #[new]
    fn new(py: Python<'_>, data: &Tensor) -> PyResult<Self> {
        in_pool(py, || Ok(Self(tilery_compare::Stats::of(data.0.clone()))))
    }

    /// The fields of `tilery.Stats`.
    fn figures<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let figures = PyDict::new(py);
        macro_rules! copy {
            ($($field:ident),*) => { $(figures.set_item(stringify!($field), self.0.$field)?;)* };
        }
        copy!(mean, std, var, median, min, max, avg_magnitude, p90, p95, p99, nan_count, inf_count);
        for (name, index) in [("argmin", &self.0.argmin), ("argmax", &self.0.argmax)] {
            figures.set_item(name, index.as_ref().map(|at| PyTuple::new(py, at)).transpose()?)?;
        }
        Ok(figures)
    }

    fn histogram(&self, py: Python<'_>, range: Option<(f64, f64)>) -> PyResult<Histogram> {
        let bins = in_pool(py, || self.0.histogram(range))?;
        Ok((bins.to_string(), bins.edges.into(), bins.counts.into(), bins.outside))
    }

    fn report(&self, py: Python<'_>) -> PyResult<String> {
        in_pool(py, || Ok(self.0.to_string()))
    }
}
