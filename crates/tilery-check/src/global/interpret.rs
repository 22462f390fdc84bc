//! Makes a program's calls through the public API, as its printed form does.

use std::collections::HashMap;

use tilery_global::{GlobalArray, Scan};
use tilery_ir::op::Op;
use tilery_runtime::{Device, LoopIndex};
use tilery_tensor::Result;

use super::RandomGlobalProgram;
use super::syntax::{Action, Block, Statement, Variable};

type Arrays = Vec<GlobalArray>;

impl RandomGlobalProgram {
    pub(super) fn make_arguments(&self, device: &Device) -> Result<Arrays> {
        Scope::empty(device).run(&self.functions()[0], Vec::new())
    }

    pub(super) fn call(&self, device: &Device, arguments: &[GlobalArray]) -> Result<Arrays> {
        Scope::empty(device).run(&self.functions()[1], arguments.to_vec())
    }
}

/// The variables that a statement can see.
#[derive(Clone)]
struct Scope<'a> {
    device: &'a Device,
    values: HashMap<Variable, GlobalArray>,
}

impl<'a> Scope<'a> {
    fn empty(device: &'a Device) -> Self {
        Self { device, values: HashMap::new() }
    }

    fn get(&self, variables: &[Variable]) -> Arrays {
        variables.iter().map(|variable| self.values[variable].clone()).collect()
    }

    /// Drops each array after its last use, so that more programs fit tiny tiles.
    fn run(&self, block: &Block, inputs: Arrays) -> Result<Arrays> {
        let mut inner = self.clone();
        inner.values.extend(block.inputs.iter().copied().zip(inputs));
        for (position, statement) in block.statements.iter().enumerate() {
            let results = inner.execute(statement)?;
            inner.values.extend(statement.results.iter().copied().zip(results));
            let later = &block.statements[position + 1..];
            inner.values.retain(|&variable, _| {
                block.outputs.contains(&variable) || later.iter().any(|it| it.uses(variable))
            });
        }
        Ok(inner.get(&block.outputs))
    }

    fn trip(&self, block: &Block, index: &LoopIndex, carry: Arrays) -> Result<Arrays> {
        self.run(block, [vec![GlobalArray::map(Op::Add, (index, 0))?], carry].concat())
    }

    fn execute(&self, statement: &Statement) -> Result<Arrays> {
        let (device, blocks) = (self.device, &statement.blocks);
        let (operands, init) = statement.split_operands();
        let (operands, init) = (self.get(operands), self.get(init));
        match &statement.action {
            Action::Op(op) => op.apply(device, &operands),
            &Action::For { lower, upper } => {
                let body = |index, carry| self.trip(&blocks[0], &index, carry);
                match upper {
                    Some(upper) => device.fori_loop(lower, upper, body, init),
                    None => device.fori_loop(lower, &operands[0], body, init),
                }
            }
            Action::While => {
                let test = |(index, carry): &(LoopIndex, Arrays)| {
                    self.trip(&blocks[0], index, carry.clone())?[0].greater(index)
                };
                let body = |(index, carry): (LoopIndex, Arrays)| {
                    let next = self.trip(&blocks[1], &index, carry)?;
                    Ok(((&index + 1)?, next))
                };
                Ok(device.while_loop(test, body, (device.loop_index(0)?, init))?.1)
            }
            Action::Cond => {
                let branch = |position: usize| self.run(&blocks[position], Vec::new());
                device.cond(&operands[0], || branch(0), || branch(1))
            }
            &Action::Scan { reverse, .. } => {
                let carried = init.len();
                let body = |carry: Arrays, rows: Arrays| {
                    let mut next = self.run(&blocks[0], [rows, carry].concat())?;
                    let stacked = next.split_off(carried);
                    Ok((next, stacked))
                };
                let scan = Scan::over(operands);
                let scan = if reverse { scan.reversed() } else { scan };
                let (last, stacked) = scan.run(device, init, body)?;
                Ok([last, stacked].concat())
            }
        }
    }
}
