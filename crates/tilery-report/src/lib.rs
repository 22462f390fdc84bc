//! Reports of runs, and pictures of results as SVG and PNG files that need no font from the system.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

#[cfg(feature = "pictures")]
mod canvas;
#[cfg(feature = "pictures")]
mod errors;
mod markup;
mod profile;
#[cfg(feature = "pictures")]
mod scale;

pub use profile::{ProfileDiff, Report, inline_frame};
#[cfg(feature = "pictures")]
pub use {canvas::ImageFormat, errors::Pictures, scale::Scale};
