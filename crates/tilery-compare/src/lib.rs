//! Statistics of tensors, and comparison of a result with its reference.
//!
//! Nothing here stores an array of errors. Each pass recomputes them a block at a time, so the
//! extra memory is a small fraction of the inputs. Sums are added in a fixed order, so every figure
//! is the same on any number of threads.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod comparison;
mod errors;
mod histogram;
mod moments;
mod outputs;
mod quantile;
mod report;
mod series;
mod stats;
mod tally;
mod text;
mod tolerance;

pub use comparison::{Comparison, Difference, Side, WrongTile};
pub use errors::{ElementError, Errors, Measure};
pub use histogram::Histogram;
pub use outputs::Comparisons;
pub use stats::Stats;
pub use text::{Figure, Table, coordinates};
pub use tolerance::{Statistic, Tolerance, Tolerances};
