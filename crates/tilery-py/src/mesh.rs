//! Meshes and layouts.

use pyo3::prelude::*;
use tilery_global::Layout;
use tilery_tensor::Result;

use crate::boundary::library_call;
use crate::lists::Integers;

#[pyclass(frozen, eq, hash, module = "tilery._native")]
#[derive(PartialEq, Eq, Hash)]
pub struct Mesh(pub tilery_collectives::Mesh);

#[pymethods]
impl Mesh {
    #[new]
    fn new(py: Python<'_>, tiles: Integers, axes: Vec<(String, usize)>) -> PyResult<Self> {
        library_call(py, "Mesh", || tilery_collectives::Mesh::new(tiles.tiles()?, axes).map(Self))
    }

    #[staticmethod]
    fn of_chips(py: Python<'_>, axes: Vec<(String, usize)>) -> PyResult<Self> {
        library_call(py, "Mesh.of_chips", || tilery_collectives::Mesh::of_chips(axes).map(Self))
    }

    #[getter]
    fn is_of_chips(&self) -> bool {
        self.0.is_of_chips()
    }

    #[getter]
    fn tiles(&self) -> Vec<usize> {
        self.0.tiles().to_vec()
    }

    #[getter]
    fn axes(&self) -> Vec<(&String, usize)> {
        self.0.axis_names().iter().zip(self.0.shape().iter().copied()).collect()
    }

    fn __repr__(&self) -> String {
        self.0.to_string()
    }
}

/// A mesh, and the names of the mesh axes that split each array axis.
#[derive(FromPyObject)]
pub struct GivenLayout(Py<Mesh>, Vec<Vec<String>>);

impl GivenLayout {
    pub fn layout(&self) -> Result<Layout> {
        Layout::new(&self.0.get().0, &self.1)
    }
}
