//! Moves what is the same on every trip out of its loop: loop-invariant code motion.

use std::collections::HashMap;

use tilery_ir::{Graph, Node, NodeKind, ValueId};

use crate::freedom::{can_fail, is_fence, is_free, is_movable};

pub(crate) fn hoist(graph: &mut Graph) {
    for mut node in std::mem::take(&mut graph.nodes) {
        if !is_fence(&node)
            && let NodeKind::Loop(repeated) = &mut node.kind
        {
            let operands = repeated.split(&node.operands);
            let mut hoisted = [operands.bounds, operands.carry].concat();
            if let Some(test) = &mut repeated.test {
                hoisted.extend(hoist_from(test, operands.test, graph));
            }
            hoisted.extend(hoist_from(&mut repeated.body, operands.body, graph));
            node.operands = hoisted.into();
        }
        graph.nodes.push(node);
    }
}

/// Whether a loop sends host data to the tiles, which is worth hoisting even in plain tile code.
pub fn uploads_in_a_loop(graph: &Graph) -> bool {
    graph.nodes.iter().any(|node| {
        let is_loop = matches!(node.kind, NodeKind::Loop(_));
        let uploads = |body: &Graph| body.nodes.iter().any(|it| is_upload(body, it));
        node.kind.graphs().into_iter().any(|it| (is_loop && uploads(it)) || uploads_in_a_loop(it))
    })
}

fn is_upload(graph: &Graph, node: &Node) -> bool {
    matches!(node.kind, NodeKind::Exchange(_))
        && node.operands.iter().all(|&it| graph[it].tiles().is_none())
}

/// A user's own exchange stays where it is, unless it only brings data from the host.
fn may_leave(body: &Graph, node: &Node) -> bool {
    (is_upload(body, node) || is_movable(body, node)) && !can_fail(node)
}

/// Moves the invariant nodes of `body` to the end of `outer`. `captured` is what the body's last
/// inputs are there, and the result is what they are afterwards.
fn hoist_from(body: &mut Graph, captured: &[ValueId], outer: &mut Graph) -> Vec<ValueId> {
    let mut candidates = body.inputs.split_off(body.inputs.len() - captured.len());
    let mut outside: HashMap<_, _> =
        candidates.iter().copied().zip(captured.iter().copied()).collect();
    for node in std::mem::take(&mut body.nodes) {
        let operands = node.operands.iter().map(|operand| outside.get(operand).copied()).collect();
        let (Some(operands), true) = (operands, may_leave(body, &node)) else {
            body.nodes.push(node);
            continue;
        };
        let results = node.results.iter().map(|&result| outer.declare(body[result].clone()));
        let moved = Node { operands, results: results.collect(), ..node.clone() };
        outside.extend(node.results.iter().copied().zip(moved.results.iter().copied()));
        outer.nodes.push(moved);
        // A free node stays too, rather than become a capture. The copy that nothing uses is
        // pruned.
        match is_free(body, &node) {
            true => body.nodes.push(node),
            false => candidates.extend(node.results),
        }
    }
    let uses = body.use_counts();
    candidates.retain(|value| uses[value.index()] > 0);
    body.inputs.extend(&candidates);
    candidates.iter().map(|value| outside[value]).collect()
}
