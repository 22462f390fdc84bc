//! Runs a program's nodes one at a time, so that a recording can see the values that fusion hides.

use std::collections::HashMap;

use tilery_ir::{Graph, Spec, ValueId};
use tilery_machine::Cost;
use tilery_tensor::Result;

use super::action::{Item, Key, Slots};
use super::{Checks, Runtime};
use crate::locks::Locks;

pub(super) struct Stepper<'a> {
    pub spec: &'a Spec,
    pub runtime: &'a Runtime<'a>,
    pub locks: &'a Locks,
    pub checks: Checks,
    pub graph: &'a Graph,
}

impl Stepper<'_> {
    /// Runs a straight step. Nothing after the step reads the `dead` values.
    pub fn run(
        &self,
        nodes: &[usize],
        costs: &[Cost],
        dead: impl Iterator<Item = Key>,
        slots: &mut Slots,
    ) -> Result<()> {
        let items = nodes.iter().map(|&node| Item::of(self.graph, &self.graph.nodes[node]));
        let items: Vec<_> = items.collect();
        let mut uses_left: HashMap<_, _> = dead.map(|key| (key, 0)).collect();
        for key in items.iter().flat_map(keys) {
            uses_left.entry(key).and_modify(|uses| *uses += 1);
        }

        let mut rest = &items[..];
        for cost in costs {
            let together;
            (together, rest) = rest.split_at(cost.nodes);
            for item in together {
                self.compute(item, slots).map_err(|error| item.operation.origin.blame(error))?;
            }
            let scalar = |id: ValueId| slots.number(id.index(), &self.graph[id]);
            let charges = cost.charges(self.spec, self.graph, scalar)?;
            self.locks.state().machine.charge(&charges);
            together.iter().try_for_each(|item| self.show(item, slots))?;
            for key in together.iter().flat_map(keys) {
                if let Some(uses) = uses_left.get_mut(&key) {
                    *uses -= 1;
                    if *uses == 0 {
                        slots.set(key, None);
                    }
                }
            }
        }
        Ok(())
    }

    fn compute(&self, item: &Item, slots: &mut Slots) -> Result<()> {
        self.checks.action(self.spec, item)?.map_or(Ok(()), |it| it.run(self.runtime, slots))
    }

    fn show(&self, item: &Item, slots: &Slots) -> Result<()> {
        let (operation, keys) = (&item.operation, keys(item).collect::<Vec<_>>());
        let scalar = |at: usize| slots.number(keys[at], operation.operands[at]);
        let picked = operation.kind.picked_rows(&operation.operands, scalar)?;
        let shard = |position: usize, shard| slots.get(keys[position]).shard(shard);
        self.locks.state().machine.show(operation, picked.as_ref(), &shard);
        Ok(())
    }
}

fn keys(item: &Item) -> impl Iterator<Item = Key> {
    item.operands.iter().chain(&item.results).copied()
}
