//! Finds the exchanges that the host can do more cheaply together with their only reader.

use std::collections::HashMap;

use tilery_ir::{Graph, NodeKind, Spec};
use tilery_machine::Operation;

use super::lookup::Lookup;
use super::partial_results::EarlyMerge;

pub(super) enum Pairing {
    Lookup,
    Merge(Box<EarlyMerge>),
}

/// By the exchange's position in its graph.
pub(super) struct Pairs(HashMap<usize, Pairing>);

impl Pairs {
    pub fn new(spec: &Spec, graph: &Graph) -> Self {
        let (uses, mut exchanges, mut pairs) = (graph.use_counts(), HashMap::new(), HashMap::new());
        for (position, node) in graph.nodes.iter().enumerate() {
            if matches!(node.kind, NodeKind::Exchange(_)) && uses[node.results[0].index()] == 1 {
                exchanges.insert(node.results[0], position);
            }
            let Some(maker) = node.operands.first().and_then(|first| exchanges.remove(first))
            else {
                continue;
            };
            let [exchange, reader] = [&graph.nodes[maker], node].map(|it| Operation::of(graph, it));
            if Lookup::may_suit(&exchange, &reader) {
                pairs.insert(maker, Pairing::Lookup);
            } else if let Some(merge) = EarlyMerge::new(spec, &exchange, &reader) {
                pairs.insert(maker, Pairing::Merge(merge.into()));
            }
        }
        Self(pairs)
    }

    pub fn get(&self, exchange: usize) -> Option<&Pairing> {
        self.0.get(&exchange)
    }
}
