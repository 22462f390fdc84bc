//! A program on global arrays as data. Every variable is a global array, and is defined once.

use tilery_tensor::TensorType;

use super::op::ArrayOp;

pub(super) type Variable = usize;

/// No `fori_loop` or `while_loop` has a higher upper bound.
pub(super) const MOST_TRIPS: usize = 4;

#[derive(Clone, PartialEq)]
pub(super) struct VariableType {
    pub aval: TensorType,
    pub kind: Kind,
    /// For a variable that may serve as an index or a loop bound: every element is a position on an
    /// axis of this length. Shrinking keeps that true.
    pub axis_len: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Array,
    /// A plain number that lies on tiles.
    Weak,
    /// A plain number that every tile knows, such as a loop index.
    Everywhere,
}

#[derive(Clone, Default)]
pub(super) struct Block {
    pub inputs: Vec<Variable>,
    pub statements: Vec<Statement>,
    pub outputs: Vec<Variable>,
}

/// It has at least one result, and the first identifies it.
#[derive(Clone)]
pub(super) struct Statement {
    pub action: Action,
    pub operands: Vec<Variable>,
    pub blocks: Vec<Block>,
    pub results: Vec<Variable>,
}

/// A loop's operands end with the carry. Its blocks take the index, or the rows, and then the
/// carry.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every action is an op")]
pub(super) enum Action {
    Op(ArrayOp),
    /// With no `upper`, the first operand is that bound.
    For {
        lower: i32,
        upper: Option<i32>,
    },
    /// The first block gives a bound, and the second runs while the index is below that.
    While,
    /// The operand is the predicate.
    Cond,
    /// The block gives the carry, and then what is to be stacked.
    Scan {
        arrays: usize,
        reverse: bool,
    },
}

impl Statement {
    /// The operands that steer a loop or a branch, and those that start the carry.
    pub fn split_operands(&self) -> (&[Variable], &[Variable]) {
        self.operands.split_at(match self.action {
            Action::Op(_) | Action::Cond => self.operands.len(),
            Action::For { upper, .. } => usize::from(upper.is_none()),
            Action::While => 0,
            Action::Scan { arrays, .. } => arrays,
        })
    }

    pub fn uses(&self, variable: Variable) -> bool {
        self.operands.contains(&variable) || self.blocks.iter().any(|it| it.uses(variable))
    }
}

impl Block {
    pub fn uses(&self, variable: Variable) -> bool {
        self.outputs.contains(&variable) || self.statements.iter().any(|it| it.uses(variable))
    }

    /// Its statements and those within them, in the order of the text.
    pub fn all_statements(&self) -> Vec<&Statement> {
        let mut all = Vec::new();
        for statement in &self.statements {
            all.push(statement);
            all.extend(statement.blocks.iter().flat_map(Self::all_statements));
        }
        all
    }

    /// Edits this block, and then each block within it.
    pub fn edit_blocks(&mut self, edit: &mut impl FnMut(&mut Self)) {
        edit(self);
        for block in self.statements.iter_mut().flat_map(|statement| &mut statement.blocks) {
            block.edit_blocks(edit);
        }
    }
}
