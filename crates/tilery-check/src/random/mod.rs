//! Whole random programs: writing, running, checking, shrinking and printing them.

mod audit;
mod generator;
mod interpret;
mod ledger;
mod print;
mod shrink;
mod syntax;
mod traffic;
mod vertex;
mod walk;

use audit::Trial;
use interpret::Interpreter;
use syntax::Block;
use tilery_ir::{Spec, ValueType};
use tilery_runtime::{Device, TileShardedArray, TreeDef};
use tilery_tensor::Result;
pub use vertex::SampleVertex;

/// A random tile program, with the small device that it was written for.
///
/// It draws on every kind of node and every built-in op. `Display` and `Debug` print it as Rust,
/// ready to paste into a test.
///
/// ```
/// # use tilery_check::RandomProgram;
/// let program = RandomProgram::new(7);
/// program.check()?;
/// assert!(program.to_string().contains("fn program(device: &Device)"));
/// # Ok::<(), tilery::Error>(())
/// ```
#[derive(Clone)]
pub struct RandomProgram {
    spec: Spec,
    /// The type of each variable.
    types: Vec<ValueType>,
    body: Block,
    trial: Trial,
}

impl RandomProgram {
    /// The well-typed program of this seed. Another version of Tilery may write another.
    pub fn new(seed: u64) -> Self {
        generator::write(seed, false)
    }

    /// A program with one mistake, which shows unless it lies in a loop or branch that never runs.
    pub fn malformed(seed: u64) -> Self {
        generator::write(seed, true)
    }

    /// The device that it needs.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The number of calls that it makes, counting those in a loop once.
    pub fn size(&self) -> usize {
        self.body.all_statements().len()
    }

    /// Makes its calls on `device`, and fails if one does. It can be compiled like any function.
    pub fn run(&self, device: &Device) -> Result<Vec<TileShardedArray>> {
        let results = Interpreter::new(self, device).run()?;
        Ok(results.into_iter().map(|result| TreeDef::default().rebuild(vec![result])).collect())
    }
}
