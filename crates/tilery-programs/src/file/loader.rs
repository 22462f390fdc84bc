//! Loading a file: the device that it goes on, and the vertices that it names.

use std::path::Path;
use std::sync::Arc;

use tilery_algorithms::SavedVertex;
use tilery_global::GlobalArray;
use tilery_ir::{Code, IntoMapping, Mapping, Params, Spec, Tiles, ValueType, Vertex};
use tilery_runtime::{Device, Program, on_behalf_of};
use tilery_tensor::{Result, SourceLine, ensure, error};

use super::Contents;
use super::read::{Decoded, decode};
use crate::Portable;
use crate::portable::plan;

/// Gives the vertex for these parameters, or nothing if it is for others.
type Maker = Arc<dyn Fn(&Params) -> Result<Option<Mapping>> + Send + Sync>;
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
        let maker = move |params: &Params| {
            Ok((vertex.params() == *params).then(|| vertex.clone().into_mapping()))
        };
        self.vertices.push((name, Arc::new(maker)));
        self
    }

    /// Supplies every vertex of this name, by making it from its saved parameters.
    pub fn vertex_with<V: Vertex>(
        mut self,
        name: impl Into<String>,
        make: impl Fn(&Params) -> Result<V> + Send + Sync + 'static,
    ) -> Self {
        let maker = move |params: &Params| Ok(Some(make(params)?.into_mapping()));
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
        let load = || {
            let contents = Contents::read(path)?;
            let spec = contents.spec()?;
            let Decoded { recipe, captured, sides, nesting } = decode(contents, &spec, self)?;
            let device = match &self.device {
                Some(make) => make(&spec)?,
                None => Device::new(spec),
            };
            Ok(Portable { nesting, ..Portable::new(plan(&device, recipe, captured)?, sides)? })
        };
        load().map_err(|error: tilery_tensor::Error| error.context(path.display()))
    }

    /// The vertex for one saved use, which must make what it made then.
    pub(super) fn code(
        &self,
        name: &str,
        params: &Params,
        tiles: Option<&Tiles>,
        operands: &[&ValueType],
        results: &[&ValueType],
    ) -> Result<Code> {
        let dtype = operands.iter().chain(results).next().map(|ty| ty.dtype());
        let mut makers = self.vertices.iter().filter(|(known, _)| known == name);
        let supplied = makers.find_map(|(_, make)| make(params).transpose()).transpose()?;
        let mapping = supplied.or_else(|| SavedVertex { name, params, dtype }.restore());
        let mut mapping = mapping.ok_or_else(|| {
            let params = params.iter().map(|(name, value)| format!(" {name}={value}"));
            error!(Argument, "it uses the vertex `{name}`{}, which was not supplied",
                params.collect::<String>();
                "pass it when loading: `vertices=` in Python, `Loader::vertex` in Rust")
        })?;
        if let Some(tiles) = tiles {
            mapping = mapping.on(tiles);
        }
        let code = mapping.resolve(operands)?.code;
        if let Code::Vertex(call) = &code {
            let made: Vec<_> = call.outputs().collect();
            let saved: Vec<_> = results.iter().map(|ty| ty.shard()).collect();
            ensure!(made == saved, Argument,
                "the vertex `{name}` makes {made:?}, but it made {saved:?} when it was saved";
                "supply the vertex that the program was compiled with");
        }
        Ok(code)
    }
}
