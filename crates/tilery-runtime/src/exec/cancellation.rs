//! The means to stop a run, on whichever threads it works.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tilery_tensor::{Interrupt, Result, check_interrupt, ensure, with_interrupt};

use super::pool::is_in_pool;

thread_local! {
    static HALT: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

/// Runs a thread's whole `work`, in which every run fails once `flag` is set.
pub fn halt_on<T>(flag: Arc<AtomicBool>, work: impl FnOnce() -> T) -> T {
    HALT.set(Some(flag.clone()));
    let interrupt: Interrupt = Arc::new(move || check_halt(&flag));
    with_interrupt(Some(&interrupt), work)
}

fn check_halt(flag: &AtomicBool) -> Result<()> {
    ensure!(!flag.load(Ordering::Relaxed), Interrupted, "the runner was closed");
    Ok(())
}

/// Only the driving thread can ask its interrupts. It passes their answer on to the pool by this.
pub(crate) struct CancellationToken {
    has_interrupt: bool,
    is_cancelled: AtomicBool,
    halt: Option<Arc<AtomicBool>>,
}

impl CancellationToken {
    pub fn new(has_interrupt: bool) -> Self {
        let halt = HALT.try_with(|halt| halt.borrow().clone()).unwrap_or_default();
        Self { has_interrupt, is_cancelled: AtomicBool::new(false), halt }
    }

    pub(super) fn has_interrupt(&self) -> bool {
        self.has_interrupt
    }

    pub(super) fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Fails if the work should stop. It is cheap enough to call for every shard.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if let Some(halt) = &self.halt {
            check_halt(halt)?;
        }
        if !is_in_pool() {
            return check_interrupt();
        }
        ensure!(!self.is_cancelled.load(Ordering::Relaxed), Interrupted, "the run was interrupted");
        Ok(())
    }
}
