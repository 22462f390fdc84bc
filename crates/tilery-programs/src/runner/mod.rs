//! The asynchronous runner: a bounded queue of jobs in front of one program.

mod job;
mod service;
mod tensors;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::ThreadId;
use std::time::Duration;

use crossbeam_channel::SendTimeoutError;
pub use job::{Delivery, Job, Worker};
use job::{POLL, Request};
use service::Service;
pub use tensors::{TensorBuffer, TensorInfo};
use tilery_runtime::{Arrays, Device, Program, on_behalf_of};
use tilery_tensor::{Error, IntoTensor, Result, SourceLine, Tensor, TensorType, ensure, error};

use crate::Portable;

const MAX_QUEUE_DEPTH: usize = 1 << 20;

/// Nothing here is left half changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The options of a [`Runner`], from [`Runner::builder`].
#[derive(Clone)]
#[must_use]
pub struct RunnerBuilder {
    program: Portable,
    device: Option<Device>,
    queue_depth: usize,
    fix_points: Vec<(String, i32)>,
    batched: Vec<String>,
}

impl RunnerBuilder {
    #[doc(hidden)]
    pub fn of(program: Portable) -> Self {
        Self { program, device: None, queue_depth: 16, fix_points: Vec::new(), batched: Vec::new() }
    }

    /// Runs on this device or mirror, rather than on the program's own.
    pub fn device(self, device: &Device) -> Self {
        Self { device: Some(device.clone()), ..self }
    }

    /// Sets how many jobs may wait behind the running one. The default is 16.
    pub fn queue_depth(self, queue_depth: usize) -> Self {
        Self { queue_depth, ..self }
    }

    /// Says that an element `q` of this `i8` or `i16` tensor means `q * 2^-position`.
    pub fn fix_point(mut self, name: impl Into<String>, position: i32) -> Self {
        self.fix_points.push((name.into(), position));
        self
    }

    /// Names the tensors whose rows are independent, for dynamic jobs.
    pub fn batched(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.batched.extend(names.into_iter().map(Into::into));
        self
    }

    /// Starts the runner's thread.
    ///
    /// Fails if a name is unknown or doesn't suit its option, if the batched tensors differ in
    /// their rows, or unless the queue's depth is 1 to 2^20.
    pub fn build(self) -> Result<Runner> {
        let Self { program, device, queue_depth, fix_points, batched } = self;
        ensure!((1..=MAX_QUEUE_DEPTH).contains(&queue_depth), Limit,
            "a queue holds 1 to {MAX_QUEUE_DEPTH} jobs, not {queue_depth}"; "choose such a depth");
        let program = program.on(device.as_ref().unwrap_or(program.device()))?;
        let service = Arc::new(Service::new(program, &fix_points, &batched)?);
        let (queue, jobs) = crossbeam_channel::bounded(queue_depth);
        let worker = Arc::new(Worker::new(queue));
        let (theirs, served) = (worker.clone(), service.clone());
        let thread = std::thread::Builder::new().name("tilery-runner".into()).stack_size(8 << 20);
        let thread = thread.spawn(move || theirs.serve(served, jobs)).map_err(
            |cause| error!(Limit, "the host can't start a thread: {cause}"; "close other runners"),
        )?;
        Ok(Runner { service, worker, thread: thread.thread().id() })
    }
}

/// Feeds a program with jobs, which run in order on a thread of its own. Many threads can share it.
///
/// Dropping it cancels the queued jobs and stops the running one, without waiting.
pub struct Runner {
    service: Arc<Service>,
    worker: Arc<Worker>,
    thread: ThreadId,
}

impl Runner {
    /// A runner with the default options. Fails as [`RunnerBuilder::build`] does.
    pub fn new<R: Arrays>(program: &Program<R>) -> Result<Self> {
        Self::builder(program).build()
    }

    /// Starts a runner with other options.
    pub fn builder<R: Arrays>(program: &Program<R>) -> RunnerBuilder {
        RunnerBuilder::of(Portable::of(program))
    }

    /// What a job takes, in order.
    pub fn get_input_tensors(&self) -> &[TensorInfo] {
        &self.service.inputs
    }

    /// What a job gives, in order.
    pub fn get_output_tensors(&self) -> &[TensorInfo] {
        &self.service.outputs
    }

    /// Fresh zeroed buffers for the inputs. Fails if the host can't hold them.
    pub fn get_inputs(&self) -> Result<Vec<TensorBuffer>> {
        self.get_input_tensors().iter().map(TensorBuffer::new).collect()
    }

    /// Fresh zeroed buffers for the outputs. Fails if the host can't hold them.
    pub fn get_outputs(&self) -> Result<Vec<TensorBuffer>> {
        self.get_output_tensors().iter().map(TensorBuffer::new).collect()
    }

    /// Queues a job, and returns at once unless the queue is full.
    ///
    /// The inputs are buffers or any host data, and may be changed as soon as this returns. Fails
    /// if the inputs or outputs don't suit the program in number, dtype or shape.
    #[track_caller]
    pub fn execute_async(
        &self,
        inputs: impl IntoIterator<Item: IntoTensor>,
        outputs: &[TensorBuffer],
    ) -> Result<Job> {
        self.execute(inputs, outputs, false)
    }

    /// Like [`execute_async`](Self::execute_async), with any number of rows in the batched tensors.
    ///
    /// Also fails if an output isn't batched, or if the batched tensors differ in their rows.
    #[track_caller]
    pub fn execute_async_dynamic(
        &self,
        inputs: impl IntoIterator<Item: IntoTensor>,
        outputs: &[TensorBuffer],
    ) -> Result<Job> {
        self.execute(inputs, outputs, true)
    }

    #[track_caller]
    fn execute(
        &self,
        inputs: impl IntoIterator<Item: IntoTensor>,
        outputs: &[TensorBuffer],
        dynamic: bool,
    ) -> Result<Job> {
        let inputs = inputs.into_iter().map(IntoTensor::into_tensor).collect::<Result<_>>()?;
        let types = outputs.iter().map(|buffer| buffer.get_tensor().ty.clone()).collect();
        let buffers = outputs.to_vec();
        let deliver = move |results: Result<Vec<Tensor>>| {
            buffers.iter().zip(results?).try_for_each(|(buffer, data)| buffer.write(data))
        };
        self.submit(inputs, types, dynamic, Box::new(deliver), SourceLine::caller())
    }

    /// Queues a job whose results, of the types `outputs`, go to `deliver`.
    #[doc(hidden)]
    pub fn submit(
        &self,
        inputs: Vec<Tensor>,
        outputs: Vec<TensorType>,
        dynamic: bool,
        deliver: Delivery,
        line: SourceLine,
    ) -> Result<Job> {
        on_behalf_of("execute_async", line.clone(), || {
            self.check_caller()?;
            let rows = self.service.check(&inputs, &outputs, dynamic)?;
            let job = Job::new(&self.worker, Request { inputs, outputs, rows, deliver, line });
            while !self.worker.is_closed() {
                match self.worker.queue.send_timeout(Some(job.clone()), POLL) {
                    Err(SendTimeoutError::Timeout(_)) => self.poll()?,
                    // A job that joins the queue as it closes might never be looked at.
                    _ if self.worker.is_closed() && job.cancel() => break,
                    _ => return Ok(job),
                }
            }
            Err(error!(Argument, "the runner is closed"; "make a new one"))
        })
    }

    /// Waits for a job, whose results are then in its outputs. `None` waits without end.
    ///
    /// Fails with the job's own error, the same each time; with
    /// [`Timeout`](tilery_tensor::ErrorKind::Timeout), after which it can be waited for again; or if
    /// the job is another runner's.
    pub fn wait(&self, job: &Job, timeout: impl Into<Option<Duration>>) -> Result<()> {
        self.wait_any(std::slice::from_ref(job), timeout)?;
        job.outcome().map_or(Ok(()), |(_, outcome)| outcome.clone())
    }

    /// Waits until one of `jobs` has ended, and gives the position of the one that ended first.
    ///
    /// [`wait`](Self::wait) then gives its outcome. Fails if the time runs out, if there are no
    /// jobs, or if one is another runner's.
    pub fn wait_any(&self, jobs: &[Job], timeout: impl Into<Option<Duration>>) -> Result<usize> {
        self.check_caller()?;
        ensure!(!jobs.is_empty(), Argument, "there is no job to wait for"; "give at least one");
        jobs.iter().try_for_each(|job| self.check_known(job))?;
        let first = || {
            let ended = jobs.iter().zip(0..).filter_map(|(job, at)| Some((job.outcome()?.0, at)));
            ended.min().map(|(_, position)| position)
        };
        let timeout = timeout.into();
        self.worker
            .wait_for(timeout, || self.poll(), first)?
            .ok_or_else(|| timed_out(jobs, timeout))
    }

    /// Cancels a job that is still queued, and says whether it was. Waiting for it then fails with
    /// [`Interrupted`](tilery_tensor::ErrorKind::Interrupted).
    ///
    /// Fails if the job is another runner's.
    pub fn cancel(&self, job: &Job) -> Result<bool> {
        self.check_process()?;
        self.check_known(job).map(|()| job.cancel())
    }

    /// Cancels the queued jobs, stops the running one, and waits for the runner's thread.
    ///
    /// No more jobs are accepted. Fails in a vertex of its own, or if the device is interrupted.
    pub fn close(&self) -> Result<()> {
        self.check_caller()?;
        self.worker.close();
        self.worker.join(None, || self.poll())
    }

    #[doc(hidden)]
    pub fn worker(&self) -> &Arc<Worker> {
        &self.worker
    }

    fn poll(&self) -> Result<()> {
        self.service.program.device().poll()
    }

    fn check_known(&self, job: &Job) -> Result<()> {
        ensure!(job.belongs_to(&self.worker), Argument, "job {} is unknown to this runner", job.id();
            "use the runner that the job was given to");
        Ok(())
    }

    fn check_process(&self) -> Result<()> {
        ensure!(self.worker.is_in_this_process(), Device,
            "the runner was made before this process was forked"; "make a new one in the child");
        Ok(())
    }

    fn check_caller(&self) -> Result<()> {
        ensure!(std::thread::current().id() != self.thread, Device,
            "a vertex can't use the runner that is running it"; "it would wait for itself");
        self.check_process()
    }
}

fn timed_out(jobs: &[Job], timeout: Option<Duration>) -> Error {
    let subject = match jobs {
        [job] => format!("job {} has not", job.id()),
        _ => format!("none of {} jobs has", jobs.len()),
    };
    error!(Timeout, "{subject} ended after {:?}", timeout.unwrap_or_default(); "wait again")
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.worker.close();
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [inputs, outputs] = [self.get_input_tensors(), self.get_output_tensors()]
            .map(|side| side.iter().map(TensorInfo::to_string).collect::<Vec<_>>().join("; "));
        write!(f, "Runner(({inputs}) -> ({outputs}))")
    }
}
