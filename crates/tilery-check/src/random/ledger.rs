//! Follows an eager run: checks each statement's cost, and notes the trips and branches taken.

use std::cell::{OnceCell, RefCell};

use tilery_ir::NodeKind;
use tilery_runtime::{Assumptions, Device, Recording, Value};
use tilery_tensor::{Error, Number, Result, ensure};

use super::traffic;

#[derive(Default)]
pub(super) struct Ledger {
    trips: RefCell<Vec<u64>>,
    branches: RefCell<Vec<bool>>,
    recording: OnceCell<Recording>,
    clocks: RefCell<Vec<u64>>,
    fault: OnceCell<Error>,
}

impl Ledger {
    /// Fails with the first cost that was wrong. Otherwise gives what an estimate needs to know.
    pub fn close(self) -> Result<Assumptions> {
        let assumptions = Assumptions::new().trips(self.trips.take());
        self.fault.into_inner().map_or(Ok(assumptions.branches(self.branches.take())), Err)
    }

    /// Starts a count of trips, unless an estimate can work them out from the counter.
    pub fn enter_loop(&self, counter: &Value) -> Option<usize> {
        let mut trips = self.trips.borrow_mut();
        counter.ty().tiles().map(|_| {
            trips.push(0);
            trips.len() - 1
        })
    }

    pub fn count_trip(&self, entry: usize) {
        self.trips.borrow_mut()[entry] += 1;
    }

    pub fn note_branch(&self, predicate: &Value) -> Result<()> {
        if predicate.ty().tiles().is_some() {
            let taken = predicate.peek()?.number(0) == Some(Number::Bool(true));
            self.branches.borrow_mut().push(taken);
        }
        Ok(())
    }

    /// Runs a node. A wrong cost is kept for [`close`](Self::close), and the program carries on.
    pub fn audit(
        &self,
        device: &Device,
        kind: &NodeKind,
        operands: &[Value],
        apply: impl FnOnce() -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let recording = self.recording.get_or_init(|| device.record());
        let (results, verdict) = match kind {
            NodeKind::Exchange(exchange) => {
                let (results, profile) = device.profile(apply)?;
                let result = results[0].ty();
                let verdict = traffic::check(device.spec(), exchange, operands, result, &profile);
                (results, verdict)
            }
            _ => (apply()?, Ok(())),
        };
        if let Err(error) = verdict.and_then(|()| self.check_clocks(recording)) {
            self.fault.get_or_init(|| error.context(kind));
        }
        Ok(results)
    }

    fn check_clocks(&self, recording: &Recording) -> Result<()> {
        let now = recording.profile().tile_cycles().to_vec();
        let before = self.clocks.replace(now.clone());
        ensure!(
            before.iter().zip(&now).all(|(before, now)| before <= now),
            Check,
            "the clocks went from {before:?} back to {now:?}"
        );
        Ok(())
    }
}
