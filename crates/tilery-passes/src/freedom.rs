//! What a pass may do with a node.

use tilery_ir::op::Op;
use tilery_ir::{Constant, Exchange, Graph, Node, NodeKind};

/// Whether the model charges nothing for the node: host data, or arithmetic on plain numbers.
pub(crate) fn is_free(graph: &Graph, node: &Node) -> bool {
    match &node.kind {
        NodeKind::Constant(constant) => {
            matches!(constant, Constant::Host(_) | Constant::Everywhere(_))
        }
        NodeKind::Map(_) => node.results.first().is_some_and(|&it| graph[it].is_everywhere()),
        _ => false,
    }
}

/// Whether the node may run at another time, or be replaced by an equal one.
pub(crate) fn is_movable(graph: &Graph, node: &Node) -> bool {
    let has_effects = matches!(&node.kind, NodeKind::Map(map) if map.has_effects());
    (node.is_generated && !has_effects) || is_free(graph, node)
}

/// Whether the node fails for some operands, so that it must not run unless the program runs it.
pub(crate) fn can_fail(node: &Node) -> bool {
    matches!(node.kind, NodeKind::Exchange(Exchange::Pick { .. }))
        || node.kind.op().is_some_and(|op: &Op| op.info().operands.contains(&"indices"))
}

/// Whether the user is timing or ordering the work, so that none may cross the node.
pub(crate) fn is_fence(node: &Node) -> bool {
    match &node.kind {
        NodeKind::Barrier | NodeKind::Clock { .. } => true,
        NodeKind::Map(map) => map.sync,
        kind => kind.graphs().iter().any(|graph| graph.nodes.iter().any(is_fence)),
    }
}
