//! Collectives and global arrays, through the public API.

#[path = "../core/ways.rs"]
#[expect(dead_code, reason = "the core's tests use the rest")]
mod ways;

mod collective_costs;
mod collectives;
