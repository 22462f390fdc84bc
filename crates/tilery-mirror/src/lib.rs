//! The host mirror: what a tile program means, as plain and sequential `ndarray` code.
//!
//! It is the oracle for the device, with which it shares the shape rules and no other code.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

pub mod ops;
