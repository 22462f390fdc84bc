//! The mistakes that malformed programs make. Each program makes one, so it has one right error.

use tilery_ir::op::Op;
use tilery_ir::{Code, Exchange, Map, NodeKind, Run, Runs, View};
use tilery_tensor::DType;

use super::{Action, Generator, Variable};

impl Generator {
    /// Adds one mistake, or else nothing that fails.
    pub(super) fn mistake(&mut self) -> Option<()> {
        match self.rng.u8(..8) {
            0..3 => self.wrong_operand(),
            3 => self.missing_tile(),
            4 => self.changed_carry(),
            5 => self.counted_loop(true).map(drop),
            _ => self.mistake_in_data().map(drop),
        }
    }

    /// A well-typed call that fails when it runs.
    pub(super) fn mistake_in_data(&mut self) -> Option<Variable> {
        let array = self.array();
        match self.rng.u8(..3) {
            0 => self.vertex(true),
            1 => {
                let beyond = self.pick(&[-1, self.types[array].shard_count() as i64]);
                let row = self.scalar(DType::I32, beyond);
                self.pick_by(array, row)
            }
            _ => {
                let operands =
                    [self.beside(array, DType::I32, &[2]), self.scalar(DType::I32, 1 << 20)];
                let indices = self.op(Op::BitwiseOr, &operands)?;
                self.op(Op::Take { axis: 0 }, &[array, indices])
            }
        }
    }

    fn ill_typed(&mut self, kind: NodeKind, operands: &[Variable]) -> Option<()> {
        self.result_types(&kind, operands).is_none().then(|| {
            self.push(Action::Node(kind), operands, Vec::new(), Vec::new());
        })
    }

    /// An earlier call again, with another array as one of its operands.
    fn wrong_operand(&mut self) -> Option<()> {
        let earlier = self.rng.choice(&self.statements)?;
        let (kind, mut operands) = (earlier.node()?.clone(), earlier.operands.clone());
        // These two are made for the type of their operands, and can't be given others.
        let is_tailored = matches!(
            kind,
            NodeKind::View(View::Slice { .. }) | NodeKind::Map(Map { code: Code::Vertex(_), .. })
        );
        let position = self.rng.choice(0..operands.len())?;
        (!is_tailored && self.types[operands[position]].tiles().is_some()).then_some(())?;
        operands[position] = self.array();
        self.ill_typed(kind, &operands)
    }

    fn missing_tile(&mut self) -> Option<()> {
        let (array, tiles) = (self.array(), Runs::from(Run::repeat(self.spec.num_tiles(), 1)));
        self.ill_typed(NodeKind::Exchange(Exchange::Replicate(tiles.into())), &[array])
    }

    fn changed_carry(&mut self) -> Option<()> {
        let (before, after) = (self.array(), self.array());
        (self.types[before] != self.types[after]).then_some(())?;
        let operands = [self.scalar(DType::I32, 0), self.scalar(DType::I32, 2), before];
        let body = self.block(self.types_of(&operands[1..]), 0, |_| vec![after]);
        self.push(Action::For, &operands, vec![body], self.types_of(&[before]));
        Some(())
    }
}
