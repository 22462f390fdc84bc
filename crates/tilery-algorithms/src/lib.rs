//! Scatter-reduce, linear algebra, sparse matrices and Fourier transforms, as tile programs on the public API.
//!
//! Every vertex has a stable name, and depends only on its parameters and its operands' types.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod blocks;
mod differentiable;
pub mod fft;
pub mod linalg;
mod planning;
mod restore;
mod scatter;
pub mod sparse;

pub use restore::SavedVertex;
pub use scatter::restore::check_vertex_order;
pub use scatter::{OutOfRange, Scatter, ScatterReduction, scatter_reduce, scatter_reduce_backward};
