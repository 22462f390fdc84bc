//! Loops, branches and programs within the program.

use tilery_ir::{Run, Runs, ValueType};
use tilery_tensor::{DType, TensorType};

use super::{Action, Block, Generator, Variable, on_tiles};

impl Generator {
    /// A block of a few steps. `end` gives its outputs.
    pub(super) fn block(
        &mut self,
        inputs: Vec<ValueType>,
        most_steps: usize,
        end: impl FnOnce(&mut Self) -> Vec<Variable>,
    ) -> Block {
        let (outer, visible) = (std::mem::take(&mut self.statements), self.scope.len());
        let inputs = self.declare(inputs);
        self.depth += 1;
        self.several(0..=most_steps, Self::step);
        let outputs = end(self);
        self.depth -= 1;
        self.scope.truncate(visible);
        Block { inputs, statements: std::mem::replace(&mut self.statements, outer), outputs }
    }

    fn values_of(&mut self, types: &[ValueType]) -> Vec<Variable> {
        types.iter().map(|ty| self.value_of(ty)).collect()
    }

    /// Arrays and now and then a scalar, which may repeat.
    fn carry(&mut self) -> Vec<Variable> {
        self.several(0..=3, |it| if it.one_in(6) { it.scalar_of(DType::I32) } else { it.array() })
    }

    /// A scalar that every tile knows, or one on a single tile.
    fn single(&mut self, dtype: DType) -> Variable {
        if self.one_in(3) {
            return self.scalar_of(dtype);
        }
        let tile = Runs::from(Run::repeat(self.rng.usize(..self.spec.num_tiles()), 1));
        self.value_of(&on_tiles(TensorType::scalar(dtype), &tile.into()))
    }

    /// With `mistake`, the body may fail when it runs.
    pub(super) fn counted_loop(&mut self, mistake: bool) -> Option<Variable> {
        let lower = self.rng.i8(-1..=1);
        let bounds = [self.scalar(DType::I32, lower), self.index_below(4)?];
        let carry = self.carry();
        let types = self.types_of(&carry);
        let inputs = [&[ValueType::everywhere(DType::I32)], &types[..]].concat();
        let body = self.block(inputs, 3, |it| {
            while mistake && it.mistake_in_data().is_none() {}
            it.values_of(&types)
        });
        self.push(Action::For, &[&bounds, &carry[..]].concat(), vec![body], types);
        Some(bounds[0])
    }

    pub(super) fn while_loop(&mut self) -> Option<Variable> {
        let operands = [self.single(DType::U32), self.scalar(DType::U32, 3)];
        let counter = self.op(tilery_ir::op::Op::Rem, &operands)?;
        let carry = [vec![counter], self.carry()].concat();
        let types = self.types_of(&carry);
        let test = self.block(types.clone(), 1, |_| Vec::new());
        let body = self.block(types.clone(), 3, |it| it.values_of(&types[1..]));
        let limit = self.rng.u32(1..=3);
        self.push(Action::While { limit }, &carry, vec![test, body], types).pop()
    }

    pub(super) fn cond(&mut self) -> Option<Variable> {
        let predicate = self.single(DType::Bool);
        let mut blocks = vec![self.block(Vec::new(), 3, Self::carry)];
        let types = self.types_of(&blocks[0].outputs);
        let other = self.block(Vec::new(), 2, |it| it.values_of(&types));
        blocks.insert(self.rng.usize(..2), other);
        self.push(Action::Cond, &[predicate], blocks, types);
        Some(predicate)
    }

    /// Its arguments may be views of each other, of its captures, or of arrays that live on.
    pub(super) fn inner_program(&mut self) -> Option<Variable> {
        let arguments = self.several(1..=3, Self::array);
        let donated = arguments.iter().map(|_| self.rng.bool()).collect();
        let body = self.block(self.types_of(&arguments), 4, |it| it.several(1..=3, Self::array));
        let types = self.types_of(&body.outputs);
        self.push(Action::Program { donated }, &arguments, vec![body], types).pop()
    }
}
