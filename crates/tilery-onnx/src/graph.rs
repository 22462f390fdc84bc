//! A model's graph, once it has been checked.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use tilery_tensor::{DType, Result, Tensor, error};

use crate::attribute::Attribute;
use crate::operator::Operator;
use crate::ops::is_layer;

pub(crate) struct Graph {
    pub opset: i64,
    pub inputs: Vec<Input>,
    pub body: Body,
}

/// The model's own nodes, or those of a branch or a loop.
pub(crate) struct Body {
    pub inputs: Vec<String>,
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
    /// An empty name is an optional value that is left out. After the `declared` ones come the values
    /// that its bodies read from outside.
    pub inputs: Vec<String>,
    pub declared: usize,
    pub bodies: Vec<(String, Body)>,
    pub outputs: Vec<String>,
    pub attributes: HashMap<String, Attribute>,
}

impl Body {
    pub fn new(
        inputs: Vec<String>,
        weights: HashMap<String, Tensor>,
        nodes: Vec<Node>,
        outputs: Vec<String>,
    ) -> Self {
        let mut deciding = HashSet::new();
        for node in nodes.iter().rev() {
            let passes_on = node.outputs.iter().any(|name| deciding.contains(name));
            let decides = |&(position, name): &(usize, &String)| {
                node.fixes(position)
                    || (passes_on && node.operator.reads(position))
                    // The branches of a flag, such as whether there is a cache, differ in shape.
                    || (node.operator.name == "If" && position == 0 && inputs.contains(name))
            };
            let named = node.inputs.iter().enumerate().filter(|(_, name)| !name.is_empty());
            deciding
                .extend(named.filter(decides).map(|(_, name)| name.clone()).collect::<Vec<_>>());
        }
        Self { inputs, weights, nodes, outputs, deciding }
    }

    /// Whether a shape depends on a layer's work on the inputs, which belongs on the tiles.
    pub fn computes_shapes(&self) -> bool {
        let mut varying: HashSet<_> = self.inputs.iter().collect();
        self.nodes.iter().any(|node| {
            let varies = (0..)
                .zip(&node.inputs)
                .any(|(at, it)| node.operator.reads(at) && varying.contains(it));
            varying.extend(node.outputs.iter().filter(|it| varies && !it.is_empty()));
            varies
                && is_layer(node.operator)
                && node.outputs.iter().any(|it| self.deciding.contains(it))
        })
    }

    /// The names that it reads from the graphs around it.
    pub fn captured(&self) -> BTreeSet<&String> {
        let made = self.nodes.iter().flat_map(|it| &it.outputs);
        let own: HashSet<_> = self.inputs.iter().chain(self.weights.keys()).chain(made).collect();
        let read = self.nodes.iter().flat_map(|it| &it.inputs).chain(&self.outputs);
        read.filter(|it| !it.is_empty() && !own.contains(it)).collect()
    }
}

impl Node {
    pub fn body(&self, name: &str) -> Result<&Body> {
        let found = self.bodies.iter().find(|(own, _)| own == name).map(|(_, body)| body);
        found.ok_or_else(
            || error!(Argument, "{name} is missing"; "the model is malformed: export it again"),
        )
    }

    /// Whether the values of an input decide a shape here.
    fn fixes(&self, position: usize) -> bool {
        let in_body = |body: &Body| {
            let decides = |name| body.deciding.contains(name);
            match position {
                _ if position >= self.declared => decides(&self.inputs[position]),
                _ if self.operator.name != "Loop" => false,
                0 | 1 => body.outputs.len() + 1 > self.declared || body.inputs.iter().any(decides),
                _ => body.inputs.get(position).is_some_and(decides),
            }
        };
        self.operator.fixed.contains(&position) || self.bodies.iter().any(|(_, body)| in_body(body))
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
