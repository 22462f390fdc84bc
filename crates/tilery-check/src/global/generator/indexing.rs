//! Draws the ops that read and write at computed positions. Every index is in range.

use ndarray::SliceInfoElem;

use super::Generator;
use crate::global::op::{ArrayOp, KeySlot, Merge, Slot};
use crate::global::syntax::Variable;

impl Generator {
    pub(super) fn take(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        let (along, axis) = self.axis_of(x)?;
        let mut shape = self.shape(x);
        let len = std::mem::replace(&mut shape[along], self.axis_len());
        let (op, shape) = match self.rng.bool() {
            true => (ArrayOp::Take(axis), self.index_shape()),
            false => {
                let shape = shape.into_iter().map(|len| if self.one_in(6) { 1 } else { len });
                (ArrayOp::TakeAlongAxis(axis), shape.collect())
            }
        };
        let indices = self.positions(&shape, len, true)?;
        self.emit(op, &[x, indices])
    }

    fn index_shape(&mut self) -> Vec<usize> {
        match self.rng.u8(..6) {
            0 | 1 => Vec::new(),
            2 => self.several(2..=2, |it| it.rng.usize(1..=3)),
            _ => vec![self.axis_len()],
        }
    }

    /// An index of `x`, and the operands: `x`, and then the index's arrays.
    fn keys(&mut self, x: Variable) -> Option<(Vec<KeySlot>, Vec<Variable>)> {
        let shape = self.shape(x);
        let count = self.rng.usize(shape.len().min(1)..=shape.len());
        let (mut keys, mut operands, common) = (Vec::new(), vec![x], self.index_shape());
        let mut lens = &shape[..count];
        if count == 0 || self.one_in(5) {
            keys.push(KeySlot::Ellipsis);
            lens = &shape[shape.len() - count..];
        }
        for &len in lens {
            let key = match self.rng.u8(..8) {
                0..4 if len > 0 => {
                    let shape = self.narrower(&common);
                    operands.push(self.positions(&shape, len, true)?);
                    KeySlot::Array
                }
                4 if len > 0 => {
                    let window = self.rng.usize(1..=len);
                    operands.push(self.positions(&[], len - window + 1, false)?);
                    KeySlot::Window(window)
                }
                _ => KeySlot::Basic(self.basic_key(len)),
            };
            keys.push(key);
            if self.one_in(12) {
                keys.push(KeySlot::Basic(SliceInfoElem::NewAxis));
            }
        }
        Some((keys, operands))
    }

    pub(super) fn index(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        let (keys, operands) = self.keys(x)?;
        self.emit(ArrayOp::Index(keys), &operands)
    }

    pub(super) fn update(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        self.updated(x)
    }

    /// `x.at(keys)`, merged with a number or an array.
    pub(super) fn updated(&mut self, x: Variable) -> Option<Variable> {
        use Merge::{Add, Max, Min, Multiply, Set};
        let (shape, dtype) = (self.shape(x), self.dtype(x));
        let merge = self.pick(&[Set, Set, Set, Add, Add, Multiply, Min, Max]);
        let number = Slot::Number(self.number(dtype));
        if self.one_in(8) {
            let rank = self.rng.choice(1..shape.len() + 1)?;
            let mask = self.mask(&shape[..rank])?;
            return self.emit(ArrayOp::At(vec![KeySlot::Array], merge, number), &[x, mask]);
        }
        let (keys, mut operands) = self.keys(x)?;
        let selected = self.result_types(&ArrayOp::Index(keys.clone()), &operands)?.remove(0);
        if self.one_in(4) {
            return self.emit(ArrayOp::At(keys, merge, number), &operands);
        }
        let shape = self.narrower(selected.aval.shape());
        operands.push(self.array_of(&shape, dtype)?);
        self.emit(ArrayOp::At(keys, merge, Slot::Array), &operands)
    }

    /// A dynamic slice or update. Its starts are clamped, so they may have any value.
    pub(super) fn dynamic_block(&mut self) -> Option<Variable> {
        // The printed starts are a tuple, which has at most three.
        let x = self.existing(|ty| (1..=3).contains(&ty.aval.ndim()))?;
        let sizes = self.shape(x).into_iter().map(|len| self.rng.usize(len.min(1)..=len));
        let sizes: Vec<_> = sizes.collect();
        let (mut operands, mut starts) = (vec![x], Vec::new());
        let is_update = self.rng.bool();
        if is_update {
            operands.push(self.array_of(&sizes, self.dtype(x))?);
        }
        for _ in &sizes {
            if self.one_in(3) {
                starts.push(Slot::Number(self.rng.i32(-4..8).into()));
            } else {
                operands.push(self.integer()?);
                starts.push(Slot::Array);
            }
        }
        match is_update {
            true => self.emit(ArrayOp::DynamicUpdate { starts }, &operands),
            false => self.emit(ArrayOp::DynamicSlice { starts, sizes }, &operands),
        }
    }
}
