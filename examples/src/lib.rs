//! The tile programs that the examples, the tests and the benchmarks share.

pub mod heat;
