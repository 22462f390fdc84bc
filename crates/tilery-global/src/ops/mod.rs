//! The operations on global arrays.

mod contract;
mod create;
mod einsum;
mod elementwise;
mod join;
pub mod nn;
mod reduce;
mod scan;
mod shape;
mod sort;
mod take;

pub use einsum::einsum;
pub use elementwise::{AnyTerm, Term, Terms};
use tilery_tensor::DType;

/// The dtype in which sums of `dtype` are kept until they are complete.
fn accumulator(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}

/// The narrowest signed dtype that counts the positions on an axis, padding included.
fn position_dtype(len: usize) -> DType {
    if len < 1 << 30 { DType::I32 } else { DType::I64 }
}
