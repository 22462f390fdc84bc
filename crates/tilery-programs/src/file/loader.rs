//! Loading a file: the device that it goes on, and the vertices that it names.

use std::path::Path;
use std::sync::Arc;

use tilery_algorithms::SavedVertex;
use tilery_global::GlobalArray;
use tilery_ir::{IntoMapping, Mapping, Params, Spec, Vertex};
use tilery_runtime::{Device, Program, on_behalf_of};
use tilery_tensor::{Result, SourceLine};

use super::Contents;
use super::read::{Decoded, decode};
use crate::Portable;
use crate::portable::plan;

/// Gives the vertex for one saved use, or nothing if it is for others.
type Maker = Arc<dyn Fn(&SavedVertex) -> Result<Option<Mapping>> + Send + Sync>;
type DeviceMaker = Arc<dyn Fn(&Spec) -> Result<Device> + Send + Sync>;

/// Loads saved programs onto a chosen device, with the custom vertices that they use.
#[derive(Clone, Default)]
#[must_use]
pub struct Loader {
    device: Option<DeviceMaker>,
    vertices: Vec<(String, Maker)>,
}

impl Loader {
    /// Loads onto a new device of the file's spec, and knows only Tilery's own vertices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Loads onto this device or mirror. Its spec may differ from the file's, and then so do costs.
    pub fn device(self, device: &Device) -> Self {
        let device = device.clone();
        self.device_with(move |_| Ok(device.clone()))
    }

    /// Loads onto the device that `make` gives for the file's spec.
    pub fn device_with(
        self,
        make: impl Fn(&Spec) -> Result<Device> + Send + Sync + 'static,
    ) -> Self {
        Self { device: Some(Arc::new(make)), ..self }
    }

    /// Supplies a vertex, for the uses that were saved with its name and its parameters.
    pub fn vertex(mut self, vertex: impl Vertex + Clone) -> Self {
        let name = vertex.name().to_owned();
        let maker = move |saved: &SavedVertex| {
            Ok((vertex.params() == *saved.params).then(|| vertex.clone().into_mapping()))
        };
        self.vertices.push((name, Arc::new(maker)));
        self
    }

    /// Supplies every vertex of this name, by making it from its saved parameters.
    pub fn vertex_with<V: Vertex>(
        self,
        name: impl Into<String>,
        make: impl Fn(&Params) -> Result<V> + Send + Sync + 'static,
    ) -> Self {
        self.vertex_for_each_use(name, move |saved| make(saved.params))
    }

    #[doc(hidden)]
    pub fn vertex_for_each_use<V: Vertex>(
        mut self,
        name: impl Into<String>,
        make: impl Fn(&SavedVertex) -> Result<V> + Send + Sync + 'static,
    ) -> Self {
        let maker = move |saved: &SavedVertex| Ok(Some(make(saved)?.into_mapping()));
        self.vertices.push((name.into(), Arc::new(maker)));
        self
    }

    /// Reads and verifies a file. See [`Load::load`](crate::Load::load).
    #[track_caller]
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Program<Vec<GlobalArray>>> {
        let line = SourceLine::caller();
        on_behalf_of("load", line, || self.load_portable(path.as_ref())?.typed())
    }

    #[doc(hidden)]
    pub fn load_portable(&self, path: &Path) -> Result<Portable> {
        Contents::read(path)
            .and_then(|it| self.decoded(it))
            .map_err(|it| it.context(path.display()))
    }

    #[doc(hidden)]
    pub fn load_bytes(&self, bytes: &[u8]) -> Result<Portable> {
        self.decoded(Contents::parse(bytes, bytes.len() as u64)?)
    }

    fn decoded(&self, contents: Contents) -> Result<Portable> {
        let spec = contents.spec()?;
        let Decoded { closed_graph, captured, names, nesting } = decode(contents, &spec, self)?;
        let device = match &self.device {
            Some(make) => make(&spec)?,
            None => Device::new(spec),
        };
        Ok(Portable { nesting, ..Portable::new(plan(&device, closed_graph, captured)?, names)? })
    }

    /// The caller's vertex for one saved use, if there is one.
    pub(super) fn supplied(&self, saved: &SavedVertex) -> Result<Option<Mapping>> {
        let mut makers = self.vertices.iter().filter(|(known, _)| known == saved.name);
        makers.find_map(|(_, make)| make(saved).transpose()).transpose()
    }
}
