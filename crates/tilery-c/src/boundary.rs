//! What crosses to and from C: pointers are checked, and errors and panics become a status.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use tilery_tensor::{Error, ErrorKind, Result, error};

/// `tilery_status`.
#[repr(C)]
pub enum Status {
    Ok,
    BadArgument,
    BadFile,
    OutOfMemory,
    RunFailed,
    InternalError,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

#[unsafe(no_mangle)]
extern "C" fn tilery_last_error() -> *const c_char {
    LAST_ERROR.try_with(|it| it.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub fn guarded(work: impl FnOnce() -> Result<()>) -> Status {
    let (status, message) = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return Status::Ok,
        Ok(Err(error)) => (status_of(error.kind()), error.to_string()),
        Err(_) => (Status::InternalError, "Tilery panicked, which is a bug in it".into()),
    };
    // A thread that is ending has nowhere to keep the message.
    let _ = LAST_ERROR.try_with(|it| it.replace(c_string(&message)));
    status
}

fn status_of(kind: ErrorKind) -> Status {
    match kind {
        ErrorKind::File => Status::BadFile,
        ErrorKind::TileMemory | ErrorKind::HostMemory => Status::OutOfMemory,
        ErrorKind::Index | ErrorKind::Vertex | ErrorKind::Check => Status::RunFailed,
        _ => Status::BadArgument,
    }
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{FFFD}")).expect("it has no zero")
}

pub fn null(what: &str) -> Error {
    error!(Argument, "the pointer to {what} is null")
}

/// `first` is null, or points at `count` items that outlive `'a`.
pub unsafe fn items<'a, T>(first: *const T, count: usize, what: &str) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() => Err(null(what)),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

/// `start` is null, or a C string that outlives `'a`.
pub unsafe fn text<'a>(start: *const c_char, what: &str) -> Result<&'a str> {
    if start.is_null() {
        return Err(null(what));
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(start) }.to_str().map_err(|_| error!(Argument, "{what} is not UTF-8"))
}
