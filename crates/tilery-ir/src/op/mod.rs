//! The built-in ops.
