//! Makes one vertex of each chain of element-wise ops.
//!
//! A group grows backwards from its *root*, the op whose result is stored. An op joins the group
//! that makes every use of its result. The group runs where its root stood.

use std::collections::HashMap;
use std::sync::Arc;

use tilery_ir::{Code, Graph, Map, Node, NodeKind, Origin, ValueId};

use crate::freedom::is_free;

/// The most ops in one vertex.
const MAX_OPS: usize = 32;
/// The most arrays that one vertex reads, all of which must be alive at once.
const MAX_ARRAYS: usize = 8;

pub(crate) fn fuse(graph: &mut Graph) {
    let groups = find_groups(graph);
    let mut nodes: Vec<_> = std::mem::take(&mut graph.nodes).into_iter().map(Some).collect();
    for FusionGroup { members, .. } in groups.into_iter().filter(|group| group.members.len() > 1) {
        let ops = members.iter().rev().filter_map(|&member| nodes[member].take()).collect();
        nodes[members[0]] = Some(fused(graph, ops));
    }
    graph.nodes = nodes.into_iter().flatten().collect();
}

struct FusionGroup {
    /// Positions in the graph, from the root backwards.
    members: Vec<usize>,
    /// The arrays that it reads from outside.
    arrays: Vec<ValueId>,
}

/// What reads a value.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    None,
    Group(usize),
    Several,
}

fn find_groups(graph: &Graph) -> Vec<FusionGroup> {
    let mut readers = vec![Readers::None; graph.value_count()];
    graph.outputs.iter().for_each(|output| readers[output.index()] = Readers::Several);
    let mut groups = Vec::<FusionGroup>::new();
    // No op joins a group beyond other work, since its operands would have to outlive that work.
    let mut first_open = 0;
    for (position, node) in graph.nodes.iter().enumerate().rev() {
        let mut reader = Readers::Several;
        if node.is_generated && is_elementwise(node) && !is_free(graph, node) {
            let joined = match readers[node.results[0].index()] {
                Readers::Group(group) if group >= first_open => {
                    groups[group].admit(graph, position).then_some(group)
                }
                _ => None,
            };
            reader = Readers::Group(joined.unwrap_or_else(|| {
                let arrays = arrays_read(graph, node, Vec::new());
                groups.push(FusionGroup { members: vec![position], arrays });
                groups.len() - 1
            }));
        } else if !only_supplies(graph, node) {
            first_open = groups.len();
        }
        for operand in &node.operands {
            let known = &mut readers[operand.index()];
            *known =
                if [Readers::None, reader].contains(known) { reader } else { Readers::Several };
        }
    }
    groups
}

fn is_elementwise(node: &Node) -> bool {
    node.kind.op().is_some_and(|op| op.is_elementwise())
}

fn only_supplies(graph: &Graph, node: &Node) -> bool {
    matches!(node.kind, NodeKind::Constant(_) | NodeKind::View(_) | NodeKind::Exchange(_))
        || is_free(graph, node)
}

/// `arrays`, with those that the node reads and without the one that it makes.
fn arrays_read(graph: &Graph, node: &Node, mut arrays: Vec<ValueId>) -> Vec<ValueId> {
    arrays.retain(|array| !node.results.contains(array));
    for &operand in &node.operands {
        if !graph[operand].is_everywhere() && !arrays.contains(&operand) {
            arrays.push(operand);
        }
    }
    arrays
}

impl FusionGroup {
    /// Takes in the node at `position`, unless that breaks a limit or would repeat its work.
    fn admit(&mut self, graph: &Graph, position: usize) -> bool {
        let shape = |position: usize| graph[graph.nodes[position].results[0]].shard().shape();
        let arrays = arrays_read(graph, &graph.nodes[position], self.arrays.clone());
        let fits = shape(position) == shape(self.members[0])
            && self.members.len() < MAX_OPS
            && arrays.len() <= MAX_ARRAYS;
        if fits {
            self.members.push(position);
            self.arrays = arrays;
        }
        fits
    }
}

/// One node for `ops`, of which the last is the root.
fn fused(graph: &Graph, mut ops: Vec<Node>) -> Node {
    let root = ops.last().expect("a group has a root").clone();
    let (mut body, mut operands) = (Graph::default(), Vec::new());
    let mut inside = HashMap::new();
    for op in &mut ops {
        for operand in &mut op.operands {
            *operand = *inside.entry(*operand).or_insert_with(|| {
                operands.push(*operand);
                body.add_input(graph[*operand].clone())
            });
        }
        let result = body.declare(graph[op.results[0]].clone());
        inside.insert(std::mem::replace(&mut op.results[0], result), result);
    }
    body.outputs = vec![inside[&root.results[0]]];
    let origin = Arc::new(Origin { operation: name(&ops), ..Origin::clone(&root.origin) });
    body.nodes = ops;
    let tiles = graph[root.results[0]].tiles().cloned();
    let map = Map {
        code: Code::Fused(Arc::new(body)),
        tiles,
        sync: false,
        in_place: false,
        useful: None,
    };
    Node { kind: NodeKind::Map(map), operands: operands.into(), origin, ..root }
}

/// As in `mul+add+tanh`, with the middle of a long chain left out.
fn name(ops: &[Node]) -> String {
    const SHOWN_AT_EACH_END: usize = 3;
    let mut names: Vec<_> = ops.iter().map(|op| op.origin.operation.as_str()).collect();
    if names.len() > 2 * SHOWN_AT_EACH_END {
        names.splice(SHOWN_AT_EACH_END..names.len() - SHOWN_AT_EACH_END, ["..."]);
    }
    names.join("+")
}
