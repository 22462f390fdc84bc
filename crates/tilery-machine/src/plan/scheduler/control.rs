//! Memory for loops and branches, whose graphs are walked once however often they run.

use std::sync::Arc;

use tilery_ir::{Cond, Graph, Loop, Origin, ValueType};

use super::{Frame, Scheduler};
use crate::plan::lifetimes::Moment;
use crate::plan::schedule::{Cost, Price};
use crate::{Charge, Control, Held, Schedule, Step, StorageRef};

impl Scheduler<'_> {
    fn shared(&mut self, operands: &[Held]) -> Vec<StorageRef> {
        operands.iter().map(|held| self.ref_counts.share(held.storage.clone())).collect()
    }

    /// The carry alternates between the memory that a trip starts in and the memory that it ends
    /// in, so both are the loop's own, and are kept for the whole loop.
    pub(super) fn repeat(&mut self, frame: &mut Frame, position: usize, repeated: &Loop) {
        let (graph, Loop { test, body }) = (frame.graph, repeated);
        let node = &graph.nodes[position];
        let (ids, types) = (repeated.split(&node.operands), graph.types(&node.results));
        let start = self.now();

        let held = frame.held(node);
        let operands = repeated.split(&held);
        let (carry, copies) = self.take_over_all(&node.origin, &types, operands.carry);
        let (tested, captured) = (self.shared(operands.test), self.shared(operands.body));
        self.consume(frame, ids.carry);
        // Unless it writes in place, the first trip can read the caller's arrays where they are.
        if body.any_node(&|node| !node.kind.overwritten_operands().is_empty()) {
            frame.charge(copies);
        }

        let (mut schedules, mut broadcast) = (Vec::new(), Vec::new());
        if let Some(test) = test {
            let inputs =
                carry.iter().map(|it| self.ref_counts.share(it.clone())).chain(tested).collect();
            let (steps, predicate) = self.graph(test, inputs);
            self.ref_counts.release(&predicate[0]);
            schedules.push(Schedule::new(steps));
            let tiles = Graph::tiles_used(&[test, body]);
            broadcast = Charge::broadcast(self.spec, &node.origin, &test[test.outputs[0]], &tiles);
        }

        let index = ids.bounds.first().map(|_| StorageRef::default());
        let inputs = index.into_iter().chain(carry.iter().cloned()).chain(captured).collect();
        let (mut steps, outputs) = self.graph(body, inputs);
        let ends: Vec<_> = outputs.iter().map(|storage| Held { storage, given_up: true }).collect();
        let (results, copies) = self.take_over_all(&node.origin, &types, &ends);
        outputs.iter().for_each(|storage| self.ref_counts.release(storage));
        steps.extend(charge_step(copies));
        schedules.push(Schedule::new(steps));

        self.now();
        carry.iter().chain(&results).for_each(|it| self.lifetimes.reserve_since(it, start));
        let trips = match ids.bounds {
            [lower, upper] => frame.integers.get(lower).zip(frame.integers.get(upper)),
            _ => None,
        };
        let trips = trips.map(|(lower, upper)| (upper - lower).max(0) as u64);
        frame.steps.push(Step::Control(Control { node: position, schedules, broadcast, trips }));
        self.define(frame, &node.results, results);
        [ids.bounds, ids.test, ids.body].into_iter().for_each(|ids| self.consume(frame, ids));
    }

    fn take_over_all(
        &mut self,
        origin: &Arc<Origin>,
        types: &[&ValueType],
        values: &[Held],
    ) -> (Vec<StorageRef>, Vec<Charge>) {
        let taken =
            types.iter().zip(values).map(|(ty, held)| self.ref_counts.take_over(origin, ty, *held));
        let (storages, copies): (Vec<_>, Vec<_>) = taken.unzip();
        (storages, copies.into_iter().flatten().collect())
    }

    /// Both branches leave their results in the same memory.
    pub(super) fn branch(
        &mut self,
        frame: &mut Frame,
        position: usize,
        cond: &Cond,
    ) -> Vec<StorageRef> {
        let graph = frame.graph;
        let node = &graph.nodes[position];
        let types = graph.types(&node.results);
        let results =
            types.iter().map(|ty| self.ref_counts.allocate_for(&node.origin, ty)).collect();

        let held = frame.held(node);
        let branches = [&cond.on_true, &cond.on_false];
        let schedules = branches.into_iter().zip(cond.split(&held)).map(|(branch, operands)| {
            let (start, inputs) = (self.now(), self.shared(operands));
            let (mut steps, outputs) = self.graph(branch, inputs);
            let copies = types.iter().zip(&outputs).filter_map(|(ty, output)| {
                let written_directly = self.redirect(output, ty, start);
                self.ref_counts.release(output);
                Charge::copy_of_shards(
                    &node.origin,
                    ty.tiles().filter(|_| !written_directly)?,
                    ty.shard(),
                )
            });
            steps.extend(charge_step(copies.collect()));
            Schedule::new(steps)
        });
        let schedules = schedules.collect();

        let tiles = Graph::tiles_used(&branches);
        let broadcast =
            Charge::broadcast(self.spec, &node.origin, &graph[node.operands[0]], &tiles);
        frame.steps.push(Step::Control(Control {
            node: position,
            schedules,
            broadcast,
            trips: None,
        }));
        results
    }

    /// Stores a branch's output in the result's memory, if the branch made it for nothing else.
    fn redirect(&mut self, output: &StorageRef, ty: &ValueType, since: Moment) -> bool {
        self.now();
        let parts: Vec<_> = output.parts().collect();
        let [(id, shards)] = parts[..] else { return false };
        let allocation = self.ref_counts.allocation(id);
        let is_its_own = self.lifetimes.start(id) >= since
            && shards.iter().eq(0..allocation.tiles.len())
            && allocation.shard.nbytes() == ty.shard().nbytes()
            && !self.ref_counts.sole_ref_counts(output).contains(&false);
        if is_its_own {
            self.lifetimes.store_elsewhere(id);
        }
        is_its_own
    }
}

fn charge_step(charges: Vec<Charge>) -> Option<Step> {
    let costs =
        (!charges.is_empty()).then(|| vec![Cost { nodes: 0, price: Price::Fixed(charges) }])?;
    Some(Step::Straight { nodes: Vec::new(), costs })
}
