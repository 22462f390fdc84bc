//! Global arrays as the arguments and results of programs, loops and branches.

use tilery_ir::ValueType;
use tilery_ir::global::{Destination, GlobalOp};
use tilery_runtime::{
    Arguments, Arrays, Collected, Flat, Purpose, Scalar, Supplied, Value, library,
};
use tilery_tensor::{Result, ensure, error};

use crate::GlobalArray;

#[doc(hidden)]
impl GlobalArray {
    /// The value that stands for the array, for some purpose.
    pub fn into_leaf(self, purpose: Purpose) -> Result<Value> {
        match purpose {
            Purpose::Keep => Ok(self.value),
            Purpose::Read => library("read", || self.to_host()),
            Purpose::Carry => library("shard", || Ok(self.placed()?.padded_with(None)?.value)),
            Purpose::Like(model) => library("reshard", || self.made_like(model)),
        }
    }

    fn made_like(&self, model: &ValueType) -> Result<Value> {
        let (expected, got) = (model.whole(), self.aval());
        ensure!(expected.dtype() == got.dtype(), Type, "expected {expected}, and got {got}";
            "a carry, a branch's result and a program's argument each keep one dtype");
        ensure!(expected == got, Shape, "expected {expected}, and got {got}";
            "a carry, a branch's result and a program's argument each keep one shape");
        let bound = |value: &Value| value.reinterpreted(GlobalOp::Bind, model.clone());
        let own = &self.form;
        let Some(form) = model.form() else { return self.to_host() };
        if (&form.carrier, &form.layout, &form.views) == (&own.carrier, &own.layout, &own.views) {
            Ok(bound(&self.value))
        } else if form.is_host_data() {
            Ok(bound(&self.to_host()?))
        } else if form.views.is_empty() {
            Ok(self.sent_to(Destination::Like(model.clone()))?.value)
        } else {
            Err(error!(Argument, "the program was compiled for another view of {expected}";
                "compile it for the result of shard, and it takes any layout"))
        }
    }
}

impl Arrays for GlobalArray {
    fn flatten(self, into: &mut Flat) {
        into.push(|purpose| self.into_leaf(purpose));
    }

    fn rebuild(from: &mut Flat) -> Self {
        Self::of(from.pop())
    }
}

/// An argument of `run` is resharded to the layout that the program was compiled for.
impl Arguments for GlobalArray {
    type Traced = Self;

    fn collect(self, into: &mut Collected) -> Result<()> {
        into.push_global(|purpose| self.into_leaf(purpose))
    }
}

impl Arguments for &GlobalArray {
    type Traced = GlobalArray;

    fn collect(self, into: &mut Collected) -> Result<()> {
        self.clone().collect(into)
    }
}

impl Scalar for &GlobalArray {
    fn into_scalar(self) -> Result<Supplied> {
        ensure!(self.size() == 1, Shape, "{} is not one number or truth value", self.aval();
            "reduce it to one element first");
        if self.is_everywhere() {
            return Ok(Supplied::Value(self.value.clone()));
        }
        Ok(Supplied::Value(self.shards()?.slice([0.into()])?.as_value().clone()))
    }
}

impl Scalar for GlobalArray {
    fn into_scalar(self) -> Result<Supplied> {
        (&self).into_scalar()
    }
}
