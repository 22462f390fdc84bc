//! Puts nodes in an order in which they can run.

use std::collections::{BTreeSet, HashMap, HashSet};

use tilery_tensor::{Result, ensure, error};

/// What a node reads and writes, whether or not Tilery has its operator.
pub(super) struct Links {
    pub label: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

/// The positions of the nodes that `outputs` need, each after those that it reads.
///
/// `given` has every other name, except that an inner graph may read what lies outside it.
pub(super) fn sorted(
    nodes: &[Links],
    given: &HashSet<&str>,
    outputs: &[String],
    is_inner: bool,
) -> Result<Vec<usize>> {
    let mut makers = HashMap::new();
    for (position, node) in nodes.iter().enumerate() {
        for name in node.outputs.iter().filter(|name| !name.is_empty()) {
            ensure!(!given.contains(&**name) && makers.insert(name, position).is_none(), File,
                "{} writes {name:?}, which is written elsewhere too", node.label;
                "each name must have one source");
        }
    }
    let maker = |name: &String, reader: &dyn std::fmt::Display| match makers.get(name) {
        None if !is_inner && !name.is_empty() && !given.contains(&**name) => Err(error!(File,
            "{reader} reads {name:?}, which is no input, initializer or node's output";
            "the graph is incomplete: export the model again")),
        found => Ok(found.copied()),
    };

    let (mut sources, mut readers) = (vec![Vec::new(); nodes.len()], vec![Vec::new(); nodes.len()]);
    for (position, node) in nodes.iter().enumerate() {
        for name in &node.inputs {
            if let Some(source) = maker(name, &node.label)? {
                sources[position].push(source);
                readers[source].push(position);
            }
        }
    }
    // Of the nodes that are ready, the first in the file goes first, so a sorted file keeps its
    // order.
    let mut waits: Vec<_> = sources.iter().map(Vec::len).collect();
    let mut ready: BTreeSet<_> = (0..nodes.len()).filter(|&node| waits[node] == 0).collect();
    let mut order = Vec::new();
    while let Some(node) = ready.pop_first() {
        order.push(node);
        for &reader in &readers[node] {
            waits[reader] -= 1;
            ready.extend((waits[reader] == 0).then_some(reader));
        }
    }
    if let Some(stuck) = waits.iter().position(|&waits| waits > 0) {
        return Err(error!(File, "the graph has a cycle, on which {} waits", nodes[stuck].label;
            "an ONNX graph has none: export the model again"));
    }

    let mut needed = vec![false; nodes.len()];
    for name in outputs {
        ensure!(!name.is_empty(), File, "an output has no name"; "export the model again");
        maker(name, &"an output")?.into_iter().for_each(|node| needed[node] = true);
    }
    for &node in order.iter().rev() {
        if needed[node] {
            sources[node].iter().for_each(|&source| needed[source] = true);
        }
    }
    Ok(order.into_iter().filter(|&node| needed[node]).collect())
}
