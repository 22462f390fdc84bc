//! Draws element-wise chains, reductions, sorts and products.

use tilery_global::Ufunc;
use tilery_ir::op::Op;
use tilery_tensor::DType;

use super::Generator;
use crate::global::op::{AlongAxis, ArrayOp, Reduction, Slot};
use crate::global::syntax::{Kind, Variable};

impl Generator {
    /// Element-wise ops that feed each other, for the compiler to fuse.
    pub(super) fn chain(&mut self) -> Option<Variable> {
        let first = self.operand()?;
        (0..self.rng.usize(1..=4)).try_fold(first, |x, _| self.elementwise(x))
    }

    fn elementwise(&mut self, x: Variable) -> Option<Variable> {
        let dtype = self.dtype(x);
        let mut operands = vec![x];
        let op = match self.rng.u8(..12) {
            0..5 => {
                let extra = if dtype.is_float() { Op::Min } else { Op::BitwiseXor };
                let op = self.pick(&[Op::Add, Op::Add, Op::Sub, Op::Mul, Op::Max, extra]);
                let mut slots = vec![Slot::Array, self.partner(dtype, &mut operands)?];
                if self.one_in(3) {
                    slots.reverse();
                    operands.reverse();
                }
                ArrayOp::Map(op, slots)
            }
            5 | 6 => {
                let mut ufuncs =
                    vec![Ufunc::Subtract, Ufunc::Multiply, Ufunc::Minimum, Ufunc::Less];
                ufuncs.extend(self.has_fractions.then_some(Ufunc::Divide));
                let other = if self.rng.bool() { dtype } else { self.any_dtype() };
                let slots = vec![Slot::Array, self.partner(other, &mut operands)?];
                ArrayOp::Ufunc(self.pick(&ufuncs), slots)
            }
            7 | 8 if self.has_fractions => {
                let ufunc = self.pick(&[Ufunc::Tanh, Ufunc::Exp, Ufunc::Sqrt]);
                ArrayOp::Ufunc(ufunc, vec![Slot::Array])
            }
            7 => ArrayOp::Ufunc(self.pick(&[Ufunc::Abs, Ufunc::Square]), vec![Slot::Array]),
            8 => ArrayOp::Map(Op::Neg, vec![Slot::Array]),
            9 => ArrayOp::Astype(self.any_dtype()),
            _ => {
                let otherwise = self.partner(dtype, &mut operands)?;
                operands.insert(0, self.mask(&self.shape(x))?);
                ArrayOp::Map(Op::Select, vec![Slot::Array, Slot::Array, otherwise])
            }
        };
        self.emit(op, &operands)
    }

    /// What the first of `operands` is to meet: a plain number, a loop index, or an array.
    fn partner(&mut self, dtype: DType, operands: &mut Vec<Variable>) -> Option<Slot> {
        let weak = self.existing(|ty| ty.kind != Kind::Array);
        let other = match (self.rng.u8(..6), weak) {
            (0 | 1, _) => return Some(Slot::Number(self.number(dtype))),
            (2 | 3, Some(weak)) if !dtype.is_unsigned_integer() => weak,
            _ => {
                let shape = self.narrower(&self.shape(operands[0]));
                self.array_of(&shape, dtype)?
            }
        };
        operands.push(other);
        Some(Slot::Array)
    }

    pub(super) fn mask(&mut self, shape: &[usize]) -> Option<Variable> {
        let dtype = self.any_dtype();
        let data = self.array_of(shape, dtype)?;
        self.compared(data)
    }

    pub(super) fn compared(&mut self, x: Variable) -> Option<Variable> {
        let slots = vec![Slot::Array, Slot::Number(self.number(self.dtype(x)))];
        self.emit(ArrayOp::Ufunc(Ufunc::Less, slots), &[x])
    }

    pub(super) fn reduce(&mut self) -> Option<Variable> {
        use Reduction::{All, Any, Argmax, Argmin, Max, Mean, Min, Prod, Sum};
        let x = self.operand()?;
        let mut axes = self.shuffled_axes(self.shape(x).len());
        axes.truncate(self.pick(&[0, 1, 1, 1, 1, 1, 2, 2, 5]));
        let reduction = self.pick(&[Sum, Sum, Sum, Prod, Min, Max, Any, All, Mean, Argmin, Argmax]);
        let keep = self.one_in(3);
        self.emit(ArrayOp::Reduce { reduction, axes, keep }, &[x])
    }

    pub(super) fn along_axis(&mut self) -> Option<Variable> {
        use AlongAxis::{Argsort, Cumprod, Cumsum, Softmax, Sort};
        let x = self.operand()?;
        let (along, axis) = self.axis_of(x)?;
        let op = match self.rng.u8(..8) {
            0 => ArrayOp::TopK { k: self.rng.usize(..=self.shape(x)[along]), axis },
            1 | 2 if self.has_fractions => ArrayOp::Along(Softmax, axis),
            _ => ArrayOp::Along(self.pick(&[Cumsum, Cumsum, Cumprod, Sort, Sort, Argsort]), axis),
        };
        self.emit(op, &[x])
    }

    pub(super) fn matmul(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        let shape = self.shape(x);
        let mut other = vec![*shape.last()?];
        if !self.one_in(5) {
            let batch = self.narrower(&shape[..shape.len().saturating_sub(2)]);
            other = [batch, other, vec![self.axis_len()]].concat();
        }
        let y = self.array_of(&other, self.dtype(x))?;
        self.emit(ArrayOp::Matmul, &[x, y])
    }

    /// Labels may be shared, summed alone, or repeated in an operand.
    pub(super) fn einsum(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        let mut lens = self.shape(x);
        let (mut operands, mut inputs) = (vec![x], vec![(0..lens.len()).collect::<Vec<_>>()]);
        for _ in 0..self.pick(&[0, 1, 1, 1, 2]) {
            let labels = self.several(1..=3, |generator| {
                if lens.is_empty() || generator.one_in(3) {
                    lens.push(generator.rng.usize(1..=5));
                    return lens.len() - 1;
                }
                generator.rng.usize(..lens.len())
            });
            let shape: Vec<_> = labels.iter().map(|&label| lens[label]).collect();
            operands.push(self.array_of(&shape, self.dtype(x))?);
            inputs.push(labels);
        }
        let mut output: Vec<_> = (0..lens.len()).filter(|_| self.rng.bool()).collect();
        self.rng.shuffle(&mut output);
        let letters = |labels: &Vec<usize>| -> String {
            labels.iter().map(|&label| char::from(b'a' + label as u8)).collect()
        };
        let inputs: Vec<_> = inputs.iter().map(letters).collect();
        self.emit(ArrayOp::Einsum(format!("{}->{}", inputs.join(","), letters(&output))), &operands)
    }
}
