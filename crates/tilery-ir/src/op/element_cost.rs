//! The cycles for each element of each kind of work, from PopLibs' estimators and measurements.

use tilery_tensor::DType;

use super::Op;
use crate::{Ground, Spec};

/// How much slower than `f32` the software `f64` is assumed to be.
pub const SOFTWARE_F64: u64 = 20;

/// The cycles for each element of a kind of work, with six workers busy.
#[derive(Debug, PartialEq)]
pub struct ElementCost {
    /// The ops that the figures are for. Any other op that costs as much is assumed to.
    pub estimated_for: &'static str,
    /// The cycles for `f32`.
    pub f32: Figure,
    /// The cycles for `f16`.
    pub f16: Figure,
    /// The cycles for `i32`.
    pub i32: Figure,
}

/// Some cycles, and what they rest on.
pub type Figure = (f64, Ground);

macro_rules! element_costs {
    ($($name:ident: $ops:literal, $($ground:ident $cycles:literal),*;)*) => {
        impl ElementCost {
            $(pub(super) const $name: Self = Self::new($ops, [$(($cycles, Ground::$ground)),*]);)*

            /// Every kind of work that has a figure.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

element_costs! {
    ADD: "add, sub, mul", Measured 1.5, Estimated 0.75, Estimated 7.0;
    MIN: "min, max", Estimated 1.5, Estimated 1.0, Estimated 7.0;
    COMPARE: "eq, ne, lt, le, gt, ge", Estimated 3.5, Estimated 2.25, Estimated 5.5;
    DIV: "div", Estimated 5.0, Estimated 5.25, Estimated 277.0;
    REM: "rem", Estimated 66.5, Assumed 66.5, Assumed 277.0;
    NEG: "neg, square", Estimated 1.0, Estimated 0.5, Assumed 7.0;
    ABS: "abs", Estimated 5.0, Assumed 5.0, Assumed 7.0;
    RECIPROCAL: "reciprocal", Estimated 3.0, Estimated 3.75, Assumed 7.0;
    SQRT: "sqrt", Estimated 5.0, Estimated 5.75, Assumed 7.0;
    RSQRT: "rsqrt", Estimated 4.0, Estimated 4.75, Assumed 7.0;
    CBRT: "cbrt", Estimated 15.5, Assumed 15.5, Assumed 7.0;
    EXP: "exp", Estimated 3.0, Estimated 1.0, Assumed 7.0;
    LOG: "log", Estimated 6.0, Estimated 1.0, Assumed 7.0;
    LOG1P: "log1p", Assumed 6.0, Estimated 5.5, Assumed 7.0;
    TANH: "tanh", Estimated 6.0, Estimated 1.0, Assumed 7.0;
    LOGISTIC: "logistic", Estimated 6.0, Estimated 1.5, Assumed 7.0;
    ERF: "erf", Estimated 41.0, Estimated 13.0, Assumed 7.0;
    SIN: "sin, cos", Estimated 2304.0, Estimated 25.0, Assumed 7.0;
    TAN: "tan", Assumed 5700.0, Estimated 5700.0, Assumed 7.0;
    ATAN2: "atan2", Estimated 136.0, Assumed 136.0, Assumed 7.0;
    POW: "pow", Estimated 312.0, Estimated 325.0, Estimated 32.0;
    SUM: "reduce_sum", Estimated 0.5, Estimated 0.25, Assumed 7.0;
    ROTATION: "rotation2d", Measured 1.1, Assumed 0.55, Assumed 7.0;
}

impl ElementCost {
    const fn new(estimated_for: &'static str, [f32, f16, i32]: [Figure; 3]) -> Self {
        Self { estimated_for, f32, f16, i32 }
    }

    pub(super) fn ground(&self, op: &Op, dtype: DType) -> Ground {
        match dtype {
            _ if !self.estimated_for.split(", ").any(|name| name == op.name()) => Ground::Assumed,
            DType::F32 => self.f32.1,
            DType::F16 => self.f16.1,
            DType::I32 => self.i32.1,
            _ => Ground::Assumed,
        }
    }

    /// The cycles for `elements`, rounded up to whole vectors for each worker.
    pub(super) fn over(&self, spec: &Spec, dtype: DType, elements: u64) -> u64 {
        let (each, lanes) = match dtype {
            DType::F16 => (self.f16.0, 4),
            DType::BF16 | DType::F32 => (self.f32.0, 2),
            DType::F64 => (self.f32.0 * SOFTWARE_F64 as f64, 1),
            DType::I64 | DType::U64 => (self.i32.0 * 2.0, 1),
            _ => (self.i32.0, 1),
        };
        let round = lanes * spec.workers() as u64;
        (elements.div_ceil(round) as f64 * round as f64 * each).ceil() as u64
    }
}
