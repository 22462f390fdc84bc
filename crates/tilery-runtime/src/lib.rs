//! Devices and arrays: one interception point, with the mirror, the eager device and the tracer
//! behind it.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod api;
mod call;
mod control;
mod derivative;
mod device;
mod difference;
mod eager;
mod exec;
mod global;
mod inspect;
mod library;
mod locks;
mod narrowing;
mod origin;
mod planning;
mod program;
mod spread;
mod trace;
mod value;
mod watch;

pub use api::{
    Adapter, Arguments, Arrays, Collected, Donated, Exchange, Flat, HostArray, LoopIndex, Operand,
    Operands, Placeholder, Program, Purpose, Random, Ranges, Route, Rows, Scalar, Source, Supplied,
    TileShardedArray, TreeDef, check_names,
};
/// What the methods that [`impl_arrays!`] writes return.
#[doc(hidden)]
pub type CollectResult = tilery_tensor::Result<()>;
pub use call::{Call, Input, MapInput, Sendable};
pub use derivative::{Cotangents, Pullback, Rule, evaluate, rerun, with_pullback};
pub use device::{Device, DeviceBuilder};
pub use difference::difference;
pub use exec::{Assumptions, halt_on};
pub use global::Lowering;
pub use inspect::{Allocation, Recording, Tile};
pub use library::{in_part_of_file, library, on_behalf_of};
pub use origin::{Scope, scope};
pub use planning::Options;
pub use program::{ClosedGraph, Compiled, Parameter};
pub use tilery_planner::Planning;
pub use trace::Traced;
pub use value::Value;
pub use watch::{Event, Watcher};
