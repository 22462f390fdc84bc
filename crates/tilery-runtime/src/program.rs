//! Compiled programs on untyped values.

use std::sync::{Arc, OnceLock};

use tilery_ir::global::GlobalOp;
use tilery_ir::{Graph, Origin, ValueType, check_same_types};
use tilery_machine::{Machine, Plan, Profile};
use tilery_passes::Pass;
use tilery_tensor::{Result, ensure, error, stoppable};

use crate::device::Backend;
use crate::exec::{Assumptions, Executable, Generators, Interpreter, Runtime};
use crate::global::replay;
use crate::locks::Locks;
use crate::narrowing::Narrowing;
use crate::planning::Options;
use crate::trace::{Role, Traced, trace};
use crate::{Call, Device, Event, Input, Rule, Value};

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
pub struct ClosedGraph {
    /// The call that compiled it.
    pub origin: Arc<Origin>,
    /// What it does, in tile nodes.
    pub graph: Graph,
    /// The same in the ops that it was traced from, if some were global.
    pub traced: Option<Graph>,
    /// The types of its arguments. A global array's carrier is the graph's input.
    pub arguments: Vec<ValueType>,
    /// The types of its results.
    pub results: Vec<ValueType>,
    /// For each argument, whether the program may reuse its memory.
    pub donated: Vec<bool>,
    /// Arrays that the function used without taking them as arguments. They are the last inputs.
    pub captures: Vec<Value>,
}

/// A traced and planned function.
pub struct Compiled {
    device: Device,
    closed_graph: ClosedGraph,
    plan: Plan,
    narrowings: Vec<Narrowing>,
    /// Made on the first run, since an estimate for a pod must not pay for it.
    executable: OnceLock<Executable>,
}

impl Call<'_> {
    /// Traces `function` and plans it. Fails if it can't fit the device.
    pub fn compile(
        &self,
        parameters: &[Parameter],
        options: Options,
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
        let results = graph.outputs.iter().map(|&output| graph[output].clone()).collect();
        let closed_graph = ClosedGraph {
            origin: self.origin.clone(),
            graph,
            traced: None,
            arguments: parameters.iter().map(|parameter| parameter.ty.clone()).collect(),
            results,
            donated: parameters.iter().map(|parameter| parameter.donated).collect(),
            captures,
        };
        match closed_graph.graph.is_global()
            || tilery_passes::uploads_in_a_loop(&closed_graph.graph)
        {
            true => self.plan(&closed_graph, options),
            false => Compiled::new(self.device, closed_graph),
        }
    }
}

impl Call<'_> {
    /// The graph of `function`, with no plan. Fails if it uses an array that is no argument.
    pub fn trace_only(
        &self,
        inputs: Vec<ValueType>,
        function: impl FnOnce(Vec<Value>) -> Result<Vec<Value>>,
    ) -> Result<Graph> {
        let Traced { graph, captures } =
            trace(self.device, &self.origin, Role::Program, inputs, function)?;
        ensure!(captures.is_empty(), Trace, "it uses an array that is not one of its operands";
            "pass the array as an operand");
        Ok(graph)
    }
}

impl Compiled {
    /// Plans a graph that is valid for `device`. Fails if it can't fit.
    pub fn new(device: &Device, closed_graph: ClosedGraph) -> Result<Self> {
        let ClosedGraph { origin, graph, donated, .. } = &closed_graph;
        let mut donated = donated.clone();
        donated.resize(graph.inputs.len(), false);
        let plan =
            || Plan::new(device.spec(), graph, origin, &donated, !device.enforces_capacity());
        let plan = device.interruptibly(|| stoppable(plan))?;
        let narrowings = closed_graph.traced.as_ref().map(Narrowing::all_in).unwrap_or_default();
        Ok(Self {
            device: device.clone(),
            closed_graph,
            plan,
            narrowings,
            executable: OnceLock::new(),
        })
    }

    /// The device that it was compiled for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// What it was planned from.
    pub fn closed_graph(&self) -> &ClosedGraph {
        &self.closed_graph
    }

    /// Runs the program. Inside a trace, its nodes become part of that trace.
    pub fn run(&self, call: &Call, arguments: &[Input]) -> Result<Vec<Value>> {
        let given: Vec<_> = arguments.iter().map(|it| it.value.ty().without_padding()).collect();
        check_same_types(
            ("the program", &self.closed_graph.arguments.iter().collect::<Vec<_>>()),
            ("this call", &given.iter().collect::<Vec<_>>()),
        )
        .map_err(|error| error.with_remedy("compile the function again for these arguments"))?;
        let inputs: Vec<_> = arguments
            .iter()
            .copied()
            .chain(self.closed_graph.captures.iter().map(Input::from))
            .collect();
        call.check_usable(inputs.iter().map(|input| input.value))?;

        if self.device.is_differentiating() {
            // Its graph has lost the rules of its parts, and a loaded one is lowered too.
            let rule =
                Rule::Refuse("a compiled program", "call the function that it was made from");
            let operands = inputs.iter().map(|input| input.value.clone()).collect();
            return call.region(rule, operands, |operands| {
                self.inline(&operands.iter().map(Input::from).collect::<Vec<_>>())
            });
        }
        if self.device.is_tracing() {
            return self.inline(&inputs);
        }
        self.narrowings.iter().try_for_each(|narrowing| narrowing.check(arguments))?;
        self.device.report(Event::Program)?;
        match &self.device.0.backend {
            Backend::Tiles(generators) => self.run_on_tiles(generators, &inputs),
            Backend::Mirror(mirror) => {
                self.meaning().check_host_work()?;
                let data =
                    inputs.iter().map(|input| input.value.peek()).collect::<Result<Vec<_>>>()?;
                let results =
                    self.closed_graph.results.iter().zip(mirror.run(self.meaning(), data)?);
                Ok(results.map(|(ty, data)| Value::mirrored(&self.device, ty, data)).collect())
            }
        }
    }

    /// The graph that says the most about what the program means.
    fn meaning(&self) -> &Graph {
        self.closed_graph.traced.as_ref().unwrap_or(&self.closed_graph.graph)
    }

    fn run_on_tiles(&self, generators: &Generators, inputs: &[Input]) -> Result<Vec<Value>> {
        let Self { device, closed_graph: ClosedGraph { graph, .. }, plan, .. } = self;
        let (spec, locks, cancellation) = (device.spec(), &device.0.locks, device.cancellation());
        let data =
            inputs.iter().map(|input| input.value.shards().map(Some)).collect::<Result<_>>()?;
        let held: Vec<_> = inputs.iter().map(|input| input.value.held(input.handed_over)).collect();

        if self.executable.get().is_none() {
            graph.check_host_work()?;
        }

        let _run_guard = locks.run_guard(&cancellation)?;
        let copies = locks.try_state()?.machine.admit(plan, &held)?;
        let executable = match self.executable.get() {
            Some(executable) => executable,
            None => stoppable(|| Executable::new(spec, graph, &plan.schedule, device.checks()))
                .map(|it| self.executable.get_or_init(|| it))?,
        };
        locks.state().machine.charge(&copies);
        let runtime =
            Runtime { threads: device.threads(), cancellation: &cancellation, generators };
        let mut interpreter = Interpreter::running(spec, &runtime, locks);
        if locks.state().machine.wants_values() {
            interpreter = interpreter.showing(device.checks());
        }
        let run = || interpreter.run(graph, &plan.schedule, executable, data);
        let outputs = if executable.belongs_in_pool() { runtime.in_pool(run) } else { run() }?;

        let mut state = locks.state();
        let claims = state.machine.adopt(plan, &held);
        let results =
            self.closed_graph.results.iter().zip(outputs.into_iter().flatten()).zip(claims);
        Ok(results
            .map(|((ty, data), claim)| {
                Value::computed(device, &mut state, ty.carrier().clone(), data, claim).carrying(ty)
            })
            .collect())
    }

    fn inline(&self, inputs: &[Input]) -> Result<Vec<Value>> {
        let graph = self.meaning();
        let bound = |value: &Value, ty: &ValueType| value.reinterpreted(GlobalOp::Bind, ty.clone());
        let inputs = inputs.iter().zip(&graph.inputs).map(|(it, &id)| bound(it.value, &graph[id]));
        let outputs = replay(&self.device, graph, inputs.collect(), None)?;
        Ok(outputs.iter().zip(&self.closed_graph.results).map(|(it, ty)| bound(it, ty)).collect())
    }

    /// The profile of a run on a device that holds nothing else, worked out with no data.
    pub fn estimate(&self, assumptions: &Assumptions) -> Result<Profile> {
        self.device.interruptibly(|| stoppable(|| self.run_without_data(assumptions)))
    }

    fn run_without_data(&self, assumptions: &Assumptions) -> Result<Profile> {
        let (spec, schedule) = (self.device.spec(), &self.plan.schedule);
        let (machine, recording) = Machine::estimating(spec, &self.plan);
        let locks = Locks::new(machine);
        let runtime = Runtime {
            threads: self.device.threads(),
            cancellation: &self.device.cancellation(),
            generators: &Generators::default(),
        };
        let scalar = self
            .closed_graph
            .graph
            .types(&self.closed_graph.graph.inputs)
            .iter()
            .position(|ty| ty.is_everywhere());
        if let Some(position) = scalar {
            return Err(
                error!(Argument, "argument {position} is a loop index, whose value may decide the cost";
                "estimate the whole loop instead"),
            );
        }
        let executable = Executable::scalars_only(spec, &self.closed_graph.graph, schedule)?;

        let inputs = vec![None; self.closed_graph.graph.inputs.len()];
        let mut interpreter = Interpreter::estimating(spec, &runtime, &locks, assumptions);
        interpreter
            .run(&self.closed_graph.graph, schedule, &executable, inputs)
            .map_err(|error| self.closed_graph.origin.blame(error))?;
        let profile = locks.state().machine.profile(recording);
        Ok(profile.assuming(interpreter.assumed()))
    }

    /// The supersteps in order, and the addresses on the fullest tile.
    pub fn schedule(&self) -> String {
        self.plan.schedule(self.device.spec(), &self.closed_graph.graph)
    }

    /// Fails if the plan gives one address to two arrays that are alive together.
    pub fn verify_addresses(&self) -> Result<()> {
        self.plan.verify_addresses(self.device.spec())
    }

    /// Each global op's layout and the reason, and each reshard with its cause.
    pub fn explain(&self) -> Result<String> {
        let ClosedGraph { graph, traced, .. } = &self.closed_graph;
        let text = || Ok(tilery_planner::explain(self.device.spec(), traced.as_ref(), graph));
        self.device.interruptibly(|| stoppable(text))
    }

    /// The graph.
    pub fn lowered(&self) -> String {
        self.closed_graph.graph.to_string()
    }

    /// The graph after `stage`, which is "trace" or the name of a pass. Fails for any other.
    pub fn text_after(&self, stage: &str) -> Result<String> {
        let stages: Vec<_> =
            ["trace"].into_iter().chain(Pass::ALL.iter().map(|it| it.name())).collect();
        let count = stages.iter().position(|&known| known == stage).ok_or_else(|| {
            error!(Argument, "there is no stage {stage:?}"; "the stages are {}", stages.join(", "))
        })?;
        match &self.closed_graph.traced {
            Some(traced) => {
                Ok(tilery_passes::run(&Pass::ALL[..count], self.device.spec(), traced)?.to_string())
            }
            None => Ok(self.lowered()),
        }
    }
}
