//! Replaces each global op by the tile nodes that the planner chose for it.

use std::sync::Arc;

use tilery_ir::global::{GlobalNode, GlobalOp};
use tilery_ir::{Graph, Node, NodeKind, Origin, ValueId};

pub(crate) fn lower(traced: &Graph) -> Graph {
    let mut lowered = Graph::default();
    let carriers = traced.inputs.iter().map(|&input| traced[input].carrier().clone());
    let inputs: Vec<_> = carriers.map(|ty| lowered.add_input(ty)).collect();
    lowered.outputs = inline(traced, &inputs, None, &mut lowered);
    lowered
}

/// Appends the nodes of `source` to `target`, and gives its outputs. `caller` is the global op
/// whose lowering it is, if it is one.
fn inline(
    source: &Graph,
    inputs: &[ValueId],
    caller: Option<&Origin>,
    target: &mut Graph,
) -> Vec<ValueId> {
    let mut renamed = vec![None; source.value_count()];
    let define = |renamed: &mut [_], old: &[ValueId], new: &[ValueId]| {
        old.iter().zip(new).for_each(|(old, &new)| renamed[old.index()] = Some(new));
    };
    define(&mut renamed, &source.inputs, inputs);
    for node in &source.nodes {
        let operands: Vec<_> = node.operands.iter().flat_map(|it| renamed[it.index()]).collect();
        let results = match &node.kind {
            NodeKind::Global(global) => match &**global {
                GlobalNode { lowered: None, .. } => operands,
                GlobalNode { lowered: Some(body), op, .. } => {
                    let first = target.nodes.len();
                    let results = inline(body, &operands, Some(&node.origin), target);
                    // A put or a gather is the user's own tile op, whatever its source is.
                    let is_generated = !matches!(op, GlobalOp::Send(_));
                    target.nodes[first..].iter_mut().for_each(|it| adopt(it, is_generated));
                    results
                }
            },
            _ => copy(source, node, operands, caller, target),
        };
        define(&mut renamed, &node.results, &results);
    }
    source.outputs.iter().flat_map(|output| renamed[output.index()]).collect()
}

fn copy(
    source: &Graph,
    node: &Node,
    operands: Vec<ValueId>,
    caller: Option<&Origin>,
    target: &mut Graph,
) -> Vec<ValueId> {
    let mut kind = node.kind.clone();
    kind.graphs_mut().into_iter().for_each(|graph| *graph = lower(graph));
    let carriers = node.results.iter().map(|&result| source[result].carrier().clone());
    let results: Vec<_> = carriers.map(|ty| target.declare(ty)).collect();
    let origin = caller.map_or_else(|| node.origin.clone(), |it| Arc::new(it.around(&node.origin)));
    target.nodes.push(Node {
        kind,
        operands: operands.into(),
        results: results[..].into(),
        origin,
        is_generated: node.is_generated,
        is_preloaded: false,
    });
    results
}

/// In a program, an element-wise op takes over a dead operand's memory anyway. Left in place, it
/// would have to copy an operand that a later pass shares.
fn adopt(node: &mut Node, is_generated: bool) {
    node.is_generated = is_generated;
    if let NodeKind::Map(map) = &mut node.kind {
        map.in_place &= !map.is_elementwise();
    }
}
