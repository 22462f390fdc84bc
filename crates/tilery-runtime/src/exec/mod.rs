//! The mechanism: how the host really computes the values.
//!
//! It shares buffers, fuses ops and works in cache-sized chunks as it likes, but it never changes
//! a value, and it knows nothing of the model's memory.

mod action;
mod check;
mod crew;
mod generators;
mod interpreter;
mod memo;
mod reindex;
mod script;
mod shards;
mod stage;
mod stepper;
mod sweep;

pub(crate) use action::{Action, Item, Slots};
pub(crate) use check::Checks;
pub use crew::halt_on;
pub(crate) use crew::{Busy, Crew};
pub(crate) use generators::Generators;
pub use interpreter::Assumptions;
pub(crate) use interpreter::{Interpreter, clock_readings};
pub(crate) use script::Script;
pub(crate) use shards::Shards;

/// What running work can use of its device.
pub(crate) struct Runtime<'a> {
    pub crew: &'a Crew<'a>,
    pub generators: &'a Generators,
}
