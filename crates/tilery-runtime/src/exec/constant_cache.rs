//! An exchange of a program's constants, such as a model's weights.
//!
//! The tiles are charged for it on every run, but the host needs to work it out only once.

use std::sync::OnceLock;

use tilery_tensor::Result;

use super::action::{Action, Key, Slots};
use super::allowance::{Allowance, Grant};
use super::{Runtime, Shards};

/// The most bytes that all the programs of a process keep in this way.
pub(super) const CACHE_BOUND: usize = 128 << 20;

static ALLOWANCE: Allowance = Allowance::new(CACHE_BOUND);

pub(crate) struct ConstantCache {
    action: Action,
    result: Key,
    kept: OnceLock<(Shards, Grant)>,
}

impl ConstantCache {
    pub(super) fn of(action: Action, result: Key) -> Action {
        Action::ConstantCache(Box::new(Self { action, result, kept: OnceLock::new() }))
    }

    pub(super) fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        if let Some((shards, _)) = self.kept.get() {
            slots.set(self.result, shards.clone());
            return Ok(());
        }
        self.action.run(runtime, slots)?;
        let shards = slots.get(self.result);
        if let Some(grant) = ALLOWANCE.take(shards.host_bytes()) {
            let _ = self.kept.set((shards.clone(), grant));
        }
        Ok(())
    }
}
