//! Fast kernels for the built-in ops, and the strided copy behind exchanges.
//!
//! A kernel is planned once from an op and its types, and then runs any number of times, on the
//! calling thread and without allocating. Its slices are row-major bytes, aligned for their dtype.
//! Outputs and scratch may hold anything beforehand, and every byte of an output is written.
//!
//! Results repeat: they depend neither on the [`SimdLevel`] nor on where an element lies in a call.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

mod elementwise;
mod few;
mod prefetch;
mod simd;
mod strided;
mod structured;
mod value;

pub use elementwise::Elementwise;
pub use few::copy_few;
pub use prefetch::prefetch;
pub use simd::SimdLevel;
pub use strided::{CopyAxis, Gather, copy_strided, fill, take_rows};
pub use structured::{Accumulator, Kernel, RowTotals};
