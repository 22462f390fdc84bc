//! Threads for parallel work that belongs to no device.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tilery_tensor::{
    Interrupt, Interrupts, Result, ensure, error, stoppable, wait_for, with_interrupt,
};

use crate::boundary::{detached, raise};

/// Runs `work` without the GIL, in a pool of this process.
///
/// Ctrl-C abandons it at its next stop point.
///
/// Rayon's global pool won't do: a forked child would wait for threads that it doesn't have.
pub fn in_pool<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let pool = pool(py).map_err(raise)?;
    let stopped = Arc::new(AtomicBool::new(false));
    let flag = stopped.clone();
    let interrupt: Interrupt = Arc::new(move || {
        ensure!(!flag.load(Ordering::Relaxed), Interrupted, "the work was interrupted");
        Ok(())
    });
    // A thread that waits within one call may take up another, which must not heed the first's
    // flag.
    let work =
        || Interrupts::default().apply(|| with_interrupt(Some(&interrupt), || stoppable(work)));
    detached(py, || {
        let (sender, outcome) = mpsc::sync_channel(1);
        pool.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work())));
            wait_for(&outcome).inspect_err(|_| stopped.store(true, Ordering::Relaxed))
        })
    })
}

/// The GIL keeps any thread from forking while the lock is held.
fn pool(_gil: Python<'_>) -> Result<Arc<ThreadPool>> {
    /// A parent's pool stays in the list, because dropping it would signal its threads.
    static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    if pools.last().is_none_or(|(owner, _)| *owner != process) {
        let pool = ThreadPoolBuilder::new().build().map_err(|cause| {
            error!(Limit, "the host can't start a thread: {cause}";
                "ask for fewer with RAYON_NUM_THREADS")
        })?;
        pools.push((process, Arc::new(pool)));
    }
    Ok(pools[pools.len() - 1].1.clone())
}
