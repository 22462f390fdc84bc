//! Property tests for tile programs: strategies, checks and random programs.
//!
//! This crate is internal to Tilery. Use it as `tilery::check`, with the feature `check`.

#![forbid(unsafe_code)]

pub mod strategy;

mod budget;
mod checks;
mod divergence;
mod elements;
mod global;
mod literal;
mod lockstep;
mod random;
mod rounding;
mod search;
mod snapshot;
mod soak;
mod topologies;
mod way;

pub use budget::{Budget, assert_moves_nothing};
pub use checks::{Checks, assert_mirrors};
pub use global::RandomGlobalProgram;
pub use proptest;
pub use random::{RandomProgram, SampleVertex};
#[doc(hidden)]
pub use soak::Failure;
