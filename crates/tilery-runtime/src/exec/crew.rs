//! The threads that do one run's work, and the means to stop them.
//!
//! Devices with the same thread count share a pool. It is not rayon's global one, whose threads
//! may all be waiting for a device while a vertex waits for them.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};
use tilery_tensor::{Interrupt, Result, check_interrupt, ensure, error, wait_for, with_interrupt};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Idle,
    Driver,
    Worker,
}

thread_local! {
    static ROLE: Cell<Role> = const { Cell::new(Role::Idle) };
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

pub(crate) struct Crew<'a> {
    threads: usize,
    interrupt: Option<&'a Interrupt>,
    stopped: AtomicBool,
    halt: Option<Arc<AtomicBool>>,
}

impl<'a> Crew<'a> {
    pub fn new(threads: usize, interrupt: Option<&'a Interrupt>) -> Self {
        let halt = HALT.try_with(|halt| halt.borrow().clone()).unwrap_or_default();
        Self { threads, interrupt, stopped: AtomicBool::new(false), halt }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn is_in_pool(&self) -> bool {
        ROLE.get() == Role::Worker
    }

    /// Fails if the work should stop. It is cheap enough to call for every shard.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if let Some(halt) = &self.halt {
            check_halt(halt)?;
        }
        if !self.is_in_pool() {
            return check_interrupt();
        }
        ensure!(!self.stopped.load(Ordering::Relaxed), Interrupted, "the run was interrupted");
        Ok(())
    }

    /// Runs `work` in the pool, while this thread watches for an interrupt.
    pub fn in_pool<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if self.is_in_pool() {
            return work();
        }
        let pool = pool(self.threads)?;
        // While it waits for us, a thread of another pool would start other jobs of its own, and
        // those might wait for the device that it holds.
        let steals_work = rayon::current_thread_index().is_some();
        if !steals_work && self.interrupt.is_none() {
            return pool.install(work);
        }

        let (sender, receiver) = sync_channel(1);
        let report = move || drop(sender.send(work()));
        if steals_work {
            std::thread::scope(|scope| {
                let helper =
                    std::thread::Builder::new().spawn_scoped(scope, || pool.install(report));
                helper.map_err(no_threads).and_then(|_| self.wait(&receiver))
            })
        } else {
            pool.in_place_scope(|scope| {
                scope.spawn(|_| report());
                self.wait(&receiver)
            })
        }
    }

    fn wait<T>(&self, outcome: &Receiver<Result<T>>) -> Result<T> {
        wait_for(outcome).inspect_err(|_| self.stopped.store(true, Ordering::Relaxed))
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
