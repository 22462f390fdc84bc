//! Tensor files, checked against bytes that the tests assemble from the formats' definitions.

mod bytes;
mod reading;
mod refusing;
mod writing;
