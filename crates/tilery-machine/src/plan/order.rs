//! Orders a graph's nodes into supersteps.

use std::collections::HashMap;

use tilery_ir::{Graph, Node, NodeKind, Spec, ValueId};

use crate::Prices;

/// The memory that early exchanges may hold on a tile, as the bytes that arrive in this many syncs.
/// Beyond that, a shared sync saves too little to be worth the memory.
const SYNCS_WORTH_HELD: u64 = 32;
/// The share of a tile that they may hold at most.
const TILE_SHARE_HELD: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    /// Exchanges that don't depend on each other happen together.
    SharedSupersteps,
    /// The same, as on tiles of any size: early exchanges may hold more than their share.
    SharedAsWithRoom,
    AsWritten,
}

/// Nodes, by position in the graph, that start together.
pub(super) enum Phase {
    /// The exchanges of one superstep.
    Exchanges(Vec<usize>),
    Single(usize),
}

/// `syncs` says which nodes are exchanges that make tiles wait.
pub(super) fn phases(spec: &Spec, graph: &Graph, syncs: &[bool], order: Order) -> Vec<Phase> {
    let mut phases = Vec::new();
    let mut start = 0;
    let mut budget = Prices(spec).bytes_in_a_sync().saturating_mul(SYNCS_WORTH_HELD);
    if order == Order::SharedSupersteps {
        budget = budget.min(spec.tile_bytes() / TILE_SHARE_HELD);
    }
    for stretch in
        graph.nodes.chunk_by(|a, b| order != Order::AsWritten && !is_fence(a) && !is_fence(b))
    {
        let syncs = &syncs[start..][..stretch.len()];
        let levels = supersteps(graph, stretch, syncs, budget);
        let mut nodes: Vec<_> = (0..stretch.len()).collect();
        nodes.sort_by_key(|&node| (levels[node], !syncs[node]));
        for together in nodes.chunk_by(|&a, &b| syncs[a] && syncs[b] && levels[a] == levels[b]) {
            phases.push(match syncs[together[0]] {
                true => Phase::Exchanges(together.iter().map(|node| start + node).collect()),
                false => Phase::Single(start + together[0]),
            });
        }
        start += stretch.len();
    }
    phases
}

/// Whether nothing may move across the node.
fn is_fence(node: &Node) -> bool {
    match &node.kind {
        NodeKind::Constant(_) | NodeKind::View(_) | NodeKind::Exchange(_) => false,
        NodeKind::Map(map) => map.sync,
        NodeKind::Barrier | NodeKind::Clock { .. } | NodeKind::Loop(_) | NodeKind::Cond(_) => true,
        NodeKind::Global(_) | NodeKind::Region(_) => unreachable!("only tile graphs are planned"),
    }
}

/// The superstep of each node.
///
/// An exchange goes as early as it can, while the results that wait for their use fit the `budget`.
/// Other nodes stay where they were written, unless an exchange needs them sooner: moving them up
/// would only keep their results alive for longer.
fn supersteps(graph: &Graph, nodes: &[Node], syncs: &[bool], budget: u64) -> Vec<usize> {
    let earlier = dependencies(nodes);
    let (mut earliest, mut levels) = (Vec::new(), Vec::new());
    let mut reached = 0;
    // The first superstep that follows all the computing so far, and the bytes held through each.
    let (mut in_turn, mut held) = (0, Vec::<u64>::new());
    for ((node, earlier), &syncs) in nodes.iter().zip(&earlier).zip(syncs) {
        let mut level =
            earlier.iter().map(|&node| earliest[node]).max().unwrap_or(0) + usize::from(syncs);
        if syncs && level < in_turn {
            let result = &graph[node.results[0]];
            let bytes = result.tiles().map_or(0, |_| result.shard().nbytes() as u64);
            held.resize(in_turn, 0);
            let with_room = held[level..].iter_mut().rev().take_while(|it| **it + bytes <= budget);
            level = in_turn - with_room.map(|it| *it += bytes).count();
        }
        reached = level.max(reached);
        if matches!(node.kind, NodeKind::Map(_))
            && node.results.iter().any(|&it| graph[it].tiles().is_some())
        {
            in_turn = reached + 1;
        }
        earliest.push(level);
        levels.push(if syncs { level } else { reached });
    }
    for node in (0..nodes.len()).rev() {
        let deadline = levels[node] - usize::from(syncs[node]);
        earlier[node].iter().for_each(|&needed| levels[needed] = deadline.min(levels[needed]));
    }
    levels
}

/// For each node, the nodes that must come before it.
fn dependencies(nodes: &[Node]) -> Vec<Vec<usize>> {
    let mut producers = HashMap::<ValueId, usize>::new();
    let mut readers = HashMap::<ValueId, Vec<usize>>::new();
    let mut last_effect = None;
    let each = nodes.iter().enumerate().map(|(position, node)| {
        let mut earlier: Vec<_> =
            node.operands.iter().filter_map(|id| producers.get(id)).copied().collect();
        // Overtaking a reader would cost an in-place op a copy.
        for operand in node.kind.overwritten_operands() {
            earlier.extend(readers.remove(&node.operands[operand]).unwrap_or_default());
        }
        if matches!(&node.kind, NodeKind::Map(map) if map.has_effects()) {
            earlier.extend(last_effect.replace(position));
        }
        node.operands.iter().for_each(|&id| readers.entry(id).or_default().push(position));
        producers.extend(node.results.iter().map(|&id| (id, position)));
        earlier
    });
    each.collect()
}
