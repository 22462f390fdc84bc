//! The cycles that one shard of an op takes on a tile. `docs/ops.md` gives the formulas.

use tilery_tensor::{DType, TensorType};

use super::{ElementCost, Op, resolve_axis};
use crate::{Ground, Spec};

/// What adds measured on Bow take beyond PopLibs' estimates of a launch.
const MEASURED_EXCESS: u64 = 82;
/// What PopLibs estimates a binary op's launch to take beyond a unary one's.
const SECOND_OPERAND: u64 = 63;
/// The side of the block of weights that the matrix unit holds.
const MATRIX_BLOCK: u64 = 16;
/// The cycles assumed for reading one index and finding its address.
const INDEX: u64 = 6;

impl Op {
    /// The cycles that one shard takes, launch included.
    ///
    /// `operands` and `results` are as [`result_types`](Self::result_types) took and gave them.
    #[doc(hidden)]
    pub fn cycles(&self, spec: &Spec, operands: &[TensorType], results: &[TensorType]) -> u64 {
        Self::launch_cycles(spec, operands.len()).saturating_add(self.work(spec, operands, results))
    }

    /// The same for the op in place, when an update leaves the rest of its operand where it is.
    pub(crate) fn cycles_in_place(
        &self,
        spec: &Spec,
        operands: &[TensorType],
        results: &[TensorType],
    ) -> u64 {
        let written = match self {
            Self::DynamicUpdateSlice => operands[1].size() as u64,
            _ if self.is_scatter() => self.scattered(operands),
            _ => return self.cycles(spec, operands, results),
        };
        let copy = |elements: u64| {
            copying(spec, elements.saturating_mul(results[0].dtype().width() as u64))
        };
        (self.cycles(spec, operands, results) - copy(results[0].size() as u64))
            .saturating_add(copy(written))
    }

    /// What the op's cycles rest on, on an IPU.
    pub(crate) fn ground(&self, operands: &[TensorType]) -> Ground {
        let Some(dtype) = operands.first().map(TensorType::dtype) else { return Ground::Assumed };
        match (self, dtype) {
            (Self::DotGeneral { .. }, DType::F16 | DType::F32) => Ground::Measured,
            (Self::ScaledAdd | Self::ScaledSub, DType::F32) => Ground::Measured,
            (Self::ReduceSum { .. }, _) => ElementCost::SUM.ground(self, dtype),
            (Self::Rotation2d, _) => ElementCost::ROTATION.ground(self, dtype),
            (&Self::IntegerPow { y: 2.. }, _) => Self::Mul.ground(operands).min(Ground::Estimated),
            _ => self.info().element_cost().map_or(Ground::Assumed, |it| it.ground(self, dtype)),
        }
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
        let copy =
            copying(spec, results.iter().fold(0, |sum, it| sum.saturating_add(it.nbytes() as u64)));
        let indexed = || copy + INDEX * operands[1].size() as u64;
        // Each element finds its place among `len` others by halving.
        let placing = |len: usize| {
            let comparisons = read * u64::from(len.next_power_of_two().ilog2());
            copy.saturating_add(compute(ElementCost::COMPARE, comparisons))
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
            Self::ReduceWindowSum { .. }
            | Self::ReduceWindowMax { .. }
            | Self::ReduceWindowMin { .. } => {
                compute(ElementCost::ADD, written.saturating_mul(self.terms(operands)))
            }
            Self::Rotation2d => compute(ElementCost::ROTATION, 2 * written),
            &Self::IntegerPow { y } => {
                // By squaring: a product for each bit after the first, and another if it is set.
                let power = y.unsigned_abs().max(1);
                let products = u64::from(power.ilog2() + power.count_ones() - 1).max(1);
                let inverse = if y < 0 { compute(ElementCost::RECIPROCAL, written) } else { 0 };
                (products * compute(ElementCost::ADD, written)).saturating_add(inverse)
            }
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
            _ if self.is_scatter() => {
                indexed().saturating_add(compute(ElementCost::ADD, self.scattered(operands)))
            }
            Self::Sort { dimension: axis, .. } | Self::SortKeyVal { dimension: axis } => {
                placing(x.shape()[resolve_axis(*axis, x.ndim())])
            }
            Self::TopK { k, .. } => placing(k + 1),

            Self::DotGeneral { .. } | Self::ConvGeneralDilated { .. } if written == 0 => 0,
            Self::DotGeneral { dimension_numbers: roles, .. } => {
                let size = |axes: &[isize]| -> u64 {
                    axes.iter()
                        .map(|&axis| x.shape()[resolve_axis(axis, x.ndim())] as u64)
                        .product()
                };
                let (count, depth) = (size(&roles.lhs_batch), size(&roles.lhs_contracting));
                let rows = (read / count / depth.max(1)).max(1);
                count.saturating_mul(matrix_product(
                    spec,
                    x.dtype(),
                    [rows, depth, written / count / rows],
                ))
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
                groups.saturating_mul(matrix_product(spec, x.dtype(), sides))
            }
            _ => {
                let cost = self.info().element_cost().expect("every other op is an expression");
                cost.over(spec, x.dtype(), written)
            }
        }
    }
}

fn copying(spec: &Spec, bytes: u64) -> u64 {
    bytes.div_ceil(spec.rates().copy_bytes)
}

/// The faster of the matrix unit, which loads a block of weights and streams the rows through it,
/// and the workers' own vector loops.
fn matrix_product(spec: &Spec, dtype: DType, [rows, depth, columns]: [u64; 3]) -> u64 {
    let by_vectors =
        ElementCost::SUM.over(spec, dtype, rows.saturating_mul(depth).saturating_mul(columns));
    let rates = spec.rates();
    let rate = match dtype {
        DType::F16 => rates.matrix_f16,
        DType::BF16 | DType::F32 => rates.matrix_f32,
        _ => return by_vectors,
    };
    let weights = MATRIX_BLOCK * MATRIX_BLOCK;
    let load = (weights * dtype.width() as u64).div_ceil(rates.copy_bytes);
    let blocks = depth.div_ceil(MATRIX_BLOCK) * columns.div_ceil(MATRIX_BLOCK);
    by_vectors.min(
        blocks.saturating_mul(load.saturating_add(rows.saturating_mul(weights).div_ceil(rate))),
    )
}
