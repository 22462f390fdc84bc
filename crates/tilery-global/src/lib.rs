//! Global arrays: ordinary arrays whose blocks a layout, or the planner, spreads over tiles.
//!
//! - `ops` is the library: NumPy's functions, each written once as a composition of primitives.
//! - `lower` turns a primitive into tile nodes. It describes the op's loops in a sharding rule, for
//!   which `plan` picks a layout, and `fetch` brings each tile the windows that it needs.
//! - `complex` has complex arrays, as pairs of real ones.
//! - `control` carries arrays and plain numbers through loops and branches.
//! - `grad` differentiates traced functions of global arrays and of tile arrays.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

pub mod control;
pub mod grad;

mod array;
mod axes;
mod complex;
mod convert;
mod fetch;
mod host;
mod leaf;
mod lower;
mod nest;
mod ops;
mod picture;
mod plan;

pub use array::GlobalArray;
pub use axes::{Axes, Keep, broadcast};
pub use complex::{ComplexArray, ComplexTerm, Numeric};
pub use control::Scan;
pub use convert::{AsGlobal, IntoGlobal, shard};
pub use ops::{
    AnyTerm, At, CheckExponents, Key, Keys, PadMode, Side, Term, Terms, Ufunc, Unique, einsum, nn,
};
pub use picture::{Picture, visualize};
pub use tilery_ir::global::Layout;
