//! Statistics of tensors, and comparison of a result with its reference. The feature `pictures`
//! adds heatmaps and error plots.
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
#[cfg(feature = "pictures")]
mod pictures;
mod quantile;
mod report;
mod series;
mod stats;
mod tally;
mod text;
mod tolerance;

pub use comparison::{Comparison, Difference, Side, WrongTile};
pub use histogram::Histogram;
pub use outputs::Comparisons;
#[cfg(feature = "pictures")]
pub use pictures::{ImageFormat, Pictures, Scale};
pub use stats::Stats;
pub use text::{Table, coordinates};
pub use tolerance::{Statistic, Tolerance, Tolerances};

use errors::{ElementError, Errors, Measure};
use text::Figure;
