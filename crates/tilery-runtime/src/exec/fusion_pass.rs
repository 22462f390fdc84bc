//! Gathers neighbouring nodes into fusion groups, and frees each value after its last use.

use std::collections::BTreeMap;

use tilery_ir::{Graph, Node, NodeKind, Spec, ValueId};
use tilery_tensor::Result;

use super::Checks;
use super::action::{Action, Item, Key};
use super::constant_cache::{CACHE_BOUND, ConstantCache};
use super::fusion_group::FusionGroup;

/// Bounds a fusion group's scratch, and the time to wire it up.
const MOST_NODES_IN_GROUP: usize = 48;

pub(super) struct FusionPass<'a> {
    spec: &'a Spec,
    graph: &'a Graph,
    checks: Checks,
    uses_left: Vec<usize>,
    /// For each value, whether it is a constant or an arrangement of constants.
    is_fixed: Vec<bool>,
    actions: Vec<Action>,
    /// The nodes of the fusion group that is being gathered. Other actions may still go ahead of
    /// it.
    open: Vec<Item<'a>>,
    /// What to free after that fusion group.
    dead: Vec<Key>,
    /// Maps that make an array from nothing, by their result. Each waits to join its first reader.
    deferred: BTreeMap<ValueId, usize>,
}

impl<'a> FusionPass<'a> {
    pub fn new(spec: &'a Spec, graph: &'a Graph, checks: Checks) -> Self {
        let (actions, open, dead, deferred) = Default::default();
        let (uses_left, is_fixed) = (graph.use_counts(), vec![false; graph.value_count()]);
        Self { spec, graph, checks, uses_left, is_fixed, actions, open, dead, deferred }
    }

    pub fn add_or_defer(&mut self, node: usize) -> Result<()> {
        let Node { kind, operands, results, .. } = &self.graph.nodes[node];
        if let (NodeKind::Map(map), [], &[result]) = (kind, &operands[..], &results[..])
            && !map.has_effects()
            && !self.checks.any()
        {
            self.deferred.insert(result, node);
            return Ok(());
        }
        for operand in operands {
            self.deferred.remove(operand).map_or(Ok(()), |maker| self.add(maker))?;
        }
        self.add(node)
    }

    /// The actions for the nodes that were added since the last call.
    pub fn finish_step(&mut self) -> Result<Vec<Action>> {
        std::mem::take(&mut self.deferred).into_values().try_for_each(|node| self.add(node))?;
        self.close_group()?;
        Ok(std::mem::take(&mut self.actions))
    }

    fn add(&mut self, node: usize) -> Result<()> {
        let node = &self.graph.nodes[node];
        let item = Item::of(self.graph, node);
        let is_fixed = self.arranges_constants(&item);
        item.results.iter().for_each(|&key| self.is_fixed[key] = is_fixed);
        if can_join_a_group(&item) && !is_fixed && !self.checks.any() {
            self.add_to_group(item)?;
        } else {
            self.add_alone(&item, is_fixed)?;
        }

        self.use_up(&node.operands);
        let results = node.results.iter().map(|id| id.index());
        self.dead.extend(results.filter(|&key| self.uses_left[key] == 0));
        Ok(())
    }

    /// Whether the result is the same on every run, and small enough to keep.
    fn arranges_constants(&self, item: &Item) -> bool {
        let kind = item.operation.kind;
        matches!(kind, NodeKind::Constant(_) | NodeKind::View(_) | NodeKind::Exchange(_))
            && item.operands.iter().all(|&key| self.is_fixed[key])
            && (item.is_multicast() || item.operation.results[0].whole().nbytes() <= CACHE_BOUND)
    }

    fn add_to_group(&mut self, item: Item<'a>) -> Result<()> {
        let keeps_step = self.open.first().is_some_and(|first| {
            first.shard_count() == item.shard_count() && !runs_alone(first) && !runs_alone(&item)
        });
        // An exchange reads any shard of its operands, so they must be complete.
        let must_wait =
            matches!(item.operation.kind, NodeKind::Exchange(_)) && self.reads_open(&item);
        if !keeps_step || must_wait || self.open.len() == MOST_NODES_IN_GROUP {
            self.close_group()?;
        }
        self.open.push(item);
        Ok(())
    }

    /// The node goes ahead of the open group, unless it needs one of that group's results.
    fn add_alone(&mut self, item: &Item, is_fixed: bool) -> Result<()> {
        if self.reads_open(item) || self.checks.any() {
            self.close_group()?;
        }
        self.actions.extend(self.checks.action(self.spec, item)?.map(|action| match action {
            Action::FusionGroup(_) if is_fixed => ConstantCache::of(action, item.results[0]),
            _ => action,
        }));
        Ok(())
    }

    fn reads_open(&self, item: &Item) -> bool {
        self.open.iter().flat_map(|open| &open.results).any(|key| item.operands.contains(key))
    }

    /// Scalars are never freed, because a step's cost may depend on them.
    pub fn use_up(&mut self, operands: &[ValueId]) {
        for &id in operands {
            self.uses_left[id.index()] -= 1;
            if self.uses_left[id.index()] == 0 && !self.graph[id].is_everywhere() {
                self.dead.push(id.index());
            }
        }
    }

    fn close_group(&mut self) -> Result<()> {
        let items = std::mem::take(&mut self.open);
        if let Some(count) = items.first().and_then(Item::shard_count) {
            let group = FusionGroup::new(self.spec, count, &items, |key| self.uses_left[key] > 0);
            self.actions.push(Action::FusionGroup(
                group.map_err(|error| items[0].operation.origin.blame(error))?.into(),
            ));
        }
        if !self.dead.is_empty() {
            self.actions.push(Action::Free(std::mem::take(&mut self.dead)));
        }
        Ok(())
    }
}

/// A scalar has no shards, and a multicast computes each distinct shard once. So neither keeps
/// step with other nodes.
fn can_join_a_group(item: &Item) -> bool {
    let is_scalar = item.operation.results.first().is_some_and(|ty| ty.is_everywhere());
    item.shard_count().is_some() && !item.is_multicast() && !is_scalar
}

/// Effects must happen in the program's order, so they can't be interleaved shard by shard.
fn runs_alone(item: &Item) -> bool {
    matches!(item.operation.kind, NodeKind::Map(map) if map.has_effects())
}
