//! Compiling a function, and running it.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use tilery_machine::Profile;
use tilery_tensor::{Result, ensure};

use super::arguments::Collected;
use super::structure::{Layout, Purpose};
use super::{Arguments, Arrays};
use crate::{Assumptions, Compiled, Device, Input};

impl Device {
    /// Traces `function` for arguments of these types, schedules it and gives it addresses.
    ///
    /// While it runs, this thread's calls on the device are recorded rather than run. Arrays that
    /// it uses without taking them as arguments stay alive with the program. Fails if the function
    /// does, or if the program can't fit the device.
    #[track_caller]
    pub fn compile<A: Arguments, R: Arrays>(
        &self,
        function: impl FnOnce(&Self, &A::Traced) -> Result<R>,
        arguments: A,
    ) -> Result<Program<R>> {
        self.call("compile", |call| {
            let Collected { parameters, layout, .. } = Collected::of(self, arguments)?;
            let mut results = Layout::default();
            let compiled = call.compile(&parameters, |inputs| {
                let outputs;
                (results, outputs) =
                    Layout::of(function(self, &layout.rebuild(inputs))?, Purpose::Keep)?;
                Ok(outputs)
            })?;
            Ok(Program {
                compiled: Arc::new(compiled),
                arguments: layout,
                results,
                returns: PhantomData,
            })
        })
    }
}

/// A compiled function that returns an `R`. It runs many times, from any thread; clones share it.
pub struct Program<R> {
    compiled: Arc<Compiled>,
    arguments: Layout,
    results: Layout,
    returns: PhantomData<fn() -> R>,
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
            let Collected { parameters, values, layout, .. } =
                Collected::like(self.arguments.clone(), device, arguments)?;
            ensure!(values.len() == parameters.len(), Argument, "a placeholder has no data to run on";
                "pass an array, or call estimate");
            self.arguments.check(&layout)?;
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

    /// The graph, one node a line.
    pub fn lowered(&self) -> String {
        self.compiled.lowered()
    }

    #[doc(hidden)]
    pub fn untyped(&self) -> &Arc<Compiled> {
        &self.compiled
    }
}

impl<R> Clone for Program<R> {
    fn clone(&self) -> Self {
        let Self { compiled, arguments, results, returns } = self;
        Self {
            compiled: compiled.clone(),
            arguments: arguments.clone(),
            results: results.clone(),
            returns: *returns,
        }
    }
}

impl<R> fmt::Debug for Program<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.compiled.lowered())
    }
}
