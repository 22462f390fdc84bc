//! Finds or makes the operands of an op: new arrays, and old ones fitted to a type.

use ndarray::SliceInfoElem;
use tilery_global::Ufunc;
use tilery_tensor::{DType, Number, TensorType};

use super::Generator;
use crate::elements::{non_finite, tensor_of};
use crate::global::op::{ArrayOp, Reduction, Slot};
use crate::global::syntax::{Kind, Variable, VariableType};

impl Generator {
    /// A variable whose type suits, and more likely a recent one.
    pub(super) fn existing(&mut self, suits: impl Fn(&VariableType) -> bool) -> Option<Variable> {
        let mut found = self.scope.clone();
        found.retain(|&variable| suits(&self.types[variable]));
        let window = if self.one_in(3) { found.len() } else { 2 };
        self.rng.choice(&found[found.len().saturating_sub(window)..]).copied()
    }

    /// Mostly one with some elements, since a scalar or an empty array shows little.
    pub(super) fn operand(&mut self) -> Option<Variable> {
        let least = if self.one_in(6) { 0 } else { 2 };
        self.existing(|ty| ty.aval.size() >= least).or_else(|| self.new_array())
    }

    pub(super) fn axis_len(&mut self) -> usize {
        match self.rng.u8(..40) {
            0 => 0,
            1..4 => 1,
            _ => self.rng.usize(2..=self.longest_axis),
        }
    }

    pub(super) fn any_dtype(&mut self) -> DType {
        self.dtypes[self.rng.usize(..self.dtypes.len())]
    }

    /// A small number that fits `dtype`.
    pub(super) fn number(&mut self, dtype: DType) -> Number {
        match dtype {
            DType::Bool => self.rng.bool().into(),
            _ if dtype.is_unsigned_integer() => self.rng.u8(..=5).into(),
            _ if dtype.is_integer() => self.rng.i8(-4..=4).into(),
            _ if self.has_fractions => (f64::from(self.rng.i8(-40..=40)) / 10.0).into(),
            _ => f64::from(self.rng.i8(-4..=4)).into(),
        }
    }

    pub(super) fn new_array(&mut self) -> Option<Variable> {
        let rank = self.pick(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 4]);
        let mut shape = self.several(rank..=rank, Self::axis_len);
        while !self.is_small(&shape) {
            let axis = self.rng.usize(..rank);
            shape[axis] = shape[axis].div_ceil(2);
        }
        let dtype = self.any_dtype();
        self.source(&shape, dtype)
    }

    fn source(&mut self, shape: &[usize], dtype: DType) -> Option<Variable> {
        let ty = TensorType::new(dtype, shape).ok()?;
        let op = match (self.rng.u8(..10), shape) {
            (0, _) => ArrayOp::Full(ty, self.number(dtype)),
            (1, &[len]) => ArrayOp::Arange(len, dtype),
            _ => {
                let mut numbers = self.several(ty.size()..=ty.size(), |it| it.number(dtype));
                if self.has_fractions && !numbers.is_empty() && self.one_in(4) {
                    for special in non_finite(dtype) {
                        let position = self.rng.usize(..numbers.len());
                        numbers[position] = special;
                    }
                }
                ArrayOp::Constant(tensor_of(ty, numbers.into_iter()).ok()?)
            }
        };
        let made = self.emit(op, &[])?;
        if self.one_in(4) { Some(made) } else { self.sharded(made) }
    }

    /// An array of just this type: one that exists, one fitted to it, or a new one.
    pub(super) fn array_of(&mut self, shape: &[usize], dtype: DType) -> Option<Variable> {
        let alike = self.existing(|ty| ty.kind == Kind::Array && ty.aval.shape() == shape);
        let old = match self.rng.u8(..4) {
            0 => None,
            1 => self.operand(),
            _ => alike,
        };
        old.and_then(|old| self.fitted(old, shape, dtype)).or_else(|| self.source(shape, dtype))
    }

    /// An array of this type that is made from `x`, by views and a conversion.
    pub(super) fn fitted(
        &mut self,
        x: Variable,
        shape: &[usize],
        dtype: DType,
    ) -> Option<Variable> {
        let (size, wanted) = (self.types[x].aval.size(), shape.iter().product::<usize>());
        if size == 0 && wanted > 0 {
            return None;
        }
        let mut x = x;
        if self.shape(x) != shape || self.types[x].kind != Kind::Array {
            x = self.reshaped(x, &[size])?;
            if size < wanted {
                x = self.emit(ArrayOp::Repeat { count: wanted.div_ceil(size), axis: 0 }, &[x])?;
            }
            if let Some(spare @ 1..) = self.shape(x)[0].checked_sub(wanted) {
                let start = self.rng.usize(..=spare);
                x = self.emit(ArrayOp::Slice(vec![(start..start + wanted).into()]), &[x])?;
            }
            x = self.reshaped(x, shape)?;
        }
        self.converted(x, dtype)
    }

    fn reshaped(&mut self, x: Variable, shape: &[usize]) -> Option<Variable> {
        if self.shape(x) == shape {
            Some(x)
        } else {
            self.emit(ArrayOp::Reshape(shape.into()), &[x])
        }
    }

    pub(super) fn converted(&mut self, x: Variable, dtype: DType) -> Option<Variable> {
        if self.dtype(x) == dtype { Some(x) } else { self.emit(ArrayOp::Astype(dtype), &[x]) }
    }

    /// A shape that broadcasts to `shape`, and is often the same.
    pub(super) fn narrower(&mut self, shape: &[usize]) -> Vec<usize> {
        if self.rng.bool() {
            return shape.to_vec();
        }
        let kept = &shape[self.rng.usize(..=shape.len())..];
        kept.iter().map(|&len| if self.one_in(3) { 1 } else { len }).collect()
    }

    /// One integer of any value: a loop index, a number that every tile knows, or data.
    pub(super) fn integer(&mut self) -> Option<Variable> {
        let known = self.existing(|ty| ty.kind == Kind::Everywhere && ty.aval.dtype().is_integer());
        match self.rng.u8(..6) {
            0..4 if known.is_some() => known,
            0 => {
                let value = self.rng.i32(-3..8);
                self.emit(ArrayOp::LoopIndex(value), &[])
            }
            1 | 4 => {
                let x = self.operand()?;
                let axes = (0..self.shape(x).len() as isize).collect();
                let op = ArrayOp::Reduce { reduction: Reduction::Argmax, axes, keep: false };
                self.emit(op, &[x])
            }
            _ => self.array_of(&[], DType::I32),
        }
    }

    /// Positions on an axis of `len`. Only if `may_be_negative` do some count from the end.
    pub(super) fn positions(
        &mut self,
        shape: &[usize],
        len: usize,
        may_be_negative: bool,
    ) -> Option<Variable> {
        if len == 0 {
            return None;
        }
        let is_index = |ty: &VariableType| {
            ty.kind == Kind::Everywhere && ty.axis_len.is_some_and(|own| own <= len)
        };
        if let Some(index) = self.existing(is_index).filter(|_| shape.is_empty() && self.rng.bool())
        {
            return Some(index);
        }
        let is_narrow = len < 100 && self.one_in(4);
        let dtype = if is_narrow { self.pick(&[DType::I8, DType::U8]) } else { DType::I32 };
        let dtype = self.pick(&[dtype, dtype, DType::I64, DType::U32]);
        let is_constant = !shape.is_empty() && self.rng.bool();
        let result = if is_constant {
            let is_signed = may_be_negative && dtype.is_signed_integer();
            let range = if is_signed { -(len as i32) } else { 0 }..len as i32;
            let numbers = std::iter::repeat_with(|| self.rng.i32(range.clone()).into());
            let data = tensor_of(TensorType::new(dtype, shape).ok()?, numbers).ok()?;
            self.emit(ArrayOp::Constant(data), &[])?
        } else {
            let data =
                if shape.is_empty() { self.integer()? } else { self.array_of(shape, dtype)? };
            let slots = vec![Slot::Array, Slot::Number(len.into())];
            self.emit(ArrayOp::Ufunc(Ufunc::Remainder, slots), &[data])?
        };
        self.types[result].axis_len = Some(len);
        if !is_constant || self.rng.bool() {
            return Some(result);
        }
        let placed = self.sharded(result)?;
        self.types[placed].axis_len = Some(len);
        Some(placed)
    }

    /// A range on an axis of `len`, with any step. It is seldom empty.
    pub(super) fn range(&mut self, len: usize) -> SliceInfoElem {
        let start = if self.rng.bool() { 0 } else { self.rng.usize(..=len / 2) };
        let end = self.rng.bool().then(|| self.rng.usize(len.div_ceil(2)..=len));
        SliceInfoElem::Slice {
            start: self.spelt(start, len),
            end: end.map(|end| self.spelt(end, len)),
            step: self.pick(&[1, 1, 1, 2, 3, -1, -1, -2, -3]),
        }
    }

    /// A range, or sometimes an integer.
    pub(super) fn basic_key(&mut self, len: usize) -> SliceInfoElem {
        if len == 0 || !self.one_in(5) {
            return self.range(len);
        }
        let position = self.rng.usize(..len);
        SliceInfoElem::Index(self.spelt(position, len))
    }
}
