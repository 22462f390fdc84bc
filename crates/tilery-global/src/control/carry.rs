//! Keeps the types of a loop's carry, or of two branches' results, the same throughout.
//!
//! A global array is resharded to the layout that it started in. A plain number starts as a scalar
//! that every tile knows. If a trip makes something wider of it, as `0.0 + x.sum()` does, the loop
//! starts again with the number in that type, as it does in JAX.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use tilery_ir::{DTypeKind, ValueType};
use tilery_runtime::{Call, Purpose, Supplied, Value};
use tilery_tensor::{DType, Number, Result, error};

use super::Leaves;
use crate::GlobalArray;
use crate::ops::{join_weak, python_dtype};

pub(super) struct Carry<'a> {
    call: &'a Call<'a>,
    /// The types that this attempt started with.
    models: RefCell<Vec<ValueType>>,
    /// By position, what earlier attempts have shown that a number must start as.
    promotions: RefCell<HashMap<usize, Promotion>>,
    must_restart: Cell<bool>,
}

/// Each new one for a position is wider than the last, so the attempts come to an end.
#[derive(Clone, Copy, PartialEq)]
struct Promotion {
    dtype: DType,
    is_weak: bool,
    is_everywhere: bool,
}

impl<'a> Carry<'a> {
    /// Repeats `attempt` until no number needs another type.
    pub fn settle<T>(call: &'a Call<'a>, mut attempt: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        let (models, promotions, must_restart) = Default::default();
        let (device, carry) = (call.device(), Self { call, models, promotions, must_restart });
        let generators = device.generator_states();
        loop {
            match attempt(&carry) {
                Err(_) if carry.must_restart.take() => {
                    device.restore_generators(generators.clone())
                }
                outcome => return outcome,
            }
        }
    }

    pub fn start(&self, leaves: &[Supplied]) -> Result<Vec<Value>> {
        self.call.as_library(|| self.first_values(leaves))
    }

    /// The leaves in the types of the start, as far as they can be. The runtime checks the rest.
    pub fn next(&self, leaves: Leaves) -> Result<Vec<Value>> {
        self.call.as_library(|| self.next_values(leaves))
    }

    fn first_values(&self, leaves: &[Supplied]) -> Result<Vec<Value>> {
        let is_double =
            |leaf: &Supplied| matches!(leaf, Supplied::Value(it) if it.ty().dtype() == DType::F64);
        let float = if leaves.iter().any(is_double) { DType::F64 } else { DType::F32 };
        let values = leaves.iter().enumerate().map(|(position, leaf)| {
            let promotion = self.promotions.borrow().get(&position).copied();
            let array = match leaf {
                Supplied::Value(value) if value.ty().tiles().is_some() => return Ok(value.clone()),
                Supplied::Value(value) => GlobalArray::of(value.clone()),
                Supplied::Number(number) => {
                    let dtype =
                        promotion.map_or_else(|| default_dtype(*number, float), |it| it.dtype);
                    GlobalArray::known(self.call.device(), *number, dtype)?
                }
            };
            let Promotion { dtype, is_weak, is_everywhere } =
                promotion.unwrap_or(Promotion::of(array.value.ty()));
            let array = array.converted(dtype)?;
            match is_everywhere {
                true => Ok(array.value),
                false => array.with_weakness(is_weak)?.into_leaf(Purpose::Carry),
            }
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        self.models.replace(values.iter().map(|value| value.ty().clone()).collect());
        Ok(values)
    }

    fn next_values(&self, leaves: Leaves) -> Result<Vec<Value>> {
        let models = self.models.borrow();
        let mut values = Vec::new();
        for (position, leaf) in leaves.into_iter().enumerate() {
            let model = models.get(position).filter(|model| model.tiles().is_none());
            let value = match leaf {
                Supplied::Value(value) => value,
                Supplied::Number(number) => {
                    let fitting =
                        model.map(ValueType::dtype).filter(|&it| number.to_tensor(it).is_ok());
                    GlobalArray::known(
                        self.call.device(),
                        number,
                        fitting.unwrap_or(python_dtype(number)),
                    )?
                    .value
                }
            };
            values.push(
                match model.filter(|&model| value.ty().tiles().is_none() && value.ty() != model) {
                    Some(model) => self.conform(position, GlobalArray::of(value), model)?,
                    None => value,
                },
            );
        }
        match self.must_restart.get() {
            true => Err(error!(Type, "a number in the carry has changed its type")),
            false => Ok(values),
        }
    }

    fn conform(&self, position: usize, array: GlobalArray, model: &ValueType) -> Result<Value> {
        let (kind, model_kind) = (DTypeKind::of(array.dtype()), DTypeKind::of(model.dtype()));
        if model.is_weak() && array.ndim() == 0 && (array.is_weak() || kind >= model_kind) {
            let promotion = Promotion {
                dtype: if array.is_weak() {
                    join_weak(model.dtype(), array.dtype())
                } else {
                    array.dtype()
                },
                is_weak: array.is_weak(),
                is_everywhere: model.is_everywhere() && array.is_everywhere(),
            };
            if promotion != Promotion::of(model) {
                self.promotions.borrow_mut().insert(position, promotion);
                self.must_restart.set(true);
                return Ok(array.value);
            }
        }
        let array =
            if array.is_weak() && kind <= model_kind { array.adopt(model.dtype())? } else { array };
        if model.is_everywhere() { Ok(array.value) } else { array.into_leaf(Purpose::Like(model)) }
    }
}

impl Promotion {
    fn of(ty: &ValueType) -> Self {
        Self { dtype: ty.dtype(), is_weak: ty.is_weak(), is_everywhere: ty.is_everywhere() }
    }
}

/// As in JAX, numbers have 32 bits unless there is reason for more.
pub(super) fn default_dtype(number: Number, float: DType) -> DType {
    match number {
        Number::Int(value) if i32::try_from(value).is_ok() => DType::I32,
        Number::Float(_) => float,
        _ => python_dtype(number),
    }
}
