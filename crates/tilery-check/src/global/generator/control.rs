//! Draws loops and branches. Their blocks close over every variable in scope.

use tilery_ir::op::Op;
use tilery_tensor::{DType, TensorType};

use super::{Generator, array_type};
use crate::global::op::{ArrayOp, Slot};
use crate::global::syntax::{Action, Block, Kind, MOST_TRIPS, Variable, VariableType};

const MOST_DEPTH: usize = 2;
const MOST_ROWS: usize = 9;

impl Generator {
    /// The start of a carry and its types, unless loops are nested deeply enough already.
    fn carry(&mut self) -> Option<(Vec<Variable>, Vec<VariableType>)> {
        if self.depth == MOST_DEPTH {
            return None;
        }
        let init = self.several(1..=3, |it| it.existing(|ty| ty.kind == Kind::Array));
        let init: Vec<_> = init.into_iter().collect::<Option<_>>()?;
        let types = init.iter().map(|&it| array_type(self.types[it].aval.clone())).collect();
        Some((init, types))
    }

    /// `finish` is given the inputs, and gives the outputs.
    fn block(
        &mut self,
        inputs: Vec<VariableType>,
        finish: impl FnOnce(&mut Self, &[Variable]) -> Option<Vec<Variable>>,
    ) -> Option<Block> {
        let (outer, visible) = (std::mem::take(&mut self.statements), self.scope.len());
        self.depth += 1;
        let inputs = self.declare(inputs);
        let outputs = finish(self, &inputs);
        self.depth -= 1;
        self.scope.truncate(visible);
        let statements = std::mem::replace(&mut self.statements, outer);
        Some(Block { inputs, statements, outputs: outputs? })
    }

    /// Some steps, and a value for each of `old` that has its type and mostly depends on them.
    fn next_values(&mut self, old: &[Variable]) -> Option<Vec<Variable>> {
        let mut fresh = self.several(1..=3, Self::step);
        old.iter().map(|&old| self.next_value(old, fresh.pop())).collect()
    }

    fn next_value(&mut self, old: Variable, fresh: Option<Variable>) -> Option<Variable> {
        let (shape, dtype) = (self.shape(old), self.dtype(old));
        let Some(fresh) = fresh.and_then(|fresh| self.fitted(fresh, &shape, dtype)) else {
            return match self.rng.u8(..3) {
                0 => Some(old),
                1 => self.updated(old).and_then(|new| self.fitted(new, &shape, dtype)),
                _ => self.array_of(&shape, dtype),
            };
        };
        let op = if dtype == DType::Bool { Op::BitwiseXor } else { Op::Add };
        match self.one_in(3) {
            true => Some(fresh),
            false => self.emit(ArrayOp::Map(op, vec![Slot::Array; 2]), &[old, fresh]),
        }
    }

    /// The body of a loop whose index stays below `end`.
    fn trip(&mut self, end: usize, carry: &[VariableType]) -> Option<Block> {
        self.block(with_index(end, carry), |it, inputs| it.next_values(&inputs[1..]))
    }

    pub(super) fn for_loop(&mut self) -> Option<Variable> {
        let (mut operands, types) = self.carry()?;
        let lower = self.pick(&[0, 0, 0, 1, 2]);
        let upper = (!self.one_in(3)).then(|| self.rng.usize(1..=MOST_TRIPS));
        if upper.is_none() {
            operands.insert(0, self.positions(&[], MOST_TRIPS + 1, false)?);
        }
        let body = self.trip(upper.unwrap_or(MOST_TRIPS), &types)?;
        let action = Action::For { lower, upper: upper.map(|upper| upper as i32) };
        Some(self.push(action, operands, vec![body], types))
    }

    pub(super) fn while_loop(&mut self) -> Option<Variable> {
        let (init, types) = self.carry()?;
        // The test also sees the index that ends the loop.
        let test = self.block(with_index(MOST_TRIPS + 1, &types), |generator, _| {
            let data = generator.array_of(&[], DType::I32)?;
            let slots = vec![Slot::Array, Slot::Number((MOST_TRIPS + 1).into())];
            let bound = generator.emit(ArrayOp::Map(Op::Remainder, slots), &[data])?;
            generator.types[bound].axis_len = Some(MOST_TRIPS + 1);
            Some(vec![bound])
        })?;
        let body = self.trip(MOST_TRIPS, &types)?;
        Some(self.push(Action::While, init, vec![test, body], types))
    }

    pub(super) fn cond(&mut self) -> Option<Variable> {
        let (models, types) = self.carry()?;
        let number = self.integer()?;
        let predicate = self.compared(number)?;
        let mut branch = || self.block(Vec::new(), |it, _| it.next_values(&models));
        let branches = vec![branch()?, branch()?];
        Some(self.push(Action::Cond, vec![predicate], branches, types))
    }

    pub(super) fn scan(&mut self) -> Option<Variable> {
        let (init, mut types) = self.carry()?;
        let has_rows =
            |ty: &VariableType| ty.aval.shape().first().is_some_and(|&it| it <= MOST_ROWS);
        let mut arrays = vec![self.existing(has_rows)?];
        let trips = self.shape(arrays[0])[0];
        if self.one_in(3) {
            let (shape, dtype) = ([trips, self.axis_len()], self.any_dtype());
            arrays.push(self.array_of(&shape, dtype)?);
        }
        let row = |&array: &Variable| TensorType::new(self.dtype(array), &self.shape(array)[1..]);
        let rows = arrays.iter().map(|array| row(array).ok().map(array_type));
        let inputs = [rows.collect::<Option<_>>()?, types.clone()].concat();
        let body = self.block(inputs, |generator, inputs| {
            let mut outputs = generator.next_values(&inputs[arrays.len()..])?;
            let stacked = generator.existing(|ty| ty.kind == Kind::Array)?;
            outputs.push(stacked);
            generator.is_small(&[vec![trips], generator.shape(stacked)].concat()).then_some(outputs)
        })?;
        types.push(array_type(self.types[*body.outputs.last()?].aval.stacked(trips).ok()?));
        let action = Action::Scan { arrays: arrays.len(), reverse: self.one_in(3) };
        Some(self.push(action, [arrays, init].concat(), vec![body], types))
    }
}

/// The inputs of a loop's block, whose index is below `end`.
fn with_index(end: usize, carry: &[VariableType]) -> Vec<VariableType> {
    let aval = TensorType::scalar(DType::I32);
    [&[VariableType { aval, kind: Kind::Everywhere, axis_len: Some(end) }], carry].concat()
}
