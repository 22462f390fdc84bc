//! What the commands on models share: opening one, and choosing its device and sizes.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tilery::{
    Device, Error, ErrorKind, Loader, Planning, Result, SourceLine, Spec, Tensor, TensorType,
    load_tensors,
};
use tilery_onnx::Model;
use tilery_programs::{Port, Portable, is_saved_program};
use tilery_runtime::on_behalf_of;

use crate::progress::Progress;

#[derive(Args)]
pub(crate) struct ModelArguments {
    /// An ONNX model, or a saved .tilery program
    model: PathBuf,
    /// An input: a .npy, .npz or .safetensors file. Without NAME=, its tensors go by their own
    /// names, or else in order
    #[arg(short, long, value_name = "[NAME=]FILE")]
    input: Vec<String>,
    /// Fix the size of one of an ONNX model's dimensions
    #[arg(long, value_name = "NAME=SIZE", value_parser = dimension)]
    dim: Vec<(String, usize)>,
    /// How to plan an ONNX model: each op alone, or the whole program
    #[arg(long, value_name = "op|program", default_value = "program")]
    plan: Planning,
    #[command(flatten)]
    device: DeviceFlags,
}

#[derive(Args, Clone)]
struct DeviceFlags {
    /// A preset or a TOML spec [default: a saved program's own, or mk2]
    #[arg(long, value_name = "SPEC", help_heading = "Device")]
    device: Option<String>,
    /// The tiles on each chip
    #[arg(long, help_heading = "Device")]
    tiles: Option<usize>,
    /// The number of chips
    #[arg(long, help_heading = "Device")]
    chips: Option<usize>,
    /// The host threads that run the tiles [default: one for each core]
    #[arg(long, help_heading = "Device")]
    threads: Option<usize>,
    /// Flush subnormal results to zero
    #[arg(long, help_heading = "Device")]
    flush_denormals: bool,
}

fn dimension(text: &str) -> Result<(String, usize), String> {
    let (name, size) = text.rsplit_once('=').ok_or("write it as NAME=SIZE")?;
    Ok((name.into(), size.parse().map_err(|_| format!("{size:?} is not a size"))?))
}

fn with_dims(model: Model, dims: &[(String, usize)]) -> Result<Model> {
    dims.iter().try_fold(model, |model, (name, size)| model.with_dim(name, *size))
}

fn refusal(message: String, remedy: impl Into<String>) -> Error {
    Error::new(ErrorKind::Argument, message).with_remedy(remedy)
}

impl DeviceFlags {
    fn build(&self, otherwise: &Spec) -> Result<Device> {
        let spec = match &self.device {
            None => otherwise.clone(),
            Some(name) if name.contains(['.', '/']) => Spec::load(name)?,
            Some(name) => Spec::preset(name)?,
        };
        let (tiles, chips) = (spec.tiles_per_chip(), spec.chips());
        let flushes = self.flush_denormals || spec.flush_denormals();
        let spec = spec.with_flush_denormals(flushes).with_chips(1)?;
        let spec = spec.with_tiles(self.tiles.unwrap_or(tiles))?;
        let builder = Device::builder(spec.with_chips(self.chips.unwrap_or(chips))?);
        self.threads.into_iter().fold(builder, tilery::DeviceBuilder::threads).build()
    }
}

/// What a command needs of the inputs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    Data,
    Sizes,
    /// A dimension that has no size is taken to be 1.
    Nothing,
}

/// A model, compiled or loaded.
pub(crate) struct Opened {
    pub program: Portable,
    /// One for each of the program's inputs, unless none was given or needed.
    pub inputs: Vec<Tensor>,
    /// The dimensions that were taken to be 1.
    assumed: Vec<String>,
}

impl ModelArguments {
    /// The model and the input files.
    pub fn files(&self) -> Vec<PathBuf> {
        // A name may hold `=`, and so may a path.
        let ends =
            self.input.iter().flat_map(|it| it.match_indices('=').map(|(at, _)| &it[at + 1..]));
        let paths = self.input.iter().map(String::as_str).chain(ends);
        paths.map(PathBuf::from).chain([self.model.clone()]).collect()
    }

    pub fn open(&self, needs: Needs, progress: &Progress) -> Result<Opened> {
        progress.step("Reading");
        let has_data = needs == Needs::Data || !self.input.is_empty();
        if self.is_saved() {
            return self.load(has_data);
        }
        let (model, device) = self.onnx()?;
        let (mut inputs, mut assumed) = (Vec::new(), Vec::new());
        let program = if has_data {
            let given = self.inputs_of(&model)?;
            progress.step("Compiling");
            let program = self.doing("compile", || model.compile_for(&device, &given))?;
            let taken = given.into_iter().zip(model.inputs()).filter(|(_, it)| !it.decides_shape);
            inputs.extend(taken.map(|(data, _)| data));
            program
        } else {
            if needs == Needs::Nothing {
                assumed.extend(model.open_dims().into_iter().map(String::from));
            }
            progress.step("Compiling");
            let ones: Vec<_> = assumed.iter().map(|name| (name.clone(), 1)).collect();
            let guessed = |error: Error| match assumed.is_empty() {
                true => error,
                false => error.context(format_args!(
                    "with a guess of 1 for the dimensions {assumed:?}, which --dim sets"
                )),
            };
            self.doing("compile", || with_dims(model, &ones)?.compile(&device).map_err(guessed))?
        };
        Ok(Opened { program: Portable::of(&program), inputs, assumed })
    }

    pub fn is_saved(&self) -> bool {
        self.model.extension().is_some_and(|it| it == "tilery") || is_saved_program(&self.model)
    }

    pub fn onnx(&self) -> Result<(Model, Device)> {
        let device = self.device.build(&Spec::mk2())?;
        Ok((
            with_dims(tilery_onnx::load(&self.model)?.with_planning(self.plan), &self.dim)?,
            device,
        ))
    }

    pub fn inputs_of(&self, model: &Model) -> Result<Vec<Tensor>> {
        model.by_name(self.named_inputs(&model.input_names())?)
    }

    /// Makes profiles point at the model's file, which has no lines, rather than at this one.
    pub fn doing<T>(&self, operation: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let file = self.model.file_name().unwrap_or_default().to_string_lossy();
        on_behalf_of(operation, SourceLine::new(file, 0), work)
    }

    fn load(&self, has_data: bool) -> Result<Opened> {
        if let Some((name, _)) = self.dim.first() {
            let message =
                format!("a saved program's sizes are fixed, so it has no dimension {name:?}");
            return Err(refusal(message, "compile the model again with --dim"));
        }
        let flags = self.device.clone();
        let loader = Loader::new().device_with(move |spec| flags.build(spec));
        let (program, mut inputs) = (loader.load_portable(&self.model)?, Vec::new());
        if has_data {
            let names: Vec<_> = program.inputs.iter().map(|port| port.name.as_str()).collect();
            let (mut given, takes) = (self.named_inputs(&names)?, format!("it takes {names:?}"));
            if let Some((name, _)) = given.iter().find(|(name, _)| !names.contains(&name.as_str()))
            {
                return Err(refusal(format!("the program has no input {name:?}"), takes));
            }
            for port in &program.inputs {
                let Some(at) = given.iter().position(|(name, _)| *name == port.name) else {
                    return Err(refusal(format!("input {:?} is missing", port.name), takes));
                };
                port.check(given[at].1.ty())?;
                inputs.push(given.remove(at).1);
            }
            if let Some((name, _)) = given.first() {
                return Err(refusal(format!("input {name:?} is given twice"), "give each once"));
            }
        }
        Ok(Opened { program, inputs, assumed: Vec::new() })
    }

    /// The tensors of the input files. One with no name takes the first of `names` that is left.
    fn named_inputs(&self, names: &[&str]) -> Result<Vec<(String, Tensor)>> {
        let (mut named, mut unnamed) = (Vec::new(), Vec::new());
        for given in &self.input {
            let known =
                names.iter().find_map(|&it| Some((it, given.strip_prefix(it)?.strip_prefix('=')?)));
            let other = || given.split_once('=').filter(|_| !PathBuf::from(given).exists());
            if let Some((name, path)) = known.or_else(other) {
                named.push((name.to_owned(), Tensor::load(path)?));
                continue;
            }
            let tensors = load_tensors(given)?;
            let is_lone = tensors.len() == 1;
            for (name, tensor) in tensors {
                match !names.contains(&name.as_str()) && (is_lone || name.starts_with("arr_")) {
                    true => unnamed.push((given, tensor)),
                    false => named.push((name, tensor)),
                }
            }
        }
        for (path, tensor) in unnamed {
            let left = names.iter().find(|&&name| named.iter().all(|(taken, _)| taken != name));
            let left = left.ok_or_else(|| {
                refusal(format!("there is no input left for {path}"), format!("it takes {names:?}"))
            })?;
            named.push((left.to_string(), tensor));
        }
        Ok(named)
    }
}

impl Opened {
    /// A line for each assumed dimension.
    pub fn notes(&self) -> String {
        let note = |name| {
            format!("The dimension {name:?} has no size, so 1 is used. Set it with --dim.\n")
        };
        self.assumed.iter().map(note).collect()
    }

    /// The interface, after the notes.
    pub fn text(&self) -> String {
        self.notes() + &self.interface().text()
    }

    pub fn json(&self) -> Value {
        let mut fields = self.interface().json();
        fields["assumed_dims"] = json!(self.assumed);
        fields
    }

    pub fn interface(&self) -> Interface {
        let Portable { inputs, outputs, .. } = self.program.clone();
        Interface { spec: self.program.device().spec().clone(), inputs, outputs }
    }
}

/// The device, the inputs and the outputs.
pub(crate) struct Interface {
    pub spec: Spec,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
}

impl Interface {
    pub fn text(&self) -> String {
        let Self { spec, inputs, outputs } = self;
        let lines = |label: &str, ports: &[Port]| -> String {
            ports.iter().map(|port| format!("\n{label:<8}{port}")).collect()
        };
        let chips =
            if spec.chips() == 1 { "1 chip".into() } else { format!("{} chips", spec.chips()) };
        let device = format!("{}, {} tiles on {chips}", spec.name(), spec.num_tiles());
        format!("Device  {device}{}{}", lines("Input", inputs), lines("Output", outputs))
    }

    pub fn json(&self) -> Value {
        let tensor = |name: &str, ty: &TensorType| json!({ "name": name, "dtype": ty.dtype().numpy_name(), "shape": ty.shape() });
        let side =
            |ports: &[Port]| ports.iter().map(|it| tensor(&it.name, it.ty())).collect::<Value>();
        json!({
            "device": crate::devices::spec_json(&self.spec),
            "inputs": side(&self.inputs),
            "outputs": side(&self.outputs),
            "assumed_dims": [],
        })
    }
}
