//! The built-in ops: their names, parameters, meaning, result types, cycles and tolerances.
//!
//! Everything here is about one shard, with no tile axis. Each op is one row of a table:
//! `elementwise.rs` has those that are a scalar expression, and `structured.rs` the rest.
//! [`Op`], its names and the [`catalog`] are expanded from those rows.

mod catalog;
mod constructors;
mod counts;
mod cycles;
mod declare;
mod derivative;
mod dimensions;
mod dtypes;
mod element_cost;
mod elementwise;
mod operands;
mod param_value;
mod rules;
mod seeds;
mod structured;
mod tolerance;

pub use catalog::{OpInfo, ParamInfo, catalog};
pub use derivative::{Derivative, Formula};
pub use dimensions::{ConvDimensions, DotDimensions, Padding, RoundingMethod};
pub use element_cost::{ElementCost, SOFTWARE_F64};
pub use rules::{WindowAxis, index_out_of_range, resolve_axis};
pub use seeds::{Seeds, default_seeds};
pub use structured::Op;
pub use tolerance::{Terms, Tolerance};
