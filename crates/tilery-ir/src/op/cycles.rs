//! The cycles that one shard of an op takes on a tile. `docs/ops.md` gives the formulas.

use tilery_tensor::{DType, TensorType};

use super::{Op, resolve_axis};
use crate::Spec;

/// What adds measured on Bow take beyond PopLibs' estimates of a launch.
const MEASURED_EXCESS: u64 = 82;
/// What PopLibs estimates a binary op's launch to take beyond a unary one's.
const SECOND_OPERAND: u64 = 63;
/// The side of the block of weights that the matrix unit holds.
const MATRIX_BLOCK: u64 = 16;
/// How much slower than `f32` the software `f64` is assumed to be.
const SOFTWARE_F64: f64 = 20.0;
/// The cycles assumed for reading one index and finding its address.
const INDEX: u64 = 6;

/// The cycles for each element of a kind of work, with six workers busy.
#[derive(Debug, PartialEq)]
pub struct ElementCost {
    /// The ops that PopLibs estimates this cost for. For any other it is assumed.
    pub estimated_for: &'static str,
    /// The cycles for `f32`.
    pub f32: f64,
    /// The cycles for `f16`.
    pub f16: f64,
    /// The cycles for `i32`, if PopLibs has an estimate. Otherwise those of an add are assumed.
    pub i32: Option<f64>,
}

macro_rules! element_costs {
    ($($name:ident: $ops:literal, $f32:literal, $f16:literal, $i32:expr;)*) => {
        impl ElementCost {
            $(pub(super) const $name: Self =
                Self { estimated_for: $ops, f32: $f32, f16: $f16, i32: $i32 };)*

            /// Every kind of work that has an estimate.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

element_costs! {
    ADD: "add, sub, mul", 1.5, 0.75, Some(7.0);
    MIN: "min, max", 1.5, 1.0, Some(7.0);
    COMPARE: "compare", 3.5, 2.25, Some(5.5);
    DIV: "div", 5.0, 5.25, Some(277.0);
    NEG: "neg, square", 1.0, 0.5, None;
    RECIPROCAL: "reciprocal", 3.0, 3.75, None;
    SQRT: "sqrt", 5.0, 5.75, None;
    RSQRT: "rsqrt", 4.0, 4.75, None;
    EXP: "exp", 3.0, 1.0, None;
    LOG: "log", 6.0, 1.0, None;
    TANH: "tanh", 6.0, 1.0, None;
    LOGISTIC: "logistic", 6.0, 1.5, None;
    ERF: "erf", 41.0, 13.0, None;
    SIN: "sin, cos", 2304.0, 25.0, None;
    POW: "pow", 312.0, 325.0, Some(32.0);
    SUM: "contiguous sum", 0.5, 0.25, None;
}

impl ElementCost {
    /// The cycles for `elements`, rounded up to whole vectors for each worker.
    fn over(&self, spec: &Spec, dtype: DType, elements: u64) -> u64 {
        let integer = self.i32.or(Self::ADD.i32).unwrap_or_default();
        let (each, lanes) = match dtype {
            DType::F16 => (self.f16, 4),
            DType::BF16 | DType::F32 => (self.f32, 2),
            DType::F64 => (self.f32 * SOFTWARE_F64, 1),
            DType::I64 | DType::U64 => (integer * 2.0, 1),
            _ => (integer, 1),
        };
        let round = lanes * spec.workers() as u64;
        (elements.div_ceil(round) as f64 * round as f64 * each).ceil() as u64
    }
}

impl Op {
    /// The cycles that one shard takes, launch included.
    ///
    /// `operands` and `results` are as [`result_types`](Self::result_types) took and gave them.
    #[doc(hidden)]
    pub fn cycles(&self, spec: &Spec, operands: &[TensorType], results: &[TensorType]) -> u64 {
        Self::launch_cycles(spec, operands.len()).saturating_add(self.work(spec, operands, results))
    }

    pub(crate) fn launch_cycles(spec: &Spec, operands: usize) -> u64 {
        let extra_operand = if operands > 1 { SECOND_OPERAND } else { 0 };
        spec.rates().launch_cycles.saturating_add(MEASURED_EXCESS + extra_operand)
    }

    pub(crate) fn work(&self, spec: &Spec, operands: &[TensorType], results: &[TensorType]) -> u64 {
        let Some(result) = results.first() else { return 0 };
        let x = operands.first().unwrap_or(result);
        let (read, written) = (x.size() as u64, result.size() as u64);
        let compute = |cost: ElementCost, elements| cost.over(spec, x.dtype(), elements);
        let copy = (results.iter().fold(0u64, |sum, r| sum.saturating_add(r.nbytes() as u64)))
            .div_ceil(spec.rates().copy_bytes);
        let indexed = || copy + INDEX * operands[1].size() as u64;
        let comparisons = |axis: isize| {
            let len = x.shape()[resolve_axis(axis, x.ndim())];
            compute(ElementCost::COMPARE, read * u64::from(len.next_power_of_two().ilog2()))
        };
        match self {
            Self::ReduceSum { .. } => compute(ElementCost::SUM, read),
            Self::ReduceProd { .. }
            | Self::ReduceAnd { .. }
            | Self::ReduceOr { .. }
            | Self::Cumsum { .. }
            | Self::Cumprod { .. } => compute(ElementCost::ADD, read),
            Self::ReduceMax { .. }
            | Self::ReduceMin { .. }
            | Self::Cummax { .. }
            | Self::Cummin { .. } => compute(ElementCost::MIN, read),
            Self::Argmax { .. } | Self::Argmin { .. } => compute(ElementCost::COMPARE, read),
            Self::ReduceWindowSum { window_dimensions, .. }
            | Self::ReduceWindowMax { window_dimensions, .. }
            | Self::ReduceWindowMin { window_dimensions, .. } => compute(
                ElementCost::ADD,
                written * window_dimensions.iter().product::<usize>() as u64,
            ),
            Self::Rotation2d => compute(ElementCost::ADD, 2 * written),
            Self::Select | Self::SelectN => {
                ElementCost::COMPARE.over(spec, result.dtype(), written)
            }
            Self::ConvertElementType { .. } | Self::Iota { .. } | Self::StochasticRound => {
                let to = ElementCost::NEG.over(spec, result.dtype(), written);
                compute(ElementCost::NEG, written).max(to)
            }
            Self::RandomUniform { .. } => compute(ElementCost::ADD, written),
            Self::RandomNormal { .. } => compute(ElementCost::EXP, written),

            Self::Copy
            | Self::BitcastConvertType { .. }
            | Self::Reshape { .. }
            | Self::Transpose { .. }
            | Self::BroadcastInDim { .. }
            | Self::Rev { .. }
            | Self::Pad { .. }
            | Self::Slice { .. }
            | Self::DynamicSlice { .. }
            | Self::DynamicUpdateSlice
            | Self::Concatenate { .. }
            | Self::Full { .. }
            | Self::GetSeeds => copy,
            Self::Take { .. } | Self::TakeAlongAxis { .. } => indexed(),
            Self::Scatter { axis }
            | Self::ScatterAdd { axis }
            | Self::ScatterMul { axis }
            | Self::ScatterMin { axis }
            | Self::ScatterMax { axis } => {
                let slice = read / x.shape()[resolve_axis(*axis, x.ndim())].max(1) as u64;
                indexed() + compute(ElementCost::ADD, slice * operands[1].size() as u64)
            }
            Self::Sort { dimension: axis, .. }
            | Self::SortKeyVal { dimension: axis }
            | Self::TopK { axis, .. } => copy.saturating_add(comparisons(*axis)),

            Self::DotGeneral { .. } | Self::ConvGeneralDilated { .. } if written == 0 => 0,
            Self::DotGeneral { dimension_numbers: roles, .. } => {
                let size = |axes: &[isize]| -> u64 {
                    axes.iter()
                        .map(|&axis| x.shape()[resolve_axis(axis, x.ndim())] as u64)
                        .product()
                };
                let (count, depth) = (size(&roles.lhs_batch), size(&roles.lhs_contracting));
                let rows = (read / count / depth.max(1)).max(1);
                count * matrix_product(spec, x.dtype(), [rows, depth, written / count / rows])
            }
            Self::ConvGeneralDilated {
                dimension_numbers,
                feature_group_count,
                batch_group_count,
                ..
            } => {
                let filters = &operands[1];
                let axis = dimension_numbers.as_ref().map_or(0, |roles| roles.rhs_spec[0]);
                let outputs = filters.shape()[axis] as u64;
                let groups = (feature_group_count * batch_group_count) as u64;
                let sides = [written / outputs, filters.size() as u64 / outputs, outputs / groups];
                groups * matrix_product(spec, x.dtype(), sides)
            }
            _ => {
                let cost = self.info().element_cost().expect("every other op is an expression");
                cost.over(spec, x.dtype(), written)
            }
        }
    }
}

/// The faster of the matrix unit, which loads a block of weights and streams the rows through it,
/// and the workers' own vector loops.
fn matrix_product(spec: &Spec, dtype: DType, [rows, depth, columns]: [u64; 3]) -> u64 {
    let by_vectors = ElementCost::SUM.over(spec, dtype, rows * depth * columns);
    let rates = spec.rates();
    let rate = match dtype {
        DType::F16 => rates.matrix_f16,
        DType::BF16 | DType::F32 => rates.matrix_f32,
        _ => return by_vectors,
    };
    let weights = MATRIX_BLOCK * MATRIX_BLOCK;
    let load = (weights * dtype.width() as u64).div_ceil(rates.copy_bytes);
    let blocks = depth.div_ceil(MATRIX_BLOCK) * columns.div_ceil(MATRIX_BLOCK);
    by_vectors.min(blocks.saturating_mul(load + (rows * weights).div_ceil(rate)))
}
