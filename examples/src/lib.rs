//! The tile programs that the examples, the tests and the benchmarks share.

pub mod heat;

/// Runs the README's example as a test.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
