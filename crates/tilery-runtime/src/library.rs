//! Lets a library that is written on the public API speak as one call from the user's line.

use std::cell::RefCell;

use tilery_tensor::{Error, Result, SourceLine};

use crate::scope;

thread_local! {
    static OUTERMOST: RefCell<Option<Outermost>> = const { RefCell::new(None) };
}

/// The user's call, while a library works on it.
struct Outermost {
    operation: String,
    line: SourceLine,
}

/// Ends the user's call, even if the work panics.
struct Open;

impl Open {
    fn if_outermost(operation: &str, line: SourceLine) -> Option<Self> {
        OUTERMOST.with_borrow(Option::is_none).then(|| {
            OUTERMOST.set(Some(Outermost { operation: operation.to_owned(), line }));
            Self
        })
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        OUTERMOST.set(None);
    }
}

/// Runs `work` in a scope named `operation`.
///
/// Its nodes are given the caller's line, and its errors name `operation`. When such calls nest,
/// the outermost one is named.
#[track_caller]
pub fn library<T>(operation: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    on_behalf_of(operation, SourceLine::caller(), || scope(operation, work))
}

/// [`library`] without the scope, and for a line in any language.
pub fn on_behalf_of<T>(
    operation: &str,
    line: SourceLine,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let _open = Open::if_outermost(operation, line);
    work().map_err(blame_outermost)
}

/// If the call at work is on behalf of a file with no lines, `part` of it becomes the source.
pub fn in_part_of_file<T>(part: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let lineless = |it: &&Outermost| it.line.line() == 0;
    match OUTERMOST
        .with_borrow(|it| it.as_ref().filter(lineless).map(|it| it.operation.to_string()))
    {
        Some(operation) => instead_on_behalf_of(&operation, SourceLine::new(part, 0), work),
        None => work(),
    }
}

/// Like [`on_behalf_of`], even within another call.
pub(crate) fn instead_on_behalf_of<T>(
    operation: &str,
    line: SourceLine,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    /// Goes back to the other call, even if the work panics.
    struct Suspended(Option<Outermost>);

    impl Drop for Suspended {
        fn drop(&mut self) {
            OUTERMOST.set(self.0.take());
        }
    }

    let _suspended = Suspended(OUTERMOST.take());
    on_behalf_of(operation, line, work)
}

/// Whether this thread is within a library's call.
pub(crate) fn is_in_library() -> bool {
    OUTERMOST.with_borrow(Option::is_some)
}

/// The line of the user's call if a library is at work, or else `line`.
pub(crate) fn users_line(line: SourceLine) -> SourceLine {
    OUTERMOST.with_borrow(|outermost| outermost.as_ref().map_or(line, |it| it.line.clone()))
}

/// Makes `error` name the user's call, if a library is at work.
pub(crate) fn blame_outermost(error: Error) -> Error {
    OUTERMOST.with_borrow(|outermost| match outermost {
        Some(Outermost { operation, line }) => error.during(operation, line),
        None => error,
    })
}
