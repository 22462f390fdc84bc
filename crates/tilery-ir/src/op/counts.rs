//! How much arithmetic an op is, whatever runs it.

use tilery_tensor::TensorType;

use super::{Op, resolve_axis};

impl Op {
    /// The arithmetic operations on one shard. A multiply-add is two, and moving data is none.
    pub(crate) fn flops(&self, operands: &[TensorType], results: &[TensorType]) -> u64 {
        let (Some(x), Some(result)) = (operands.first(), results.first()) else { return 0 };
        let (read, written) = (x.size() as u64, result.size() as u64);
        match self {
            Self::DotGeneral { .. } | Self::ConvGeneralDilated { .. } => {
                written.saturating_mul(2 * self.terms(operands))
            }
            Self::ReduceWindowSum { .. }
            | Self::ReduceWindowMax { .. }
            | Self::ReduceWindowMin { .. } => written.saturating_mul(self.terms(operands)),
            Self::ReduceSum { .. }
            | Self::ReduceProd { .. }
            | Self::ReduceMax { .. }
            | Self::ReduceMin { .. }
            | Self::Cumsum { .. }
            | Self::Cumprod { .. }
            | Self::Cummax { .. }
            | Self::Cummin { .. } => read,
            Self::Rotation2d => 6 * written,
            Self::ScaledAdd | Self::ScaledSub => 2 * written,
            _ if self.info().element_cost().is_some() => written,
            _ => 0,
        }
    }

    /// The terms in each element of a product or of a pooled result.
    pub(super) fn terms(&self, operands: &[TensorType]) -> u64 {
        let terms = match self {
            Self::DotGeneral { dimension_numbers, .. } => {
                let (lhs, inner) = (&operands[0], &dimension_numbers.lhs_contracting);
                inner.iter().map(|&axis| lhs.shape()[resolve_axis(axis, lhs.ndim())]).product()
            }
            Self::ConvGeneralDilated { dimension_numbers, .. } => {
                let outputs = dimension_numbers.as_ref().map_or(0, |roles| roles.rhs_spec[0]);
                operands[1].size() / operands[1].shape()[outputs].max(1)
            }
            Self::ReduceWindowSum { window_dimensions, .. }
            | Self::ReduceWindowMax { window_dimensions, .. }
            | Self::ReduceWindowMin { window_dimensions, .. } => {
                window_dimensions.iter().copied().fold(1, usize::saturating_mul)
            }
            _ => 1,
        };
        terms as u64
    }

    pub(super) fn is_scatter(&self) -> bool {
        self.indexed_axis().is_some()
            && !matches!(self, Self::Take { .. } | Self::TakeAlongAxis { .. })
    }

    /// The elements that a scatter writes, counting repeats.
    pub(super) fn scattered(&self, operands: &[TensorType]) -> u64 {
        let (x, axis) = (&operands[0], self.indexed_axis().unwrap_or(0));
        let slice = x.size() / x.shape()[resolve_axis(axis, x.ndim())].max(1);
        (slice as u64).saturating_mul(operands[1].size() as u64)
    }
}
