//! The graph: nodes in program order, each value defined once.
//!
//! A loop or a branch holds whole graphs of its own. They see nothing but their inputs, so
//! whatever they use from outside is an operand of the node that holds them.

mod control;
mod node;
mod text;
mod verify;

use std::fmt;
use std::ops::Index;

pub use control::{Cond, Loop, LoopOperands, Region, check_predicate, check_same_types};
pub use node::{Constant, Node, NodeKind, Origin};
use smallvec::SmallVec;

use crate::{Tiles, ValueType};

/// Names a value within one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(u32);

impl ValueId {
    /// The value's position in a side table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for ValueId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// A program, a loop's body or a branch.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    types: Vec<ValueType>,
    /// The values that the caller supplies.
    pub inputs: Vec<ValueId>,
    /// The work, in the order in which it was written.
    pub nodes: Vec<Node>,
    /// The values that the caller gets back.
    pub outputs: Vec<ValueId>,
}

impl Graph {
    /// A new value, which an input or a node must then define.
    pub fn declare(&mut self, ty: ValueType) -> ValueId {
        self.types.push(ty);
        ValueId(self.types.len() as u32 - 1)
    }

    /// Changes a value's type. Its definition and its uses must suit the new one.
    pub fn retype(&mut self, value: ValueId, ty: ValueType) {
        self.types[value.index()] = ty;
    }

    /// Adds an input after the others.
    pub fn add_input(&mut self, ty: ValueType) -> ValueId {
        let id = self.declare(ty);
        self.inputs.push(id);
        id
    }

    /// The length of a side table with an entry for each value.
    pub fn value_count(&self) -> usize {
        self.types.len()
    }

    /// How many times each value is an operand or an output.
    pub fn use_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.value_count()];
        let uses = self.nodes.iter().flat_map(|node| &node.operands).chain(&self.outputs);
        uses.for_each(|value| counts[value.index()] += 1);
        counts
    }

    /// The type of each of `values`.
    pub fn types(&self, values: &[ValueId]) -> SmallVec<[&ValueType; 4]> {
        values.iter().map(|&value| &self[value]).collect()
    }

    /// Whether any node, here or in a graph within, meets the condition.
    pub fn any_node(&self, condition: &impl Fn(&Node) -> bool) -> bool {
        let within = |node: &Node| node.kind.graphs().iter().any(|graph| graph.any_node(condition));
        self.nodes.iter().any(|node| condition(node) || within(node))
    }

    /// Whether any value, here or in a graph within, is a global array, or any node a global op.
    pub fn is_global(&self) -> bool {
        self.types.iter().any(|ty| ty.form().is_some())
            || self.any_node(&|node| matches!(node.kind, NodeKind::Global(_)))
    }

    /// Every tile that the graphs hold a value on or run work on.
    pub fn tiles_used(graphs: &[&Self]) -> Tiles {
        let mut lists = Vec::new();
        let mut pending = graphs.to_vec();
        while let Some(graph) = pending.pop() {
            lists.extend(graph.types.iter().filter_map(|ty| ty.carrier().tiles()));
            for node in &graph.nodes {
                pending.extend(node.kind.graphs());
                match &node.kind {
                    NodeKind::Map(map) => lists.extend(&map.tiles),
                    NodeKind::Global(global) => pending.extend(&global.lowered),
                    _ => {}
                }
            }
        }
        lists.dedup();
        Tiles::union(lists)
    }
}

impl Index<ValueId> for Graph {
    type Output = ValueType;

    fn index(&self, value: ValueId) -> &ValueType {
        &self.types[value.index()]
    }
}
