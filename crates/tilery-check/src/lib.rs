//! Property tests for tile programs: strategies, checks and random programs.
//!
//! [`assert_mirrors`] runs a function in every way that Tilery can. [`Checks`] has the same check
//! as a `Result`, and those against a reference and across placements. A [`Budget`] bounds the
//! cost. [`strategy`] draws the inputs, and [`RandomProgram`] whole programs.
//!
//! This crate is internal to Tilery. Use it as `tilery::check`, with the feature `check`.

#![forbid(unsafe_code)]

pub mod strategy;

mod budget;
mod checks;
mod divergence;
mod elements;
mod lockstep;
mod random;
mod rounding;
mod snapshot;
mod way;

pub use budget::{Budget, assert_moves_nothing};
pub use checks::{Checks, assert_mirrors};
pub use proptest;
pub use random::{RandomProgram, SampleVertex};
