//! The values that flow between nodes while a graph is lowered.

use std::cell::OnceCell;
use std::rc::Rc;

use tilery_global::GlobalArray;
use tilery_tensor::TensorType;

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

    pub fn ty(&self) -> &TensorType {
        self.known.as_ref().or(self.traced.get()).expect("it is one or the other").aval()
    }
}
