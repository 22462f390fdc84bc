//! A loaded model, and the programs that it has been compiled to.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use ndarray::{ArrayD, ShapeBuilder};
use tilery_runtime::{Device, HostArray, Options, Placeholder, Planning, Program, on_behalf_of};
use tilery_tensor::{
    Element, ErrorKind, Interruptible, IntoTensor, Result, SourceLine, Tensor, check_host_memory,
    check_interrupt, ensure, error, io_error, stoppable, try_with_capacity,
};

use crate::graph::{Graph, Input};
use crate::import::import;
use crate::lower::{lower, run_in_stages, suggest_chips};
use crate::signature::{Argument, Sizes};

/// Protobuf's own limit. Larger models keep their weights in other files.
const MAX_FILE_BYTES: u64 = 1 << 31;

/// Reads a model, and any weight files in its folder.
///
/// Fails if a file is unreadable or damaged, if the graph is malformed, or with one
/// [`Unsupported`](tilery_tensor::ErrorKind::Unsupported) error that lists all that Tilery lacks.
#[track_caller]
pub fn load(path: impl AsRef<Path>) -> Result<Model> {
    let path = path.as_ref();
    let read = || {
        let unreadable = |cause| {
            io_error(cause, |cause| error!(File, "it can't be read: {cause}"; "check the path"))
        };
        let metadata = path.metadata().map_err(unreadable)?;
        ensure!(metadata.is_file() && metadata.len() <= MAX_FILE_BYTES, File,
            "it is not a file of at most 2 GiB"; "give the path of a .onnx file");
        let folder =
            Path::new(".").join(path).with_file_name(".").canonicalize().map_err(unreadable)?;
        let mut bytes = try_with_capacity(metadata.len() as usize)?;
        let file = Interruptible(File::open(path).map_err(unreadable)?);
        file.take(metadata.len()).read_to_end(&mut bytes).map_err(unreadable)?;
        let real = path.canonicalize().map_err(unreadable)?.with_file_name("");
        stoppable(|| import(bytes.into(), Some(&[folder, real])))
    };
    let graph = || read().map_err(|error| error.context(path.display()));
    on_behalf_of("load", SourceLine::caller(), graph).map(Model::new)
}

/// How the elements of an `ndarray` array lie in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MemoryOrder {
    /// The last axis is contiguous.
    #[default]
    RowMajor,
    /// The first axis is contiguous.
    ColumnMajor,
}

/// An ONNX model. It compiles once for each device and set of input sizes; clones share that work.
#[derive(Clone)]
pub struct Model {
    graph: Arc<Graph>,
    sizes: Sizes,
    layout: MemoryOrder,
    planning: Planning,
    outputs: Vec<String>,
    programs: Arc<Mutex<Vec<Compilation>>>,
}

struct Compilation {
    device: Device,
    planning: Planning,
    arguments: Vec<Argument>,
    outputs: Vec<String>,
    program: Program<Vec<HostArray>>,
}

impl Model {
    fn new(graph: Graph) -> Self {
        let (sizes, layout, programs) = Default::default();
        Self {
            outputs: graph.body.outputs.clone(),
            graph: Arc::new(graph),
            sizes,
            layout,
            planning: Planning::Program,
            programs,
        }
    }

    /// Like [`load`], for a model that is in memory and has no weight files.
    #[track_caller]
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        on_behalf_of("load", SourceLine::caller(), || {
            stoppable(|| import(bytes.into().into(), None))
        })
        .map(Self::new)
    }

    /// Fixes the size of a named dimension. Fails if the model has none of that name.
    pub fn with_dim(mut self, name: &str, size: usize) -> Result<Self> {
        let names = self.graph.dim_names();
        ensure!(names.contains(&name), Argument, "the model has no dimension {name:?}";
            "its open dimensions are {names:?}");
        self.sizes.insert(name.into(), size);
        Ok(self)
    }

    /// Sets the layout of the arrays that [`run_to_ndarrays`](Self::run_to_ndarrays) returns.
    #[must_use]
    pub fn with_layout(self, layout: MemoryOrder) -> Self {
        Self { layout, ..self }
    }

    /// Sets how freely the model is planned. It starts as [`Planning::Program`].
    #[must_use]
    pub fn with_planning(self, planning: Planning) -> Self {
        Self { planning, ..self }
    }

    /// Keeps only these outputs, in this order, and the nodes that they need. Fails if one is unknown.
    pub fn with_outputs(self, names: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        let (outputs, all) =
            (names.into_iter().map(Into::into).collect::<Vec<String>>(), &self.graph.body.outputs);
        if let Some(name) = outputs.iter().find(|it| !all.contains(it)) {
            return Err(
                error!(Argument, "the model has no output {name:?}"; "its outputs are {all:?}"),
            );
        }
        Ok(Self { outputs, ..self })
    }

    /// The inputs that it takes at run time, which are those with no initializer.
    pub fn inputs(&self) -> &[Input] {
        &self.graph.inputs
    }

    /// The names of [`inputs`](Self::inputs).
    pub fn input_names(&self) -> Vec<&str> {
        self.inputs().iter().map(|input| input.name.as_str()).collect()
    }

    /// The names of its outputs.
    pub fn output_names(&self) -> Vec<&str> {
        self.outputs.iter().map(String::as_str).collect()
    }

    /// The dimensions that have no size yet.
    pub fn open_dims(&self) -> Vec<&str> {
        self.graph.dim_names().into_iter().filter(|name| !self.sizes.contains_key(*name)).collect()
    }

    /// Puts named arrays in the order of the inputs, for the calls below.
    ///
    /// Fails if a name is unknown, repeated or missing, or is that of an initializer.
    pub fn by_name(
        &self,
        inputs: impl IntoIterator<Item = (impl Into<String>, impl IntoTensor)>,
    ) -> Result<Vec<Tensor>> {
        let named = inputs.into_iter().map(|(name, array)| Ok((name.into(), array.into_tensor()?)));
        self.graph.in_order(named.collect::<Result<_>>()?)
    }

    /// Runs the model on one array for each input, and gives one for each output.
    ///
    /// A model whose data decides a shape goes in stages. Otherwise it fails as
    /// [`compile_for`](Self::compile_for) does, or if an index is out of range.
    #[track_caller]
    pub fn run(
        &self,
        device: &Device,
        inputs: impl IntoIterator<Item: IntoTensor>,
    ) -> Result<Vec<Tensor>> {
        on_behalf_of("run", SourceLine::caller(), || {
            let arrays =
                inputs.into_iter().map(IntoTensor::into_tensor).collect::<Result<Vec<_>>>()?;
            let Some(program) = self.program_to_run(device, &arrays)? else {
                return run_in_stages(&self.graph, device, &arrays, &self.outputs);
            };
            let taken =
                arrays.into_iter().zip(self.inputs()).filter(|(_, input)| !input.decides_shape);
            let outputs = program.run(taken.map(|(array, _)| array).collect::<Vec<_>>())?;
            outputs.iter().map(HostArray::to_tensor).collect()
        })
    }

    /// The program that [`run`](Self::run) uses for these inputs, unless it goes in stages.
    #[doc(hidden)]
    #[track_caller]
    pub fn program_to_run(
        &self,
        device: &Device,
        inputs: &[Tensor],
    ) -> Result<Option<Program<Vec<HostArray>>>> {
        if self.graph.body.computes_shapes() {
            return self.graph.arguments_for(inputs, &self.sizes).map(|_| None);
        }
        match self.compile_for(device, inputs) {
            Err(error) if error.kind() == ErrorKind::Trace && !device.is_tracing() => Ok(None),
            program => program.map(Some),
        }
    }

    /// Like [`run`](Self::run), for a model whose outputs are all of type `T`.
    #[track_caller]
    pub fn run_to_ndarrays<T: Element>(
        &self,
        device: &Device,
        inputs: impl IntoIterator<Item: IntoTensor>,
    ) -> Result<Vec<ArrayD<T>>> {
        let laid_out = |output: &Tensor| {
            check_host_memory(output.ty().nbytes())?;
            let mut array =
                ArrayD::default(output.shape().set_f(self.layout == MemoryOrder::ColumnMajor));
            array.assign(&output.view()?);
            Ok(array)
        };
        self.run(device, inputs)?.iter().map(laid_out).collect()
    }

    /// The program for the sizes that [`with_dim`](Self::with_dim) has fixed.
    ///
    /// It takes a vector with a tensor for each input. Fails if a dimension has no size, if an
    /// input decides a shape, if a node's operands don't suit it, or if the model doesn't fit the
    /// device.
    #[track_caller]
    pub fn compile(&self, device: &Device) -> Result<Program<Vec<HostArray>>> {
        let compile = || self.program(device, self.graph.arguments_of(&self.sizes)?);
        on_behalf_of("compile", SourceLine::caller(), compile)
    }

    /// The program for inputs like these. Those that decide a shape are built in, and it doesn't
    /// take them.
    ///
    /// Fails if the arrays don't suit the inputs in number, dtype or shape, and as `compile` does.
    #[track_caller]
    pub fn compile_for(
        &self,
        device: &Device,
        inputs: &[Tensor],
    ) -> Result<Program<Vec<HostArray>>> {
        let compile = || self.program(device, self.graph.arguments_for(inputs, &self.sizes)?);
        on_behalf_of("compile", SourceLine::caller(), compile)
    }

    fn program(
        &self,
        device: &Device,
        arguments: Vec<Argument>,
    ) -> Result<Program<Vec<HostArray>>> {
        // The lock is held while compiling, so that two threads don't both do it.
        let mut programs = device.interruptibly(|| self.lock_programs())?;
        if let Some(known) = programs.iter().find(|it| {
            it.device == *device
                && it.planning == self.planning
                && it.arguments == arguments
                && it.outputs == self.outputs
        }) {
            return Ok(known.program.clone());
        }
        let placeholders = arguments.iter().filter_map(|argument| match argument {
            Argument::Type(ty) => Some(Placeholder::host(ty.dtype(), ty.shape())),
            Argument::Value(_) => None,
        });
        let placeholders = placeholders.collect::<Result<Vec<_>>>()?;
        let function = |device: &Device, inputs: &Vec<HostArray>| {
            lower(&self.graph, device, &arguments, inputs, &self.outputs)
        };
        let options = Options { planning: self.planning, loads_weights: true };
        let program =
            device.compile_under(options, function, placeholders).map_err(suggest_chips)?;
        let taken = self.inputs().iter().filter(|input| !input.decides_shape).map(|it| &it.name);
        // A model may list one output twice, and its program's outputs then stay numbered.
        let named = program.clone().with_names(taken.clone(), self.output_names());
        let program =
            named.or_else(|_| program.clone().with_names(taken, program.output_names()))?;
        programs.push(Compilation {
            device: device.clone(),
            planning: self.planning,
            arguments,
            outputs: self.outputs.clone(),
            program: program.clone(),
        });
        Ok(program)
    }

    /// Waits for another thread's compilation, unless this thread is interrupted first.
    fn lock_programs(&self) -> Result<MutexGuard<'_, Vec<Compilation>>> {
        loop {
            match self.programs.try_lock() {
                Ok(programs) => return Ok(programs),
                Err(TryLockError::Poisoned(poisoned)) => return Ok(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => check_interrupt()?,
            }
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// How many programs it has been compiled to.
    #[doc(hidden)]
    pub fn compilations(&self) -> usize {
        self.programs.lock().unwrap_or_else(PoisonError::into_inner).len()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs: Vec<_> = self.inputs().iter().map(Input::to_string).collect();
        let (opset, nodes, outputs) =
            (self.graph.opset, self.graph.body.nodes.len(), self.graph.body.outputs.join(", "));
        write!(f, "Model(({}) -> ({outputs}), {nodes} nodes, opset {opset})", inputs.join(", "))
    }
}
