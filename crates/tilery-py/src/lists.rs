//! Lists of tiles and of indices.

use pyo3::prelude::*;
use pyo3::types::{PyRange, PyRangeMethods};
use tilery_ir::{Exchange, IntoTiles, Runs, Tiles};
use tilery_tensor::{Result, TensorType};

/// A range stays a range, so that an absurd one is refused before it takes any memory.
pub enum Integers {
    Range { start: i128, step: i128, len: usize },
    Listed(Vec<i64>),
}

impl<'py> FromPyObject<'_, 'py> for Integers {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let Ok(range) = object.cast::<PyRange>() else { return object.extract().map(Self::Listed) };
        Ok(Self::Range {
            start: range.start()? as i128,
            step: range.step()? as i128,
            len: range.len()?,
        })
    }
}

impl Integers {
    fn iter(&self) -> impl Iterator<Item = i128> {
        let len = match self {
            Self::Range { len, .. } => *len,
            Self::Listed(values) => values.len(),
        };
        (0..len).map(move |at| match self {
            Self::Range { start, step, .. } => start + step * at as i128,
            Self::Listed(values) => values[at].into(),
        })
    }

    pub fn tiles(&self) -> Result<Tiles> {
        self.iter().into_tiles()
    }

    pub fn rows(&self, source: &TensorType) -> Result<Runs> {
        Exchange::rows(source, self.iter())
    }
}
