//! Walks a scheduled graph as the eager device would run it, but knowing each value's last use.

mod control;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tilery_ir::{Constant, Exchange, Graph, Node, NodeKind, Origin, Spec, ValueId};
use tilery_tensor::stop_point;

use super::footprint::Footprint;
use super::lifetimes::{Lifetimes, Moment};
use super::order::{Order, Phase, phases};
use super::schedule::Price;
use super::{Argument, Cost, Plan, Schedule, Step};
use crate::memory::{RefCounts, Reuse};
use crate::time::Traffic;
use crate::{Charge, Held, Operation, StorageRef};

pub(super) struct Scheduler<'a> {
    spec: &'a Spec,
    order: Order,
    ref_counts: RefCounts,
    lifetimes: Lifetimes,
    /// Claims that last as long as the program: its constants and the caller's arguments.
    permanent: Vec<StorageRef>,
}

/// The state of the walk through one graph.
struct Frame<'a> {
    graph: &'a Graph,
    /// Each live value holds one claim.
    values: Vec<StorageRef>,
    uses_left: Vec<usize>,
    integers: HashMap<ValueId, i128>,
    steps: Vec<Step>,
}

impl Frame<'_> {
    fn held(&self, node: &Node) -> Vec<Held<'_>> {
        // Only an element-wise op can overwrite an array that it also reads as another operand.
        let is_elementwise = matches!(&node.kind, NodeKind::Map(map) if map.is_elementwise());
        let uses_here = |id: ValueId| match is_elementwise {
            true => node.operands.iter().filter(|&&other| other == id).count(),
            false => 1,
        };
        let held = |&id: &ValueId| Held {
            storage: &self.values[id.index()],
            given_up: self.uses_left[id.index()] == uses_here(id),
        };
        node.operands.iter().map(held).collect()
    }

    fn run(&mut self, more_nodes: &[usize], price: Price) {
        if !matches!(self.steps.last(), Some(Step::Straight { .. })) {
            self.steps.push(Step::Straight { nodes: Vec::new(), costs: Vec::new() });
        }
        if let Some(Step::Straight { nodes, costs }) = self.steps.last_mut() {
            nodes.extend(more_nodes);
            costs.push(Cost { nodes: more_nodes.len(), price });
        }
    }

    fn charge(&mut self, charges: Vec<Charge>) {
        if !charges.is_empty() {
            self.run(&[], Price::Fixed(charges));
        }
    }
}

impl<'a> Scheduler<'a> {
    pub fn new(spec: &'a Spec, order: Order) -> Self {
        let (ref_counts, lifetimes, permanent) = Default::default();
        Self { spec, order, ref_counts, lifetimes, permanent }
    }

    pub fn program(mut self, graph: &Graph, origin: &Arc<Origin>, donated: &[bool]) -> Plan {
        let (mut inputs, mut arguments) = (Vec::new(), Vec::new());
        for (position, (&input, &donated)) in graph.inputs.iter().zip(donated).enumerate() {
            let origin =
                Origin { operation: format!("argument {position}"), ..Origin::clone(origin) };
            let storage = self.ref_counts.allocate_for(&Arc::new(origin), &graph[input]);
            self.now();
            for (id, _) in storage.parts() {
                let allocation = self.ref_counts.allocation(id).clone();
                arguments.push(Argument { position, id, allocation, donated });
                if !donated {
                    self.lifetimes.store_elsewhere(id);
                    self.permanent.push(self.ref_counts.share(storage.clone()));
                }
            }
            inputs.push(storage);
        }

        let (steps, outputs) = self.graph(graph, inputs);
        let mut ids: BTreeSet<_> =
            outputs.iter().flat_map(StorageRef::parts).map(|(id, _)| id).collect();
        for argument in arguments.iter().filter(|argument| !argument.donated) {
            ids.remove(&argument.id);
        }
        let survivors =
            ids.into_iter().map(|id| (id, self.ref_counts.allocation(id).clone())).collect();

        outputs.iter().chain(&self.permanent).for_each(|storage| self.ref_counts.release(storage));
        self.now();
        let footprint = Arc::new(Footprint::new(self.spec, self.lifetimes.into_blocks()));
        Plan { schedule: Schedule::new(steps), footprint, arguments, outputs, survivors }
    }

    fn now(&mut self) -> Moment {
        self.lifetimes.now(&mut self.ref_counts)
    }

    /// Takes over a claim on each input, and returns one on each output.
    fn graph(&mut self, graph: &Graph, inputs: Vec<StorageRef>) -> (Vec<Step>, Vec<StorageRef>) {
        let mut frame = Frame {
            graph,
            values: vec![StorageRef::default(); graph.value_count()],
            uses_left: graph.use_counts(),
            integers: HashMap::new(),
            steps: Vec::new(),
        };
        self.define(&mut frame, &graph.inputs, inputs);

        let mut traffic: Vec<_> =
            graph.nodes.iter().map(|node| self.traffic(graph, node)).collect();
        let syncs = graph.nodes.iter().zip(&traffic).map(|(node, traffic)| {
            is_pick(node) || traffic.as_ref().is_some_and(Traffic::needs_sync)
        });
        for phase in phases(self.spec, graph, &syncs.collect::<Vec<_>>(), self.order) {
            stop_point(self.spec.num_tiles());
            match phase {
                Phase::Exchanges(nodes) => self.exchanges(&mut frame, &nodes, &mut traffic),
                Phase::Single(node) if traffic[node].is_some() => {
                    self.exchanges(&mut frame, &[node], &mut traffic);
                }
                Phase::Single(node) => self.single(&mut frame, node),
            }
        }

        let outputs =
            graph.outputs.iter().map(|id| self.ref_counts.share(frame.values[id.index()].clone()));
        let outputs = outputs.collect();
        self.consume(&mut frame, &graph.outputs);
        (frame.steps, outputs)
    }

    fn traffic(&self, graph: &Graph, node: &Node) -> Option<Traffic> {
        stop_point(self.spec.num_tiles());
        let is_known =
            matches!(node.kind, NodeKind::Exchange(_)) && !is_pick(node) && !node.is_preloaded;
        is_known.then(|| Traffic::of(self.spec, &Operation::of(graph, node), None))
    }

    fn define(
        &mut self,
        frame: &mut Frame,
        ids: &[ValueId],
        ref_counts: impl IntoIterator<Item = StorageRef>,
    ) {
        for (id, storage) in ids.iter().zip(ref_counts) {
            match frame.uses_left[id.index()] {
                0 => self.ref_counts.release(&storage),
                _ => frame.values[id.index()] = storage,
            }
        }
    }

    fn consume(&mut self, frame: &mut Frame, ids: &[ValueId]) {
        for id in ids {
            frame.uses_left[id.index()] -= 1;
            if frame.uses_left[id.index()] == 0 {
                self.ref_counts.release(&std::mem::take(&mut frame.values[id.index()]));
            }
        }
    }

    /// Exchanges run at once, so all their results exist before any operand is freed.
    fn exchanges(
        &mut self,
        frame: &mut Frame,
        positions: &[usize],
        traffic: &mut [Option<Traffic>],
    ) {
        let graph = frame.graph;
        let nodes = positions.iter().map(|&position| &graph.nodes[position]);
        let placements = nodes.clone().map(|node| {
            stop_point(self.spec.num_tiles());
            self.ref_counts.place(
                &Operation::of(graph, node),
                &frame.held(node),
                Reuse::DeadOperands,
            )
        });
        let mut copies = Vec::new();
        for (placement, node) in placements.collect::<Vec<_>>().into_iter().zip(nodes) {
            copies.extend(placement.copies);
            self.define(frame, &node.results, placement.results);
            self.consume(frame, &node.operands);
        }

        if !copies.is_empty() {
            frame.charge(copies);
        }

        let known: Vec<_> = positions.iter().filter_map(|&node| traffic[node].take()).collect();
        let picks: Vec<_> =
            positions.iter().copied().filter(|&node| is_pick(&graph.nodes[node])).collect();
        let price = match picks.is_empty() {
            true => Price::Fixed(Charge::exchanges(self.spec, known)),
            false => Price::Picked { known, picks },
        };
        frame.run(positions, price);
    }

    fn single(&mut self, frame: &mut Frame, position: usize) {
        let graph = frame.graph;
        let node = &graph.nodes[position];
        let results = match &node.kind {
            NodeKind::Loop(repeated) => return self.repeat(frame, position, repeated),
            NodeKind::Cond(cond) => self.branch(frame, position, cond),
            kind => {
                let operation = Operation::of(graph, node);
                let mut placement =
                    self.ref_counts.place(&operation, &frame.held(node), Reuse::DeadOperands);
                placement.workspace.iter().for_each(|storage| self.ref_counts.release(storage));
                placement.copies.extend(Charge::of_local(self.spec, &operation));
                match kind {
                    NodeKind::Clock { .. } => {
                        frame.steps.push(Step::Clock { node: position, charges: placement.copies });
                    }
                    _ => frame.run(&[position], Price::Fixed(placement.copies)),
                }
                if node.is_preloaded || matches!(kind, NodeKind::Constant(_)) {
                    self.constant(frame, node, &placement.results[0]);
                }
                placement.results.into_vec()
            }
        };
        self.define(frame, &node.results, results);
        self.consume(frame, &node.operands);
    }

    /// A constant is loaded with the program, so it is there from start to end.
    fn constant(&mut self, frame: &mut Frame, node: &Node, storage: &StorageRef) {
        if let NodeKind::Constant(Constant::Everywhere(scalar)) = &node.kind {
            let id = node.results[0];
            frame
                .integers
                .extend(scalar.number(0).and_then(|it| it.to_integer()).map(|it| (id, it)));
        }
        self.now();
        self.lifetimes.reserve_since(storage, 0);
        self.permanent.push(self.ref_counts.share(storage.clone()));
    }
}

fn is_pick(node: &Node) -> bool {
    matches!(node.kind, NodeKind::Exchange(Exchange::Pick { .. }))
}
