//! Compiling a function, and running it.

use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use tilery_machine::Profile;
use tilery_tensor::{Result, ensure};

use super::arguments::Collected;
use super::structure::{Purpose, TreeDef};
use super::{Arguments, Arrays};
use crate::{Assumptions, Compiled, Device, Input, Options, Planning, Value};

impl Device {
    /// Traces `function` for arguments of these types, schedules it and gives it addresses.
    ///
    /// While it runs, this thread's calls on the device are recorded rather than run. Arrays that
    /// it uses without taking them as arguments stay alive with the program. Fails if the function
    /// does, or if the program can't fit the device.
    ///
    /// A global array that is a view or host data is first placed, as by `shard`. The program gives
    /// the bits of an eager call on that placed array.
    #[track_caller]
    pub fn compile<A: Arguments, R: Arrays>(
        &self,
        function: impl FnOnce(&Self, &A::Traced) -> Result<R>,
        arguments: A,
    ) -> Result<Program<R>> {
        self.compile_with(Planning::Op, function, arguments)
    }

    /// [`compile`](Self::compile), with a choice of how freely to plan the global arrays.
    #[track_caller]
    pub fn compile_with<A: Arguments, R: Arrays>(
        &self,
        planning: Planning,
        function: impl FnOnce(&Self, &A::Traced) -> Result<R>,
        arguments: A,
    ) -> Result<Program<R>> {
        self.compile_under(planning.into(), function, arguments)
    }

    #[doc(hidden)]
    #[track_caller]
    pub fn compile_under<A: Arguments, R: Arrays>(
        &self,
        options: Options,
        function: impl FnOnce(&Self, &A::Traced) -> Result<R>,
        arguments: A,
    ) -> Result<Program<R>> {
        self.call("compile", |call| {
            let collected = Collected::of(self, arguments)?;
            let tree = collected.tree();
            let parameters = { collected }.parameters;
            let mut results = TreeDef::default();
            let compiled = call.compile(&parameters, options, |inputs| {
                let outputs;
                (results, outputs) =
                    TreeDef::of(function(self, &tree.rebuild(inputs))?, Purpose::Keep)?;
                Ok(outputs)
            })?;
            let numbered = |prefix, count| (0..count).map(|at| format!("{prefix}{at}")).collect();
            Ok(Program {
                input_names: numbered("input", parameters.len()),
                output_names: numbered("output", compiled.closed_graph().graph.outputs.len()),
                adapter: None,
                compiled: Arc::new(compiled),
                arguments: tree,
                results,
                returns: PhantomData,
            })
        })
    }
}

/// A compiled function that returns an `R`. It runs many times, from any thread; clones share it.
pub struct Program<R> {
    compiled: Arc<Compiled>,
    arguments: TreeDef,
    results: TreeDef,
    input_names: Arc<[String]>,
    output_names: Arc<[String]>,
    adapter: Option<Adapter>,
    returns: PhantomData<fn() -> R>,
}

/// Turns the arguments of a loaded program, which may be of any kind, into those of its graph.
pub type Adapter = Arc<dyn Fn(Vec<Value>) -> Result<Vec<Value>> + Send + Sync>;

/// Fails unless there are `count` different names for a program's `side`.
pub fn check_names(side: &str, names: &[String], count: usize) -> Result<()> {
    ensure!(names.len() == count, Argument, "got {} names for {count} {side}", names.len();
        "give one name for each array");
    let mut seen = HashSet::new();
    for name in names {
        ensure!(seen.insert(name), Argument, "two {side} are named {name:?}"; "give each its own");
    }
    Ok(())
}

impl<R> Program<R> {
    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        self.compiled.device()
    }

    /// The name of each array that it takes: `input0`, `input1` and so on, unless it was given
    /// others.
    pub fn input_names(&self) -> &[String] {
        &self.input_names
    }

    /// The name of each array that it gives: `output0` and so on, unless it was given others.
    pub fn output_names(&self) -> &[String] {
        &self.output_names
    }

    /// Names the arrays that it takes and gives, in order, for its file and its runners.
    ///
    /// Fails unless each has one name, which no other input, or no other output, has.
    pub fn with_names(
        self,
        inputs: impl IntoIterator<Item: Into<String>>,
        outputs: impl IntoIterator<Item: Into<String>>,
    ) -> Result<Self> {
        let input_names: Arc<[_]> = inputs.into_iter().map(Into::into).collect();
        let output_names: Arc<[_]> = outputs.into_iter().map(Into::into).collect();
        check_names("inputs", &input_names, self.input_names.len())?;
        check_names("outputs", &output_names, self.output_names.len())?;
        Ok(Self { input_names, output_names, ..self })
    }

    /// A program that no Rust function made. `R` must be a vector of global arrays.
    #[doc(hidden)]
    pub fn from_untyped(
        compiled: Arc<Compiled>,
        names: [Arc<[String]>; 2],
        adapter: Adapter,
    ) -> Self {
        let [input_names, output_names] = names;
        let results = TreeDef { lengths: [output_names.len()].into(), ..TreeDef::default() };
        let (arguments, adapter, returns) = (TreeDef::default(), Some(adapter), PhantomData);
        Self { compiled, arguments, results, input_names, output_names, adapter, returns }
    }
}

impl<R: Arrays> Program<R> {
    /// Runs the program. Its results stay on the device.
    ///
    /// Fails if the arguments differ in type or tiles from those that it was compiled for, if it
    /// doesn't fit beside the live arrays, or if an op or a vertex fails.
    #[track_caller]
    pub fn run(&self, arguments: impl Arguments) -> Result<R> {
        let device = self.compiled.device();
        device.call("run", |call| {
            let collected = Collected::like(&self.arguments.types, device, arguments)?;
            let tree = collected.tree();
            let Collected { parameters, mut values, .. } = collected;
            ensure!(values.len() == parameters.len(), Argument, "a placeholder has no data to run on";
                "pass an array, or call estimate");
            match &self.adapter {
                Some(adapt) => values = adapt(values)?,
                None => self.arguments.check(&tree.lengths)?,
            }
            let inputs: Vec<_> = values.iter().map(|value| Input { value, handed_over: true }).collect();
            Ok(self.results.rebuild(self.compiled.run(call, &inputs)?))
        })
    }

    /// The profile of a run on a device that holds only the arguments, worked out with no data.
    ///
    /// Fails if a loop index picks a shard that doesn't exist.
    pub fn estimate(&self) -> Result<Profile> {
        self.estimate_with(&Assumptions::new())
    }

    /// [`estimate`](Self::estimate), given the trips and branches that depend on data.
    pub fn estimate_with(&self, assumptions: &Assumptions) -> Result<Profile> {
        self.compiled.estimate(assumptions)
    }

    /// The supersteps in order with their costs, and the addresses on the fullest tile.
    pub fn schedule(&self) -> String {
        self.compiled.schedule()
    }

    /// Each global op's layout and the reason for it, and each reshard's bytes, cause and line.
    ///
    /// Fails only if it is interrupted.
    pub fn explain(&self) -> Result<String> {
        self.compiled.explain()
    }

    /// The graph, one node a line.
    pub fn lowered(&self) -> String {
        self.compiled.lowered()
    }

    /// The graph as it was after a `stage` of compiling: `"trace"`, which shows the global ops, or
    /// one of the passes `"lower"`, `"hoist"`, `"share"`, `"fuse"` and `"prune"`.
    ///
    /// Fails for any other name. A loaded program has only its last stage.
    pub fn lowered_after(&self, stage: &str) -> Result<String> {
        self.compiled.text_after(stage)
    }

    #[doc(hidden)]
    pub fn untyped(&self) -> &Arc<Compiled> {
        &self.compiled
    }
}

impl<R> Clone for Program<R> {
    fn clone(&self) -> Self {
        let Self { compiled, arguments, results, input_names, output_names, adapter, returns } =
            self;
        Self {
            compiled: compiled.clone(),
            arguments: arguments.clone(),
            results: results.clone(),
            input_names: input_names.clone(),
            output_names: output_names.clone(),
            adapter: adapter.clone(),
            returns: *returns,
        }
    }
}

impl<R> fmt::Debug for Program<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.compiled.lowered())
    }
}
