//! Pictures of comparisons, as SVG and PNG files that need no font from the system.
//!
//! This crate is internal to Tilery. Depend on `tilery`, with its `pictures` feature, instead.

#![forbid(unsafe_code)]

mod canvas;
mod errors;
mod scale;

pub use canvas::ImageFormat;
pub use errors::Pictures;
pub use scale::Scale;
