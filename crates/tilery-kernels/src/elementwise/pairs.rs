//! Two cheap ops in one loop, which saves storing the value between them and loading it again.
//!
//! Each op still rounds its own result, so the bits are those of the two loops.

use std::ops::Sub;

use tilery_ir::op::Op;
use tilery_tensor::DType;

use super::loops::vectorized;
use super::{Elementwise, Loop};
use crate::SimdLevel;
use crate::value::Value;

impl Elementwise {
    /// Plans `outer`, where its operand at `position` is the result of `inner`. The kernel takes
    /// the two operands of `inner`, and then the other one of `outer`.
    ///
    /// Only the commonest arithmetic on `f32` and `f64` has a plan. Subnormals are never flushed.
    pub fn pair(
        level: SimdLevel,
        [inner, outer]: [&Op; 2],
        position: usize,
        dtype: DType,
    ) -> Option<Self> {
        match dtype {
            DType::F32 => plan::<f32>(level, inner, outer, position).map(Self),
            DType::F64 => plan::<f64>(level, inner, outer, position).map(Self),
            _ => None,
        }
    }
}

trait Float: Value + Sub<Output = Self> {}

impl Float for f32 {}
impl Float for f64 {}

fn plan<T: Float>(level: SimdLevel, inner: &Op, outer: &Op, position: usize) -> Option<Loop> {
    match inner {
        Op::Add => around(level, T::plus, outer, position),
        Op::Sub => around(level, T::sub, outer, position),
        Op::Mul => around(level, T::times, outer, position),
        _ => None,
    }
}

fn around<T: Float>(
    level: SimdLevel,
    inner: impl Fn(T, T) -> T + Copy + Send + Sync + 'static,
    outer: &Op,
    position: usize,
) -> Option<Loop> {
    Some(match (outer, position) {
        (Op::Add, _) => vectorized(level, move |[x, y, z]: [T; 3]| inner(x, y).plus(z)),
        (Op::Sub, 0) => vectorized(level, move |[x, y, z]: [T; 3]| inner(x, y) - z),
        (Op::Sub, _) => vectorized(level, move |[x, y, z]: [T; 3]| z - inner(x, y)),
        (Op::Mul, _) => vectorized(level, move |[x, y, z]: [T; 3]| inner(x, y).times(z)),
        (Op::Max, _) => vectorized(level, move |[x, y, z]: [T; 3]| inner(x, y).greater(z)),
        _ => return None,
    })
}
