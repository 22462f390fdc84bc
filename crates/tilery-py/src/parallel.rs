//! Threads for parallel work that belongs to no device.

use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tilery_tensor::{Result, error};

use crate::boundary::{detached, raise};

/// Runs `work` without the GIL, in a pool of this process.
///
/// Rayon's global pool won't do: a forked child would wait for threads that it doesn't have.
pub fn in_pool<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let pool = pool(py).map_err(raise)?;
    detached(py, || pool.install(work))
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
