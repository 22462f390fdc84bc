//! The stages of a fusion group. Each computes its results for one chunk of shards.

mod broadcast;
mod chain;
mod copy_plan;
mod exchange;
mod failures;
mod invocation;
mod wiring;

use std::ops::Range;
use std::sync::Arc;

use broadcast::Broadcast;
use chain::Chain;
pub(super) use copy_plan::is_multicast;
use exchange::ExchangeKernel;
use failures::ErrorSlot;
pub(super) use failures::Failures;
use invocation::Invocation;
use smallvec::SmallVec;
use tilery_ir::{Code, Exchange, NodeKind, Origin, Position, Runs, Spec};
use tilery_machine::Operation;
use tilery_tensor::Result;
pub(super) use wiring::{Chunk, Wire, Wiring};

use super::Runtime;
use super::action::{Item, Key};

pub(super) struct Stage {
    pub origin: Arc<Origin>,
    /// The locals that it writes.
    pub results: Range<usize>,
    work: Kernel,
}

enum Kernel {
    Broadcast(Broadcast),
    Chain(Chain),
    ExchangeKernel(ExchangeKernel),
    Invocation(Box<Invocation>),
}

impl Stage {
    /// The stages for a fusion group's nodes. Neighbouring element-wise ops of one size become one
    /// stage.
    pub fn all(
        spec: &Spec,
        items: &[Item],
        escapes: &impl Fn(Key) -> bool,
        wiring: &mut Wiring,
    ) -> Result<Vec<Self>> {
        let mut stages = Vec::<Self>::new();
        let mut later = items;
        for group in
            items.chunk_by(|a, b| chain_size(a).is_some() && chain_size(a) == chain_size(b))
        {
            later = &later[group.len()..];
            let item = &group[0];
            let mut add = |work, wiring: &Wiring| {
                let results = stages.last().map_or(0, |last| last.results.end)..wiring.locals.len();
                stages.push(Self { origin: item.operation.origin.clone(), results, work });
            };
            let work = if chain_size(item).is_some() {
                let is_read_later = |key| later.iter().any(|item| item.operands.contains(&key));
                let broadcast =
                    |broadcast, wiring: &Wiring| add(Kernel::Broadcast(broadcast), wiring);
                Kernel::Chain(Chain::new(spec, group, wiring, escapes, is_read_later, broadcast))
            } else {
                let work = match item.operation.kind {
                    NodeKind::Exchange(Exchange::Pieces { pieces, fill, .. }) => {
                        Kernel::ExchangeKernel(ExchangeKernel::new(item, pieces, *fill, wiring)?)
                    }
                    NodeKind::Map(map) => {
                        Kernel::Invocation(Box::new(Invocation::new(spec, map, item, wiring)))
                    }
                    kind => unreachable!("{kind} is no part of a group"),
                };
                for (&key, ty) in item.results.iter().zip(&item.operation.results) {
                    wiring.write(Some(key), ty.shard().nbytes(), escapes(key));
                }
                work
            };
            add(work, wiring);
        }
        Ok(stages)
    }

    /// For a multicast: how many distinct shards it makes, and which one each receiver gets.
    pub fn distinct_shards(&self) -> Option<(usize, &Runs)> {
        let Kernel::ExchangeKernel(ExchangeKernel { copy_plan, .. }) = &self.work else {
            return None;
        };
        Some((copy_plan.shard_count(), copy_plan.copies.as_ref()?))
    }

    /// The operands that it can read from its first result, as it overwrites them.
    pub fn overwritable(&self) -> SmallVec<[Wire; 4]> {
        if let Kernel::Chain(chain) = &self.work { chain.overwritable() } else { SmallVec::new() }
    }

    /// The fewest shards that it computes together at full speed.
    pub fn preferred_chunk(&self) -> usize {
        if let Kernel::ExchangeKernel(kernel) = &self.work { kernel.preferred_chunk() } else { 1 }
    }

    pub fn workspace_bytes(&self) -> usize {
        match &self.work {
            Kernel::Chain(chain) => chain.workspace_bytes(),
            Kernel::Invocation(invocation) => invocation.workspace_bytes(),
            Kernel::Broadcast(_) | Kernel::ExchangeKernel(_) => 0,
        }
    }

    /// Fails only if the whole run must stop. A shard's failure goes to `error_slot`.
    pub fn run(
        &self,
        runtime: &Runtime,
        error_slot: ErrorSlot,
        chunk: &Chunk,
        results: &mut [&mut [u8]],
        workspace: &mut [u8],
    ) -> Result<()> {
        match &self.work {
            _ if error_slot.is_moot(Position::new(0, 0)) => {}
            Kernel::Broadcast(broadcast) => broadcast.run(chunk, results[0]),
            Kernel::Chain(chain) => chain.run(chunk, results, workspace),
            Kernel::ExchangeKernel(kernel) => kernel.run(chunk, results[0]),
            Kernel::Invocation(invocation) => {
                invocation.run(runtime, error_slot, chunk, results, workspace)?
            }
        }
        Ok(())
    }
}

/// The elements in a shard of the result, if the node is element-wise.
fn chain_size(item: &Item) -> Option<usize> {
    let is_elementwise = matches!(item.operation.kind, NodeKind::Map(map) if map.is_elementwise());
    is_elementwise.then(|| item.operation.results[0].shard().size())
}

/// What some nodes ask of the threads that run them.
#[derive(Default)]
pub(super) struct Demands {
    /// A rough measure of the host's work for one shard, in bytes.
    pub weight: usize,
    /// Whether a custom vertex runs, whose weight is anyone's guess.
    pub user_code: bool,
    pub driving_thread: bool,
    /// Whether the shards must run one after another.
    pub in_order: bool,
}

impl Demands {
    pub fn of(spec: &Spec, items: &[Item]) -> Self {
        let mut demands = Self::default();
        for Operation { kind, operands, results, .. } in items.iter().map(|item| &item.operation) {
            let mut weight: usize = results.iter().map(|ty| ty.shard().nbytes()).sum();
            if let NodeKind::Map(map) = kind {
                weight += operands.iter().map(|ty| ty.shard().nbytes()).sum::<usize>();
                match &map.code {
                    Code::Op(_) | Code::Fused(_) => {
                        let cycles = map.cycles(spec, operands, results).total();
                        weight = weight.saturating_add(
                            cycles.saturating_sub(2 * spec.rates().launch_cycles) as usize,
                        );
                    }
                    Code::Vertex(call) => {
                        demands.user_code = true;
                        demands.driving_thread |= call.needs_driving_thread();
                    }
                }
                let spans = map
                    .placement(operands)
                    .filter(|_| map.uses_generator())
                    .map(|tiles| tiles.spans());
                demands.in_order |=
                    spans.is_some_and(|spans| spans.iter().any(|span| span.shards > 1));
            }
            demands.weight = demands.weight.saturating_add(weight);
        }
        demands
    }
}
