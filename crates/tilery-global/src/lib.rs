//! Global arrays: ordinary arrays whose blocks a layout, or the planner, spreads over tiles.
//!
//! An array is stored blocks seen through lazy views (`array`, `view`). Every op describes its work
//! as a job, for which `plan` picks a layout. `fetch` then brings each tile the windows that it
//! needs, in one exchange for each operand, and the op runs built-in ops on them.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod array;
mod axes;
mod convert;
mod fetch;
mod host;
mod layout;
mod nest;
mod ops;
mod outline;
mod picture;
mod plan;
mod structure;
mod view;

pub use array::{Form, GlobalArray};
pub use axes::Axes;
pub use convert::{AsGlobal, IntoGlobal, shard};
pub use layout::Layout;
pub use ops::{AnyTerm, Term, Terms, einsum, nn};
pub use outline::Outline;
pub use picture::{Picture, visualize};
