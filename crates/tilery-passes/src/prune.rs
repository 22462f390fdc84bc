//! Drops the free nodes that nothing uses. Work that the model charges for always runs.

use tilery_ir::{Graph, NodeKind, ValueId};

use crate::freedom::is_free;

pub(crate) fn prune(graph: &mut Graph) {
    let mut uses = graph.use_counts();
    let mut kept = Vec::new();
    for node in std::mem::take(&mut graph.nodes).into_iter().rev() {
        let is_view = node.is_generated && matches!(node.kind, NodeKind::View(_));
        let is_unused = node.results.iter().all(|result| uses[result.index()] == 0);
        match is_unused && (is_view || is_free(graph, &node)) {
            true => node.operands.iter().for_each(|operand| uses[operand.index()] -= 1),
            false => kept.push(node),
        }
    }
    kept.reverse();

    let mut compact = Graph::default();
    let mut renamed = vec![None; graph.value_count()];
    for &input in &graph.inputs {
        renamed[input.index()] = Some(compact.add_input(graph[input].clone()));
    }
    let rename = |renamed: &[Option<ValueId>], value: &ValueId| {
        renamed[value.index()].expect("a value is defined before it is used")
    };
    for node in &mut kept {
        node.operands.iter_mut().for_each(|operand| *operand = rename(&renamed, operand));
        for result in &mut node.results {
            *result = *renamed[result.index()].insert(compact.declare(graph[*result].clone()));
        }
    }
    compact.outputs = graph.outputs.iter().map(|output| rename(&renamed, output)).collect();
    compact.nodes = kept;
    *graph = compact;
}
