//! The model: what the chip would hold, move and spend.
//!
//! Every figure comes from types, tiles and the spec. No figure depends on an array's data, so
//! they are the same however the host computes the values, or if it doesn't.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod machine;
mod memory;
mod operation;
mod plan;
mod profile;
mod time;

pub use machine::{Machine, RecordingId, Reservation};
pub use memory::{Held, Resident, StorageRef};
pub use operation::Operation;
pub use plan::{Control, Cost, Plan, Schedule, Step};
pub use profile::{
    Basis, CriticalOp, Detail, Figures, Finding, OpCost, Profile, Split, history, scopes,
};
pub use time::{Charge, Prices, Shuffle, link_loads};
