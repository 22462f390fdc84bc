//! Makes a random program's calls on a device, keeping and dropping values as its Rust would.

use std::cell::RefCell;
use std::sync::Arc;

use tilery_ir::op::Op;
use tilery_ir::{Code, Constant, IntoMapping, Map, NodeKind};
use tilery_runtime::{Call, Device, Input, MapInput, Parameter, Value};
use tilery_tensor::{Number, Result, SourceLine};

use super::RandomProgram;
use super::ledger::Ledger;
use super::syntax::{Action, Block, Statement, Variable};

pub(super) struct Interpreter<'a> {
    program: &'a RandomProgram,
    device: &'a Device,
    /// Whether an inner program's calls are made directly, rather than compiled.
    pub inline: bool,
    /// Whether each statement's results are followed by a barrier.
    pub barriers: bool,
    /// Is told of each statement that runs eagerly.
    pub ledger: Option<&'a Ledger>,
    file: Arc<str>,
    values: RefCell<Vec<Option<Value>>>,
}

impl<'a> Interpreter<'a> {
    pub fn new(program: &'a RandomProgram, device: &'a Device) -> Self {
        let (file, values) = ("statement".into(), vec![None; program.types.len()].into());
        Self { program, device, inline: false, barriers: false, ledger: None, file, values }
    }

    pub fn run(self) -> Result<Vec<Value>> {
        self.block(&self.program.body, Vec::new())
    }

    fn block(&self, block: &Block, inputs: Vec<Value>) -> Result<Vec<Value>> {
        self.assign(&block.inputs, inputs);
        for statement in &block.statements {
            let line = SourceLine::new(self.file.clone(), statement.number);
            let results = Call::run(self.device, name(statement), line, |call| {
                let results = self.statement(call, statement)?;
                for result in results.iter().filter(|it| self.barriers && it.ty().tiles().is_some())
                {
                    call.barrier(&[result.clone(), result.clone()])?;
                }
                Ok(results)
            })?;
            self.assign(&statement.results, results);
        }
        let outputs = block.outputs.iter().map(|&output| self.fetch(output, false)).collect();
        block.locals().for_each(|local| self.values.borrow_mut()[local] = None);
        Ok(outputs)
    }

    fn assign(&self, variables: &[Variable], values: Vec<Value>) {
        for (&variable, value) in variables.iter().zip(values) {
            self.values.borrow_mut()[variable] = Some(value);
        }
    }

    fn fetch(&self, variable: Variable, moved: bool) -> Value {
        let slot = &mut self.values.borrow_mut()[variable];
        if moved { slot.take() } else { slot.clone() }.expect("a variable is in scope")
    }

    fn statement(&self, call: &Call, statement: &Statement) -> Result<Vec<Value>> {
        let Statement { action, operands, moved, blocks, .. } = statement;
        let mut operands: Vec<_> =
            operands.iter().map(|it| self.fetch(*it, moved.contains(it))).collect();
        let ledger = self.ledger.filter(|_| !self.device.is_tracing());
        match action {
            Action::Node(NodeKind::Constant(Constant::Host(data))) => {
                Ok(vec![Value::host(self.device, data.clone())])
            }
            Action::Node(NodeKind::Constant(Constant::Everywhere(data))) => {
                Ok(vec![Value::everywhere(self.device, data.clone())])
            }
            Action::Node(kind) => {
                let apply = || call.apply(kind.clone(), &handed_over(&operands));
                ledger.map_or_else(apply, |it| it.audit(self.device, kind, &operands, apply))
            }
            Action::For => {
                let bounds = [operands.remove(0), operands.remove(0)];
                let mut body = |index, carry: Vec<_>| {
                    self.block(&blocks[0], [index].into_iter().chain(carry).collect())
                };
                call.fori_loop(bounds, &mut body, operands)
            }
            Action::While { limit } => {
                let entry = ledger.and_then(|ledger| ledger.enter_loop(&operands[0]));
                let mut test = |carry: Vec<Value>| {
                    self.block(&blocks[0], carry.clone())?;
                    with_number(call, Op::Lt, &carry[0], (*limit).into())
                };
                let mut body = |carry: Vec<Value>| {
                    if let Some((ledger, entry)) =
                        ledger.zip(entry).filter(|_| !self.device.is_tracing())
                    {
                        ledger.count_trip(entry);
                    }
                    let next = with_number(call, Op::Add, &carry[0], 1.into())?;
                    Ok([next].into_iter().chain(self.block(&blocks[1], carry)?).collect())
                };
                call.while_loop(&mut test, &mut body, operands)
            }
            Action::Cond => {
                ledger.map(|ledger| ledger.note_branch(&operands[0])).transpose()?;
                let mut branch = |taken: bool| self.block(&blocks[usize::from(!taken)], Vec::new());
                call.cond(&operands[0], &mut branch)
            }
            Action::Program { .. } if self.inline => self.block(&blocks[0], operands),
            Action::Program { donated } => {
                let parameter =
                    |(it, &donated): (&Value, _)| Parameter { ty: it.ty().clone(), donated };
                let parameters: Vec<_> = operands.iter().zip(donated).map(parameter).collect();
                let program = call.compile(&parameters, Default::default(), |inputs| {
                    self.block(&blocks[0], inputs)
                })?;
                program.verify_addresses()?;
                program.run(call, &handed_over(&operands))
            }
        }
    }
}

fn handed_over(values: &[Value]) -> Vec<Input<'_>> {
    values.iter().map(|value| Input { value, handed_over: true }).collect()
}

fn with_number(call: &Call, op: Op, value: &Value, number: Number) -> Result<Value> {
    let operands = [MapInput::Value(value.into()), MapInput::Number(number)];
    Ok(call.map(op.into_mapping(), &operands)?.remove(0))
}

fn name(statement: &Statement) -> &str {
    match &statement.action {
        Action::Node(NodeKind::Map(Map { code: Code::Op(op), .. })) => op.name(),
        Action::Node(NodeKind::Map(_)) => "vertex",
        Action::Node(NodeKind::View(_)) => "view",
        Action::Node(NodeKind::Exchange(_)) => "exchange",
        Action::Node(NodeKind::Constant(_)) => "constant",
        Action::Node(NodeKind::Clock { .. }) => "cycle_count",
        Action::Node(_) => "tile_data_barrier",
        Action::For => "fori_loop",
        Action::While { .. } => "while_loop",
        Action::Cond => "cond",
        Action::Program { .. } => "program",
    }
}
