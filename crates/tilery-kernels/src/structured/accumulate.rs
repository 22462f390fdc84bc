//! The element-wise ops that keep a running total, computed over one of their operands.

use tilery_ir::op::Op;
use tilery_tensor::DType;

use super::fold::{Combine, Fold, with_fold};
use crate::SimdLevel;
use crate::value::{Value, canonicalizer, cast, cast_mut, working_dtype};

/// An op whose result replaces either operand. It gives the bits that [`crate::Elementwise`] does.
#[derive(Clone, Copy, Debug)]
pub struct Accumulator {
    level: SimdLevel,
    body: fn(SimdLevel, &mut [u8], &[u8]),
}

impl Accumulator {
    /// Plans `op` for operands of `dtype`, if it is such an op. Subnormals are never flushed.
    pub fn new(level: SimdLevel, op: &Op, dtype: DType) -> Option<Self> {
        let fold = match op {
            _ if dtype == DType::Bool || working_dtype(dtype) != dtype => return None,
            Op::Add => Fold::Sum,
            Op::Mul => Fold::Product,
            Op::Max => Fold::Max,
            Op::Min => Fold::Min,
            _ => return None,
        };
        Some(Self { level, body: with_fold!(fold, [Sum, Product, Max, Min], dtype, body()) })
    }

    /// Combines each of `totals` with the element of `next` at the same position.
    #[inline]
    pub fn run(&self, totals: &mut [u8], next: &[u8]) {
        (self.body)(self.level, totals, next);
    }
}

fn body<T: Value, F: Combine<T>>() -> fn(SimdLevel, &mut [u8], &[u8]) {
    |level, totals, next| {
        let pairs = cast_mut::<T>(totals).iter_mut().zip(cast::<T>(next));
        level.vectorize(
            #[inline(always)]
            move || {
                let canonical = canonicalizer();
                for (total, &next) in pairs {
                    *total = canonical(F::combine(*total, next));
                }
            },
        );
    }
}
