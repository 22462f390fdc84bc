//! Jobs, and the thread that does them.
//!
//! A job's state belongs to its handles and to the queue. The runner keeps no table of jobs, so one
//! that nobody waits for is gone when it ends.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use tilery_runtime::{halt_on, on_behalf_of};
use tilery_tensor::{Result, SourceLine, Tensor, TensorType, error};

use super::lock;
use super::service::Service;

/// How often a wait looks for an interrupt.
pub(super) const POLL: Duration = Duration::from_millis(25);

/// Takes a job's results or its failure, on the runner's thread, and gives its outcome.
pub type Delivery = Box<dyn FnOnce(Result<Vec<Tensor>>) -> Result<()> + Send>;

pub(super) struct Request {
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<TensorType>,
    pub rows: Option<usize>,
    pub deliver: Delivery,
    pub line: SourceLine,
}

/// A job that a [`Runner`](super::Runner) was given. Clones are handles on the same job.
#[derive(Clone)]
pub struct Job(Arc<State>);

struct State {
    id: u64,
    /// Weak, since the worker's queue holds jobs.
    worker: Weak<Worker>,
    /// Whoever takes this, to do it or to cancel it, ends the job.
    work: Mutex<Option<Request>>,
    /// How many of the runner's jobs ended earlier, and how this one did.
    outcome: OnceLock<(u64, Result<()>)>,
}

impl Job {
    pub(super) fn new(worker: &Arc<Worker>, work: Request) -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        let (id, work) = (ISSUED.fetch_add(1, Ordering::Relaxed), Mutex::new(Some(work)));
        Self(Arc::new(State { id, worker: Arc::downgrade(worker), work, outcome: OnceLock::new() }))
    }

    /// A number that no other job in this process has.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// Whether it has finished, failed or been cancelled.
    pub fn is_done(&self) -> bool {
        self.outcome().is_some()
    }

    pub(super) fn outcome(&self) -> Option<&(u64, Result<()>)> {
        self.0.outcome.get()
    }

    pub(super) fn belongs_to(&self, worker: &Arc<Worker>) -> bool {
        self.0.worker.as_ptr() == Arc::as_ptr(worker)
    }

    /// Says whether it was still queued.
    pub(super) fn cancel(&self) -> bool {
        let was_queued = self.take().is_some();
        if was_queued {
            self.end(Err(error!(Interrupted, "job {} was cancelled", self.id())));
        }
        was_queued
    }

    fn take(&self) -> Option<Request> {
        lock(&self.0.work).take()
    }

    fn end(&self, outcome: Result<()>) {
        let Some(worker) = self.0.worker.upgrade() else { return };
        let mut ended = lock(&worker.ended);
        self.0.outcome.get_or_init(|| (*ended, outcome));
        *ended += 1;
        worker.changed.notify_all();
    }
}

impl PartialEq for Job {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Job {}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Job({})", self.id())
    }
}

/// A runner's thread, as other threads see it. It may outlive the runner by part of a job.
pub struct Worker {
    process: u32,
    pub(super) queue: Sender<Option<Job>>,
    closed: Arc<AtomicBool>,
    finished: AtomicBool,
    /// The number of jobs that have ended.
    ended: Mutex<u64>,
    changed: Condvar,
}

impl Worker {
    pub(super) fn new(queue: Sender<Option<Job>>) -> Self {
        let (closed, finished, ended, changed) = Default::default();
        Self { process: std::process::id(), queue, closed, finished, ended, changed }
    }

    /// Does the jobs in order. `None` only wakes the thread.
    pub(super) fn serve(&self, service: Arc<Service>, queue: Receiver<Option<Job>>) {
        halt_on(self.closed.clone(), || self.do_jobs(service, queue));
    }

    fn do_jobs(&self, service: Arc<Service>, queue: Receiver<Option<Job>>) {
        for job in queue.iter().map_while(|job| job) {
            if self.is_closed() {
                job.cancel();
                break;
            }
            let Some(Request { inputs, outputs, rows, deliver, line }) = job.take() else {
                continue;
            };
            let run = || on_behalf_of("run", line, || service.run(inputs, &outputs, rows));
            let outcome = catch_unwind(AssertUnwindSafe(|| deliver(run())));
            job.end(outcome.unwrap_or_else(|_| {
                Err(error!(Vertex, "Tilery itself failed"; "please report this, with the text printed above"))
            }));
            if self.is_closed() {
                break;
            }
        }
        queue.try_iter().flatten().for_each(|job| _ = job.cancel());
        drop((service, queue));
        let _ended = lock(&self.ended);
        self.finished.store(true, Ordering::SeqCst);
        self.changed.notify_all();
    }

    /// Stops the running job at its next step. No other starts.
    pub fn close(&self) {
        if self.is_in_this_process() {
            self.closed.store(true, Ordering::SeqCst);
            // If the queue is full, the thread is awake already.
            drop(self.queue.try_send(None));
        }
    }

    /// Waits, for at most `timeout`, until the thread is finished. Fails if `poll` does.
    pub fn join(&self, timeout: Option<Duration>, poll: impl Fn() -> Result<()>) -> Result<()> {
        if !self.is_finished() {
            self.wait_for(timeout, poll, || self.is_finished().then_some(()))?;
        }
        Ok(())
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::SeqCst)
    }

    /// A forked child has the runner, but not its thread.
    pub(super) fn is_in_this_process(&self) -> bool {
        self.process == std::process::id()
    }

    /// Whether the thread will run no more code of the user's.
    pub fn is_finished(&self) -> bool {
        !self.is_in_this_process() || self.finished.load(Ordering::SeqCst)
    }

    /// Waits until `ready` gives something or the time is up. Fails if `poll` does.
    pub(super) fn wait_for<T>(
        &self,
        timeout: Option<Duration>,
        poll: impl Fn() -> Result<()>,
        ready: impl Fn() -> Option<T>,
    ) -> Result<Option<T>> {
        let start = Instant::now();
        loop {
            let ended = lock(&self.ended);
            let (found, left) = (ready(), timeout.map(|it| it.saturating_sub(start.elapsed())));
            if found.is_some() || left == Some(Duration::ZERO) {
                return Ok(found);
            }
            drop(self.changed.wait_timeout(ended, left.map_or(POLL, |left| left.min(POLL))));
            poll()?;
        }
    }
}
