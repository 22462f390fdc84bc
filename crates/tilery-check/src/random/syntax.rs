//! The statements of a random program. They map one to one onto calls of the public API.

use tilery_ir::NodeKind;

/// A variable, by its number in the whole program. Each is assigned once.
pub(super) type Variable = usize;

/// The body of the program or of a closure. It may use the variables of the blocks around it.
#[derive(Clone, Default)]
pub(super) struct Block {
    pub inputs: Vec<Variable>,
    pub statements: Vec<Statement>,
    pub outputs: Vec<Variable>,
}

#[derive(Clone)]
pub(super) struct Statement {
    /// Stands for its line in errors.
    pub number: u32,
    pub action: Action,
    pub operands: Vec<Variable>,
    /// The operands that are passed by value, because nothing uses them later.
    pub moved: Vec<Variable>,
    pub blocks: Vec<Block>,
    pub results: Vec<Variable>,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every action is a node")]
pub(super) enum Action {
    /// Anything but a loop or a branch.
    Node(NodeKind),
    /// The operands are the bounds and the carry. The block takes the index and the carry.
    For,
    /// The operands, the inputs of the test and of the body, and the results are a counter and the
    /// carry. The counter is unsigned and goes up to `limit` by itself, so the loop always ends.
    While { limit: u32 },
    /// The operand chooses between two blocks.
    Cond,
    /// Compiles the block, and runs it on the operands.
    Program { donated: Vec<bool> },
}

impl Statement {
    pub fn node(&self) -> Option<&NodeKind> {
        match &self.action {
            Action::Node(kind) => Some(kind),
            _ => None,
        }
    }

    /// How many times it reads `variable`, its blocks included.
    pub fn uses(&self, variable: Variable) -> usize {
        let within: usize = self.blocks.iter().map(|block| block.uses(variable)).sum();
        within + self.operands.iter().filter(|&&operand| operand == variable).count()
    }

    /// The operands that the call can take by value.
    fn movable(&self) -> &[Variable] {
        match &self.action {
            Action::Node(NodeKind::Map(_)) | Action::While { .. } | Action::Program { .. } => {
                &self.operands
            }
            Action::For => &self.operands[2..],
            Action::Node(_) | Action::Cond => &[],
        }
    }
}

impl Block {
    pub fn uses(&self, variable: Variable) -> usize {
        let within: usize = self.statements.iter().map(|it| it.uses(variable)).sum();
        within + self.outputs.iter().filter(|&&output| output == variable).count()
    }

    /// The variables that go out of scope at its end.
    pub fn locals(&self) -> impl Iterator<Item = Variable> {
        self.inputs.iter().chain(self.statements.iter().flat_map(|it| &it.results)).copied()
    }

    /// Its statements and those of the blocks within, in the order in which they are written.
    pub fn all_statements(&self) -> Vec<&Statement> {
        let mut all = Vec::new();
        for statement in &self.statements {
            all.push(statement);
            all.extend(statement.blocks.iter().flat_map(Self::all_statements));
        }
        all
    }

    /// Visits the blocks within, and then this one.
    pub fn edit_blocks(&mut self, edit: &mut impl FnMut(&mut Self)) {
        let within = self.statements.iter_mut().flat_map(|statement| &mut statement.blocks);
        within.for_each(|block| block.edit_blocks(edit));
        edit(self);
    }

    /// Works out which operands are moved. Call it after any change.
    pub fn settle_moves(&mut self) {
        self.edit_blocks(&mut |block| {
            let locals: Vec<_> = block.locals().collect();
            for position in 0..block.statements.len() {
                let from_here = &block.statements[position..];
                let is_last_use = |&&variable: &&Variable| {
                    locals.contains(&variable)
                        && !block.outputs.contains(&variable)
                        && from_here.iter().map(|it| it.uses(variable)).sum::<usize>() == 1
                };
                let moved = from_here[0].movable().iter().filter(is_last_use).copied().collect();
                block.statements[position].moved = moved;
            }
        });
    }
}
