//! Makes a failing program smaller, one well-typed edit at a time.

use tilery_ir::{Constant, NodeKind, Place};

use super::RandomProgram;
use super::syntax::{Action, Block, Statement, Variable};
use crate::elements::tensor_of;
use crate::search::{Search, Shrink};

#[derive(Clone, Copy)]
pub(crate) enum Edit {
    /// Keeps only one of the program's results.
    KeepOutput(Variable),
    DropOutput(Variable),
    /// Removes the statement of this number, and whatever needs its results.
    Remove(u32),
    /// Puts the statements of one of its blocks in the place of a loop, a branch or a program.
    Unwrap(u32, usize),
    /// Replaces each of the statement's results by a constant.
    Freeze(u32),
    /// Uses the second variable wherever the first was used.
    Bypass(Variable, Variable),
    /// Turns off the options of a map.
    Plain(u32),
}

impl RandomProgram {
    /// The smallest program that edits to this one can reach while `still_fails` holds.
    #[must_use]
    pub fn shrink(self, still_fails: impl FnMut(&Self) -> bool) -> Self {
        Search::from(self).finish(still_fails)
    }
}

impl Shrink for RandomProgram {
    type Edit = Edit;

    fn edits(&self) -> Vec<Edit> {
        let (outputs, statements) = (&self.body.outputs, self.body.all_statements());
        let mut edits = Vec::new();
        edits.extend(outputs.iter().filter(|_| outputs.len() > 1).map(|&it| Edit::KeepOutput(it)));
        edits.extend(statements.iter().rev().map(|statement| Edit::Remove(statement.number)));
        for &&Statement { number, ref action, ref operands, ref blocks, ref results, .. } in
            statements.iter().rev()
        {
            edits.extend((0..blocks.len()).map(|block| Edit::Unwrap(number, block)));
            if !results.is_empty() && !matches!(action, Action::Node(NodeKind::Constant(_))) {
                edits.push(Edit::Freeze(number));
            }
            // A scalar may be what keeps a loop's bounds small.
            for &result in results.iter().filter(|&&it| self.types[it].tiles().is_some()) {
                let alike = operands.iter().filter(|&&it| self.types[it] == self.types[result]);
                let alike = alike.filter(|_| self.body.uses(result) > 0);
                edits.extend(alike.map(|&operand| Edit::Bypass(result, operand)));
            }
            if matches!(action, Action::Node(NodeKind::Map(map)) if map.sync || map.in_place) {
                edits.push(Edit::Plain(number));
            }
        }
        edits.extend(outputs.iter().map(|&output| Edit::DropOutput(output)));
        edits
    }

    fn edited(&self, edit: Edit) -> Self {
        let mut body = self.body.clone();
        let mut numbers = self.body.all_statements().iter().map(|it| it.number).max().unwrap_or(0);
        let mut constant = |variable| {
            numbers += 1;
            self.constant(variable, numbers)
        };
        match edit {
            Edit::KeepOutput(output) => body.outputs = vec![output],
            Edit::DropOutput(output) => body.outputs.retain(|&other| other != output),
            Edit::Remove(number) => replace(&mut body, number, |_| Vec::new()),
            Edit::Unwrap(number, block) => replace(&mut body, number, |mut statement| {
                let Block { inputs, statements, .. } = statement.blocks.swap_remove(block);
                let mut unwrapped: Vec<_> = inputs.into_iter().map(&mut constant).collect();
                unwrapped.extend(statements);
                unwrapped.extend(statement.results.into_iter().map(&mut constant));
                unwrapped
            }),
            Edit::Freeze(number) => replace(&mut body, number, |statement| {
                statement.results.into_iter().map(&mut constant).collect()
            }),
            Edit::Bypass(from, to) => substitute(&mut body, from, to),
            Edit::Plain(number) => replace(&mut body, number, |mut statement| {
                if let Action::Node(NodeKind::Map(map)) = &mut statement.action {
                    (map.sync, map.in_place) = (false, false);
                }
                vec![statement]
            }),
        }
        if let Edit::Unwrap(number, block) = edit {
            let statements = self.body.all_statements();
            let wrapper = statements.iter().find(|it| it.number == number);
            let wrapper = wrapper.expect("the edit is of this program");
            let pairs =
                wrapper.results.iter().rev().zip(wrapper.blocks[block].outputs.iter().rev());
            for (&result, &output) in pairs.filter(|(a, b)| self.types[**a] == self.types[**b]) {
                substitute(&mut body, result, output);
            }
        }
        let mut defined = vec![false; self.types.len()];
        prune(&mut body, &mut defined);
        body.outputs.retain(|&output| defined[output]);
        body.settle_moves();
        Self { body, ..self.clone() }
    }
}

impl RandomProgram {
    /// A statement that gives `variable` small numbers, which start from 0.
    fn constant(&self, variable: Variable, number: u32) -> Statement {
        let ty = &self.types[variable];
        let data = tensor_of(ty.whole().clone(), (0..7).cycle().map(Into::into));
        let data = data.expect("the program's arrays are small");
        let constant = match ty.place() {
            Place::Host => Constant::Host(data),
            Place::Global(_) => unreachable!("a tile program has no global arrays"),
            Place::Everywhere => Constant::Everywhere(data),
            Place::Tiles(tiles) => Constant::Sharded(data, tiles.clone()),
        };
        let (operands, moved, blocks) = Default::default();
        let action = Action::Node(NodeKind::Constant(constant));
        Statement { number, action, operands, moved, blocks, results: vec![variable] }
    }
}

fn replace(body: &mut Block, number: u32, mut with: impl FnMut(Statement) -> Vec<Statement>) {
    body.edit_blocks(&mut |block| {
        if let Some(at) = block.statements.iter().position(|it| it.number == number) {
            let statement = block.statements.remove(at);
            block.statements.splice(at..at, with(statement));
        }
    });
}

fn substitute(body: &mut Block, from: Variable, to: Variable) {
    body.edit_blocks(&mut |block| {
        let operands = block.statements.iter_mut().flat_map(|statement| &mut statement.operands);
        operands.chain(&mut block.outputs).filter(|it| **it == from).for_each(|it| *it = to);
    });
}

/// Removes the statements that need a variable which no longer exists.
fn prune(block: &mut Block, defined: &mut [bool]) {
    block.inputs.iter().for_each(|&input| defined[input] = true);
    block.statements.retain_mut(|statement| {
        statement.blocks.iter_mut().for_each(|block| prune(block, defined));
        let outputs = statement.blocks.iter().flat_map(|block| &block.outputs);
        let is_whole = statement.operands.iter().chain(outputs).all(|&needed| defined[needed]);
        statement.results.iter().for_each(|&result| defined[result] = is_whole);
        is_whole
    });
}
