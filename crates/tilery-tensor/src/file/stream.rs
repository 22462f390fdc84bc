//! Reading and writing that can be interrupted, and the errors of both.

use std::io::{self, Read, Seek, SeekFrom, Write};

use crate::{Error, ErrorKind, check_interrupt, error};

/// The most bytes in one call, which even a slow disk moves within a second.
pub(super) const BYTES_AT_ONCE: usize = 4 << 20;

/// A reader or writer that fails once its thread is interrupted. [`io_error`] recovers the cause.
pub struct Interruptible<T>(pub T);

impl<T: Read> Read for Interruptible<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        check_interrupt().map_err(io::Error::other)?;
        let len = bytes.len().min(BYTES_AT_ONCE);
        self.0.read(&mut bytes[..len])
    }
}

impl<T: Write> Write for Interruptible<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        check_interrupt().map_err(io::Error::other)?;
        self.0.write(&bytes[..bytes.len().min(BYTES_AT_ONCE)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<T: Seek> Seek for Interruptible<T> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

/// An interrupt or a lack of memory as what it is, and any other failure as `describe` says.
pub fn io_error(cause: io::Error, describe: impl FnOnce(&io::Error) -> Error) -> Error {
    match cause.downcast::<Error>() {
        Ok(own) => own,
        Err(cause) if cause.kind() == io::ErrorKind::OutOfMemory => {
            error!(HostMemory, "the host lacks the memory to hold it";
                "free some memory, or raise the process's limit")
        }
        Err(cause) => describe(&cause).caused_by(cause),
    }
}

/// [`io_error`] in the system's own words.
pub(super) fn file_error(cause: io::Error) -> Error {
    io_error(cause, |cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => {
            error!(File, "it is cut short"; "copy or save the file again")
        }
        _ => Error::new(ErrorKind::File, cause.to_string()),
    })
}
