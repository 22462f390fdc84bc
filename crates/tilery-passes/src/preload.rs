//! Loads weights just as their ops want them, so that no run has to exchange them.

use std::collections::HashMap;

use tilery_ir::global::Allowance;
use tilery_ir::{Constant, Exchange, Graph, NodeKind, ValueType};

/// Marks each exchange of a constant whose result is within the `allowance`, in loops too.
///
/// A constant that only such exchanges read stays on the host, and takes no memory on the tiles.
pub fn preload(graph: &mut Graph, allowance: Allowance) {
    let (mut uses, mut constants) = (graph.use_counts(), HashMap::new());
    let mut nodes = std::mem::take(&mut graph.nodes);
    for (position, node) in nodes.iter_mut().enumerate() {
        node.kind.graphs_mut().into_iter().for_each(|inner| preload(inner, allowance));
        match (&node.kind, &node.operands[..]) {
            (NodeKind::Constant(Constant::Sharded(..)), _) if node.is_generated => {
                constants.insert(node.results[0], position);
            }
            (NodeKind::Exchange(Exchange::Pieces { result, .. }), [source])
                if node.is_generated
                    && result.tiles().is_some()
                    && constants.contains_key(source) =>
            {
                node.is_preloaded =
                    allowance.covers(result.shard().nbytes(), graph[*source].whole().nbytes());
                uses[source.index()] -= usize::from(node.is_preloaded);
            }
            _ => {}
        }
    }
    for (constant, position) in constants.into_iter().filter(|it| uses[it.0.index()] == 0) {
        if let NodeKind::Constant(data) = &mut nodes[position].kind {
            // A piece's coordinates are of the whole array, wherever that is.
            *data = Constant::Host(data.data().clone());
            graph.retype(constant, ValueType::host(data.data().ty().clone()));
        }
    }
    graph.nodes = nodes;
}
