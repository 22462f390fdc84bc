//! A model's graph, once it has been checked.

use std::collections::{HashMap, HashSet};
use std::fmt;

use tilery_tensor::{DType, Tensor};

use crate::attribute::Attribute;
use crate::operator::Operator;

pub(crate) struct Graph {
    pub opset: i64,
    pub inputs: Vec<Input>,
    pub weights: HashMap<String, Tensor>,
    /// Each is needed, and comes after those that it reads.
    pub nodes: Vec<Node>,
    pub outputs: Vec<String>,
    /// The values that a shape depends on.
    pub deciding: HashSet<String>,
}

/// An input that a model takes at run time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Input {
    /// Its name.
    pub name: String,
    /// The type of its elements.
    pub dtype: DType,
    /// Its axes, unless the model leaves even their number open.
    pub dims: Option<Vec<Dim>>,
    /// Whether its values decide a shape, so that each gets a program of its own.
    pub decides_shape: bool,
}

/// The length of an input's axis.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dim {
    /// The model fixes it.
    Fixed(usize),
    /// Axes of this name have one length. One that the model doesn't name is called `input[axis]`.
    Named(String),
}

pub(crate) struct Node {
    pub name: String,
    pub operator: &'static Operator,
    /// An empty name is an optional value that is left out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: HashMap<String, Attribute>,
}

impl Graph {
    pub fn new(
        opset: i64,
        mut inputs: Vec<Input>,
        weights: HashMap<String, Tensor>,
        nodes: Vec<Node>,
        outputs: Vec<String>,
    ) -> Self {
        let mut deciding = HashSet::new();
        for node in nodes.iter().rev() {
            let passes_on = node.outputs.iter().any(|name| deciding.contains(name));
            let decides = |&(position, _): &(usize, _)| {
                node.operator.fixed.contains(&position)
                    || (passes_on && node.operator.reads(position))
            };
            let named = node.inputs.iter().enumerate().filter(|(_, name)| !name.is_empty());
            deciding.extend(named.filter(decides).map(|(_, name)| name.clone()));
        }
        inputs.iter_mut().for_each(|input| input.decides_shape = deciding.contains(&input.name));
        Self { opset, inputs, weights, nodes, outputs, deciding }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node {:?} ({})", self.name, self.operator.name)
    }
}

/// Prints as `ids: i64[batch, 128]`.
impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |dim: &Dim| match dim {
            Dim::Fixed(size) => size.to_string(),
            Dim::Named(name) => name.clone(),
        };
        let dims =
            self.dims.as_ref().map(|dims| dims.iter().map(text).collect::<Vec<_>>().join(", "));
        write!(f, "{}: {}[{}]", self.name, self.dtype, dims.as_deref().unwrap_or("..."))
    }
}
