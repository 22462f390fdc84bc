//! The stages of a fusion group. Each computes its results for one chunk of shards.

mod broadcast;
mod chain;
mod copy_plan;
mod exchange;
mod failures;
mod invocation;
mod moves;
mod staging;
mod take;
mod team_totals;
mod wiring;

use broadcast::Broadcast;
use chain::Chain;
pub(super) use copy_plan::{CopyPlan, Gaps, is_multicast, nests};
use exchange::ExchangeKernel;
use failures::ErrorSlot;
pub(super) use failures::Failures;
use invocation::Invocation;
use smallvec::SmallVec;
pub(super) use staging::Stages;
use take::Take;
use team_totals::TeamTotals;
use tilery_ir::{Code, NodeKind, Position, Runs, Spec};
use tilery_machine::Operation;
use tilery_tensor::Result;
pub(super) use wiring::{Chunk, Local, Window, Wire, Wiring};

use super::Runtime;
use super::action::Item;

pub(super) struct Stage {
    /// The locals that it writes.
    pub results: SmallVec<[usize; 2]>,
    work: Kernel,
}

enum Kernel {
    Broadcast(Broadcast),
    Chain(Box<Chain>),
    Exchange(Box<ExchangeKernel>),
    Take(Take),
    TeamTotals(TeamTotals),
    Invocation(Box<Invocation>),
}

impl Stage {
    /// For a multicast: how many distinct shards it makes, and which one each receiver gets.
    pub fn distinct_shards(&self) -> Option<(usize, &Runs)> {
        let Kernel::Exchange(kernel) = &self.work else { return None };
        Some((kernel.copy_plan.shard_count(), kernel.copy_plan.copies.as_ref()?))
    }

    /// The operands that it can read from a result as it overwrites them, each with that local.
    pub fn overwritable(&self) -> SmallVec<[(Wire, usize); 4]> {
        match &self.work {
            Kernel::Chain(chain) => {
                chain.overwritable().into_iter().map(|wire| (wire, self.results[0])).collect()
            }
            Kernel::Invocation(invocation) => invocation
                .overwritable()
                .map(|(wire, result)| (wire, self.results[result]))
                .collect(),
            Kernel::Broadcast(_)
            | Kernel::Exchange(_)
            | Kernel::Take(_)
            | Kernel::TeamTotals(_) => SmallVec::new(),
        }
    }

    /// The fewest shards that it computes together at full speed.
    pub fn preferred_chunk(&self) -> usize {
        if let Kernel::Exchange(kernel) = &self.work { kernel.preferred_chunk() } else { 1 }
    }

    pub fn workspace_bytes(&self) -> usize {
        match &self.work {
            Kernel::Chain(chain) => chain.workspace_bytes(),
            Kernel::Invocation(invocation) => invocation.workspace_bytes(),
            Kernel::Broadcast(_)
            | Kernel::Exchange(_)
            | Kernel::Take(_)
            | Kernel::TeamTotals(_) => 0,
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
            Kernel::Take(take) => take.run(chunk, results[0]),
            Kernel::TeamTotals(totals) => totals.run(chunk, results[0]),
            Kernel::Exchange(kernel) => kernel.run(chunk, results[0]),
            Kernel::Invocation(invocation) => {
                invocation.run(runtime, error_slot, chunk, results, workspace)?
            }
        }
        Ok(())
    }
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
        let working = items.iter().filter(|item| item.shard_count().is_some());
        for Operation { kind, operands, results, .. } in working.map(|item| &item.operation) {
            let mut weight: usize = results.iter().map(|ty| ty.shard().nbytes()).sum();
            if let NodeKind::Map(map) = kind {
                weight += operands.iter().map(|ty| ty.shard().nbytes()).sum::<usize>();
                match &map.code {
                    Code::Op(_) | Code::Fused(_) | Code::Traced(_) => {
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
