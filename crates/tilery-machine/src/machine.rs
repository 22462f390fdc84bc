//! One device's worth of model state: memories, clocks, and whoever is recording them.

use smallvec::SmallVec;
use tilery_ir::{Origin, Runs, Spec, ValueType};
use tilery_tensor::Result;

use crate::memory::{Accounts, Allocation, Change, Placement, Reuse};
use crate::profile::Recorder;
use crate::time::{Clocks, HostLink};
use crate::{Charge, Held, Operation, Plan, Profile, Resident, StorageRef};

/// Names a recording in progress.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RecordingId(u64);

/// The memory for an eager operation that is about to run. Pass it to `commit` or `cancel`.
#[must_use]
pub struct Reservation(Placement);

/// The modelled chip.
pub struct Machine {
    spec: Spec,
    allow_overflow: bool,
    accounts: Accounts,
    clocks: Clocks,
    recorders: Vec<(RecordingId, Recorder)>,
    recordings_started: u64,
}

impl Machine {
    /// A machine with empty memories, and clocks at 0.
    pub fn new(spec: Spec, allow_overflow: bool) -> Self {
        Self {
            accounts: Accounts::new(&spec),
            clocks: Clocks::new(&spec, HostLink::Timed),
            recorders: Vec::new(),
            recordings_started: 0,
            spec,
            allow_overflow,
        }
    }

    /// The bytes in use on each tile.
    pub fn memory_used(&self) -> &[u64] {
        self.accounts.used()
    }

    /// What is in one tile's memory, by address.
    pub fn residents(&self, tile: usize) -> Vec<Resident> {
        self.accounts.residents(&self.spec, tile)
    }

    /// Each tile's cycles since the machine was made.
    pub fn clocks(&self) -> &[u64] {
        self.clocks.tiles()
    }

    /// Moves the clocks on, and tells every recording.
    pub fn charge(&mut self, charges: &[Charge]) {
        self.clocks.apply(&self.spec, charges);
        self.recorders.iter_mut().for_each(|(_, recorder)| recorder.charge(&self.spec, charges));
    }

    /// Finds memory for an eager operation. Fails, changing nothing, if a tile lacks it.
    pub fn reserve(&mut self, operation: &Operation, operands: &[Held]) -> Result<Reservation> {
        let reservation =
            Reservation(self.accounts.ref_counts.place(operation, operands, Reuse::OnRequest));
        let taken = self.settle();
        if !self.allow_overflow
            && let Some(tile) = self.accounts.overflowing_tile(&self.spec, &taken)
        {
            self.cancel(reservation);
            return Err(self.accounts.shortage(&self.spec, tile, &taken));
        }
        for (_, recorder) in self.recorders.iter_mut().filter(|_| !taken.is_empty()) {
            recorder.reach(self.accounts.used());
        }
        Ok(reservation)
    }

    /// Settles changes that can't have raised a peak.
    fn rest(&mut self) {
        self.settle();
        self.recorders.iter_mut().for_each(|(_, it)| it.memory.rest(self.accounts.used()));
    }

    fn settle(&mut self) -> Vec<Allocation> {
        self.accounts.settle(&self.spec, |change| {
            self.recorders.iter_mut().for_each(|(_, recorder)| recorder.memory.note(change));
        })
    }

    /// Charges for an operation that has run, and returns a claim on each of its results.
    pub fn commit(
        &mut self,
        reservation: Reservation,
        charges: &[Charge],
    ) -> SmallVec<[StorageRef; 1]> {
        let Placement { results, workspace, copies } = reservation.0;
        if !copies.is_empty() {
            self.charge(&copies);
        }
        self.charge(charges);
        workspace.iter().for_each(|storage| self.release(storage));
        results
    }

    /// Frees the memory of an operation that failed.
    pub fn cancel(&mut self, Reservation(placement): Reservation) {
        placement.results.iter().chain(&placement.workspace).for_each(|it| self.release(it));
    }

    /// Gives up an array's claim.
    pub fn release(&mut self, storage: &StorageRef) {
        self.accounts.ref_counts.release(storage);
        self.rest();
    }

    /// Checks that a program fits above the eager arrays, and notes its peak.
    ///
    /// Returns the copies to charge for donated arguments that other arrays share.
    pub fn admit(&mut self, plan: &Plan, arguments: &[Held]) -> Result<Vec<Charge>> {
        let mut below = self.accounts.used().to_vec();
        let copies =
            plan.take_donations(&self.spec, &self.accounts.ref_counts, arguments, &mut below);
        if !self.allow_overflow {
            plan.check_fit(&self.spec, &below, |tile| self.accounts.arrays_on(&self.spec, tile))?;
        }
        if !self.recorders.is_empty() {
            let peak = plan.peak_above(below);
            let donations = plan.donations(&self.accounts.ref_counts, arguments);
            for (_, recorder) in &mut self.recorders {
                recorder.memory.donate(&donations);
                recorder.enter(&self.spec, plan, &peak);
            }
        }
        Ok(copies)
    }

    /// Makes eager arrays of the outputs of a program that has run, and returns their claims.
    pub fn adopt(&mut self, plan: &Plan, arguments: &[Held]) -> Vec<StorageRef> {
        let outputs = plan.claim_outputs(&mut self.accounts.ref_counts, arguments);
        self.rest();
        outputs
    }

    /// A new machine that records, with nothing in memory but a program and its arguments.
    pub fn estimating(spec: &Spec, plan: &Plan) -> (Self, RecordingId) {
        let mut machine = Self::new(spec.clone(), true);
        let recording = machine.start_recording(false);
        let recorder = &mut machine.recorders[0].1;
        for (id, allocation) in plan.borrowed_allocations() {
            recorder.memory.note(&Change::Taken(id, allocation.clone()));
        }
        recorder.enter(spec, plan, &plan.peak_alone(spec));
        (machine, recording)
    }

    /// Starts a profile. Recordings may overlap, and don't affect each other.
    pub fn start_recording(&mut self, with_values: bool) -> RecordingId {
        self.recordings_started += 1;
        let id = RecordingId(self.recordings_started);
        self.recorders.push((id, Recorder::new(&self.spec, &self.accounts, with_values)));
        id
    }

    /// Whether a recording has room for the values of another operation.
    pub fn wants_values(&self) -> bool {
        self.recorders.iter().any(|(_, recorder)| recorder.wants_values())
    }

    /// Shows such recordings an operation that has been charged for.
    ///
    /// `shard` gives the bytes of a shard, of the operands and then the results by position.
    pub fn show<'a>(
        &mut self,
        operation: &Operation,
        picked: Option<&Runs>,
        shard: &dyn Fn(usize, usize) -> &'a [u8],
    ) {
        for (_, recorder) in &mut self.recorders {
            recorder.show(&self.spec, operation, picked, shard);
        }
    }

    /// Shows them a read by the host, which has been charged for.
    pub fn show_read(&mut self, origin: &Origin, ty: &ValueType, data: &[u8]) {
        self.recorders.iter_mut().for_each(|(_, recorder)| recorder.show_read(origin, ty, data));
    }

    /// The profile so far, of a recording that hasn't been stopped.
    pub fn profile(&self, recording: RecordingId) -> Profile {
        let found = self.recorders.iter().find(|(id, _)| *id == recording);
        found.expect("the recording is in progress").1.profile(&self.spec)
    }

    /// Ends a recording.
    pub fn stop_recording(&mut self, recording: RecordingId) {
        self.recorders.retain(|(id, _)| *id != recording);
    }
}
