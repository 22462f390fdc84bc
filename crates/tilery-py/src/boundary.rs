//! Crossing between the languages: errors, panics, source lines and the GIL.

use std::error::Error as _;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tilery_runtime::{Call, Device, on_behalf_of};
use tilery_tensor::{Error, ErrorKind, Interrupt, Result, SourceLine, error, with_interrupt};

use crate::ownership::InCall;

/// Runs `work` without the GIL, as one call of `operation` from the user's Python line.
pub fn call<T: Send>(
    py: Python<'_>,
    device: &Device,
    operation: &str,
    work: impl FnOnce(&Call) -> Result<T> + Send,
) -> PyResult<T> {
    let (line, _in_call) = (user_line(py)?, InCall::begin());
    detached(py, || Call::run(device, operation, line, work))
}

/// Like [`call`], for work that is written on the Rust API and so makes calls of its own.
pub fn library_call<T: Send>(
    py: Python<'_>,
    operation: &str,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    let (line, _in_call) = (user_line(py)?, InCall::begin());
    detached(py, || on_behalf_of(operation, line, work))
}

/// Runs `work` without the GIL, where Ctrl-C can stop it.
///
/// A panic, which would be a bug, becomes an ordinary error.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    static SIGNALS: LazyLock<Interrupt> = LazyLock::new(|| Arc::new(check_signals));
    let signals = &*SIGNALS;
    let work = || with_interrupt(Some(signals), work);
    let outcome = py.detach(|| catch_unwind(AssertUnwindSafe(work)).map_err(drop));
    let bug = |()| {
        Err(
            error!(Vertex, "Tilery itself failed"; "please report this, with the text printed above"),
        )
    };
    outcome.unwrap_or_else(bug).map_err(raise)
}

/// Runs Python's signal handlers, and fails with what they raise.
pub fn check_signals() -> Result<()> {
    callback(|py| py.check_signals())
}

/// Calls Python from Rust. An exception travels inside the error, and comes out unchanged.
pub fn callback<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(|py| {
        work(py).map_err(|exception| {
            let trace_error = errors(py).and_then(|errors| errors.getattr("TraceError"));
            let kind = match () {
                () if !exception.is_instance_of::<PyException>(py) => ErrorKind::Interrupted,
                () if trace_error.is_ok_and(|class| exception.is_instance(py, &class)) => {
                    ErrorKind::Trace
                }
                () => ErrorKind::Vertex,
            };
            Error::new(kind, RAISED).caused_by(exception)
        })
    })
}

const RAISED: &str = "it raised this exception";

/// The exception for an error.
pub fn raise(error: Error) -> PyErr {
    Python::attach(|py| {
        if let Some(exception) = error.source().and_then(|cause| cause.downcast_ref::<PyErr>()) {
            // Only a vertex's failure gains any context, which says where it ran.
            if error.message() != RAISED {
                let _note_is_optional = exception.add_note(py, error.to_string());
            }
            return exception.clone_ref(py);
        }
        let shortfall = error.shortfall().map(|it| (it.tile, it.requested, it.available));
        let arguments = (format!("{:?}", error.kind()), error.to_string(), shortfall);
        let made = errors(py).and_then(|errors| errors.call_method1("from_native", arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

fn errors(py: Python<'_>) -> PyResult<Bound<'_, PyModule>> {
    py.import("tilery._errors")
}

pub fn user_line(py: Python<'_>) -> PyResult<SourceLine> {
    static FIND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let find = FIND
        .get_or_try_init(py, || errors(py)?.getattr(intern!(py, "user_line")).map(Bound::unbind))?;
    let (file, line): (Bound<pyo3::types::PyString>, u32) = find.bind(py).call0()?.extract()?;
    Ok(SourceLine::new(file.to_string_lossy(), line))
}
