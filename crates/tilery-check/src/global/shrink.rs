//! Makes a failing program on global arrays smaller, one well-typed edit at a time.

use tilery_ir::Spec;
use tilery_tensor::{DType, Number};

use super::RandomGlobalProgram;
use super::op::ArrayOp;
use super::syntax::{Action, Block, Kind, Statement, Variable};
use crate::elements::tensor_of;
use crate::search::{Search, Shrink};

/// A statement is named by its first result.
#[derive(Clone, Copy)]
pub(crate) enum Edit {
    /// Makes this variable the only result, and drops what it doesn't need.
    Focus(Variable),
    /// Removes a statement, and whatever needs its results.
    Remove(Variable),
    /// Puts the statements of one of its blocks in the place of a loop or a branch.
    Unwrap(Variable, usize),
    /// Replaces each of a statement's results by a constant.
    Freeze(Variable),
    /// Uses the second variable wherever the first was used.
    Bypass(Variable, Variable),
    /// Leaves the layout of a `shard` to the planner.
    Unshard(Variable),
    DropOutput(Variable),
    /// Gives the tiles their usual memory.
    RoomyTiles,
    /// Puts all the tiles on one chip.
    OneChip,
}

impl RandomGlobalProgram {
    /// The smallest program that edits to this one can reach while `still_fails` holds.
    #[must_use]
    pub fn shrink(self, still_fails: impl FnMut(&Self) -> bool) -> Self {
        Search::from(self).finish(still_fails)
    }

    /// A statement that gives `variable` small numbers, if a plain one can.
    fn constant(&self, variable: Variable) -> Option<Statement> {
        let ty = &self.types[variable];
        let period = ty.axis_len.unwrap_or(usize::MAX).clamp(1, 7);
        let op = match ty.kind {
            Kind::Array => {
                let numbers = (0..period).cycle().map(Number::from);
                ArrayOp::Constant(tensor_of(ty.aval.clone(), numbers).ok()?)
            }
            Kind::Everywhere if ty.aval.dtype() == DType::I32 => ArrayOp::LoopIndex(0),
            _ => return None,
        };
        let (operands, blocks) = Default::default();
        Some(Statement { action: Action::Op(op), operands, blocks, results: vec![variable] })
    }

    /// The results that the block doesn't give, and the inputs, become constants. The carry starts
    /// as it did.
    fn unwrap(&self, body: &mut Block, wrapper: &Statement, position: usize) {
        let Block { inputs, statements, outputs } = &wrapper.blocks[position];
        let init = wrapper.split_operands().1;
        let (leading, carry) = inputs.split_at(inputs.len() - init.len());
        let constants = |variables: &[Variable]| -> Vec<_> {
            variables.iter().filter_map(|&variable| self.constant(variable)).collect()
        };
        let unwrapped = [constants(leading), statements.clone(), constants(&wrapper.results)];
        replace(body, wrapper.results[0], unwrapped.concat());
        let results = wrapper.results.iter().zip(outputs);
        for (&from, &to) in results.chain(carry.iter().zip(init)) {
            if self.can_replace(from, to) {
                substitute(body, from, to);
            }
        }
    }

    fn can_replace(&self, old: Variable, new: Variable) -> bool {
        let (old, new) = (&self.types[old], &self.types[new]);
        (&old.aval, old.kind) == (&new.aval, new.kind) && old.axis_len.is_none()
    }

    fn statement_of(&self, name: Variable) -> &Statement {
        let found = self.body.all_statements().into_iter().find(|it| it.results[0] == name);
        found.expect("the edit is of this program")
    }
}

impl Shrink for RandomGlobalProgram {
    type Edit = Edit;

    fn edits(&self) -> Vec<Edit> {
        let (outputs, statements) = (&self.body.outputs, self.body.all_statements());
        let visible = self.body.statements.iter().flat_map(|statement| &statement.results);
        let is_progress = |&&variable: &&Variable| {
            let focused = self.edited(Edit::Focus(variable)).body;
            (focused.all_statements().len(), 1) < (statements.len(), outputs.len())
        };
        let mut edits: Vec<_> = visible.filter(is_progress).map(|&it| Edit::Focus(it)).collect();
        edits.extend(statements.iter().rev().map(|statement| Edit::Remove(statement.results[0])));
        for &Statement { action, operands, blocks, results } in statements.iter().rev() {
            let name = results[0];
            edits.extend((0..blocks.len()).map(|block| Edit::Unwrap(name, block)));
            let is_constant =
                matches!(action, Action::Op(ArrayOp::Constant(_) | ArrayOp::LoopIndex(_)));
            if !is_constant && results.iter().all(|&result| self.constant(result).is_some()) {
                edits.push(Edit::Freeze(name));
            }
            for &result in results.iter().filter(|&&result| self.body.uses(result)) {
                let alike = operands.iter().filter(|&&operand| self.can_replace(result, operand));
                edits.extend(alike.map(|&operand| Edit::Bypass(result, operand)));
            }
            if matches!(action, Action::Op(ArrayOp::Shard(Some(_)))) {
                edits.push(Edit::Unshard(name));
            }
        }
        edits.extend(outputs.iter().map(|&output| Edit::DropOutput(output)));
        let is_tiny = self.spec.tile_bytes() < Spec::mk2().tile_bytes();
        edits.extend(is_tiny.then_some(Edit::RoomyTiles));
        edits.extend((self.spec.chips() > 1).then_some(Edit::OneChip));
        edits
    }

    fn edited(&self, edit: Edit) -> Self {
        let (mut body, mut spec) = (self.body.clone(), Ok(self.spec.clone()));
        match edit {
            Edit::Focus(output) => {
                body.outputs = vec![output];
                remove_unused(&mut body);
            }
            Edit::Remove(name) => replace(&mut body, name, Vec::new()),
            Edit::Unwrap(name, block) => self.unwrap(&mut body, self.statement_of(name), block),
            Edit::Freeze(name) => {
                let results = self.statement_of(name).results.iter();
                replace(&mut body, name, results.filter_map(|&it| self.constant(it)).collect());
            }
            Edit::Bypass(from, to) => substitute(&mut body, from, to),
            Edit::Unshard(name) => {
                let action = Action::Op(ArrayOp::Shard(None));
                let planned = Statement { action, ..self.statement_of(name).clone() };
                replace(&mut body, name, vec![planned]);
            }
            Edit::DropOutput(output) => body.outputs.retain(|&other| other != output),
            Edit::RoomyTiles => spec = self.spec.clone().with_tile_bytes(Spec::mk2().tile_bytes()),
            Edit::OneChip => {
                spec = spec.and_then(|it| it.with_chips(1)?.with_tiles(self.spec.num_tiles()));
            }
        }
        let mut defined = vec![false; self.types.len()];
        remove_undefined(&mut body, &mut defined);
        body.outputs.retain(|&output| defined[output]);
        Self { body, spec: spec.expect("the device is small"), ..self.clone() }
    }
}

fn replace(body: &mut Block, name: Variable, with: Vec<Statement>) {
    let mut with = Some(with);
    body.edit_blocks(&mut |block| {
        if let Some(at) = block.statements.iter().position(|it| it.results[0] == name)
            && let Some(statements) = with.take()
        {
            block.statements.splice(at..=at, statements);
        }
    });
}

fn substitute(body: &mut Block, from: Variable, to: Variable) {
    body.edit_blocks(&mut |block| {
        let operands = block.statements.iter_mut().flat_map(|statement| &mut statement.operands);
        operands.chain(&mut block.outputs).filter(|it| **it == from).for_each(|it| *it = to);
    });
}

/// Removes the block's own statements that its outputs don't depend on.
fn remove_unused(block: &mut Block) {
    for position in (0..block.statements.len()).rev() {
        if !block.statements[position].results.iter().any(|&result| block.uses(result)) {
            block.statements.remove(position);
        }
    }
}

/// Removes the statements that need a variable which no longer exists.
fn remove_undefined(block: &mut Block, defined: &mut [bool]) {
    block.inputs.iter().for_each(|&input| defined[input] = true);
    block.statements.retain_mut(|statement| {
        statement.blocks.iter_mut().for_each(|block| remove_undefined(block, defined));
        let outputs = statement.blocks.iter().flat_map(|block| &block.outputs);
        let is_whole = statement.operands.iter().chain(outputs).all(|&needed| defined[needed]);
        statement.results.iter().for_each(|&result| defined[result] = is_whole);
        is_whole
    });
}
