//! Short ways to write the commonest ops that have parameters.

use tilery_tensor::{DType, Number};

use super::{DotDimensions, Op};

impl Op {
    /// The sum over `axes`.
    pub fn reduce_sum(axes: impl IntoIterator<Item = isize>) -> Self {
        Self::ReduceSum { axes: axes.into_iter().collect() }
    }

    /// The maximum over `axes`.
    pub fn reduce_max(axes: impl IntoIterator<Item = isize>) -> Self {
        Self::ReduceMax { axes: axes.into_iter().collect() }
    }

    /// The minimum over `axes`.
    pub fn reduce_min(axes: impl IntoIterator<Item = isize>) -> Self {
        Self::ReduceMin { axes: axes.into_iter().collect() }
    }

    /// The conversion to `new_dtype`.
    pub fn convert(new_dtype: DType) -> Self {
        Self::ConvertElementType { new_dtype }
    }

    /// The product of matrices or vectors: the last axis of `lhs` against the first of `rhs`.
    pub fn matmul() -> Self {
        let dimension_numbers = DotDimensions {
            lhs_contracting: vec![-1],
            rhs_contracting: vec![0],
            ..DotDimensions::default()
        };
        Self::DotGeneral { dimension_numbers, preferred_element_type: None }
    }

    /// The same elements in the shape `new_sizes`.
    pub fn reshape(new_sizes: impl IntoIterator<Item = usize>) -> Self {
        Self::Reshape { new_sizes: new_sizes.into_iter().collect(), dimensions: None }
    }

    /// The axes reordered by `permutation`.
    pub fn transpose(permutation: impl IntoIterator<Item = isize>) -> Self {
        Self::Transpose { permutation: permutation.into_iter().collect() }
    }

    /// The elements in ascending order along the last axis.
    pub fn sort() -> Self {
        Self::Sort { dimension: -1, num_keys: 1 }
    }

    /// A shard of `shape` and `dtype` that holds `value` throughout.
    pub fn full(
        shape: impl IntoIterator<Item = usize>,
        value: impl Into<Number>,
        dtype: DType,
    ) -> Self {
        let shape = shape.into_iter().collect();
        Self::Full { shape, fill_value: value.into(), dtype: Some(dtype) }
    }
}
