//! The mechanism: how the host really computes the values.
//!
//! It shares buffers, fuses ops and works in cache-sized chunks as it likes, but it never changes
//! a value, and it knows nothing of the model's memory.

mod action;
mod allowance;
mod cancellation;
mod check;
mod constant_cache;
mod executable;
mod fusion_group;
mod fusion_pass;
mod generators;
mod interpreter;
mod lookup;
mod overlay;
mod padding;
mod pairs;
mod partial_results;
mod pool;
mod reindex;
mod shards;
mod stage;
mod stepper;

pub(crate) use action::{Action, Item, Slots};
pub(crate) use cancellation::CancellationToken;
pub use cancellation::halt_on;
pub(crate) use check::Checks;
pub(crate) use executable::Executable;
pub(crate) use generators::Generators;
pub use interpreter::Assumptions;
pub(crate) use interpreter::{Interpreter, clock_readings};
pub(crate) use overlay::Overlay;
pub(crate) use pool::Busy;
pub(crate) use shards::Shards;
use tilery_tensor::Result;

/// What running work can use of its device.
pub(crate) struct Runtime<'a> {
    pub threads: usize,
    pub cancellation: &'a CancellationToken,
    pub generators: &'a Generators,
}

impl Runtime<'_> {
    /// Runs `work` in the device's thread pool.
    pub fn in_pool<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        pool::install(self.threads, self.cancellation, work)
    }
}
