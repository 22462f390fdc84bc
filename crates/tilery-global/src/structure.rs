//! Global arrays as the arguments and results of programs, loops and branches.

use std::sync::Arc;

use tilery_runtime::{Arguments, Arrays, Collected, Flat, Note, Purpose, Value, library};
use tilery_tensor::{Result, TensorType, ensure, error};

use crate::{Form, GlobalArray};

#[doc(hidden)]
impl GlobalArray {
    /// The value that carries the array's data, and the rest.
    pub fn into_parts(self, purpose: Purpose) -> Result<(Value, Form)> {
        let array = match purpose {
            Purpose::Keep => self,
            Purpose::Read => Self::on_host(library("read", || self.to_host())?),
            Purpose::Carry => {
                let array = library("shard", || self.placed())?;
                Self { value: array.stored()?, ..array }
            }
            Purpose::Like(note) => {
                let model = note.downcast_ref().expect("only global arrays leave notes");
                library("reshard", || self.made_like(model))?
            }
        };
        Ok((array.value, array.form.without_padding()))
    }

    /// Everything but the data.
    pub fn form(&self) -> &Form {
        &self.form
    }

    /// The value that carries the data.
    pub fn as_value(&self) -> &Value {
        &self.value
    }

    /// `value` must have the type of the one that came with `form`.
    pub fn from_parts(value: Value, form: Form) -> Self {
        Self { value, form }
    }

    fn made_like(&self, model: &Form) -> Result<Self> {
        let (expected, got) = (&model.ty, self.aval());
        ensure!(expected.dtype() == got.dtype(), Type, "expected {expected}, and got {got}";
            "a carry, a branch's result and a program's argument each keep one dtype");
        ensure!(expected == got, Shape, "expected {expected}, and got {got}";
            "a carry, a branch's result and a program's argument each keep one shape");
        let value = match &model.layout {
            Some(layout) if model.views.is_empty() => self.blocks(layout, None)?.as_value().clone(),
            _ if (&model.layout, &model.views) == (&self.form.layout, &self.form.views) => {
                self.value.clone()
            }
            _ => {
                return Err(
                    error!(Argument, "the program was compiled for another view of {expected}";
                    "compile it for the result of shard, and it takes any layout"),
                );
            }
        };
        Ok(Self { value, form: model.clone() })
    }

    fn into_noted(self, purpose: Purpose) -> Result<(Value, Note)> {
        self.into_parts(purpose).map(|(value, form)| (value, Arc::new(form) as Note))
    }
}

impl Form {
    /// The array's dtype and shape.
    pub fn aval(&self) -> &TensorType {
        &self.ty
    }

    /// The form for any value of the same type, whatever its padding holds.
    #[must_use]
    pub fn without_padding(self) -> Self {
        Self { padding: None, ..self }
    }

    /// Whether the array is just its value, which is host data.
    pub fn is_host_data(&self) -> bool {
        self.layout.is_none() && self.views.is_empty()
    }
}

impl Arrays for GlobalArray {
    fn flatten(self, into: &mut Flat) {
        into.push(|purpose| self.into_noted(purpose));
    }

    fn rebuild(from: &mut Flat) -> Self {
        let (value, note) = from.pop();
        Self { value, form: note.downcast_ref().cloned().expect("only global arrays leave notes") }
    }
}

/// An argument of `run` is resharded to the layout that the program was compiled for.
impl Arguments for GlobalArray {
    type Traced = Self;

    fn collect(self, into: &mut Collected) -> Result<()> {
        into.push_noted(|purpose| self.into_noted(purpose))
    }
}

impl Arguments for &GlobalArray {
    type Traced = GlobalArray;

    fn collect(self, into: &mut Collected) -> Result<()> {
        self.clone().collect(into)
    }
}
