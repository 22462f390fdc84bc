//! Collectives on tile arrays. Each is a short program of gathers, exchanges and maps.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod gradient;
mod groups;
mod halo;
mod movement;
mod reduce;
mod reduction;
mod scan;
mod shards;
mod table;
mod transfer;

pub use gradient::sum_teams;
pub use halo::{Edge, halo};
pub use movement::{Root, all_gather, all_to_all, broadcast, shift};
pub use reduce::{Algorithm, all_reduce, all_reduce_with, reduce, reduce_scatter};
pub use reduction::Reduction;
pub use scan::{exclusive_scan, scan};
pub use shards::{assemble, select, send};
pub use table::{Summation, Term, take_rows, terms_by_origin};
pub use tilery_ir::{Along, Mesh};
