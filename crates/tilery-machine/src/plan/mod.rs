//! Compiling a graph for the model: an order, a price for each step, and addresses.

mod addresses;
mod footprint;
mod lifetimes;
mod order;
mod schedule;
mod scheduler;
mod text;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use footprint::{Footprint, classes};
use order::Order;
pub use schedule::{Control, Cost, Schedule, Step};
use scheduler::Scheduler;
use tilery_ir::{Graph, Origin, Run, Spec, Tiles};
use tilery_tensor::Result;

use crate::memory::{Allocation, AllocationId, RefCounts};
use crate::{Charge, Held, StorageRef};

/// All that the model says of a program before it runs.
pub struct Plan {
    /// The steps, with their costs.
    pub schedule: Schedule,
    pub(crate) footprint: Arc<Footprint>,
    /// The inputs that lie on tiles. Those that aren't donated stay where the caller has them.
    arguments: Vec<Argument>,
    /// Where each output lies, in the plan's own allocations.
    outputs: Vec<StorageRef>,
    /// The allocations that the outputs lie in.
    survivors: Vec<(AllocationId, Allocation)>,
}

struct Argument {
    position: usize,
    id: AllocationId,
    allocation: Allocation,
    donated: bool,
}

impl Plan {
    /// Plans `graph`, whose inputs are `donated` or not. Fails if it can't fit an empty device.
    pub fn new(
        spec: &Spec,
        graph: &Graph,
        origin: &Arc<Origin>,
        donated: &[bool],
        allow_overflow: bool,
    ) -> Result<Self> {
        let fitted = |order| {
            let plan = Scheduler::new(spec, order).program(graph, origin, donated);
            let fit = plan
                .check_fit(spec, &plan.borrowed_bytes(spec), |tile| plan.borrowed_on(spec, tile));
            (plan, fit)
        };
        // Sharing supersteps keeps more arrays alive at once, so the written order may fit better.
        if let (plan, Ok(())) = fitted(Order::SharedSupersteps) {
            return Ok(plan);
        }
        let (written, fit) = fitted(Order::AsWritten);
        let Err(error) = fit else { return Ok(written) };
        // An early exchange can free its operand sooner too. What fits when there is room, fits.
        match fitted(Order::SharedAsWithRoom) {
            (plan, Ok(())) => Ok(plan),
            _ if allow_overflow => Ok(written),
            _ => Err(error),
        }
    }

    /// Fails if blocks that are alive together overlap, or reach beyond the plan's own figure.
    pub fn verify_addresses(&self, spec: &Spec) -> Result<()> {
        self.footprint.verify(spec)
    }

    /// Fails unless the program fits on top of the bytes `below` it, which belong to `others`.
    pub(crate) fn check_fit(
        &self,
        spec: &Spec,
        below: &[u64],
        others: impl Fn(usize) -> Vec<(String, u64)>,
    ) -> Result<()> {
        let Some(tile) = self.footprint.overflowing_tile(spec, below) else { return Ok(()) };
        Err(self.footprint.shortage(spec, tile, below[tile], others(tile)))
    }

    pub(crate) fn peak_above(&self, mut below: Vec<u64>) -> Vec<u64> {
        self.footprint.add_to(&mut below);
        below
    }

    /// The peak on each tile of a device that holds only the arguments.
    pub(crate) fn peak_alone(&self, spec: &Spec) -> Vec<u64> {
        self.peak_above(self.borrowed_bytes(spec))
    }

    /// The arguments that stay where the caller has them.
    pub(crate) fn borrowed_allocations(&self) -> impl Iterator<Item = (AllocationId, &Allocation)> {
        self.borrowed().map(|it| (it.id, &it.allocation))
    }

    /// The shards that donated arguments alone hold, which become the program's.
    pub(crate) fn donations(
        &self,
        ref_counts: &RefCounts,
        arguments: &[Held],
    ) -> Vec<(AllocationId, Tiles)> {
        let donated =
            self.arguments.iter().filter(|it| it.donated).map(|it| arguments[it.position]);
        let mut shards = Vec::new();
        for Held { storage, .. } in donated.filter(|held| held.given_up) {
            let sole = ref_counts.sole_ref_counts(storage);
            let ours = storage.select(&(0..sole.len()).filter(|&shard| sole[shard]).collect());
            let tiles =
                |(id, run): (_, Run)| (id, ref_counts.allocation(id).tiles.select(&run.into()));
            shards.extend(ours.parts().map(tiles));
        }
        shards
    }

    /// Takes what donated arguments alone hold off `used`, and returns the copies of the rest.
    pub(crate) fn take_donations(
        &self,
        spec: &Spec,
        ref_counts: &RefCounts,
        arguments: &[Held],
        used: &mut [u64],
    ) -> Vec<Charge> {
        let donations = self.arguments.iter().filter(|argument| argument.donated);
        let copies = donations.filter_map(|Argument { position, allocation, .. }| {
            let Held { storage, given_up } = arguments[*position];
            let sole = ref_counts.sole_ref_counts(storage);
            let is_ours = |shard: usize| given_up && sole[shard];
            for (_, tile) in
                allocation.tiles.iter().enumerate().filter(|&(shard, _)| is_ours(shard))
            {
                used[tile] -= allocation.shard_bytes(spec);
            }
            let shared = (0..sole.len()).filter(|&shard| !is_ours(shard)).collect();
            Charge::copy_of_shards(
                &allocation.origin,
                &allocation.tiles.select(&shared),
                &allocation.shard,
            )
        });
        copies.collect()
    }

    /// Claims the outputs among the eager arrays. An output may share an argument's shards.
    pub(crate) fn claim_outputs(
        &self,
        ref_counts: &mut RefCounts,
        arguments: &[Held],
    ) -> Vec<StorageRef> {
        let fresh: Vec<_> =
            self.survivors.iter().map(|(id, it)| (*id, ref_counts.allocate(it.clone()))).collect();
        let borrowed = self.borrowed().map(|it| (it.id, arguments[it.position].storage));
        let homes: HashMap<_, _> =
            fresh.iter().map(|(id, home)| (*id, home)).chain(borrowed).collect();
        let outputs = self.outputs.iter().map(|output| {
            let parts = output.parts().map(|(id, shards)| homes[&id].select(&shards.into()));
            ref_counts.share(StorageRef::join(parts))
        });
        let outputs = outputs.collect();
        fresh.iter().for_each(|(_, storage)| ref_counts.release(storage));
        outputs
    }

    fn borrowed(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(|argument| !argument.donated)
    }

    fn borrowed_bytes(&self, spec: &Spec) -> Vec<u64> {
        let mut bytes = vec![0; spec.num_tiles()];
        self.borrowed().for_each(|it| it.allocation.adjust(spec, &mut bytes, u64::saturating_add));
        bytes
    }

    fn borrowed_on(&self, spec: &Spec, tile: usize) -> Vec<(String, u64)> {
        let arrays =
            self.borrowed().map(|it| (it.allocation.name(), it.allocation.bytes_on(spec, tile)));
        arrays.filter(|&(_, bytes)| bytes > 0).collect()
    }
}
