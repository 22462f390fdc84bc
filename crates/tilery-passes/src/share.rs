//! Does once what is asked for twice: common subexpression elimination.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{Hash, Hasher};

use tilery_ir::op::Op;
use tilery_ir::{Code, Exchange, Graph, Map, Node, NodeKind, ValueId, ValueType, View};
use tilery_tensor::Tensor;

use crate::freedom::{is_fence, is_movable};

#[expect(clippy::mutable_key_type, reason = "the caches within tile lists are not hashed")]
pub(crate) fn share(graph: &mut Graph) {
    let mut nodes = std::mem::take(&mut graph.nodes);
    let mut replacements: HashMap<ValueId, ValueId> = HashMap::new();
    let mut is_repeat = vec![false; nodes.len()];
    let mut seen = HashMap::new();
    let replace = |replacements: &HashMap<_, _>, values: &mut [ValueId]| {
        values.iter_mut().for_each(|value| *value = *replacements.get(value).unwrap_or(value));
    };
    for (node, is_repeat) in nodes.iter_mut().zip(&mut is_repeat) {
        replace(&replacements, &mut node.operands);
        let node = &*node;
        if is_fence(node) {
            seen.clear();
        }
        let Some(expression) = Expression::of(graph, node) else { continue };
        match seen.entry(expression) {
            Entry::Vacant(entry) => drop(entry.insert(&node.results)),
            Entry::Occupied(first) => {
                replacements.extend(node.results.iter().copied().zip(first.get().iter().copied()));
                *is_repeat = true;
            }
        }
    }
    drop(seen);
    replace(&replacements, &mut graph.outputs);
    let kept = nodes.into_iter().zip(is_repeat).filter(|(_, is_repeat)| !is_repeat);
    graph.nodes = kept.map(|(node, _)| node).collect();
}

/// Two nodes with equal expressions have equal results.
#[derive(PartialEq, Eq, Hash)]
struct Expression<'a> {
    operator: Operator<'a>,
    operands: &'a [ValueId],
    /// It tells apart the tiles of nodes that have no operands.
    result: &'a ValueType,
}

#[derive(PartialEq, Eq, Hash)]
enum Operator<'a> {
    Constant(Bits<'a>),
    View(&'a View),
    Exchange(&'a Exchange),
    Op(&'a Op),
}

impl<'a> Expression<'a> {
    fn of(graph: &'a Graph, node: &'a Node) -> Option<Self> {
        let operator = match &node.kind {
            _ if !is_movable(graph, node) => return None,
            NodeKind::Constant(constant) => Operator::Constant(Bits(constant.data())),
            NodeKind::View(view) => Operator::View(view),
            NodeKind::Exchange(exchange) => Operator::Exchange(exchange),
            NodeKind::Map(Map { code: Code::Op(op), .. }) => Operator::Op(op),
            _ => return None,
        };
        Some(Self { operator, operands: &node.operands, result: &graph[*node.results.first()?] })
    }
}

/// A tensor that equals another with the same bytes.
struct Bits<'a>(&'a Tensor);

impl PartialEq for Bits<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.ty() == other.0.ty() && self.0.as_bytes() == other.0.as_bytes()
    }
}

impl Eq for Bits<'_> {}

/// The start is enough to tell most weights apart, and they can be huge.
impl Hash for Bits<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        const HASHED_BYTES: usize = 4096;
        let bytes = self.0.as_bytes();
        bytes[..bytes.len().min(HASHED_BYTES)].hash(state);
    }
}
