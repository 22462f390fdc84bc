//! Compiled programs on untyped values.

use std::sync::{Arc, OnceLock};

use tilery_ir::{Graph, Origin, ValueType, check_same_types};
use tilery_machine::{Machine, Plan, Profile};
use tilery_tensor::{Result, error, stoppable};

use crate::device::Backend;
use crate::exec::{Assumptions, Generators, Interpreter, Runtime, Script};
use crate::state::State;
use crate::trace::{Role, Traced, trace};
use crate::value::Contents;
use crate::{Call, Device, Event, Input, Value};

/// One argument of a function that is being compiled.
#[derive(Clone)]
pub struct Parameter {
    /// Its type, which every run must match.
    pub ty: ValueType,
    /// Whether the program may reuse its memory.
    pub donated: bool,
}

/// All that a program is planned from.
#[derive(Clone)]
pub struct Recipe {
    /// The call that compiled it.
    pub origin: Arc<Origin>,
    /// What it does.
    pub graph: Graph,
    /// For each argument, whether the program may reuse its memory.
    pub donated: Vec<bool>,
    /// Arrays that the function used without taking them as arguments. They are the last inputs.
    pub captures: Vec<Value>,
}

/// A traced and planned function.
pub struct Compiled {
    device: Device,
    recipe: Recipe,
    plan: Plan,
    /// Made on the first run, since an estimate for a pod must not pay for it.
    script: OnceLock<Script>,
}

impl Call<'_> {
    /// Traces `function` and plans it. Fails if it can't fit the device.
    pub fn compile(
        &self,
        parameters: &[Parameter],
        function: impl FnOnce(Vec<Value>) -> Result<Vec<Value>>,
    ) -> Result<Compiled> {
        let spec = self.device.spec();
        parameters.iter().try_for_each(|parameter| parameter.ty.check_tiles(spec))?;
        let inputs = parameters.iter().map(|parameter| parameter.ty.clone());
        let Traced { graph, captures } =
            trace(self.device, &self.origin, Role::Program, inputs, function)?;
        if cfg!(debug_assertions) {
            graph.verify(spec)?;
        }
        let donated = parameters.iter().map(|parameter| parameter.donated).collect();
        Compiled::new(self.device, Recipe { origin: self.origin.clone(), graph, donated, captures })
    }
}

impl Compiled {
    /// Plans a graph that is valid for `device`. Fails if it can't fit.
    pub fn new(device: &Device, recipe: Recipe) -> Result<Self> {
        let Recipe { origin, graph, donated, .. } = &recipe;
        let mut donated = donated.clone();
        donated.resize(graph.inputs.len(), false);
        let plan =
            || Plan::new(device.spec(), graph, origin, &donated, !device.enforces_capacity());
        let plan = device.interruptibly(|| stoppable(plan))?;
        Ok(Self { device: device.clone(), recipe, plan, script: OnceLock::new() })
    }

    /// The device that it was compiled for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// What it was planned from.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// Runs the program. Inside a trace, its nodes become part of that trace.
    pub fn run(&self, call: &Call, arguments: &[Input]) -> Result<Vec<Value>> {
        let parameters = &self.recipe.graph.inputs
            [..self.recipe.graph.inputs.len() - self.recipe.captures.len()];
        let given: Vec<_> = arguments.iter().map(|argument| argument.value.ty()).collect();
        check_same_types(
            ("the program", &self.recipe.graph.types(parameters)),
            ("this call", &given),
        )
        .map_err(|error| error.with_remedy("compile the function again for these arguments"))?;
        let inputs: Vec<_> =
            arguments.iter().copied().chain(self.recipe.captures.iter().map(Input::from)).collect();
        call.check_usable(inputs.iter().map(|input| input.value))?;

        if self.device.is_tracing() {
            return self.inline(&inputs);
        }
        self.device.report(Event::Program)?;
        match &self.device.0.backend {
            Backend::Tiles(generators) => self.run_on_tiles(generators, &inputs),
            Backend::Mirror(mirror) => {
                let data =
                    inputs.iter().map(|input| input.value.peek()).collect::<Result<Vec<_>>>()?;
                let outputs = self.output_types().zip(mirror.run(&self.recipe.graph, data)?);
                Ok(outputs
                    .map(|(ty, data)| Value::new(&self.device, ty, Contents::Plain(data)))
                    .collect())
            }
        }
    }

    fn run_on_tiles(&self, generators: &Generators, inputs: &[Input]) -> Result<Vec<Value>> {
        let Self { device, recipe: Recipe { graph, .. }, plan, .. } = self;
        let (spec, state, crew) = (device.spec(), &device.0.state, device.crew());
        let data =
            inputs.iter().map(|input| input.value.shards().map(Some)).collect::<Result<_>>()?;
        let held: Vec<_> = inputs.iter().map(|input| input.value.held(input.handed_over)).collect();

        let _turn = state.turn(&crew)?;
        let copies = state.try_books()?.machine.admit(plan, &held)?;
        let script = match self.script.get() {
            Some(script) => script,
            None => stoppable(|| Script::new(spec, graph, &plan.routine, device.checks()))
                .map(|it| self.script.get_or_init(|| it))?,
        };
        state.books().machine.charge(&copies);
        let runtime = Runtime { crew: &crew, generators };
        let mut interpreter = Interpreter::running(spec, &runtime, state);
        if state.books().machine.wants_values() {
            interpreter = interpreter.showing(device.checks());
        }
        let run = || interpreter.run(graph, &plan.routine, script, data);
        let outputs = if script.belongs_in_pool() { crew.in_pool(run) } else { run() }?;

        let mut books = state.books();
        let claims = books.machine.adopt(plan, &held);
        let outputs = self.output_types().zip(outputs.into_iter().flatten()).zip(claims);
        Ok(outputs
            .map(|((ty, data), claim)| Value::computed(device, &mut books, ty, data, claim))
            .collect())
    }

    fn inline(&self, inputs: &[Input]) -> Result<Vec<Value>> {
        let mut values = vec![None; self.recipe.graph.value_count()];
        for (id, input) in self.recipe.graph.inputs.iter().zip(inputs) {
            values[id.index()] = Some(input.value.clone());
        }
        for node in &self.recipe.graph.nodes {
            let call = Call { device: &self.device, origin: node.origin.clone() };
            let operands = node.operands.iter().flat_map(|id| &values[id.index()]);
            for (id, result) in node.results.iter().zip(call.apply_to(node.kind.clone(), operands)?)
            {
                values[id.index()] = Some(result);
            }
        }
        Ok(self.recipe.graph.outputs.iter().filter_map(|id| values[id.index()].clone()).collect())
    }

    /// The profile of a run on a device that holds nothing else, worked out with no data.
    pub fn estimate(&self, assumptions: &Assumptions) -> Result<Profile> {
        self.device.interruptibly(|| stoppable(|| self.run_without_data(assumptions)))
    }

    fn run_without_data(&self, assumptions: &Assumptions) -> Result<Profile> {
        let (spec, routine) = (self.device.spec(), &self.plan.routine);
        let (machine, recording) = Machine::estimating(spec, &self.plan);
        let state = State::new(machine);
        let runtime = Runtime { crew: &self.device.crew(), generators: &Generators::default() };
        let scalar = self
            .recipe
            .graph
            .types(&self.recipe.graph.inputs)
            .iter()
            .position(|ty| ty.is_everywhere());
        if let Some(position) = scalar {
            return Err(
                error!(Argument, "argument {position} is a loop index, whose value may decide the cost";
                "estimate the whole loop instead"),
            );
        }
        let script = Script::scalars_only(spec, &self.recipe.graph, routine)?;

        let inputs = vec![None; self.recipe.graph.inputs.len()];
        let mut interpreter = Interpreter::estimating(spec, &runtime, &state, assumptions);
        interpreter
            .run(&self.recipe.graph, routine, &script, inputs)
            .map_err(|error| self.recipe.origin.blame(error))?;
        let profile = state.books().machine.profile(recording);
        Ok(profile.assuming(interpreter.assumed()))
    }

    /// The supersteps in order, and the addresses on the fullest tile.
    pub fn schedule(&self) -> String {
        self.plan.schedule(self.device.spec(), &self.recipe.graph)
    }

    /// Fails if the plan gives one address to two arrays that are alive together.
    pub fn verify_addresses(&self) -> Result<()> {
        self.plan.verify_addresses(self.device.spec())
    }

    /// The graph.
    pub fn lowered(&self) -> String {
        self.recipe.graph.to_string()
    }

    fn output_types(&self) -> impl Iterator<Item = ValueType> {
        self.recipe.graph.outputs.iter().map(|&output| self.recipe.graph[output].clone())
    }
}
