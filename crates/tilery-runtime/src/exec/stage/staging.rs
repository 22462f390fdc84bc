//! Turns the nodes of a fusion group into stages.

use std::collections::{HashMap, HashSet};

use smallvec::SmallVec;
use tilery_ir::{Exchange, Map, NodeKind, Spec};
use tilery_tensor::{Result, TensorType};

use super::{Chain, ExchangeKernel, Invocation, Kernel, Stage, Take, TeamTotals, Wiring};
use crate::exec::action::{Item, Key};
use crate::exec::padding::Padding;
use crate::exec::reindex::{constant, window};

#[derive(Default)]
pub(crate) struct Stages {
    pub(in crate::exec) list: Vec<Stage>,
    pub wiring: Wiring,
}

impl Stages {
    /// `escapes` says which results are read after the fusion group.
    pub fn new(spec: &Spec, items: &[Item], escapes: &impl Fn(Key) -> bool) -> Result<Self> {
        let (mut stages, items) = (Self::default(), with_long_chains(items));
        let reads = items
            .iter()
            .zip(0..)
            .flat_map(|(item, at)| item.operands.iter().map(move |&key| (key, at)));
        let (last_reads, mut done): (HashMap<Key, usize>, _) = (reads.collect(), 0);
        for group in
            items.chunk_by(|a, b| chain_shape(a).is_some() && chain_shape(a) == chain_shape(b))
        {
            done += group.len();
            let is_read_later =
                |key| escapes(key) || last_reads.get(&key).is_some_and(|&at| at >= done);
            match chain_shape(group[0]) {
                Some(_) => Chain::add_to(&mut stages, spec, group, escapes, is_read_later),
                None => stages.add(spec, group[0], is_read_later)?,
            }
        }
        let results = items.iter().flat_map(|item| &item.results);
        results.filter(|&&key| escapes(key)).for_each(|&key| stages.wiring.store(key));
        Ok(stages)
    }

    /// A constant or a view only names memory, and so takes no stage.
    fn add(&mut self, spec: &Spec, item: &Item, is_read_later: impl Fn(Key) -> bool) -> Result<()> {
        let Item { operation, operands, results, .. } = item;
        match operation.kind {
            _ if let Some(team) = item.team => {
                let totals = TeamTotals::new(item, team, &mut self.wiring);
                let local = self.result(results[0], operation.results[0].shard(), None);
                self.wiring.locals[local].is_for_a_team = true;
                self.push(Kernel::TeamTotals(totals), [local].into_iter().collect());
            }
            NodeKind::Constant(data) => {
                let ty = operation.results[0];
                self.wiring.constant(results[0], ty, constant(data, ty.shard_count()));
            }
            NodeKind::View(view) => {
                let (source, ty) = (operation.operands[0], operation.results[0]);
                let wire = self.wiring.read(operands[0], source);
                self.wiring.view(results[0], ty, wire, window(view, source, ty));
            }
            NodeKind::Exchange(Exchange::Pieces { pieces, fill, .. }) => {
                let mut kernel = ExchangeKernel::new(item, pieces, *fill, &mut self.wiring)?;
                let reused = Padding::describes(item)
                    .then(|| kernel.pad_in_place(&self.wiring, |key| !is_read_later(key)));
                let local = self.result(results[0], operation.results[0].shard(), reused.flatten());
                self.push(Kernel::Exchange(kernel.into()), [local].into_iter().collect());
            }
            NodeKind::Exchange(Exchange::Take { table, fill, result }) => {
                let take = Take::new(item, table, *fill, &mut self.wiring)?;
                let local = self.result(results[0], result.shard(), None);
                self.push(Kernel::Take(take), [local].into_iter().collect());
            }
            NodeKind::Map(map) => self.add_invocation(spec, map, item, is_read_later),
            kind => unreachable!("{kind} is no part of a group"),
        }
        Ok(())
    }

    /// A vertex that works in place on what an earlier stage made does so where that lies.
    fn add_invocation(
        &mut self,
        spec: &Spec,
        map: &Map,
        item: &Item,
        is_read_later: impl Fn(Key) -> bool,
    ) {
        let mut invocation = Invocation::new(spec, map, item, &mut self.wiring);
        let mut results = SmallVec::new();
        for (result, (&key, ty)) in item.results.iter().zip(&item.operation.results).enumerate() {
            let reused = invocation.reuse_for(result, &self.wiring, |key| !is_read_later(key));
            results.push(self.result(key, ty.shard(), reused));
        }
        self.push(Kernel::Invocation(Box::new(invocation)), results);
    }

    /// The local for the value in slot `key`: a new one, unless one is `reused`.
    pub(super) fn result(&mut self, key: Key, shard: &TensorType, reused: Option<usize>) -> usize {
        let local = reused.unwrap_or_else(|| self.wiring.add_local(shard.nbytes()));
        self.wiring.name(key, self.wiring.whole(local));
        local
    }

    pub(super) fn push(&mut self, work: Kernel, results: SmallVec<[usize; 2]>) {
        self.list.push(Stage { results, work });
    }
}

/// The items, with other work moved ahead of any run of element-wise ops that it would interrupt
/// and doesn't read. Those ops never fail, so errors keep their order.
fn with_long_chains<'a, 'b>(items: &'a [Item<'b>]) -> Vec<&'a Item<'b>> {
    let (mut order, mut chain, mut made) = (Vec::new(), Vec::<&Item>::new(), HashSet::new());
    for item in items {
        let ends_chain = match chain_shape(item) {
            Some(shape) => chain.first().is_some_and(|first| chain_shape(first) != Some(shape)),
            None => item.operands.iter().any(|key| made.contains(key)),
        };
        if ends_chain {
            order.append(&mut chain);
            made.clear();
        }
        match chain_shape(item) {
            Some(_) => {
                chain.push(item);
                made.insert(item.results[0]);
            }
            None => order.push(item),
        }
    }
    order.append(&mut chain);
    order
}

/// The shape of a shard of the result, if the node is element-wise.
fn chain_shape<'a>(item: &Item<'a>) -> Option<&'a [usize]> {
    let is_elementwise = matches!(item.operation.kind, NodeKind::Map(map) if map.is_elementwise());
    is_elementwise.then(|| item.operation.results[0].shard().shape())
}
