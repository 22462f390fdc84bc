//! Tensor files, checked against bytes that the tests assemble from the formats' definitions.

mod bytes;
mod headers;
mod interrupting;
mod reading;
mod refusing;
mod writing;
