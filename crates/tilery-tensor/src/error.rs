//! The one error type: what went wrong, in which operation, on which line, and what to do.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::panic::Location;
use std::sync::Arc;

/// The result of anything in Tilery that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The class of an [`Error`], for code that reacts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes or axes don't suit the operation, or a slice isn't contiguous.
    Shape,
    /// A tile doesn't exist, or arrays that must share their tiles don't.
    Tiles,
    /// A dtype, or the kind of an argument, doesn't suit the operation.
    Type,
    /// An index is out of range.
    Index,
    /// An argument has a value that the operation can't use.
    Argument,
    /// A size is beyond one of the documented limits.
    Limit,
    /// A tile is out of memory. [`Error::shortfall`] has the figures.
    TileMemory,
    /// The host can't hold the data.
    HostMemory,
    /// An array belongs to another device, or the device can't be used from here.
    Device,
    /// A traced value was read, or used outside its trace.
    Trace,
    /// A custom vertex failed or panicked.
    Vertex,
    /// A file can't be read or written.
    File,
    /// A model uses an operator, an option or a dtype that Tilery lacks.
    Unsupported,
    /// The run was stopped from outside.
    Interrupted,
    /// A wait ran out of time.
    Timeout,
    /// Check mode or the testing kit found a fault.
    Check,
}

/// The figures of a [`TileMemory`](ErrorKind::TileMemory) error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall {
    /// The lowest tile that is out of memory.
    pub tile: usize,
    /// The bytes that the operation asked of that tile.
    pub requested: u64,
    /// The bytes that were free there.
    pub available: u64,
}

/// A line of the user's program.
#[derive(Clone, Debug)]
pub struct SourceLine {
    file: FileName,
    line: u32,
}

#[derive(Clone, Debug)]
enum FileName {
    Static(&'static str),
    Shared(Arc<str>),
}

impl SourceLine {
    /// A line of a program in any language.
    #[doc(hidden)]
    pub fn new(file: impl Into<Arc<str>>, line: u32) -> Self {
        Self { file: FileName::Shared(file.into()), line }
    }

    /// The Rust line that called the outermost `#[track_caller]` function.
    #[track_caller]
    #[doc(hidden)]
    pub fn caller() -> Self {
        let location = Location::caller();
        Self { file: FileName::Static(location.file()), line: location.line() }
    }

    /// The path of the source file.
    pub fn file(&self) -> &str {
        match &self.file {
            FileName::Static(file) => file,
            FileName::Shared(file) => file,
        }
    }

    /// The line number, from 1.
    pub fn line(&self) -> u32 {
        self.line
    }
}

impl PartialEq for SourceLine {
    fn eq(&self, other: &Self) -> bool {
        self.line == other.line && self.file() == other.file()
    }
}

impl Eq for SourceLine {}

impl Hash for SourceLine {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.file(), self.line).hash(state);
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(self.file()),
            line => write!(f, "{}:{line}", self.file()),
        }
    }
}

/// A failure, with the operation, the user's source line and a remedy where they are known.
///
/// `Debug` prints the same text as `Display`, so an error that leaves `main` reads well.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    remedy: Option<String>,
    operation: Option<(String, SourceLine)>,
    shortfall: Option<Shortfall>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error that says what is wrong, with the actual values.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details {
            kind,
            message,
            remedy: None,
            operation: None,
            shortfall: None,
            cause: None,
        }))
    }

    /// A custom vertex's own failure, from a message or from any error.
    ///
    /// The original stays available through [`std::error::Error::source`].
    pub fn vertex(cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        Self::new(ErrorKind::Vertex, cause.to_string()).caused_by(cause)
    }

    /// Adds what the user can do about it.
    #[must_use]
    pub fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = Some(remedy.into());
        self
    }

    /// Adds the error that led to this one.
    #[must_use]
    pub fn caused_by(mut self, cause: impl Into<Cause>) -> Self {
        self.0.cause = Some(cause.into().into());
        self
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_shortfall(mut self, shortfall: Shortfall) -> Self {
        self.0.shortfall = Some(shortfall);
        self
    }

    /// Puts `context` in front of the message.
    #[doc(hidden)]
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Names the operation and its line, unless an inner operation has already.
    #[doc(hidden)]
    #[must_use]
    pub fn during(mut self, operation: &str, line: &SourceLine) -> Self {
        self.0.operation.get_or_insert_with(|| (operation.to_owned(), line.clone()));
        self
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong, without the operation, the line or the remedy.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line of the user's program that asked for the failed operation.
    pub fn source_line(&self) -> Option<&SourceLine> {
        self.0.operation.as_ref().map(|(_, line)| line)
    }

    /// The tile and byte counts, if a tile ran out of memory.
    pub fn shortfall(&self) -> Option<Shortfall> {
        self.0.shortfall
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, remedy, operation, .. } = &*self.0;
        match operation {
            Some((operation, line)) => write!(f, "{operation}: {message}\n  at {line}")?,
            None => f.write_str(message)?,
        }
        remedy.iter().try_for_each(|remedy| write!(f, "\n  help: {remedy}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

/// Builds an [`Error`]: `error!(Shape, "got {rank} axes"; "reshape it first")`.
///
/// The part after the semicolon is the remedy, and may be left out.
#[macro_export]
macro_rules! error {
    ($kind:ident, $message:literal $(, $value:expr)* $(; $($remedy:tt)+)?) => {
        $crate::Error::new($crate::ErrorKind::$kind, format!($message $(, $value)*))
            $(.with_remedy(format!($($remedy)+)))?
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error!($($error)+));
        }
    };
}
