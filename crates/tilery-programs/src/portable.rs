//! A program apart from the Rust or Python types of the function that it came from.

use std::fmt;
use std::sync::Arc;

use tilery_global::{AsGlobal, Form, GlobalArray, IntoGlobal};
use tilery_ir::{Place, ValueId, ValueType};
use tilery_runtime::{
    Arrays, Compiled, Device, HostArray, Input, Note, Program, Purpose, Recipe, Slot,
    TileShardedArray, Value,
};
use tilery_tensor::{Result, Tensor, TensorType, ensure};

/// A compiled graph with named inputs and outputs.
#[derive(Clone)]
pub struct Portable {
    /// The graph and its plan.
    pub compiled: Arc<Compiled>,
    /// One for each argument.
    pub inputs: Vec<Port>,
    /// One for each result.
    pub outputs: Vec<Port>,
    /// How a Python function nested its arguments and results, in the package's own words.
    pub nesting: Option<String>,
}

/// An input or an output.
#[derive(Clone)]
pub struct Port {
    /// Its name.
    pub name: String,
    /// The type of the graph's value, which for a global array is that of its padded blocks.
    pub carrier: ValueType,
    /// The rest of a global array.
    pub form: Option<Form>,
}

impl Port {
    /// The array as its user sees it.
    pub fn ty(&self) -> &TensorType {
        self.form.as_ref().map_or(self.carrier.whole(), Form::aval)
    }

    /// Fails unless `given` is the type of this input.
    pub fn check(&self, given: &TensorType) -> Result<()> {
        let (name, ty) = (&self.name, self.ty());
        ensure!(given.dtype() == ty.dtype(), Type,
            "input {name:?} is {given}, but the program takes {ty}";
            "convert it to {}", ty.dtype().numpy_name());
        ensure!(given == ty, Shape, "input {name:?} is {given}, but the program takes {ty}";
            "give it that shape, or compile the program again");
        Ok(())
    }

    /// The graph's argument for an array of any kind, which moves only if it is somewhere else.
    pub fn accept(&self, value: Value, form: Option<Form>) -> Result<Value> {
        self.check(form.as_ref().map_or(value.ty().whole(), Form::aval))?;
        if *value.ty() == self.carrier && form == self.form {
            return Ok(value);
        }
        let (device, array) = (value.device().clone(), as_global(value, form)?);
        match (&self.form, self.carrier.place()) {
            (Some(form), _) => Ok(array.into_parts(Purpose::Like(form))?.0),
            (None, Place::Tiles(tiles)) => {
                Ok(device.tile_put_sharded(&array, tiles)?.as_value().clone())
            }
            (None, Place::Host) => Ok(array.into_parts(Purpose::Read)?.0),
            (None, Place::Everywhere) => Ok(Value::everywhere(&device, array.to_tensor()?)),
        }
    }

    fn read(&self, value: Value) -> Result<Tensor> {
        match &self.form {
            Some(form) => GlobalArray::from_parts(value, form.clone()).to_tensor(),
            None => value.device().call("read", |call| call.read(&value)),
        }
    }

    /// A form for any value, so that a Rust program can return it as a global array.
    fn global_form(&self) -> Result<Form> {
        self.form.clone().map_or_else(|| Form::of_whole(&self.carrier), Ok)
    }
}

fn as_global(value: Value, form: Option<Form>) -> Result<GlobalArray> {
    Ok(match (form, value.ty().place()) {
        (Some(form), _) => GlobalArray::from_parts(value, form),
        (None, Place::Tiles(_)) => TileShardedArray::from_value(value).array(),
        (None, Place::Host) => HostArray::from_value(value).array(),
        (None, Place::Everywhere) => value.peek()?.into_global(value.device())?,
    })
}

/// Prints as `x: f32[3, 2] on tiles [0, 2, 5]`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.ty())?;
        self.carrier.tiles().map_or(Ok(()), |tiles| write!(f, " on tiles {tiles}"))
    }
}

impl Portable {
    /// Takes a name and a form for each argument, and for each result.
    ///
    /// Fails if there are too many or too few, or if a name repeats on one side.
    pub fn new(compiled: Arc<Compiled>, sides: [Vec<(String, Option<Form>)>; 2]) -> Result<Self> {
        let Recipe { graph, donated, .. } = compiled.recipe();
        let ports = |side: &str, given: Vec<(String, Option<Form>)>, values: &[ValueId]| {
            let names: Vec<_> = given.iter().map(|(name, _)| name.clone()).collect();
            tilery_runtime::check_names(side, &names, values.len())?;
            let port = |((name, form), &value): ((_, Option<Form>), &ValueId)| {
                let carrier = graph[value].clone();
                // A form that says no more than the value's own type is dropped.
                let is_plain = |form: &Form| form.is_host_data() && form.aval() == carrier.whole();
                Port { name, form: form.filter(|form| !is_plain(form)), carrier }
            };
            Ok::<Vec<_>, tilery_tensor::Error>(given.into_iter().zip(values).map(port).collect())
        };
        let [inputs, outputs] = sides;
        let inputs = ports("inputs", inputs, &graph.inputs[..donated.len()])?;
        let outputs = ports("outputs", outputs, &graph.outputs)?;
        Ok(Self { compiled, inputs, outputs, nesting: None })
    }

    /// The same program, without its Rust types.
    pub fn of<R: Arrays>(program: &Program<R>) -> Self {
        let plain = |(name, note): Slot| (name, form_in(note));
        let sides = program.slots().map(|slots| slots.into_iter().map(plain).collect());
        Self::new(program.untyped().clone(), sides).expect("a program's names have been checked")
    }

    /// A Rust program that takes arrays of any kind, and gives global arrays.
    pub fn typed(self) -> Result<Program<Vec<GlobalArray>>> {
        let slot = |port: &Port, form: Option<Form>| {
            (port.name.clone(), form.map(|form| Arc::new(form) as Note))
        };
        let inputs = self.inputs.iter().map(|port| slot(port, port.form.clone())).collect();
        let outputs = self.outputs.iter().map(|port| Ok(slot(port, Some(port.global_form()?))));
        let (slots, compiled) = ([inputs, outputs.collect::<Result<_>>()?], self.compiled.clone());
        let adapter = move |given: Vec<(Value, Option<Note>)>| {
            self.accept(given.into_iter().map(|(value, note)| (value, form_in(note))).collect())
        };
        Ok(Program::from_slots(compiled, slots, Arc::new(adapter)))
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.compiled.device()
    }

    /// The same graph on another device, with copies of the arrays that it captured.
    ///
    /// Fails if that device lacks a tile that it uses, or if it doesn't fit.
    pub fn on(&self, device: &Device) -> Result<Self> {
        if device == self.device() {
            return Ok(self.clone());
        }
        let recipe = self.compiled.recipe();
        let data = recipe.captures.iter().map(Value::peek).collect::<Result<_>>()?;
        let compiled = plan(device, Recipe { captures: Vec::new(), ..recipe.clone() }, data)?;
        Ok(Self { compiled, ..self.clone() })
    }

    /// The graph's arguments, from one array of any kind for each input.
    pub fn accept(&self, given: Vec<(Value, Option<Form>)>) -> Result<Vec<Value>> {
        let names = || self.inputs.iter().map(Port::to_string).collect::<Vec<_>>().join("; ");
        ensure!(given.len() == self.inputs.len(), Argument,
            "got {} arrays, but the program has {} inputs", given.len(), self.inputs.len();
            "it takes ({})", names());
        let pairs = self.inputs.iter().zip(given);
        pairs.map(|(port, (value, form))| port.accept(value, form)).collect()
    }

    /// Puts host data where the graph takes it.
    pub(crate) fn place(&self, data: &[Tensor]) -> Result<Vec<Value>> {
        let on_host = |data: &Tensor| (Value::host(self.device(), data.clone()), None);
        self.accept(data.iter().map(on_host).collect())
    }

    pub(crate) fn run_placed(&self, arguments: &[Value]) -> Result<Vec<Value>> {
        let inputs: Vec<_> =
            arguments.iter().map(|value| Input { value, handed_over: true }).collect();
        self.device().call("run", |call| self.compiled.run(call, &inputs))
    }

    /// Runs the program from host data to host data.
    pub fn run(&self, data: &[Tensor]) -> Result<Vec<Tensor>> {
        let results = self.run_placed(&self.place(data)?)?;
        self.outputs.iter().zip(results).map(|(port, value)| port.read(value)).collect()
    }
}

fn form_in(note: Option<Note>) -> Option<Form> {
    note?.downcast_ref().cloned()
}

/// Verifies and plans a recipe that comes from elsewhere. `captured` is the data of its captures.
pub(crate) fn plan(
    device: &Device,
    recipe: Recipe,
    captured: Vec<Tensor>,
) -> Result<Arc<Compiled>> {
    ensure!(!device.is_tracing(), Trace, "a program can't be set up while a function is traced";
        "do that first, and run it in the function");
    let Recipe { graph, donated, .. } = &recipe;
    graph.verify(device.spec())?;
    ensure!(
        graph.inputs.len() == donated.len() + captured.len(),
        Argument,
        "the graph has {} inputs, but there are {} arguments and {} captured arrays",
        graph.inputs.len(),
        donated.len(),
        captured.len()
    );
    let capture = |(&input, data): (&ValueId, Tensor)| {
        let port = Port { name: "capture".into(), carrier: graph[input].clone(), form: None };
        port.accept(Value::host(device, data), None)
    };
    let captures = graph.inputs[donated.len()..].iter().zip(captured).map(capture);
    let captures = captures.collect::<Result<_>>()?;
    Compiled::new(device, Recipe { captures, ..recipe }).map(Arc::new)
}
