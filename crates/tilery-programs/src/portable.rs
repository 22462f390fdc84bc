//! A program apart from the Rust or Python types of the function that it came from.

use std::fmt;
use std::sync::Arc;

use tilery_global::GlobalArray;
use tilery_ir::{Place, ValueId, ValueType};
use tilery_runtime::{Arrays, ClosedGraph, Compiled, Device, Input, Program, Purpose, Value};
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
    /// Its type, which for a global array has the layout.
    pub ty: ValueType,
}

impl Port {
    /// The array as its user sees it.
    pub fn ty(&self) -> &TensorType {
        self.ty.whole()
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
    pub fn accept(&self, value: Value) -> Result<Value> {
        self.check(value.ty().whole())?;
        if value.ty().without_padding() == self.ty {
            return Ok(value);
        }
        let (device, array) = (value.device().clone(), GlobalArray::of(value));
        match self.ty.place() {
            Place::Global(_) | Place::Host => array.into_leaf(Purpose::Like(&self.ty)),
            Place::Tiles(tiles) => Ok(device.tile_put_sharded(&array, tiles)?.as_value().clone()),
            Place::Everywhere => Ok(Value::everywhere(&device, array.to_tensor()?)),
        }
    }
}

fn read(value: Value) -> Result<Tensor> {
    match value.ty().form() {
        Some(_) => GlobalArray::of(value).to_tensor(),
        None => value.device().call("read", |call| call.read(&value)),
    }
}

/// Prints as `x: f32[3, 2] on tiles [0, 2, 5]`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.ty())?;
        self.ty.carrier().tiles().map_or(Ok(()), |tiles| write!(f, " on tiles {tiles}"))
    }
}

impl Portable {
    /// Takes a name for each argument, and for each result.
    ///
    /// Fails if there are too many or too few, or if a name repeats on one side.
    pub fn new(compiled: Arc<Compiled>, [inputs, outputs]: [Vec<String>; 2]) -> Result<Self> {
        let ports = |side: &str, names: Vec<String>, types: &[ValueType]| {
            tilery_runtime::check_names(side, &names, types.len())?;
            let ports =
                names.into_iter().zip(types).map(|(name, ty)| Port { name, ty: ty.clone() });
            Ok::<Vec<_>, tilery_tensor::Error>(ports.collect())
        };
        let inputs = ports("inputs", inputs, &compiled.closed_graph().arguments)?;
        let outputs = ports("outputs", outputs, &compiled.closed_graph().results)?;
        Ok(Self { compiled, inputs, outputs, nesting: None })
    }

    /// The same program, without its Rust types.
    pub fn of<R: Arrays>(program: &Program<R>) -> Self {
        let names = [program.input_names(), program.output_names()].map(<[_]>::to_vec);
        Self::new(program.untyped().clone(), names).expect("a program's names have been checked")
    }

    /// A Rust program that takes arrays of any kind, and gives global arrays.
    pub fn typed(self) -> Result<Program<Vec<GlobalArray>>> {
        let names =
            [&self.inputs, &self.outputs].map(|it| it.iter().map(|it| it.name.clone()).collect());
        let compiled = self.compiled.clone();
        Ok(Program::from_untyped(compiled, names, Arc::new(move |given| self.accept(given))))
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
        let closed_graph = self.compiled.closed_graph();
        let data = closed_graph.captures.iter().map(Value::peek).collect::<Result<_>>()?;
        let compiled =
            plan(device, ClosedGraph { captures: Vec::new(), ..closed_graph.clone() }, data)?;
        Ok(Self { compiled, ..self.clone() })
    }

    /// The graph's arguments, from one array of any kind for each input.
    pub fn accept(&self, given: Vec<Value>) -> Result<Vec<Value>> {
        let names = || self.inputs.iter().map(Port::to_string).collect::<Vec<_>>().join("; ");
        ensure!(given.len() == self.inputs.len(), Argument,
            "got {} arrays, but the program has {} inputs", given.len(), self.inputs.len();
            "it takes ({})", names());
        let pairs = self.inputs.iter().zip(given);
        pairs.map(|(port, value)| port.accept(value)).collect()
    }

    /// Puts host data where the graph takes it.
    pub(crate) fn place(&self, data: &[Tensor]) -> Result<Vec<Value>> {
        let on_host = |data: &Tensor| Value::host(self.device(), data.clone());
        self.accept(data.iter().map(on_host).collect())
    }

    pub(crate) fn run_placed(&self, arguments: &[Value]) -> Result<Vec<Value>> {
        let inputs: Vec<_> =
            arguments.iter().map(|value| Input { value, handed_over: true }).collect();
        self.device().call("run", |call| self.compiled.run(call, &inputs))
    }

    /// Runs the program from host data to host data.
    pub fn run(&self, data: &[Tensor]) -> Result<Vec<Tensor>> {
        self.run_placed(&self.place(data)?)?.into_iter().map(read).collect()
    }
}

/// Verifies and plans a closed graph that comes from elsewhere. `captured` is the data of its
/// captures.
pub(crate) fn plan(
    device: &Device,
    closed_graph: ClosedGraph,
    captured: Vec<Tensor>,
) -> Result<Arc<Compiled>> {
    ensure!(!device.is_tracing(), Trace, "a program can't be set up while a function is traced";
        "do that first, and run it in the function");
    let ClosedGraph { graph, donated, .. } = &closed_graph;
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
        let port = Port { name: "capture".into(), ty: graph[input].clone() };
        port.accept(Value::host(device, data))
    };
    let captures = graph.inputs[donated.len()..].iter().zip(captured).map(capture);
    let captures = captures.collect::<Result<_>>()?;
    Compiled::new(device, ClosedGraph { captures, ..closed_graph }).map(Arc::new)
}
