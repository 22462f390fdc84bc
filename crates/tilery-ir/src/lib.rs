//! What a tile program is: specs, tile lists, ops, vertices, exchanges and the graph.
//!
//! Everything here is plain data with its checks. The mirror and the device share these rules and
//! nothing else.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

pub mod op;

mod param;
mod spec;

pub use param::{Param, Params};
pub use spec::{MAX_TILE_BYTES, MAX_TILES, Rates, Spec};
