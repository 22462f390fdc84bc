//! Whole random programs on global arrays: drawing, running, checking, shrinking and printing them.

mod audit;
mod generator;
mod interpret;
mod op;
mod precision;
mod print;
mod shrink;
mod syntax;

use audit::Trial;
use syntax::{Block, Statement, Variable, VariableType};
use tilery_global::GlobalArray;
use tilery_ir::Spec;
use tilery_runtime::Device;
use tilery_tensor::Result;

/// A random program on global arrays, with the small device that it was drawn for.
///
/// It has two functions: one makes some arrays, and the other takes those as its arguments.
/// `Display` and `Debug` print both as Rust, ready to paste into a test.
///
/// ```
/// # use tilery_check::RandomGlobalProgram;
/// let program = RandomGlobalProgram::new(7);
/// program.check()?;
/// assert!(program.to_string().contains("fn arguments(device: &Device)"));
/// # Ok::<(), tilery::Error>(())
/// ```
#[derive(Clone)]
pub struct RandomGlobalProgram {
    spec: Spec,
    /// The type of each variable.
    types: Vec<VariableType>,
    /// The statements that make the arguments, and then those of the program proper.
    body: Block,
    /// The variables before this one are made before the program is called.
    first_local: Variable,
    trial: Trial,
}

impl RandomGlobalProgram {
    /// The well-typed program of this seed. Another version of Tilery may draw another.
    pub fn new(seed: u64) -> Self {
        generator::draw(seed)
    }

    /// The device that it was drawn for.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The number of calls that it makes, counting those in a loop once.
    pub fn size(&self) -> usize {
        self.body.all_statements().len()
    }

    /// Makes the arguments on `device`, and then the program's calls. It can be compiled like any
    /// function.
    ///
    /// Fails if a call does. Some programs are too large for their [`spec`](Self::spec), and fail
    /// with `TileMemory`.
    pub fn run(&self, device: &Device) -> Result<Vec<GlobalArray>> {
        self.call(device, &self.make_arguments(device)?)
    }

    /// The two functions, as blocks. The outputs of the first are the inputs of the second.
    fn functions(&self) -> [Block; 2] {
        let is_early = |statement: &Statement| statement.results[0] < self.first_local;
        let (early, late) = self.body.statements.iter().cloned().partition(is_early);
        let mut program = Block { statements: late, ..self.body.clone() };
        program.inputs = (0..self.first_local).filter(|&it| program.uses(it)).collect();
        [Block { inputs: Vec::new(), statements: early, outputs: program.inputs.clone() }, program]
    }
}
