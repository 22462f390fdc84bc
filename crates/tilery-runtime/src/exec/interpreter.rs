//! Steps through a program, for a run or for an estimate.
//!
//! The two differ only in whether arrays have data, so an estimate is charged exactly as a run is.

use std::collections::BTreeSet;

use tilery_ir::{Graph, Loop, Node, NodeKind, Spec, ValueId, ValueType};
use tilery_machine::{Charge, Control, Machine, Schedule, Step};
use tilery_tensor::{IntoTensor, Result};

use super::action::{Action, Slots, first_element};
use super::executable::{Executable, StepCode};
use super::stepper::Stepper;
use super::{Checks, Runtime, Shards};
use crate::locks::Locks;

/// The data of some values. An estimate has it for scalars only.
type Data = Vec<Option<Shards>>;

/// What an estimate should assume where the control flow depends on data.
///
/// Each list is used up in the order in which the run would meet the loops or branches, and its
/// last entry then repeats. Without one, a loop makes one trip and a branch takes its true side,
/// and the profile says so.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Assumptions {
    trips: Vec<u64>,
    branches: Vec<bool>,
}

impl Assumptions {
    /// Assumes nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The trips of each `while_loop`.
    pub fn trips(self, trips: impl IntoIterator<Item = u64>) -> Self {
        Self { trips: trips.into_iter().collect(), ..self }
    }

    /// The predicate of each `cond`.
    pub fn branches(self, branches: impl IntoIterator<Item = bool>) -> Self {
        Self { branches: branches.into_iter().collect(), ..self }
    }
}

/// The entry of `list` to use now, if it has any.
fn next_of<T: Copy>(list: &mut &[T]) -> Option<T> {
    let (&next, rest) = list.split_first()?;
    if !rest.is_empty() {
        *list = rest;
    }
    Some(next)
}

pub(crate) struct Interpreter<'a> {
    spec: &'a Spec,
    runtime: &'a Runtime<'a>,
    locks: &'a Locks,
    has_data: bool,
    /// Off inside a schedule whose whole cost is charged at once.
    charging: bool,
    /// Set while a recording wants values. Nodes then run one at a time, with these checks.
    showing: Option<Checks>,
    trips: &'a [u64],
    branches: &'a [bool],
    assumed: BTreeSet<String>,
}

/// A graph with its plan and its actions.
#[derive(Clone, Copy)]
struct Body<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    executable: &'a Executable,
}

impl<'a> Interpreter<'a> {
    pub fn running(spec: &'a Spec, runtime: &'a Runtime, locks: &'a Locks) -> Self {
        let (showing, trips, branches, assumed) = Default::default();
        Self {
            spec,
            runtime,
            locks,
            has_data: true,
            charging: true,
            showing,
            trips,
            branches,
            assumed,
        }
    }

    pub fn showing(self, checks: Checks) -> Self {
        Self { showing: Some(checks), ..self }
    }

    pub fn estimating(
        spec: &'a Spec,
        runtime: &'a Runtime,
        locks: &'a Locks,
        given: &'a Assumptions,
    ) -> Self {
        Self {
            has_data: false,
            trips: &given.trips,
            branches: &given.branches,
            ..Self::running(spec, runtime, locks)
        }
    }

    /// What the estimate had to assume by itself.
    pub fn assumed(self) -> Vec<String> {
        self.assumed.into_iter().collect()
    }

    pub fn run(
        &mut self,
        graph: &Graph,
        schedule: &Schedule,
        executable: &Executable,
        inputs: Data,
    ) -> Result<Data> {
        self.body(Body { graph, schedule, executable }, inputs)
    }

    fn charge(&self, charges: &[Charge]) {
        if self.charging && !charges.is_empty() {
            self.locks.state().machine.charge(charges);
        }
    }

    /// Does `work` without charging, and then charges `cost` for it.
    fn at_cost(
        &mut self,
        cost: &[Charge],
        work: impl FnOnce(&mut Self) -> Result<Data>,
    ) -> Result<Data> {
        let charging = std::mem::replace(&mut self.charging, false);
        let results = work(self)?;
        self.charging = charging;
        self.charge(cost);
        Ok(results)
    }

    fn body(&mut self, body: Body, inputs: Data) -> Result<Data> {
        self.showing.take_if(|_| !self.locks.state().machine.wants_values());
        match body.schedule.fixed_cost.as_ref().filter(|_| self.showing.is_none()) {
            Some(cost) => self.at_cost(cost, |this| this.steps(body, inputs)),
            None => self.steps(body, inputs),
        }
    }

    fn steps(&mut self, Body { graph, schedule, executable }: Body, inputs: Data) -> Result<Data> {
        self.runtime.cancellation.check()?;
        let mut slots = Slots::empty(graph.value_count());
        store(&mut slots, &graph.inputs, inputs);
        for (step, StepCode { actions, executables }) in schedule.steps.iter().zip(&executable.0) {
            let act = |slots: &mut Slots| {
                actions.iter().try_for_each(|action| action.run(self.runtime, slots))
            };
            match step {
                Step::Straight { nodes, costs } if let Some(checks) = self.showing => {
                    let stepper = Stepper {
                        spec: self.spec,
                        runtime: self.runtime,
                        locks: self.locks,
                        checks,
                        graph,
                    };
                    let dead = actions.iter().flat_map(Action::freed).copied();
                    stepper.run(nodes, costs, dead, &mut slots)?;
                }
                Step::Straight { costs, .. } => {
                    act(&mut slots)?;
                    for cost in costs.iter().filter(|_| self.charging) {
                        let scalar = |id: ValueId| slots.number(id.index(), &graph[id]);
                        self.charge(&cost.charges(self.spec, graph, scalar)?);
                    }
                }
                Step::Clock { node, charges } => {
                    act(&mut slots)?;
                    self.charge(charges);
                    let counts = graph.nodes[*node].results[0];
                    if self.has_data {
                        slots.set(
                            counts.index(),
                            clock_readings(&self.locks.state().machine, &graph[counts])?,
                        );
                    }
                }
                Step::Control(control) => {
                    let node = &graph.nodes[control.node];
                    let operands = fetch(&slots, &node.operands);
                    act(&mut slots)?;
                    let results = self.control(node, control, executables, operands);
                    store(
                        &mut slots,
                        &node.results,
                        results.map_err(|error| node.origin.blame(error))?,
                    );
                }
            }
        }
        Ok(fetch(&slots, &graph.outputs))
    }

    fn control(
        &mut self,
        node: &Node,
        control: &Control,
        executables: &[Executable],
        operands: Data,
    ) -> Result<Data> {
        let parts = node.kind.graphs().into_iter().zip(&control.schedules).zip(executables);
        let bodies: Vec<_> = parts
            .map(|((graph, schedule), executable)| Body { graph, schedule, executable })
            .collect();
        match &node.kind {
            NodeKind::Loop(repeated) => self.repeat(node, repeated, control, &bodies, operands),
            NodeKind::Cond(cond) => {
                self.charge(&control.broadcast);
                let taken = match &operands[0] {
                    Some(predicate) => holds(predicate),
                    None => next_of(&mut self.branches)
                        .unwrap_or_else(|| self.assume(node, "takes its true branch", true)),
                };
                let side = usize::from(!taken);
                self.body(bodies[side], cond.split(&operands)[side].to_vec())
            }
            kind => unreachable!("{kind} holds no graph"),
        }
    }

    fn repeat(
        &mut self,
        node: &Node,
        repeated: &Loop,
        control: &Control,
        bodies: &[Body],
        operands: Data,
    ) -> Result<Data> {
        let parts = repeated.split(&operands);
        let [bounds, mut carry, tested, captured] =
            [parts.bounds, parts.carry, parts.test, parts.body].map(<[_]>::to_vec);
        drop(operands);
        let &[test, body] = bodies else { return self.count(bodies[0], &bounds, carry, &captured) };

        // Taken now, because the test may hold loops of its own, which come later in the list.
        let needs_trips = !self.has_data && !test.graph[test.graph.outputs[0]].is_everywhere();
        let mut trips_left = match needs_trips {
            true => {
                next_of(&mut self.trips).unwrap_or_else(|| self.assume(node, "makes 1 trip", 1))
            }
            false => 0,
        };
        loop {
            let predicate = self.body(test, [&carry[..], &tested].concat())?;
            self.charge(&control.broadcast);
            let goes_on = match &predicate[0] {
                Some(predicate) => holds(predicate),
                None => trips_left.checked_sub(1).inspect(|&fewer| trips_left = fewer).is_some(),
            };
            if !goes_on {
                return Ok(carry);
            }
            carry.extend_from_slice(&captured);
            carry = self.body(body, carry)?;
        }
    }

    fn count(
        &mut self,
        body: Body,
        bounds: &[Option<Shards>],
        carry: Data,
        captured: &[Option<Shards>],
    ) -> Result<Data> {
        let index_type = &body.graph[body.graph.inputs[0]];
        let bound = |at: usize| {
            bounds[at].as_ref().and_then(|it| first_element(it, index_type).to_integer())
        };
        let indices = bound(0).unwrap_or(0) as i32..bound(1).unwrap_or(0) as i32;
        let is_index_read = body.graph.use_counts()[body.graph.inputs[0].index()] > 0;
        let trips = |this: &mut Self, carry| {
            indices.clone().try_fold(carry, |carry: Data, index| {
                let index = is_index_read.then(|| index.into_tensor()).transpose()?;
                let index = index.as_ref().map(Shards::whole);
                this.body(
                    body,
                    [index].into_iter().chain(carry).chain(captured.iter().cloned()).collect(),
                )
            })
        };
        let cost = body.schedule.fixed_cost.as_ref().filter(|_| self.showing.is_none());
        let Some(cost) = cost else { return trips(self, carry) };
        self.at_cost(&[Charge::repeat(cost, indices.len() as u64)], |this| {
            let computes_something = this.has_data || carry.iter().any(Option::is_some);
            if computes_something { trips(this, carry) } else { Ok(carry) }
        })
    }

    fn assume<T>(&mut self, node: &Node, what: &str, value: T) -> T {
        self.assumed.insert(format!("{} {what}", node.origin));
        value
    }
}

fn holds(predicate: &Shards) -> bool {
    predicate.shard(0) == [1]
}

fn fetch(slots: &Slots, ids: &[ValueId]) -> Data {
    ids.iter().map(|id| slots.peek(id.index())).collect()
}

fn store(slots: &mut Slots, ids: &[ValueId], data: Data) {
    ids.iter().zip(data).for_each(|(id, value)| slots.set(id.index(), value));
}

/// The clock under each shard of `counts`.
pub(crate) fn clock_readings(machine: &Machine, counts: &ValueType) -> Result<Shards> {
    let readings: Vec<_> =
        counts.require_tiles()?.iter().map(|tile| machine.clocks()[tile]).collect();
    Ok(Shards::dense(readings.into_tensor()?.buffer().clone(), counts.shard_count()))
}
