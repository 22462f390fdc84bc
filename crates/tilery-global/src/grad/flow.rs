//! Finds the values through which a gradient flows.

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_ir::{Graph, Loop, Node, NodeKind, ValueId};
use tilery_runtime::Rule;

use super::cotangent::has_cotangent;

/// For each value, whether it lies on a way from one of the `inputs` to one of the `outputs`.
pub(super) fn flowing(graph: &Graph, inputs: &[bool], outputs: &[bool]) -> Vec<bool> {
    let (varies, mut flows) = (varying(graph, inputs), vec![false; graph.value_count()]);
    for output in super::chosen(&graph.outputs, outputs) {
        flows[output.index()] = varies[output.index()];
    }
    for node in graph.nodes.iter().rev() {
        if node.results.iter().any(|result| flows[result.index()]) {
            node.operands.iter().for_each(|it| flows[it.index()] = varies[it.index()]);
        }
    }
    flows
}

/// The entries of a side table for some values.
pub(super) fn flags(table: &[bool], values: &[ValueId]) -> Vec<bool> {
    values.iter().map(|value| table[value.index()]).collect()
}

/// Which parts of a loop's carry vary on some trip, given which operands do.
pub(super) fn varying_carry(repeated: &Loop, operands: &[bool]) -> Vec<bool> {
    let split = repeated.split(operands);
    let (index, mut carry) = (vec![false; split.bounds.len().min(1)], split.carry.to_vec());
    loop {
        let next = varying_outputs(&repeated.body, &[&index, &carry, split.body].concat());
        let next = either(&carry, &next);
        if next == carry {
            return carry;
        }
        carry = next;
    }
}

/// For each value, whether a small change in one of the `inputs` can change it a little.
fn varying(graph: &Graph, inputs: &[bool]) -> Vec<bool> {
    let mut varies = vec![false; graph.value_count()];
    super::chosen(&graph.inputs, inputs).for_each(|input| varies[input.index()] = true);
    for node in &graph.nodes {
        let operands = flags(&varies, &node.operands);
        if operands.contains(&true) {
            for (&result, flag) in node.results.iter().zip(varying_results(node, &operands)) {
                varies[result.index()] = flag && has_cotangent(&graph[result]);
            }
        }
    }
    varies
}

fn varying_outputs(graph: &Graph, inputs: &[bool]) -> Vec<bool> {
    flags(&varying(graph, inputs), &graph.outputs)
}

fn varying_results(node: &Node, operands: &[bool]) -> Vec<bool> {
    let all = |flag| vec![flag; node.results.len()];
    match &node.kind {
        NodeKind::Loop(repeated) => varying_carry(repeated, operands),
        NodeKind::Cond(cond) => {
            let [on_true, on_false] = cond.split(operands);
            let on_true = varying_outputs(&cond.on_true, on_true);
            either(&on_true, &varying_outputs(&cond.on_false, on_false))
        }
        NodeKind::Region(region) => match *Rule::of(region) {
            Rule::Stop => all(false),
            Rule::Checkpoint => varying_outputs(&region.body, operands),
            _ => all(true),
        },
        _ => all(!table_op(node).is_some_and(Op::is_flat)),
    }
}

fn either(a: &[bool], b: &[bool]) -> Vec<bool> {
    a.iter().zip(b).map(|(a, b)| a | b).collect()
}

/// The row of the op table that a node runs, on shards or on whole arrays.
pub(super) fn table_op(node: &Node) -> Option<&Op> {
    match &node.kind {
        NodeKind::Global(global) if let GlobalOp::Op(op) = &global.op => Some(op),
        kind => kind.op(),
    }
}

/// Whether running the node again would draw other random numbers.
pub(super) fn draws(node: &Node) -> bool {
    table_op(node).is_some_and(Op::uses_generator)
        || node.kind.graphs().iter().any(|graph| graph.nodes.iter().any(draws))
}
