//! Turns a chain's steps into instructions: joins them in pairs, and gives each value a register.

use smallvec::{SmallVec, smallvec};
use tilery_ir::op::Op;
use tilery_kernels::{Elementwise, SimdLevel};
use tilery_tensor::DType;

use super::{Home, Instruction, Operand};
use crate::exec::stage::Wire;

/// A load or a step, by its position.
#[derive(Clone, Copy)]
pub enum Value {
    Loaded(usize),
    Made(usize),
}

/// An instruction that has no register yet.
pub struct Step {
    pub kernel: Elementwise,
    /// With its operands' dtype, if the kernel is just one op.
    pub op: Option<(Op, DType)>,
    pub operands: SmallVec<[Value; 3]>,
    pub width: usize,
    /// Which of the stage's results it is.
    pub result: Option<usize>,
}

impl Step {
    /// The steps that it reads.
    fn sources(&self) -> impl Iterator<Item = usize> {
        self.operands.iter().filter_map(|value| match *value {
            Value::Made(step) => Some(step),
            Value::Loaded(_) => None,
        })
    }

    /// One step for this one and `inner`, which makes its operand at `position`.
    fn around(&self, inner: &Self, position: usize) -> Option<Self> {
        let ((first, dtype), (second, _)) = (inner.op.as_ref()?, self.op.as_ref()?);
        let kernel = Elementwise::pair(SimdLevel::best(), [first, second], position, *dtype)?;
        let operands = smallvec![inner.operands[0], inner.operands[1], self.operands[1 - position]];
        Some(Self { kernel, op: None, operands, ..*self })
    }
}

/// Moves a step into its only reader, wherever one kernel can do both. That leaves it `None`.
pub fn join_pairs(steps: Vec<Step>) -> Vec<Option<Step>> {
    let mut reads: SmallVec<[usize; 8]> =
        steps.iter().map(|step| step.result.is_some().into()).collect();
    steps.iter().flat_map(Step::sources).for_each(|source| reads[source] += 1);

    let mut joined = Vec::<Option<Step>>::with_capacity(steps.len());
    for step in steps {
        let pair = step.operands.iter().enumerate().find_map(|(position, value)| match *value {
            Value::Made(inner) if reads[inner] == 1 => {
                Some((inner, step.around(joined[inner].as_ref()?, position)?))
            }
            _ => None,
        });
        let (inner, pair) = pair.unzip();
        inner.into_iter().for_each(|inner| joined[inner] = None);
        joined.push(pair.or(Some(step)));
    }
    joined
}

/// The instructions, and how many registers they use. A register is free after its last read.
pub fn allocate(
    steps: Vec<Option<Step>>,
    loads: &[(Wire, usize)],
) -> (SmallVec<[Instruction; 1]>, usize) {
    let mut last_reads: SmallVec<[_; 8]> = smallvec![0; steps.len()];
    for (position, step) in steps.iter().enumerate() {
        step.iter().flat_map(Step::sources).for_each(|source| last_reads[source] = position);
    }
    let mut homes: SmallVec<[Option<Home>; 8]> = smallvec![None; steps.len()];
    let (mut instructions, mut spare, mut registers) = (SmallVec::new(), Vec::new(), 0);
    for (position, step) in steps.into_iter().enumerate() {
        let Some(Step { kernel, operands, width, result, .. }) = step else { continue };
        let index = result.or_else(|| spare.pop()).unwrap_or_else(|| {
            registers += 1;
            registers - 1
        });
        let operand = |value: &Value| match *value {
            Value::Loaded(index) => Operand::Load { index, width: loads[index].1 },
            Value::Made(earlier) => {
                let home = homes[earlier].expect("a step that is read has an instruction");
                if !home.kept && last_reads[earlier] == position && !spare.contains(&home.index) {
                    spare.push(home.index);
                }
                Operand::Computed(home)
            }
        };
        let (operands, result) =
            (operands.iter().map(operand).collect(), Home { kept: result.is_some(), index, width });
        homes[position] = Some(result);
        instructions.push(Instruction { kernel, operands, result });
    }
    (instructions, registers)
}
