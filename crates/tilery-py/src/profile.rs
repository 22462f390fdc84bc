//! Profiles.

use std::path::PathBuf;

use pyo3::prelude::*;
use tilery_report::{Report, inline_frame};

use crate::boundary::detached;

#[pyclass(frozen, module = "tilery._native")]
pub struct Recording(pub tilery_runtime::Recording);

#[pymethods]
impl Recording {
    fn profile(&self) -> Profile {
        Profile(self.0.profile())
    }
}

#[pyclass(frozen, eq, module = "tilery._native")]
#[derive(PartialEq)]
pub struct Profile(pub tilery_machine::Profile);

/// The fields of `tilery.OpCost` in order, what it is bound by, and its utilisation.
type OpCost =
    ((String, Option<String>, String, u32, u64, u64, bool, u64, u64, u64, u64), &'static str, f64);

macro_rules! profile_methods {
    ($($figure:ident: $Type:ty),*) => {
        #[pymethods]
        impl Profile {
            $(
                #[getter]
                fn $figure(&self) -> $Type {
                    self.0.$figure().into()
                }
            )*

            #[getter]
            fn ops(&self) -> Vec<OpCost> {
                self.0.ops().iter().map(|op| op_cost(&self.0, op)).collect()
            }

            fn by_scope(&self, depth: Option<usize>) -> Vec<(String, OpCost)> {
                named(&self.0, self.0.by_scope(depth))
            }

            fn by_operation(&self) -> Vec<(String, OpCost)> {
                named(&self.0, self.0.by_operation())
            }

            fn critical_path(&self, py: Python<'_>) -> PyResult<Vec<(OpCost, u64, usize)>> {
                let path = detached(py, || Ok(self.0.critical_path()))?;
                Ok(path.iter().map(|it| (op_cost(&self.0, &it.op), it.cycles, it.tiles)).collect())
            }

            fn without_source(&self) -> Self {
                Self(self.0.without_source())
            }

            #[getter]
            fn split(&self) -> [f64; 4] {
                let split = self.0.split();
                [split.compute, split.exchange, split.host, split.waiting]
            }

            #[getter]
            fn basis(&self) -> [f64; 3] {
                let basis = self.0.basis();
                [basis.measured, basis.estimated, basis.assumed]
            }

            #[getter]
            fn assumed_cycles(&self) -> Vec<u64> {
                self.0.ops().iter().map(|op| op.assumed_cycles).collect()
            }

            #[getter]
            fn findings(&self) -> Vec<(&'static str, String, &'static str, u64)> {
                let findings = self.0.findings().into_iter();
                findings.map(|it| (it.topic, it.text, it.remedy, it.cycles)).collect()
            }

            #[staticmethod]
            fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
                detached(py, || Report::load(path)).map(Self)
            }

            #[staticmethod]
            fn from_json(py: Python<'_>, json: &str) -> PyResult<Self> {
                detached(py, || Report::from_json(json)).map(Self)
            }

            fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
                detached(py, || self.0.save(path))
            }

            fn save_trace(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
                detached(py, || self.0.save_trace(path))
            }

            fn to_json(&self, py: Python<'_>) -> PyResult<String> {
                detached(py, || Ok(self.0.to_json()))
            }

            fn to_html(&self, py: Python<'_>, inline: bool) -> PyResult<String> {
                detached(py, || Ok(framed(self.0.to_html(), inline)))
            }

            fn diff(&self, baseline: &Self) -> ProfileDiff {
                ProfileDiff(self.0.diff(&baseline.0), [baseline.0.clone(), self.0.clone()])
            }
        }
    };
}

profile_methods! {
    cycles: u64, device_cycles: u64, seconds: f64, tile_cycles: Vec<u64>, supersteps: u64,
    exchange_bytes: u64, host_bytes: u64, copied_bytes: u64, peak_bytes: Vec<u64>,
    excess_bytes: u64, assumptions: Vec<String>, summary: String, link_bytes: u64, flops: u64,
    utilisation: f64
}

#[pyclass(frozen, module = "tilery._native")]
pub struct ProfileDiff(tilery_report::ProfileDiff, [tilery_machine::Profile; 2]);

#[pymethods]
impl ProfileDiff {
    #[getter]
    fn totals(&self) -> Vec<(&'static str, [u64; 2])> {
        self.0.totals()
    }

    #[getter]
    fn ops(&self) -> Vec<[Option<OpCost>; 2]> {
        let both = |pair: [_; 2]| [0, 1].map(|side| Some(op_cost(&self.1[side], pair[side]?)));
        self.0.ops().into_iter().map(both).collect()
    }

    fn without_source(&self) -> Self {
        Self(self.0.without_source(), self.1.clone())
    }

    #[getter]
    fn summary(&self) -> String {
        self.0.to_string()
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn to_html(&self, py: Python<'_>, inline: bool) -> PyResult<String> {
        detached(py, || Ok(framed(self.0.to_html(), inline)))
    }
}

fn framed(page: String, inline: bool) -> String {
    if inline { inline_frame(&page) } else { page }
}

fn named(
    profile: &tilery_machine::Profile,
    totals: Vec<(String, tilery_machine::OpCost)>,
) -> Vec<(String, OpCost)> {
    totals.into_iter().map(|(name, total)| (name, op_cost(profile, &total))).collect()
}

fn op_cost(profile: &tilery_machine::Profile, op: &tilery_machine::OpCost) -> OpCost {
    let line = op.source_line();
    let fields = (
        op.operation().into(),
        op.scope().map(Into::into),
        line.file().into(),
        line.line(),
        op.calls,
        op.cycles,
        op.guessed,
        op.exchange_bytes,
        op.host_bytes,
        op.copied_bytes,
        op.forced_bytes,
    );
    (fields, op.bound(), profile.utilisation_of(op))
}
