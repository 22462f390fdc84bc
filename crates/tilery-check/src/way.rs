//! Runs a function in one way, on a new device, and checks that it leaves nothing behind.

use tilery_ir::global::GlobalOp;
use tilery_ir::{Place, Spec};
use tilery_machine::Profile;
use tilery_runtime::{Call, Compiled, Device, DeviceBuilder, Input, Parameter, Value};
use tilery_tensor::{Result, SourceLine, error};

use crate::snapshot::Snapshot;

/// A function of untyped values.
pub type Function<'a> = &'a dyn Fn(&Device, Vec<Value>) -> Result<Vec<Value>>;

/// A function with its arguments, which belong to no device yet.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub function: Function<'a>,
    /// Each argument, and whether it is donated.
    pub arguments: &'a [(Snapshot, bool)],
    /// The line that asked for the check.
    pub line: &'a SourceLine,
}

#[derive(Clone)]
pub(crate) struct Way {
    /// As in "the result is 3 on the mirror".
    pub name: String,
    pub builder: DeviceBuilder,
    pub compiled: bool,
}

/// What a function gave and cost.
pub(crate) struct Run {
    pub results: Vec<Snapshot>,
    pub profile: Profile,
    /// The bytes on each tile while the results were alive.
    pub memory_after: Vec<u64>,
    pub program: Option<Compiled>,
}

/// A function's own failure is an outcome like any other, which the ways must agree on.
pub(crate) type Outcome = Result<Run>;

impl Way {
    pub fn mirror(spec: &Spec) -> Self {
        let builder = Device::builder(spec.clone()).host(true);
        Self { name: "on the mirror".into(), builder, compiled: false }
    }

    pub fn eager(spec: &Spec, threads: usize) -> Self {
        let builder = Device::builder(spec.clone()).threads(threads);
        let plural = if threads == 1 { "" } else { "s" };
        Self { name: format!("on {threads} thread{plural}"), builder, compiled: false }
    }

    pub fn compiled(self) -> Self {
        Self { name: format!("compiled {}", self.name), compiled: true, ..self }
    }

    pub fn shuffled(self, seed: u64) -> Self {
        let name = "with the vertices in shuffled order".into();
        Self { name, builder: self.builder.shuffle(seed), ..self }
    }

    pub fn with(self, option: impl FnOnce(DeviceBuilder) -> DeviceBuilder) -> Self {
        Self { builder: option(self.builder), ..self }
    }

    /// Fails if tile memory is still in use afterwards, whether or not the function failed.
    pub fn run(&self, subject: Subject) -> Result<Outcome> {
        let device = self.builder.clone().build()?;
        let outcome = self.attempt(&device, subject);
        self.check_empty(&device).map(|()| outcome)
    }

    /// Fails if the function does, or else if it leaks. A Python exception holds on to arrays.
    pub fn succeed(&self, subject: Subject) -> Result<Run> {
        let device = self.builder.clone().build()?;
        let run = self.attempt(&device, subject)?;
        self.check_empty(&device).map(|()| run)
    }

    pub fn check_empty(&self, device: &Device) -> Result<()> {
        let Some(tile) = device.memory_used().iter().position(|&bytes| bytes > 0) else {
            return Ok(());
        };
        Err(error!(Check, "tile memory leaked {}: tile {tile} still holds {:?}",
            self.name, device.tile(tile)?.allocations();
            "return or drop every array that the function makes"))
    }

    fn attempt(&self, device: &Device, subject: Subject) -> Outcome {
        let call = |call: &Call| Ok(self.attempt_in(device, call, subject));
        Call::run(device, "check", subject.line.clone(), call)?
    }

    fn attempt_in(&self, device: &Device, call: &Call, subject: Subject) -> Outcome {
        let arguments = subject.arguments.iter().map(|(argument, _)| place(device, call, argument));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let mut program = None;
        let (results, profile) = device.profile(|| {
            if !self.compiled {
                return (subject.function)(device, arguments);
            }
            let parameter = |(it, donated): &(Snapshot, bool)| Parameter {
                ty: it.ty.without_padding(),
                donated: *donated,
            };
            let parameters: Vec<_> = subject.arguments.iter().map(parameter).collect();
            let compiled =
                call.compile(&parameters, Default::default(), |it| (subject.function)(device, it))?;
            let inputs: Vec<_> =
                arguments.iter().map(|value| Input { value, handed_over: true }).collect();
            program.insert(compiled).run(call, &inputs)
        })?;
        let memory_after = device.memory_used();
        Ok(Run { results: Snapshot::all(&results)?, profile, memory_after, program })
    }
}

fn place(device: &Device, call: &Call, Snapshot { ty, data }: &Snapshot) -> Result<Value> {
    match ty.place() {
        Place::Host => Ok(Value::host(device, data.clone())),
        Place::Everywhere => Ok(Value::everywhere(device, data.clone())),
        Place::Tiles(tiles) => call.put_sharded(&Value::host(device, data.clone()), tiles.clone()),
        Place::Global(form) => {
            let carrier = Snapshot { ty: form.carrier.clone(), data: data.clone() };
            Ok(place(device, call, &carrier)?.reinterpreted(GlobalOp::Bind, ty.clone()))
        }
    }
}
