//! Specs, devices and scopes.

use std::cell::RefCell;
use std::collections::BTreeMap;

use pyo3::prelude::*;
use tilery_runtime::{DeviceBuilder, Scope};
use tilery_tensor::Result;

use crate::boundary::{check_signals, detached, raise, user_line};
use crate::map::{Given, params};
use crate::profile::Recording;
use crate::tensor::Tensor;

#[pyclass(frozen, eq, module = "tilery._native")]
#[derive(PartialEq)]
pub struct Spec(pub tilery_ir::Spec);

#[pymethods]
impl Spec {
    #[new]
    fn new(preset: &str) -> PyResult<Self> {
        tilery_ir::Spec::preset(preset).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn load(path: std::path::PathBuf) -> PyResult<Self> {
        tilery_ir::Spec::load(path).map(Self).map_err(raise)
    }

    #[staticmethod]
    fn from_toml(text: &str) -> PyResult<Self> {
        tilery_ir::Spec::from_toml(text).map(Self).map_err(raise)
    }

    fn with_keys(&self, keys: BTreeMap<String, Option<Given>>) -> PyResult<Self> {
        self.0.clone().with_keys(&params(keys)).map(Self).map_err(raise)
    }

    fn to_toml(&self) -> String {
        self.0.to_toml()
    }

    fn replace(
        &self,
        tiles: usize,
        tile_bytes: u64,
        chips: usize,
        flush_denormals: bool,
    ) -> PyResult<Self> {
        let spec = self.0.clone().with_flush_denormals(flush_denormals);
        let sized = || {
            spec.with_chips(1)?.with_tiles(tiles)?.with_chips(chips)?.with_tile_bytes(tile_bytes)
        };
        sized().map(Self).map_err(raise)
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn tiles(&self) -> usize {
        self.0.tiles_per_chip()
    }

    #[getter]
    fn chips(&self) -> usize {
        self.0.chips()
    }

    #[getter]
    fn tile_bytes(&self) -> u64 {
        self.0.tile_bytes()
    }

    #[getter]
    fn alignment(&self) -> u64 {
        self.0.alignment()
    }

    #[getter]
    fn workers(&self) -> usize {
        self.0.workers()
    }

    #[getter]
    fn clock_hz(&self) -> f64 {
        self.0.rates().clock_hz
    }

    #[getter]
    fn flush_denormals(&self) -> bool {
        self.0.flush_denormals()
    }
}

#[pyclass(frozen, module = "tilery._native")]
pub struct Device(pub tilery_runtime::Device);

#[pymethods]
impl Device {
    #[new]
    fn new(
        spec: &Spec,
        threads: Option<usize>,
        shuffle: Option<u64>,
        host: bool,
        check: bool,
        check_finite: bool,
        allow_overflow: bool,
    ) -> PyResult<Self> {
        let mut builder = heed_signals(tilery_runtime::Device::builder(spec.0.clone()))
            .host(host)
            .check(check)
            .check_finite(check_finite)
            .allow_overflow(allow_overflow);
        if let Some(threads) = threads {
            builder = builder.threads(threads);
        }
        if let Some(seed) = shuffle {
            builder = builder.shuffle(seed);
        }
        builder.build().map(Self).map_err(raise)
    }

    #[getter]
    fn threads(&self) -> usize {
        self.0.threads()
    }

    #[getter]
    fn is_host(&self) -> bool {
        self.0.is_host()
    }

    #[getter]
    fn is_tracing(&self) -> bool {
        self.0.is_tracing()
    }

    #[getter]
    fn is_differentiating(&self) -> bool {
        self.0.is_differentiating()
    }

    fn memory_used(&self, py: Python<'_>) -> PyResult<Vec<u64>> {
        self.inspect(py, |device| Ok(device.memory_used()))
    }

    fn excess_bytes(&self, py: Python<'_>) -> PyResult<u64> {
        self.inspect(py, |device| Ok(device.excess_bytes()))
    }

    fn allocations(&self, py: Python<'_>, tile: usize) -> PyResult<Vec<Allocation>> {
        self.inspect(py, |device| {
            Ok(device.tile(tile)?.allocations().into_iter().map(Allocation).collect())
        })
    }

    fn record(&self, py: Python<'_>, values: bool) -> PyResult<Recording> {
        self.inspect(py, |device| {
            Ok(Recording(if values { device.record_values() } else { device.record() }))
        })
    }
}

/// Lets Ctrl-C stop long work.
pub fn heed_signals(builder: DeviceBuilder) -> DeviceBuilder {
    builder.interrupt(check_signals)
}

impl Device {
    fn inspect<T: Send>(
        &self,
        py: Python<'_>,
        look: impl FnOnce(&tilery_runtime::Device) -> Result<T> + Send,
    ) -> PyResult<T> {
        detached(py, || self.0.check_process().and_then(|()| look(&self.0)))
    }
}

#[pyclass(frozen, module = "tilery._native")]
pub struct Allocation(tilery_runtime::Allocation);

#[pymethods]
impl Allocation {
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn address(&self) -> u64 {
        self.0.address()
    }

    #[getter]
    fn bytes(&self) -> u64 {
        self.0.bytes()
    }

    fn read(&self, py: Python<'_>) -> PyResult<Tensor> {
        detached(py, || self.0.read().map(Tensor))
    }
}

thread_local! {
    static OPEN_SCOPES: RefCell<Vec<Scope>> = const { RefCell::new(Vec::new()) };
}

#[pyfunction]
pub fn enter_scope(py: Python<'_>, name: &str) -> PyResult<()> {
    let scope = Scope::try_enter(name)
        .or_else(|error| Err(raise(error.during("scope", &user_line(py)?))))?;
    OPEN_SCOPES.with_borrow_mut(|scopes| scopes.push(scope));
    Ok(())
}

#[pyfunction]
pub fn exit_scope() {
    OPEN_SCOPES.with_borrow_mut(Vec::pop);
}
