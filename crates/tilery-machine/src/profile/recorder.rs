//! A profile in the making. Its size depends on the tiles and the call sites, not on the steps.

use std::collections::HashMap;
use std::sync::Arc;

use tilery_ir::{Origin, Spec};

use super::{OpCost, Profile};
use crate::time::{Charge, Clocks, HostLink, Work};

pub(crate) struct Recorder {
    clocks: Clocks,
    device_clocks: Clocks,
    supersteps: u64,
    peak_bytes: Vec<u64>,
    ops: Vec<OpCost>,
    rows: HashMap<Arc<Origin>, usize>,
}

impl Recorder {
    pub fn new(spec: &Spec, used: &[u64]) -> Self {
        Self {
            clocks: Clocks::new(spec, HostLink::Timed),
            device_clocks: Clocks::new(spec, HostLink::Free),
            supersteps: 0,
            peak_bytes: used.to_vec(),
            ops: Vec::new(),
            rows: HashMap::new(),
        }
    }

    pub fn charge(&mut self, spec: &Spec, charges: &[Charge]) {
        self.clocks.apply(spec, charges);
        self.device_clocks.apply(spec, charges);
        self.count(spec, charges, 1);
    }

    /// Notes the bytes in use on the tiles from `first` on.
    pub fn reach(&mut self, first: usize, used: &[u64]) {
        for (peak, &used) in self.peak_bytes[first..].iter_mut().zip(used) {
            *peak = used.max(*peak);
        }
    }

    pub fn profile(&self, spec: &Spec) -> Profile {
        Profile {
            spec: spec.clone(),
            tile_cycles: self.clocks.tiles().to_vec(),
            device_cycles: self.device_clocks.latest(),
            supersteps: self.supersteps,
            peak_bytes: self.peak_bytes.clone(),
            ops: self.ops.clone(),
            assumptions: Vec::new(),
        }
    }

    fn count(&mut self, spec: &Spec, charges: &[Charge], times: u64) {
        for charge in charges {
            match &charge.0 {
                Work::Repeat { trips: 0, .. } => {}
                Work::Repeat { body, trips } => {
                    self.count(spec, body, times.saturating_mul(*trips))
                }
                Work::Superstep(_) => self.supersteps = self.supersteps.saturating_add(times),
                Work::Compute { .. } | Work::Copy { .. } => {
                    self.supersteps = self.supersteps.max(1)
                }
            }
            for call in charge.calls(spec) {
                let row = *self.rows.entry(call.origin.clone()).or_insert_with(|| {
                    self.ops.push(OpCost { calls: 0, ..OpCost::once(&call.origin) });
                    self.ops.len() - 1
                });
                self.ops[row].add(&call, times);
            }
        }
    }
}
