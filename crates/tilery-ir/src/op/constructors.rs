//! A constructor for each op that has parameters.

use tilery_tensor::{DType, Number};

use super::{DotDimensions, Op, Padding, RoundingMethod};

/// A constructor takes an op's required parameters, and gives the rest their defaults. For other
/// values, write the variant: `Op::cumsum()` is `Op::Cumsum { axis: 0, reverse: false }`.
impl Op {
    /// The nearest whole number, with halves going away from zero.
    pub fn round() -> Self {
        Self::Round { rounding_method: RoundingMethod::AwayFromZero }
    }

    /// Each element to the power `y`.
    pub fn integer_pow(y: i32) -> Self {
        Self::IntegerPow { y }
    }

    /// The conversion to `new_dtype`.
    pub fn convert(new_dtype: DType) -> Self {
        Self::ConvertElementType { new_dtype }
    }

    /// The same bytes, read as `new_dtype`.
    pub fn bitcast_convert_type(new_dtype: DType) -> Self {
        Self::BitcastConvertType { new_dtype }
    }

    /// The sum over `axes`.
    pub fn reduce_sum(axes: impl IntoIterator<Item = isize>) -> Self {
        Self::ReduceSum { axes: axes.into_iter().collect() }
    }

    /// The product over `axes`.
    pub fn reduce_prod(axes: impl IntoIterator<Item = isize>) -> Self {
        Self::ReduceProd { axes: axes.into_iter().collect() }
    }

    /// The maximum over `axes`.
    pub fn reduce_max(axes: impl IntoIterator<Item = isize>) -> Self {
        Self::ReduceMax { axes: axes.into_iter().collect() }
    }

    /// The minimum over `axes`.
    pub fn reduce_min(axes: impl IntoIterator<Item = isize>) -> Self {
        Self::ReduceMin { axes: axes.into_iter().collect() }
    }

    /// The bitwise and over `axes`.
    pub fn reduce_and(axes: impl IntoIterator<Item = isize>) -> Self {
        Self::ReduceAnd { axes: axes.into_iter().collect() }
    }

    /// The bitwise or over `axes`.
    pub fn reduce_or(axes: impl IntoIterator<Item = isize>) -> Self {
        Self::ReduceOr { axes: axes.into_iter().collect() }
    }

    /// The `i32` position of the first largest element along `axis`.
    pub fn argmax(axis: isize) -> Self {
        Self::Argmax { axis, index_dtype: DType::I32 }
    }

    /// The `i32` position of the first smallest element along `axis`.
    pub fn argmin(axis: isize) -> Self {
        Self::Argmin { axis, index_dtype: DType::I32 }
    }

    /// The running sum along the first axis of a shard.
    pub fn cumsum() -> Self {
        Self::Cumsum { axis: 0, reverse: false }
    }

    /// The running product along the first axis of a shard.
    pub fn cumprod() -> Self {
        Self::Cumprod { axis: 0, reverse: false }
    }

    /// The running maximum along the first axis of a shard.
    pub fn cummax() -> Self {
        Self::Cummax { axis: 0, reverse: false }
    }

    /// The running minimum along the first axis of a shard.
    pub fn cummin() -> Self {
        Self::Cummin { axis: 0, reverse: false }
    }

    /// The sum of each window, with strides of 1 and no padding.
    pub fn reduce_window_sum(window_dimensions: impl IntoIterator<Item = usize>) -> Self {
        Self::ReduceWindowSum {
            window_dimensions: window_dimensions.into_iter().collect(),
            window_strides: None,
            padding: Padding::Valid,
            base_dilation: None,
            window_dilation: None,
        }
    }

    /// The maximum of each window, with strides of 1 and no padding.
    pub fn reduce_window_max(window_dimensions: impl IntoIterator<Item = usize>) -> Self {
        Self::ReduceWindowMax {
            window_dimensions: window_dimensions.into_iter().collect(),
            window_strides: None,
            padding: Padding::Valid,
            base_dilation: None,
            window_dilation: None,
        }
    }

    /// The minimum of each window, with strides of 1 and no padding.
    pub fn reduce_window_min(window_dimensions: impl IntoIterator<Item = usize>) -> Self {
        Self::ReduceWindowMin {
            window_dimensions: window_dimensions.into_iter().collect(),
            window_strides: None,
            padding: Padding::Valid,
            base_dilation: None,
            window_dilation: None,
        }
    }

    /// The same elements in the shape `new_sizes`.
    pub fn reshape(new_sizes: impl IntoIterator<Item = usize>) -> Self {
        Self::Reshape { new_sizes: new_sizes.into_iter().collect(), dimensions: None }
    }

    /// The axes reordered by `permutation`.
    pub fn transpose(permutation: impl IntoIterator<Item = isize>) -> Self {
        Self::Transpose { permutation: permutation.into_iter().collect() }
    }

    /// The operand repeated to fill `shape`, with its axes along `broadcast_dimensions`.
    pub fn broadcast_in_dim(
        shape: impl IntoIterator<Item = usize>,
        broadcast_dimensions: impl IntoIterator<Item = isize>,
    ) -> Self {
        Self::BroadcastInDim {
            shape: shape.into_iter().collect(),
            broadcast_dimensions: broadcast_dimensions.into_iter().collect(),
        }
    }

    /// The elements reversed along each of `dimensions`.
    pub fn rev(dimensions: impl IntoIterator<Item = isize>) -> Self {
        Self::Rev { dimensions: dimensions.into_iter().collect() }
    }

    /// The operand padded by `(low, high, interior)` on each axis.
    pub fn pad(padding_config: impl IntoIterator<Item = (isize, isize, usize)>) -> Self {
        Self::Pad { padding_config: padding_config.into_iter().collect() }
    }

    /// Every element from `start_indices` up to `limit_indices`.
    pub fn slice(
        start_indices: impl IntoIterator<Item = usize>,
        limit_indices: impl IntoIterator<Item = usize>,
    ) -> Self {
        Self::Slice {
            start_indices: start_indices.into_iter().collect(),
            limit_indices: limit_indices.into_iter().collect(),
            strides: None,
        }
    }

    /// The block of shape `slice_sizes` that starts where the other operands say.
    pub fn dynamic_slice(slice_sizes: impl IntoIterator<Item = usize>) -> Self {
        Self::DynamicSlice { slice_sizes: slice_sizes.into_iter().collect() }
    }

    /// The operands joined along the axis `dimension`.
    pub fn concatenate(dimension: isize) -> Self {
        Self::Concatenate { dimension }
    }

    /// The vector 0, 1, ..., `size - 1`.
    pub fn iota(dtype: DType, size: usize) -> Self {
        Self::Iota { dtype, size }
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

    /// The slices at the indices, along the first axis of a shard.
    pub fn take() -> Self {
        Self::Take { axis: 0 }
    }

    /// One element for each index, along the last axis.
    pub fn take_along_axis() -> Self {
        Self::TakeAlongAxis { axis: -1 }
    }

    /// The updates written at the indices, along the first axis of a shard.
    pub fn scatter() -> Self {
        Self::Scatter { axis: 0 }
    }

    /// The updates added at the indices, along the first axis of a shard.
    pub fn scatter_add() -> Self {
        Self::ScatterAdd { axis: 0 }
    }

    /// The updates multiplied in at the indices, along the first axis of a shard.
    pub fn scatter_mul() -> Self {
        Self::ScatterMul { axis: 0 }
    }

    /// The updates combined by `min` at the indices, along the first axis of a shard.
    pub fn scatter_min() -> Self {
        Self::ScatterMin { axis: 0 }
    }

    /// The updates combined by `max` at the indices, along the first axis of a shard.
    pub fn scatter_max() -> Self {
        Self::ScatterMax { axis: 0 }
    }

    /// Sums of products over the axes that `dimension_numbers` names, in the operands' dtype.
    pub fn dot_general(dimension_numbers: DotDimensions) -> Self {
        Self::DotGeneral { dimension_numbers, preferred_element_type: None }
    }

    /// The product of matrices or vectors: the last axis of `lhs` against the first of `rhs`.
    pub fn matmul() -> Self {
        Self::dot_general(DotDimensions {
            lhs_contracting: vec![-1],
            rhs_contracting: vec![0],
            ..DotDimensions::default()
        })
    }

    /// The cross-correlation of `NC...` data with `OI...` filters, in one group and undilated.
    pub fn conv_general_dilated(
        window_strides: impl IntoIterator<Item = usize>,
        padding: Padding,
    ) -> Self {
        Self::ConvGeneralDilated {
            window_strides: window_strides.into_iter().collect(),
            padding,
            lhs_dilation: None,
            rhs_dilation: None,
            dimension_numbers: None,
            feature_group_count: 1,
            batch_group_count: 1,
            preferred_element_type: None,
        }
    }

    /// The elements in ascending order along the last axis.
    pub fn sort() -> Self {
        Self::Sort { dimension: -1, num_keys: 1 }
    }

    /// Keys and values in ascending order of the keys, along the last axis.
    pub fn sort_key_val() -> Self {
        Self::SortKeyVal { dimension: -1 }
    }

    /// The `k` largest elements along the last axis, and their positions.
    pub fn top_k(k: usize) -> Self {
        Self::TopK { k, axis: -1 }
    }

    /// Uniform `f32` numbers from 0 up to 1.
    pub fn random_uniform(shape: impl IntoIterator<Item = usize>) -> Self {
        Self::RandomUniform {
            shape: shape.into_iter().collect(),
            dtype: DType::F32,
            low: Number::Int(0),
            high: Number::Int(1),
        }
    }

    /// Normal `f32` numbers, with mean 0 and standard deviation 1.
    pub fn random_normal(shape: impl IntoIterator<Item = usize>) -> Self {
        Self::RandomNormal {
            shape: shape.into_iter().collect(),
            dtype: DType::F32,
            mean: Number::Int(0),
            stddev: Number::Int(1),
        }
    }
}
