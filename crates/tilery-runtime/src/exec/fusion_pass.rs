//! Gathers neighbouring nodes into fusion groups, and frees each value after its last use.

use std::collections::BTreeMap;

use tilery_ir::{Graph, Node, NodeKind, Spec, ValueId};
use tilery_tensor::Result;

use super::Checks;
use super::action::{Action, Item, Key};
use super::constant_cache::{CACHE_BOUND, ConstantCache};
use super::fusion_group::FusionGroup;
use super::lookup::Lookup;
use super::overlay::Overlay;
use super::padding::Padding;
use super::pairs::{Pairing, Pairs};
use super::partial_results::EarlyMerge;

/// Bounds a fusion group's scratch, and the time to wire it up.
const MOST_NODES_IN_GROUP: usize = 48;

/// A thread makes a whole team's partial results before it merges them. With fewer teams, or larger
/// ones, they are better stored.
const FEWEST_TEAMS: usize = 8;
const LARGEST_TEAM_BYTES: usize = 1 << 20;

pub(super) struct FusionPass<'a> {
    spec: &'a Spec,
    graph: &'a Graph,
    checks: Checks,
    pairs: &'a Pairs,
    uses_left: Vec<usize>,
    /// For each value, whether it is a constant or an arrangement of constants.
    is_fixed: Vec<bool>,
    actions: Vec<Action>,
    /// The nodes of the fusion group that is being gathered. Other actions may still go ahead of
    /// it.
    open: Vec<Item<'a>>,
    /// What to free after that fusion group.
    dead: Vec<Key>,
    /// Nodes that wait to join their first reader, by their result. They are the maps that make an
    /// array from nothing, and the exchanges of `pairs`.
    deferred: BTreeMap<ValueId, usize>,
}

impl<'a> FusionPass<'a> {
    pub fn new(spec: &'a Spec, graph: &'a Graph, checks: Checks, pairs: &'a Pairs) -> Self {
        let (actions, open, dead, deferred) = Default::default();
        let (uses_left, is_fixed) = (graph.use_counts(), vec![false; graph.value_count()]);
        Self { spec, graph, checks, pairs, uses_left, is_fixed, actions, open, dead, deferred }
    }

    pub fn add_or_defer(&mut self, node: usize) -> Result<()> {
        let Node { operands, results, .. } = &self.graph.nodes[node];
        let mut pair = None;
        for operand in operands {
            match self.deferred.remove(operand) {
                Some(maker) if let Some(way) = self.pairs.get(maker) => pair = Some((maker, way)),
                Some(maker) => self.add(maker)?,
                None => {}
            }
        }
        let is_fixed = operands.iter().all(|operand| self.is_fixed[operand.index()]);
        let waits = self.is_source(node) || (self.pairs.get(node).is_some() && !is_fixed);
        match pair {
            Some((exchange, Pairing::Lookup)) => self.add_lookup(exchange, node),
            Some((exchange, Pairing::Merge(merge))) => self.add_merge(merge, exchange, node),
            None if waits && !self.checks.any() => {
                self.deferred.insert(results[0], node);
                Ok(())
            }
            None => self.add(node),
        }
    }

    fn item(&self, node: usize) -> Item<'a> {
        Item::of(self.graph, &self.graph.nodes[node])
    }

    fn is_source(&self, node: usize) -> bool {
        let Node { kind, operands, results, .. } = &self.graph.nodes[node];
        matches!((kind, &operands[..], &results[..]), (NodeKind::Map(map), [], [_]) if !map.has_effects())
    }

    fn add_merge(
        &mut self,
        merge: &'a EarlyMerge,
        exchange: usize,
        reduction: usize,
    ) -> Result<()> {
        let [totals, dealing] = merge.items(self.item(exchange), self.item(reduction));
        let (partials, teams) =
            (totals.operation.operands[0], totals.operation.results[0].shard_count());
        if teams < FEWEST_TEAMS || partials.whole().nbytes() / teams > LARGEST_TEAM_BYTES {
            self.close_group()?;
        }
        self.add_to_group(totals)?;
        self.retire(exchange);
        self.close_group()?;
        match dealing.is_multicast() {
            true => self.add_alone(&dealing, false)?,
            false => self.add_to_group(dealing)?,
        }
        self.retire(reduction);
        Ok(())
    }

    fn add_lookup(&mut self, exchange: usize, take: usize) -> Result<()> {
        let items = [exchange, take].map(|node| self.item(node));
        let lookup = Lookup::new(self.spec, &items[0], &items[1]);
        let Some(lookup) = lookup.map_err(|error| items[0].operation.origin.blame(error))? else {
            return [exchange, take].into_iter().try_for_each(|node| self.add(node));
        };
        self.close_group()?;
        self.actions.push(Action::Lookup(lookup.into()));
        [exchange, take].into_iter().for_each(|node| self.retire(node));
        Ok(())
    }

    /// The actions for the nodes that were added since the last call.
    pub fn finish_step(&mut self) -> Result<Vec<Action>> {
        std::mem::take(&mut self.deferred).into_values().try_for_each(|node| self.add(node))?;
        self.close_group()?;
        Ok(std::mem::take(&mut self.actions))
    }

    fn add(&mut self, node: usize) -> Result<()> {
        let item = self.item(node);
        let (is_fixed, reads_open) = (self.arranges_constants(&item), self.reads_open(&item));
        item.results.iter().for_each(|&key| self.is_fixed[key] = is_fixed);

        let is_view = matches!(item.operation.kind, NodeKind::View(_));
        if is_fixed || self.checks.any() || (!reads_open && Padding::describes(&item)) {
            self.add_alone(&item, is_fixed)?;
        } else if Overlay::describes(&item) && self.uses_left[item.operands[0]] == 1 {
            self.close_group()?;
            self.actions.extend(
                Action::alone(self.spec, &item)?.map(|usual| Overlay::around(usual, &item)),
            );
        } else if is_view && reads_open && item.keeps_to_its_shard(|_| true) {
            self.open.push(item);
        } else if can_join_a_group(&item) {
            self.add_to_group(item)?;
        } else {
            self.add_alone(&item, false)?;
        }
        self.retire(node);
        Ok(())
    }

    /// Notes the values that nothing reads after the node.
    fn retire(&mut self, node: usize) {
        let Node { operands, results, .. } = &self.graph.nodes[node];
        self.use_up(operands);
        let results = results.iter().map(|id| id.index());
        self.dead.extend(results.filter(|&key| self.uses_left[key] == 0));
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
        // What an exchange reads from other shards must be complete.
        let must_wait = self.reads_open(&item) && !item.keeps_to_its_shard(|key| self.is_open(key));
        if !keeps_step || must_wait || self.open.len() >= MOST_NODES_IN_GROUP {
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
            Action::FusionGroup(_) | Action::Padding(_) if is_fixed => {
                ConstantCache::of(action, item.results[0])
            }
            _ => action,
        }));
        Ok(())
    }

    fn reads_open(&self, item: &Item) -> bool {
        item.operands.iter().any(|&key| self.is_open(key))
    }

    fn is_open(&self, key: Key) -> bool {
        self.open.iter().any(|open| open.results.contains(&key))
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
