//! Comparisons, and their pictures.

use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tilery_compare::{Difference, Pictures, Scale, Side, Statistic, Tolerance, Tolerances};
use tilery_tensor::{Number, Result};

use crate::parallel::in_pool;
use crate::stats::Stats;
use crate::tensor::Tensor;

/// Data, and the tile of each entry of axis 0.
#[derive(FromPyObject)]
struct GivenSide(Py<Tensor>, Option<Vec<usize>>);

impl GivenSide {
    fn side(&self) -> Result<Side> {
        let tensor = self.0.get().0.clone();
        match &self.1 {
            Some(tiles) => Side::on_tiles(tensor, tiles.clone()),
            None => Ok(tensor.into()),
        }
    }
}

/// `atol`, `rtol`, `statistic`, `quantile` and `equal_nan`.
#[derive(FromPyObject)]
struct GivenTolerance(f64, f64, String, f64, bool);

impl GivenTolerance {
    fn tolerance(self) -> Result<Tolerance> {
        let Self(atol, rtol, statistic, quantile, equal_nan) = self;
        let statistic = Statistic::named(&statistic, quantile)?;
        Ok(Tolerance::new(atol, rtol).with_statistic(statistic).with_equal_nan(equal_nan))
    }
}

/// Declares a class with its own methods, and those that one output and several have alike.
macro_rules! comparison_class {
    ($Class:ident { $($own:tt)* }) => {
        #[pyclass(frozen, module = "tilery._native")]
        pub struct $Class(tilery_compare::$Class);

        #[pymethods]
        impl $Class {
            $($own)*

            #[getter]
            fn passed(&self) -> bool {
                self.0.passed()
            }

            #[getter]
            fn mismatches(&self) -> usize {
                self.0.mismatches()
            }

            #[getter]
            fn max_abs(&self) -> f64 {
                self.0.max_abs()
            }

            #[getter]
            fn max_rel(&self) -> f64 {
                self.0.max_rel()
            }

            #[getter]
            fn verdict(&self) -> String {
                self.0.verdict()
            }

            fn report(&self, py: Python<'_>) -> PyResult<String> {
                in_pool(py, || Ok(self.0.to_string()))
            }

            fn html(&self, py: Python<'_>) -> PyResult<String> {
                in_pool(py, || Ok(self.0.to_html()))
            }

            fn save_heatmaps(
                &self,
                py: Python<'_>,
                folder: PathBuf,
                log: bool,
                format: &str,
            ) -> PyResult<Vec<PathBuf>> {
                let scale = if log { Scale::Log } else { Scale::Linear };
                in_pool(py, || self.0.save_heatmaps(folder, scale, format.parse()?))
            }

            fn save_error_plot(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
                in_pool(py, || self.0.save_error_plot(path))
            }
        }
    };
}

comparison_class!(Comparison {
    #[new]
    fn new(
        py: Python<'_>,
        actual: GivenSide,
        reference: GivenSide,
        tolerance: GivenTolerance,
        names: (String, String),
    ) -> PyResult<Self> {
        let compare = || {
            tilery_compare::Comparison::new(actual.side()?, reference.side()?, tolerance.tolerance()?)
        };
        Ok(Self(in_pool(py, compare)?.with_names(&names.0, &names.1)))
    }

    #[getter]
    fn smallest_tolerances(&self) -> Option<(f64, f64)> {
        self.0.smallest_tolerances()
    }

    #[getter]
    fn wrong_tiles(&self) -> Vec<(usize, usize)> {
        self.0.wrong_tiles().iter().map(|wrong| (wrong.tile, wrong.mismatches)).collect()
    }

    #[getter]
    fn worst(&self, py: Python<'_>) -> PyResult<Vec<Py<PyAny>>> {
        self.0.worst().into_iter().map(|difference| fields(py, difference)).collect()
    }

    fn side_stats(&self, py: Python<'_>) -> PyResult<(Option<Stats>, Option<Stats>)> {
        in_pool(py, || Ok(self.0.side_stats().map(|stats| stats.cloned().map(Stats)).into()))
    }

    fn error_stats(&self, py: Python<'_>) -> PyResult<Option<(Stats, Stats)>> {
        in_pool(py, || Ok(self.0.error_stats().map(|both| both.map(|it| Stats(it.clone())).into())))
    }
});

comparison_class!(Comparisons {
    #[new]
    fn new(
        py: Python<'_>,
        actual: Vec<(String, GivenSide)>,
        reference: Vec<(String, GivenSide)>,
        others: GivenTolerance,
        named: Vec<(String, GivenTolerance)>,
        names: (String, String),
    ) -> PyResult<Self> {
        let compare = || {
            let mut tolerances = Tolerances::from(others.tolerance()?);
            for (output, given) in named {
                tolerances = tolerances.with(output, given.tolerance()?);
            }
            tilery_compare::Comparisons::new(sides(&actual)?, sides(&reference)?, &tolerances)
        };
        Ok(Self(in_pool(py, compare)?.with_names(&names.0, &names.1)))
    }

    fn outputs(&self) -> Vec<(Option<&str>, Comparison)> {
        self.0.iter().map(|output| (output.output(), Comparison(output.clone()))).collect()
    }
});

fn sides(named: &[(String, GivenSide)]) -> Result<Vec<(String, Side)>> {
    named.iter().map(|(name, given)| Ok((name.clone(), given.side()?))).collect()
}

/// The fields of `tilery.Difference`, in order.
fn fields(py: Python<'_>, difference: Difference) -> PyResult<Py<PyAny>> {
    let plain = |number| match number {
        Number::Bool(value) => value.into_py_any(py),
        Number::Int(value) => value.into_py_any(py),
        Number::Float(value) => value.into_py_any(py),
    };
    let Difference { index, tile, actual, reference, abs, rel, .. } = difference;
    (index, tile, plain(actual)?, plain(reference)?, abs, rel).into_py_any(py)
}
