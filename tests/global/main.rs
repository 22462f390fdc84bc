//! Collectives and global arrays, through the public API.

#[path = "../core/ways.rs"]
mod ways;

mod arithmetic;
mod collective_costs;
mod collective_halves;
mod collectives;
mod gradients;
mod graph;
mod indexing;
mod placing;
mod planner;
mod views;
mod whole_programs;
