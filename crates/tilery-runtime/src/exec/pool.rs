//! The threads that do a run's work.
//!
//! Devices with the same thread count share a pool. It is not rayon's global one, whose threads
//! may all be waiting for a device while a vertex waits for them.

use std::cell::Cell;
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};
use tilery_tensor::{Result, ensure, error, wait_for};

use super::CancellationToken;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Idle,
    Driver,
    Worker,
}

thread_local! {
    static ROLE: Cell<Role> = const { Cell::new(Role::Idle) };
}

/// Marks this thread as driving a run.
pub(crate) struct Busy(());

impl Busy {
    /// Fails on a thread that is part of a run already, which only a vertex can be.
    pub fn enter() -> Result<Self> {
        ensure!(ROLE.get() == Role::Idle, Device, "a vertex can't run work on a device";
            "a vertex computes on its own shard: pass it what it needs as operands");
        ROLE.set(Role::Driver);
        Ok(Self(()))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        ROLE.set(Role::Idle);
    }
}

pub(super) fn is_in_pool() -> bool {
    ROLE.get() == Role::Worker
}

/// Runs `work` in the pool of `threads`, while this thread watches for an interrupt.
pub(super) fn install<T: Send>(
    threads: usize,
    cancellation: &CancellationToken,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    if is_in_pool() {
        return work();
    }
    let pool = pool(threads)?;
    // While it waits for us, a thread of another pool would start other jobs of its own, and
    // those might wait for the device that it holds.
    let steals_work = rayon::current_thread_index().is_some();
    if !steals_work && !cancellation.has_interrupt() {
        return pool.install(work);
    }

    let (sender, receiver) = sync_channel(1);
    let report = move || drop(sender.send(work()));
    let wait = || wait_for(&receiver).inspect_err(|_| cancellation.cancel());
    if steals_work {
        std::thread::scope(|scope| {
            let helper = std::thread::Builder::new().spawn_scoped(scope, || pool.install(report));
            helper.map_err(no_threads).and_then(|_| wait())
        })
    } else {
        pool.in_place_scope(|scope| {
            scope.spawn(|_| report());
            wait()
        })
    }
}

fn pool(threads: usize) -> Result<Arc<ThreadPool>> {
    /// By process and size: a forked child has none of its parent's threads.
    static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

    let process = std::process::id();
    // The lock may have been held at a fork, so never wait for it without end.
    let mut pools =
        (0..1000).find_map(|_| POOLS.try_lock().inspect_err(|_| std::thread::yield_now()).ok());
    let mut known = pools.iter().flat_map(|pools| pools.iter());
    if let Some((_, pool)) =
        known.find(|(owner, pool)| *owner == process && pool.current_num_threads() == threads)
    {
        return Ok(pool.clone());
    }
    let builder = ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(8 << 20)
        .thread_name(|index| format!("tilery-{index}"))
        .start_handler(|_| ROLE.set(Role::Worker));
    let pool = Arc::new(builder.build().map_err(no_threads)?);
    pools.iter_mut().for_each(|pools| pools.push((process, pool.clone())));
    Ok(pool)
}

fn no_threads(cause: impl std::error::Error + Send + Sync + 'static) -> tilery_tensor::Error {
    error!(Limit, "the host can't start a thread: {cause}"; "give the device fewer threads")
        .caused_by(cause)
}
