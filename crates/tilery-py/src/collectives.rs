//! The collectives.

use pyo3::prelude::*;
use tilery_collectives::{self as collectives, Along, Edge};
use tilery_runtime::{LoopIndex, TileShardedArray};
use tilery_tensor::{Result, ensure};

use crate::boundary::library_call;
use crate::mesh::Mesh;
use crate::value::{Plain, Value};

/// An array and the shards to join, which every collective takes.
#[pyclass(frozen, module = "tilery._native")]
pub struct Collective {
    x: Py<Value>,
    along: Along,
}

#[derive(FromPyObject)]
enum Root {
    Fixed(usize),
    Index(Py<Value>),
}

#[derive(FromPyObject)]
enum GivenEdge {
    Named(String),
    Fill(Plain),
}

impl Collective {
    fn run(
        &self,
        py: Python<'_>,
        operation: &str,
        work: impl FnOnce(&TileShardedArray, Along) -> Result<TileShardedArray> + Send,
    ) -> PyResult<Value> {
        library_call(py, operation, || {
            Ok(work(&self.x.get().tile_array()?, self.along.clone())?.as_value().clone().into())
        })
    }
}

#[pymethods]
impl Collective {
    #[new]
    fn new(x: Py<Value>, mesh: Option<&Mesh>, axes: Option<Vec<String>>) -> Self {
        let along = |Mesh(mesh): &Mesh| axes.map_or_else(|| mesh.into(), |axes| mesh.along(axes));
        Self { x, along: mesh.map_or(Along::ALL, along) }
    }

    fn all_reduce(&self, py: Python<'_>, op: &str, algorithm: Option<&str>) -> PyResult<Value> {
        self.run(py, "all_reduce", |x, along| match algorithm {
            Some(name) => collectives::all_reduce_with(x, op.parse()?, along, name.parse()?),
            None => collectives::all_reduce(x, op.parse()?, along),
        })
    }

    fn reduce(&self, py: Python<'_>, op: &str, root: usize) -> PyResult<Value> {
        self.run(py, "reduce", |x, along| collectives::reduce(x, op.parse()?, root, along))
    }

    fn reduce_scatter(&self, py: Python<'_>, op: &str) -> PyResult<Value> {
        self.run(py, "reduce_scatter", |x, along| {
            collectives::reduce_scatter(x, op.parse()?, along)
        })
    }

    fn scan(&self, py: Python<'_>, op: &str, exclusive: bool) -> PyResult<Value> {
        let scan = if exclusive { collectives::exclusive_scan } else { collectives::scan };
        self.run(py, "scan", |x, along| scan(x, op.parse()?, along))
    }

    fn all_gather(&self, py: Python<'_>) -> PyResult<Value> {
        self.run(py, "all_gather", collectives::all_gather)
    }

    fn all_to_all(&self, py: Python<'_>) -> PyResult<Value> {
        self.run(py, "all_to_all", collectives::all_to_all)
    }

    fn broadcast(&self, py: Python<'_>, root: Root) -> PyResult<Value> {
        self.run(py, "broadcast", |x, along| match root {
            Root::Fixed(root) => collectives::broadcast(x, root, along),
            Root::Index(index) => {
                let index = index.get().share()?;
                ensure!(index.ty().is_everywhere(), Type,
                    "the root is {}, but an exchange can't depend on an array's data", index.ty();
                    "give an integer or a loop index");
                collectives::broadcast(x, &LoopIndex::from_value(index), along)
            }
        })
    }

    fn shift(&self, py: Python<'_>, by: isize) -> PyResult<Value> {
        self.run(py, "shift", |x, along| collectives::shift(x, by, along))
    }

    fn halo(&self, py: Python<'_>, width: usize, edge: GivenEdge) -> PyResult<Value> {
        self.run(py, "halo", |x, along| {
            let edge = match edge {
                GivenEdge::Fill(fill) => Edge::Fill(fill.0),
                GivenEdge::Named(name) => name.parse()?,
            };
            collectives::halo(x, width, edge, along)
        })
    }
}
