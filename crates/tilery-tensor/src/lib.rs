//! Dtypes, shapes, host tensors and the error type that every layer shares.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod buffer;
mod dtype;
mod error;
mod file;
mod interrupt;
mod markup;
mod memory;
mod number;
mod shape;
mod tensor;

pub use buffer::Buffer;
pub use dtype::{DType, Element, cast_slice, cast_slice_mut};
pub use error::{Error, ErrorKind, Result, Shortfall, SourceLine};
pub use file::{Interruptible, Stored, io_error, load_tensors, save_tensors, write_whole};
pub use half::{bf16, f16};
pub use interrupt::{
    Interrupt, Interrupts, POLL_INTERVAL, check_interrupt, stop_point, stoppable, wait_for,
    with_interrupt,
};
pub use markup::escape_markup;
pub use memory::{check_host_memory, try_with_capacity};
pub use number::{Number, round_to_odd};
pub use shape::{MAX_ELEMENTS, MAX_RANK, Shape, TensorType, Tuple, row_major_strides, unravel};
pub use tensor::{IntoTensor, Tensor};
