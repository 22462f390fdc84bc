//! The asynchronous runner.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tilery_programs::{RunnerBuilder, TensorInfo, Worker};
use tilery_tensor::Result;

use crate::boundary::{callback, detached, library_call, raise, user_line};
use crate::device::Device;
use crate::portable::Portable;
use crate::tensor::{Tensor, tensor_type};

/// The threads that may still call Python, including those of runners that were dropped.
static WORKERS: Mutex<Vec<Arc<Worker>>> = Mutex::new(Vec::new());

/// Closes every runner and waits for its thread, which must not outlive the interpreter.
#[pyfunction]
pub fn close_runners(py: Python<'_>) {
    // Only a vertex that never returns takes longer, and it must not keep Python from leaving.
    let deadline = Instant::now() + Duration::from_secs(5);
    let workers = std::mem::take(&mut *WORKERS.lock().unwrap_or_else(PoisonError::into_inner));
    workers.iter().for_each(|worker| worker.close());
    py.detach(|| {
        for worker in workers {
            drop(worker.join(Some(deadline.saturating_duration_since(Instant::now())), || Ok(())));
        }
    });
}

#[pyclass(frozen, module = "tilery._native")]
pub struct Job(tilery_programs::Job);

#[pymethods]
impl Job {
    #[getter]
    fn id(&self) -> u64 {
        self.0.id()
    }

    #[getter]
    fn is_done(&self) -> bool {
        self.0.is_done()
    }
}

#[pyclass(frozen, module = "tilery._native")]
pub struct Runner(tilery_programs::Runner);

/// The name, shape, dtype, fixed-point position and whether it is batched.
type Info<'a> = (&'a str, &'a [usize], &'static str, Option<i32>, bool);

fn info(it: &TensorInfo) -> Info<'_> {
    (&it.name, it.shape(), it.dtype().numpy_name(), it.fix_point, it.batched)
}

/// A time too long to hold is no limit.
fn limit(seconds: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds?).ok()
}

#[pymethods]
impl Runner {
    #[new]
    fn new(
        py: Python<'_>,
        program: &Portable,
        device: &Device,
        queue_depth: usize,
        fix_points: Vec<(String, i64)>,
        batched: Vec<String>,
    ) -> PyResult<Self> {
        let mut builder = RunnerBuilder::of(program.0.clone()).device(&device.0);
        for (name, position) in fix_points {
            builder =
                builder.fix_point(name, position.clamp(i32::MIN.into(), i32::MAX.into()) as i32);
        }
        let builder = builder.queue_depth(queue_depth).batched(batched);
        let runner = library_call(py, "Runner", || builder.build())?;
        let mut workers = WORKERS.lock().unwrap_or_else(PoisonError::into_inner);
        workers.retain(|worker| !worker.is_finished());
        workers.push(runner.worker().clone());
        Ok(Self(runner))
    }

    #[getter]
    fn inputs(&self) -> Vec<Info<'_>> {
        self.0.get_input_tensors().iter().map(info).collect()
    }

    #[getter]
    fn outputs(&self) -> Vec<Info<'_>> {
        self.0.get_output_tensors().iter().map(info).collect()
    }

    /// `delivery` gets a call of `fill` or of `fail`, on the runner's thread.
    fn submit(
        &self,
        py: Python<'_>,
        inputs: Vec<Py<Tensor>>,
        outputs: Vec<(String, Vec<usize>)>,
        dynamic: bool,
        delivery: Py<PyAny>,
    ) -> PyResult<Job> {
        let (inputs, line) = (inputs.iter().map(|it| it.get().0.clone()).collect(), user_line(py)?);
        // Python keeps the exception, where its collector can see the frames that refer to the job.
        let deliver = move |results: Result<Vec<tilery_tensor::Tensor>>| {
            callback(move |py| {
                let delivery = delivery.into_bound(py);
                let filled = results.map_err(raise).and_then(|results| {
                    let results: Vec<_> = results.into_iter().map(Tensor).collect();
                    delivery.call_method1("fill", (results,))
                });
                filled
                    .or_else(|error| delivery.call_method1("fail", (error.into_value(py),)))
                    .map(drop)
            })
        };
        detached(py, || {
            let outputs = outputs.iter().map(|(dtype, shape)| tensor_type(dtype, shape));
            let outputs = outputs.collect::<Result<_>>()?;
            self.0.submit(inputs, outputs, dynamic, Box::new(deliver), line).map(Job)
        })
    }

    fn wait(&self, py: Python<'_>, job: &Job, timeout: Option<f64>) -> PyResult<()> {
        library_call(py, "wait", || self.0.wait(&job.0, limit(timeout)))
    }

    fn wait_any(
        &self,
        py: Python<'_>,
        jobs: Vec<Py<Job>>,
        timeout: Option<f64>,
    ) -> PyResult<usize> {
        let jobs: Vec<_> = jobs.iter().map(|job| job.get().0.clone()).collect();
        library_call(py, "wait_any", || self.0.wait_any(&jobs, limit(timeout)))
    }

    fn cancel(&self, py: Python<'_>, job: &Job) -> PyResult<bool> {
        library_call(py, "cancel", || self.0.cancel(&job.0))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        library_call(py, "close", || self.0.close())
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
