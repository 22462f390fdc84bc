//! The distance between two integer scalars, which may be known though neither of them is.

use std::collections::HashMap;

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_ir::{Constant, NodeKind, ValueId};

use crate::Value;
use crate::trace::{Definition, TraceId, definition};
use crate::value::Contents;

/// The most nodes that are looked into. What lies beyond counts as unknown.
const MOST_VISITS: usize = 256;

/// `end - start`, if that is the same whatever the trace's inputs are, as for `2 * (i + 1)` and
/// `2 * i`.
pub fn difference(end: &Value, start: &Value) -> Option<i128> {
    let [end, start] = [end, start].map(|value| Linear::of(value, &mut { MOST_VISITS }));
    end?.plus(start?, -1)?.as_constant()
}

/// A constant, plus multiples of values that can't be taken apart.
#[derive(Default)]
struct Linear {
    constant: i128,
    factors: HashMap<(TraceId, ValueId), i128>,
}

impl Linear {
    fn of(value: &Value, visits_left: &mut usize) -> Option<Self> {
        match *value.contents() {
            Contents::Traced(trace, id) => Self::traced(trace, id, visits_left),
            _ => Some(Self { constant: value.number().ok()?.to_integer()?, ..Self::default() }),
        }
    }

    fn traced(trace: TraceId, id: ValueId, visits_left: &mut usize) -> Option<Self> {
        let unknown = Self { constant: 0, factors: [((trace, id), 1)].into() };
        *visits_left = visits_left.checked_sub(1)?;
        let (kind, operands) = match definition(trace, id) {
            Some(Definition::Capture(outer)) => return Self::of(&outer, visits_left),
            Some(Definition::Node(kind, operands)) => (kind, operands),
            None => return Some(unknown),
        };
        let mut operand = |position: usize| Self::traced(trace, operands[position], visits_left);
        let op = match &kind {
            NodeKind::Constant(Constant::Everywhere(data) | Constant::Host(data)) => {
                return Some(Self { constant: data.number(0)?.to_integer()?, ..Self::default() });
            }
            NodeKind::Global(node) => match &node.op {
                GlobalOp::Op(op) => Some(op),
                GlobalOp::Bind | GlobalOp::Adopt(_) => Some(&Op::Copy),
                _ => None,
            },
            kind => kind.op(),
        };
        let linear = match op {
            Some(Op::Copy | Op::ConvertElementType { .. }) => operand(0),
            Some(Op::Neg) => Self::default().plus(operand(0)?, -1),
            Some(Op::Add) => operand(0)?.plus(operand(1)?, 1),
            Some(Op::Sub) => operand(0)?.plus(operand(1)?, -1),
            Some(Op::Mul) => operand(0)?.times(operand(1)?),
            _ => None,
        };
        linear.or(Some(unknown))
    }

    fn as_constant(&self) -> Option<i128> {
        self.factors.values().all(|&factor| factor == 0).then_some(self.constant)
    }

    fn plus(mut self, other: Self, factor: i128) -> Option<Self> {
        self.constant = self.constant.checked_add(other.constant.checked_mul(factor)?)?;
        for (value, own) in other.factors {
            let sum = self.factors.entry(value).or_default();
            *sum = sum.checked_add(own.checked_mul(factor)?)?;
        }
        Some(self)
    }

    fn times(self, other: Self) -> Option<Self> {
        match (self.as_constant(), other.as_constant()) {
            (_, Some(factor)) => Self::default().plus(self, factor),
            (Some(factor), _) => Self::default().plus(other, factor),
            _ => None,
        }
    }
}
