//! The testing kit's checks. Functions are Python's, of a device and a flat list of values.

use pyo3::prelude::*;
use tilery_check::Budget;
use tilery_compare::Tolerance;
use tilery_tensor::Result;

use crate::boundary::{detached, raise, user_line};
use crate::control::invoke;
use crate::device::{Device, Spec, heed_signals};
use crate::profile::Profile;
use crate::tensor::Tensor;
use crate::value::{Value, shared, wrapped};

#[pyclass(frozen, module = "tilery._native")]
pub struct Checks {
    checks: tilery_check::Checks,
    function: Py<PyAny>,
    arguments: Vec<(tilery_runtime::Value, bool)>,
}

#[pymethods]
impl Checks {
    #[new]
    fn new(
        spec: &Spec,
        threads: Vec<usize>,
        tolerance: Option<(f64, f64)>,
        function: Py<PyAny>,
        arguments: Vec<Py<Value>>,
    ) -> PyResult<Self> {
        let mut checks =
            tilery_check::Checks::new().spec(spec.0.clone()).threads(threads).prepare(heed_signals);
        if let Some((atol, rtol)) = tolerance {
            checks = checks.tolerance(Tolerance::new(atol, rtol).with_equal_nan(true));
        }
        let arguments = shared(&arguments).map_err(raise)?.into_iter().map(|it| (it, false));
        Ok(Self { checks, function, arguments: arguments.collect() })
    }

    fn mirrors(&self, py: Python<'_>) -> PyResult<()> {
        let line = user_line(py)?;
        detached(py, || {
            self.checks.mirrors_untyped(
                &|it, values| self.call(it, None, values),
                &self.arguments,
                &line,
            )
        })
    }

    fn matches(&self, py: Python<'_>, expected: Vec<Py<Tensor>>) -> PyResult<()> {
        let expected: Vec<_> = expected.iter().map(|tensor| tensor.get().0.clone()).collect();
        let line = user_line(py)?;
        detached(py, || {
            let function = |device: &_, values| self.call(device, None, values);
            self.checks.matches_untyped(&function, &expected, &self.arguments, &line)
        })
    }

    fn placements(&self, py: Python<'_>, counts: Vec<usize>) -> PyResult<()> {
        let line = user_line(py)?;
        detached(py, || {
            let function = |device: &_, tiles: &_, values| self.call(device, Some(tiles), values);
            self.checks.placements_untyped(function, &counts, &self.arguments, &line)
        })
    }
}

impl Checks {
    fn call(
        &self,
        device: &tilery_runtime::Device,
        tiles: Option<&tilery_ir::Tiles>,
        values: Vec<tilery_runtime::Value>,
    ) -> Result<Vec<tilery_runtime::Value>> {
        let tiles = tiles.map(tilery_ir::Tiles::to_vec);
        invoke(&self.function, (Device(device.clone()), tiles, wrapped(values)))
    }
}

/// The limits are on a tile's bytes, the bytes exchanged, the host's bytes, supersteps and cycles.
#[pyfunction]
pub fn check_budget(profile: &Profile, limits: [u64; 6]) -> PyResult<()> {
    let [tile, exchange, link, host, supersteps, cycles] = limits;
    let budget = Budget::new().tile_bytes(tile).exchange_bytes(exchange).host_bytes(host);
    budget.link_bytes(link).supersteps(supersteps).cycles(cycles).check(&profile.0).map_err(raise)
}

/// The error and the shrunk program, if the random program of this seed fails.
#[pyfunction]
pub fn soak(py: Python<'_>, seed: u64) -> Option<(String, String)> {
    py.detach(|| tilery_check::Failure::of_seed(seed)).map(|it| (it.error, it.program))
}
