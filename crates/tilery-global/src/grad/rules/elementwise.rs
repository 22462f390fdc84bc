//! Element-wise ops, most of which have their derivative in the op table.

use tilery_ir::op::{Formula, Op};
use tilery_runtime::Supplied;
use tilery_tensor::{DType, Number, Result};

use super::Step;
use crate::grad::array::{Array, Operand, map};

impl Step {
    pub(super) fn of_elementwise(&self, op: &Op, position: usize) -> Result<Option<Array>> {
        let (g, x, chooser) = (self.cotangent(), &self.operands[position], &self.operands[0]);
        let partial = match (op, op.derivative()) {
            (Op::Select, _) if position == 1 => g.masked(chooser)?,
            (Op::Select, _) => map(Op::Select, &[chooser, &0, g])?,
            (Op::SelectN, _) => {
                let last = Number::from(self.operands.len() - 2);
                let case = map(Op::Clamp, &[&0, &chooser.astype(DType::F32)?, &last])?;
                g.masked(&case.equal(&Number::from(position - 1))?)?
            }
            (_, Some(derivative)) => {
                let Some(&partial) = derivative.partials.get(position) else { return Ok(None) };
                let mut known = derivative.formulas.iter().map(|_| None).collect();
                match self.evaluate(&derivative.formulas, partial, &mut known)? {
                    Supplied::Value(value) => Array(value),
                    Supplied::Number(_) => unreachable!("every partial has the cotangent in it"),
                }
            }
            (_, None) => g.astype(x.dtype())?,
        };
        partial.sum_to(x.shape()).map(Some)
    }

    fn evaluate(
        &self,
        formulas: &[Formula],
        position: usize,
        known: &mut Vec<Option<Array>>,
    ) -> Result<Supplied> {
        Ok(match &formulas[position] {
            _ if let Some(array) = &known[position] => array.supplied(),
            &Formula::Operand(operand) => self.operands[operand].supplied(),
            Formula::Result => self.results[0].supplied(),
            Formula::Cotangent => self.cotangent().supplied(),
            &Formula::Number(number) => Supplied::Number(number.into()),
            Formula::Apply(op, operands) => {
                let operands = operands.iter().map(|&it| self.evaluate(formulas, it, known));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                let operands: Vec<_> = operands.iter().map(|it| it as &dyn Operand).collect();
                known[position].insert(map(Op::clone(op), &operands)?).supplied()
            }
        })
    }

    /// The results are `(c x - s y, s x + c y)`.
    pub(super) fn of_rotation(&self, position: usize) -> Result<Array> {
        let like = self.cotangent();
        let given =
            |at: usize| self.cotangents[at].clone().map_or_else(|| like.zeros_like(like), Ok);
        let ([first, second], [cs, x, y]) =
            ([given(0)?, given(1)?], [0, 1, 2].map(|it| &self.operands[it]));
        let part = |at: usize| cs.narrow(0, at..at + 1)?.reshape(&[]);
        match position {
            0 => {
                let along_c = first.mul(x)?.add(&second.mul(y)?)?.sum_to(&[])?.reshape(&[1])?;
                let along_s = second.mul(x)?.sub(&first.mul(y)?)?.sum_to(&[])?.reshape(&[1])?;
                cs.run(Op::concatenate(0), &[&along_c, &along_s])
            }
            1 => first.mul(&part(0)?)?.add(&second.mul(&part(1)?)?),
            _ => second.mul(&part(0)?)?.sub(&first.mul(&part(1)?)?),
        }
    }
}
