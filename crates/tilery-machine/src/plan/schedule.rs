//! A scheduled graph: the steps that an executor takes, and what to charge for each.

use std::borrow::Cow;
use std::sync::Arc;

use tilery_ir::{Graph, Spec, ValueId};
use tilery_tensor::{Number, Result};

use crate::time::Traffic;
use crate::{Charge, Operation};

/// The steps of one graph.
pub struct Schedule {
    /// In order.
    pub steps: Vec<Step>,
    /// The cost of the whole schedule, if it is the same on every run.
    pub fixed_cost: Option<Arc<[Charge]>>,
}

/// A part of a schedule. Nodes are positions in the graph.
pub enum Step {
    /// Nodes that run one after another, whatever the data.
    Straight {
        /// In the order in which they run.
        nodes: Vec<usize>,
        /// To charge once they have run.
        costs: Vec<Cost>,
    },
    /// A clock read, which needs every earlier charge to have been made.
    Clock {
        /// The node.
        node: usize,
        /// To charge before reading.
        charges: Vec<Charge>,
    },
    /// A loop or a branch.
    Control(Control),
}

/// The plan of a loop or a branch.
pub struct Control {
    /// The node.
    pub node: usize,
    /// A schedule for each of the node's graphs.
    pub schedules: Vec<Schedule>,
    /// To charge each time a predicate is sent to the tiles that follow it.
    pub broadcast: Vec<Charge>,
    /// The trips of a counted loop whose bounds are constants.
    pub trips: Option<u64>,
}

/// A charge, or the makings of one that depends on a loop index.
pub struct Cost {
    /// How many of its step's nodes it pays for, after those of the costs before it.
    pub nodes: usize,
    pub(super) price: Price,
}

pub(super) enum Price {
    Fixed(Vec<Charge>),
    /// One superstep's exchanges, of which the nodes `picks` have rows that aren't known yet.
    Picked {
        known: Vec<Traffic>,
        picks: Vec<usize>,
    },
}

impl Cost {
    /// The charges, given the scalars that they depend on.
    ///
    /// Fails if a scalar picks a row that doesn't exist.
    pub fn charges(
        &self,
        spec: &Spec,
        graph: &Graph,
        scalar: impl Fn(ValueId) -> Number,
    ) -> Result<Cow<'_, [Charge]>> {
        let (known, picks) = match &self.price {
            Price::Fixed(charges) => return Ok(charges.into()),
            Price::Picked { known, picks } => (known, picks),
        };
        let mut exchanges = known.clone();
        for node in picks.iter().map(|&node| &graph.nodes[node]) {
            let operation = Operation::of(graph, node);
            let rows = node.kind.picked_rows(&operation.operands, |at| scalar(node.operands[at]));
            let rows = rows.map_err(|error| node.origin.blame(error))?;
            exchanges.push(Traffic::of(spec, &operation, rows.as_ref()));
        }
        Ok(Charge::exchanges(spec, exchanges).into())
    }
}

impl Schedule {
    pub(super) fn new(steps: Vec<Step>) -> Self {
        Self { fixed_cost: fixed_cost(&steps), steps }
    }
}

fn fixed_cost(steps: &[Step]) -> Option<Arc<[Charge]>> {
    let mut all = Vec::new();
    for step in steps {
        match step {
            Step::Straight { costs, .. } => {
                for Cost { price, .. } in costs {
                    let Price::Fixed(charges) = price else { return None };
                    all.extend_from_slice(charges);
                }
            }
            Step::Control(Control { schedules, trips, .. }) => {
                all.push(Charge::repeat(schedules[0].fixed_cost.as_ref()?, (*trips)?));
            }
            Step::Clock { .. } => return None,
        }
    }
    Some(all.into())
}
