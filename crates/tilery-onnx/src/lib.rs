//! ONNX models, as programs on global arrays.
//!
//! `import` checks a file and makes a graph of it. `lower` walks that graph for one set of input
//! types, folding what is constant and tracing the rest, or running it if data decides a shape.
//! Each operator is a row of `ops`.
//!
//! A module uses only those after it: `model`, `import`, `lower`, `signature`, `graph`, `ops`,
//! `operator`, `step`, `weights`, `item`, `attribute`, `dtype`.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod attribute;
mod dtype;
mod graph;
mod import;
mod item;
mod lower;
mod model;
mod operator;
mod ops;
mod signature;
mod step;
mod weights;

pub use graph::{Dim, Input};
pub use model::{MemoryOrder, Model, load};
pub use ops::operator_table;
