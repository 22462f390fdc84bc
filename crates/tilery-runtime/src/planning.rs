//! From a traced graph with global ops to the best program that fits.

use tilery_ir::global::Allowance;
use tilery_passes::Pass;
use tilery_planner::{Planned, Planner, Planning};
use tilery_tensor::{ErrorKind, Result};

use crate::{Assumptions, Call, ClosedGraph, Compiled};

/// What a compiler may do with a function.
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// How freely to plan.
    pub planning: Planning,
    /// Whether host constants are loaded onto the tiles with the program, however it is planned.
    pub loads_weights: bool,
}

impl From<Planning> for Options {
    fn from(planning: Planning) -> Self {
        Self { planning, loads_weights: false }
    }
}

impl Call<'_> {
    pub(crate) fn plan(&self, traced: &ClosedGraph, options: Options) -> Result<Compiled> {
        if self.device.is_host() || !self.can_plan() {
            return self.finished(traced, Planned { graph: None, allowance: Allowance::default() });
        }
        let mut planner = Planner::new(self.device.spec(), self, &traced.graph);
        let by_op =
            self.first_that_fits(traced, planner.plans(Planning::Op, options.loads_weights));
        if options.planning == Planning::Op
            || by_op.as_ref().is_err_and(|it| it.kind() != ErrorKind::TileMemory)
        {
            return by_op;
        }
        // The search goes by sums of prices, so the whole model has the last word.
        let cost = |program: &Compiled| match program.estimate(&Assumptions::new()) {
            Ok(profile) => Ok(Some((profile.excess_bytes(), profile.cycles()))),
            Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
            Err(_) => Ok(None),
        };
        match (by_op, self.first_that_fits(traced, planner.plans(Planning::Program, true))) {
            (Ok(by_op), Ok(whole)) => Ok(if cost(&by_op)? < cost(&whole)? { by_op } else { whole }),
            (by_op, Err(error)) if error.kind() == ErrorKind::TileMemory => by_op,
            (_, whole) => whole,
        }
    }

    /// If none fits, the error is that of the last, which had the most chips.
    fn first_that_fits(
        &self,
        traced: &ClosedGraph,
        mut plans: impl Iterator<Item = Result<Planned>>,
    ) -> Result<Compiled> {
        let mut next = || Some(plans.next()?.and_then(|planned| self.finished(traced, planned)));
        let mut outcome = next().expect("there is always a plan to try");
        while outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::TileMemory)
            && let Some(frugal) = next()
        {
            outcome = frugal;
        }
        outcome
    }

    /// Runs the passes, or only the frugal ones if the program is too large otherwise.
    fn finished(
        &self,
        traced: &ClosedGraph,
        Planned { graph, allowance }: Planned,
    ) -> Result<Compiled> {
        let (spec, global) = (self.device.spec(), graph.as_ref().unwrap_or(&traced.graph));
        if cfg!(debug_assertions) {
            global.verify(spec)?;
        }
        let lowered_by = |passes: &[Pass]| {
            let mut graph = tilery_passes::run(passes, spec, global)?;
            tilery_passes::preload(&mut graph, allowance);
            let results = global.outputs.iter().map(|&output| global[output].clone()).collect();
            let ClosedGraph { origin, arguments, donated, captures, .. } = traced;
            Compiled::new(
                self.device,
                ClosedGraph {
                    origin: origin.clone(),
                    graph,
                    traced: Some(global.clone()),
                    arguments: arguments.clone(),
                    results,
                    donated: donated.clone(),
                    captures: captures.clone(),
                },
            )
        };
        // A check of every op's result needs each of them stored.
        let fuses = !self.device.checks().finite;
        let passes: Vec<_> =
            Pass::ALL.iter().copied().filter(|&it| fuses || it != Pass::Fuse).collect();
        match lowered_by(&passes) {
            Err(error) if error.kind() == ErrorKind::TileMemory => lowered_by(Pass::FRUGAL),
            outcome => outcome,
        }
    }
}
