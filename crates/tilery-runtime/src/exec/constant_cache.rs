//! An exchange of a program's constants, such as a model's weights.
//!
//! The tiles are charged for it on every run, but the host needs to work it out only once.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use tilery_tensor::Result;

use super::action::{Action, Key, Slots};
use super::{Runtime, Shards};

/// The most bytes that all the programs of a process keep in this way.
pub(super) const CACHE_BOUND: usize = 128 << 20;

static ROOM: AtomicUsize = AtomicUsize::new(CACHE_BOUND);

pub(crate) struct ConstantCache {
    action: Action,
    result: Key,
    kept: OnceLock<Kept>,
}

/// It gives its room back when it is dropped.
struct Kept(Shards);

impl ConstantCache {
    pub(super) fn of(action: Action, result: Key) -> Action {
        Action::ConstantCache(Box::new(Self { action, result, kept: OnceLock::new() }))
    }

    pub(super) fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        if let Some(Kept(shards)) = self.kept.get() {
            slots.set(self.result, shards.clone());
            return Ok(());
        }
        self.action.run(runtime, slots)?;
        let shards = slots.get(self.result);
        let take = |room: usize| room.checked_sub(shards.host_bytes());
        if ROOM.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok() {
            let _ = self.kept.set(Kept(shards.clone()));
        }
        Ok(())
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        ROOM.fetch_add(self.0.host_bytes(), Ordering::Relaxed);
    }
}
