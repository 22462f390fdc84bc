//! A node with its types: the unit that the model prices.

use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::{Graph, Node, NodeKind, Origin, ValueType};

/// A checked node, from a graph or from an eager call.
#[derive(Clone)]
pub struct Operation<'a> {
    /// What it does.
    pub kind: &'a NodeKind,
    /// Who asked for it.
    pub origin: &'a Arc<Origin>,
    /// The type of each operand.
    pub operands: SmallVec<[&'a ValueType; 4]>,
    /// The type of each result.
    pub results: SmallVec<[&'a ValueType; 4]>,
}

impl<'a> Operation<'a> {
    /// If it is an exchange that writes over its first operand in place, the pieces that it writes.
    pub fn overlay(&self) -> Option<&'a [tilery_ir::Piece]> {
        let NodeKind::Exchange(exchange) = self.kind else { return None };
        exchange.overlay_of(self.operands.first().copied())
    }

    /// A node of `graph`.
    pub fn of(graph: &'a Graph, node: &'a Node) -> Self {
        Self {
            kind: &node.kind,
            origin: &node.origin,
            operands: graph.types(&node.operands),
            results: graph.types(&node.results),
        }
    }
}
