//! Picks one error from a fusion group, the same one at any thread count: that of the first stage
//! to fail, on the lowest tile where it does.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tilery_ir::Position;
use tilery_tensor::{Error, Result};

type First = Option<((usize, Position), Error)>;

#[derive(Default)]
pub(crate) struct Failures {
    any: AtomicBool,
    first: Mutex<First>,
}

/// One stage's access to the failures.
#[derive(Clone, Copy)]
pub(crate) struct ErrorSlot<'a> {
    failures: &'a Failures,
    stage: usize,
}

impl Failures {
    pub fn of_stage(&self, stage: usize) -> ErrorSlot<'_> {
        ErrorSlot { failures: self, stage }
    }

    pub fn into_result(self) -> Result<()> {
        self.lock().take().map_or(Ok(()), |(_, error)| Err(error))
    }

    fn lock(&self) -> MutexGuard<'_, First> {
        self.first.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ErrorSlot<'_> {
    /// Whether a failure comes before this shard, whose work is then pointless, or has no input.
    #[inline]
    pub fn is_moot(self, position: Position) -> bool {
        self.failures.any.load(Ordering::Relaxed)
            && self
                .failures
                .lock()
                .as_ref()
                .is_some_and(|(first, _)| *first < (self.stage, position))
    }

    pub fn fail(self, position: Position, error: Error) {
        let mut first = self.failures.lock();
        if first.as_ref().is_none_or(|(first, _)| (self.stage, position) < *first) {
            *first = Some(((self.stage, position), error));
        }
        self.failures.any.store(true, Ordering::Relaxed);
    }
}
