//! The values that flow between nodes while a graph is lowered.

use std::cell::OnceCell;
use std::fmt::Arguments;
use std::rc::Rc;

use tilery_global::GlobalArray;
use tilery_tensor::{Error, Result, TensorType, error};

/// A value of the graph.
#[derive(Clone)]
pub(crate) struct Item {
    /// On the folding mirror, if the value is known now.
    pub known: Option<GlobalArray>,
    pub traced: Rc<OnceCell<GlobalArray>>,
    /// Whether it depends on the values of an input, even if those are known.
    pub varies: bool,
}

impl Item {
    pub fn known(array: GlobalArray, varies: bool) -> Self {
        Self { known: Some(array), traced: Rc::default(), varies }
    }

    pub fn traced(array: GlobalArray) -> Self {
        Self { known: None, traced: Rc::new(array.into()), varies: true }
    }

    /// The array to read its values from. One on the device can only be read while nothing traces.
    pub fn readable(&self, why: Arguments) -> Result<&GlobalArray> {
        let live = self.traced.get().filter(|it| !it.device().is_tracing());
        self.known.as_ref().or(live).ok_or_else(|| needs_stages(why))
    }

    pub fn ty(&self) -> &TensorType {
        self.known.as_ref().or(self.traced.get()).expect("it is one or the other").aval()
    }
}

/// A model that gets an error of this kind is run in stages.
pub(crate) fn needs_stages(why: Arguments) -> Error {
    error!(Trace, "{why}, and that depends on the model's data";
        "a program's shapes are fixed: use `run`, which goes in stages")
}
