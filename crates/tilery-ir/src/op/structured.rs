//! The table of ops that are more than a scalar expression.
//!
//! A row is the op's meaning, then `Variant = name(operands) { parameters }, DTYPES, tolerance;`.
//! `..name` stands for any number of operands. The tolerance `Moved` marks an op that does no
//! arithmetic. Each row also has an arm in `rules`, in `cycles`, in the kernels and in the mirror.

use tilery_tensor::{DType, Number};

use super::declare::{declare_ops, join_tables};
use super::{ConvDimensions, DotDimensions, Padding, RoundingMethod};

crate::elementwise_ops!(join_tables {
    /// `on_true` where `pred`, a `bool`, holds, and `on_false` elsewhere.
    Select = select(pred, on_true, on_false), ALL, Moved;
    /// Element by element, the case that `which` numbers.
    ///
    /// `which` is an integer, clamped to the cases that there are, or a `bool` for at most two.
    SelectN = select_n(which, ..cases), ALL, Moved;
    /// A copy of `x`.
    Copy = copy(x), ALL, Moved;
    /// `x` as `new_dtype`.
    ///
    /// To a float, the exact value rounds once, to nearest even. Float to integer rounds towards
    /// zero and saturates, and NaN gives 0. Integer to integer wraps. To `bool` is `x != 0`.
    ConvertElementType = convert_element_type(x) { new_dtype: DType }, ALL, Exact;
    /// The bytes of `x`, read as `new_dtype`, which is not `bool`.
    ///
    /// A narrower dtype adds a last axis for the pieces of each element. A wider one needs such an
    /// axis, and removes it.
    BitcastConvertType = bitcast_convert_type(x) { new_dtype: DType }, NUMBERS, Moved;
    /// The Givens rotation `(c * x - s * y, s * x + c * y)`, where `cs` is `[c, s]`.
    ///
    /// `x` and `y` have one shape. The products are rounded as in `scaled_add`.
    Rotation2d = rotation2d(cs, x, y), FLOATS, Exact;

    /// The sum over `axes`, which the result lacks. It starts from +0, in no stated order.
    ReduceSum = reduce_sum(x) { axes: Vec<isize> }, NUMBERS, Sum;
    /// The product over `axes`, starting from 1 and taking the elements in row-major order.
    ReduceProd = reduce_prod(x) { axes: Vec<isize> }, NUMBERS, Exact;
    /// The `max` over `axes`. With no elements it is the dtype's lowest value, or minus infinity.
    ReduceMax = reduce_max(x) { axes: Vec<isize> }, ALL, Exact;
    /// The `min` over `axes`. With no elements it is the dtype's highest value, or infinity.
    ReduceMin = reduce_min(x) { axes: Vec<isize> }, ALL, Exact;
    /// The `bitwise_and` over `axes`. With no elements it has every bit set, or is true.
    ReduceAnd = reduce_and(x) { axes: Vec<isize> }, BITS, Exact;
    /// The `bitwise_or` over `axes`. With no elements it is 0, or false.
    ReduceOr = reduce_or(x) { axes: Vec<isize> }, BITS, Exact;
    /// The position along `axis` of the first NaN, or else of the first largest element.
    ///
    /// -0 equals +0 here. The axis must not be empty, and the result lacks it.
    Argmax = argmax(x) { axis: isize, index_dtype: DType = DType::I32 }, ALL, Exact;
    /// The position along `axis` of the first NaN, or else of the first smallest element.
    Argmin = argmin(x) { axis: isize, index_dtype: DType = DType::I32 }, ALL, Exact;
    /// The running sum along `axis`, from its far end if `reverse`.
    ///
    /// Each result adds an element to the total so far, which starts from +0, and stays in `f32`
    /// for `f16` and `bf16`.
    Cumsum = cumsum(x) { axis: isize = 0, reverse: bool = false }, NUMBERS, Exact;
    /// The running product, in the order and precision of `cumsum`.
    Cumprod = cumprod(x) { axis: isize = 0, reverse: bool = false }, NUMBERS, Exact;
    /// The running `max`.
    Cummax = cummax(x) { axis: isize = 0, reverse: bool = false }, ALL, Exact;
    /// The running `min`.
    Cummin = cummin(x) { axis: isize = 0, reverse: bool = false }, ALL, Exact;
    /// The sum of each window, starting from +0 and taking its elements in row-major order.
    ///
    /// The parameters have one entry for each axis, and those left out are all 1. `base_dilation`
    /// spreads the elements of `x` that far apart, `padding` then extends or crops each end, and
    /// `window_dilation` spreads the window. Holes and padding take no part.
    ReduceWindowSum = reduce_window_sum(x) {
        window_dimensions: Vec<usize>,
        window_strides: Option<Vec<usize>> = None,
        padding: Padding = Padding::Valid,
        base_dilation: Option<Vec<usize>> = None,
        window_dilation: Option<Vec<usize>> = None
    }, NUMBERS, Exact;
    /// The `reduce_max` of each window of `reduce_window_sum`.
    ReduceWindowMax = reduce_window_max(x) {
        window_dimensions: Vec<usize>,
        window_strides: Option<Vec<usize>> = None,
        padding: Padding = Padding::Valid,
        base_dilation: Option<Vec<usize>> = None,
        window_dilation: Option<Vec<usize>> = None
    }, ALL, Exact;
    /// The `reduce_min` of each window of `reduce_window_sum`.
    ReduceWindowMin = reduce_window_min(x) {
        window_dimensions: Vec<usize>,
        window_strides: Option<Vec<usize>> = None,
        padding: Padding = Padding::Valid,
        base_dilation: Option<Vec<usize>> = None,
        window_dilation: Option<Vec<usize>> = None
    }, ALL, Exact;

    /// The elements in row-major order, in the shape `new_sizes`.
    ///
    /// If `dimensions` is given, `x` is first transposed by it.
    Reshape = reshape(x) { new_sizes: Vec<usize>, dimensions: Option<Vec<isize>> = None },
    ALL, Moved;
    /// `x` with its axes reordered: axis `i` of the result is axis `permutation[i]` of `x`.
    Transpose = transpose(x) { permutation: Vec<isize> }, ALL, Moved;
    /// `x` repeated to fill `shape`, with its axis `i` along axis `broadcast_dimensions[i]`.
    ///
    /// Each axis of `x` has that axis's length, or length 1.
    BroadcastInDim = broadcast_in_dim(x) { shape: Vec<usize>, broadcast_dimensions: Vec<isize> },
    ALL, Moved;
    /// `x` reversed along each of `dimensions`.
    Rev = rev(x) { dimensions: Vec<isize> }, ALL, Moved;
    /// `x` padded with the scalar `padding_value`.
    ///
    /// `padding_config` has `(low, high, interior)` for each axis: `interior` values go between
    /// neighbours, then `low` before and `high` after. A negative `low` or `high` crops.
    Pad = pad(x, padding_value) { padding_config: Vec<(isize, isize, usize)> }, ALL, Moved;
    /// Along each axis, every `strides`th element from `start_indices` up to `limit_indices`.
    Slice = slice(x) {
        start_indices: Vec<usize>,
        limit_indices: Vec<usize>,
        strides: Option<Vec<usize>> = None
    }, ALL, Moved;
    /// The block of shape `slice_sizes` that starts at `start_indices`.
    ///
    /// The starts are one integer scalar for each axis, or one vector of them all. A negative start
    /// has the axis's length added, and then each is clamped so that the block lies inside `x`.
    DynamicSlice = dynamic_slice(x, ..start_indices) { slice_sizes: Vec<usize> }, ALL, Moved;
    /// `x` with `update` written at `start_indices`, which work as in `dynamic_slice`.
    DynamicUpdateSlice = dynamic_update_slice(x, update, ..start_indices), ALL, Moved;
    /// The operands joined along the axis `dimension`.
    Concatenate = concatenate(..operands) { dimension: isize }, ALL, Moved;
    /// The vector 0, 1, ..., `size - 1`, converted from `u64` as by `convert_element_type`.
    Iota = iota() { dtype: DType, size: usize }, NUMBERS, Exact;
    /// `shape` filled with `fill_value`, which must fit `dtype`.
    ///
    /// With no `dtype` the result is `bool`, `i32` or `f32`, after the kind of the number.
    Full = full() { shape: Vec<usize>, fill_value: Number, dtype: Option<DType> = None },
    ALL, Moved;

    /// NumPy's `take`: the slices of `x` at `indices` along `axis`.
    ///
    /// The axes of `indices` replace `axis`. On an axis of length `n` an index is an integer from
    /// `-n` to `n - 1`, and a negative one counts from the end. The first other index in row-major
    /// order is an error, even if the result is empty.
    Take = take(x, indices) { axis: isize = 0 }, ALL, Moved;
    /// NumPy's `take_along_axis`: for each index, one element of the lane of `x` along `axis`.
    ///
    /// The two have the same rank, and broadcast on the other axes. Indices are as in `take`.
    TakeAlongAxis = take_along_axis(x, indices) { axis: isize = -1 }, ALL, Moved;
    /// `x` with `updates` written where `take(x, indices, axis)` reads.
    ///
    /// `updates` broadcasts to the shape of that `take`. Indices apply in row-major order, so the
    /// last of several equal ones wins.
    Scatter = scatter(x, indices, updates) { axis: isize = 0 }, ALL, Moved;
    /// As `scatter`, but each update is added in turn. `f16` and `bf16` round once, at the end.
    ScatterAdd = scatter_add(x, indices, updates) { axis: isize = 0 }, NUMBERS, Exact;
    /// As `scatter_add`, with `mul`.
    ScatterMul = scatter_mul(x, indices, updates) { axis: isize = 0 }, NUMBERS, Exact;
    /// As `scatter_add`, with `min`.
    ScatterMin = scatter_min(x, indices, updates) { axis: isize = 0 }, ALL, Exact;
    /// As `scatter_add`, with `max`.
    ScatterMax = scatter_max(x, indices, updates) { axis: isize = 0 }, ALL, Exact;

    /// Sums of products over the contracting axes, for each position on the batch axes.
    ///
    /// The result has the batch axes, then the other axes of `lhs`, then those of `rhs`. Sums start
    /// from +0. For `bool` they are the or of ands. `preferred_element_type` is a dtype of the same
    /// kind that holds every value of the operands' dtype: they are converted to it first.
    DotGeneral = dot_general(lhs, rhs) {
        dimension_numbers: DotDimensions,
        preferred_element_type: Option<DType> = None
    }, ALL, Sum;
    /// The cross-correlation of `lhs` with the filters `rhs`, over 1 to 3 spatial axes.
    ///
    /// The axes are `NC...`, `OI...` and `NC...` unless `dimension_numbers` says otherwise. Windows
    /// are as in `reduce_window_sum`, with `lhs_dilation` for the base and `rhs_dilation` for the
    /// window, but holes and padding are zeros that take part. With `feature_group_count` groups,
    /// the `g`th block of output features reads the `g`th block of input features. With
    /// `batch_group_count` groups it reads the `g`th block of the batch, and the result's batch is
    /// one block long. `preferred_element_type` is as in `dot_general`.
    ConvGeneralDilated = conv_general_dilated(lhs, rhs) {
        window_strides: Vec<usize>,
        padding: Padding,
        lhs_dilation: Option<Vec<usize>> = None,
        rhs_dilation: Option<Vec<usize>> = None,
        dimension_numbers: Option<ConvDimensions> = None,
        feature_group_count: usize = 1,
        batch_group_count: usize = 1,
        preferred_element_type: Option<DType> = None
    }, NUMBERS, Sum;
    /// The operands, of one shape and any dtypes, reordered together along `dimension`.
    ///
    /// The order is ascending by the first `num_keys` operands, the first deciding first. It is
    /// always stable. NaNs come last and are equal, and -0 equals +0.
    Sort = sort(..operands) { dimension: isize = -1, num_keys: usize = 1 }, ALL, Moved;
    /// `sort` of `keys` and `values` by `keys`.
    SortKeyVal = sort_key_val(keys, values) { dimension: isize = -1 }, ALL, Moved;
    /// The `k` largest elements along `axis`, largest first, and their `i32` positions.
    ///
    /// Floats go by IEEE 754's total order: +0 is above -0, and a NaN lies beyond the infinity of
    /// its sign. Equal elements keep their order.
    TopK = top_k(x) { k: usize, axis: isize = -1 }, ALL, Moved;

    /// The state of the tile's six generators, as `u32[6, 4]`.
    ///
    /// A worker's row `w` holds `s0 = w[0] | w[1] << 32` and `s1 = w[2] | w[3] << 32`. A draw gives
    /// the 64 bits `(s0 ^ s1) ^ (rotl(s0 & s1, 1) | rotl(s0 & s1, 2))`. Then, with `t = s0 ^ s1`,
    /// `s0` becomes `rotl(s0, 55) ^ t ^ (t << 14)` and `s1` becomes `rotl(t, 36)`. In every random
    /// op, worker `i % 6` draws for the `i`th element in row-major order.
    GetSeeds = get_seeds(), U32, Moved;
    /// Replaces the state that `get_seeds` reads. There is no result.
    SetSeeds = set_seeds(seeds), U32, Moved;
    /// Uniform numbers from `low` up to, but without, `high`. Each takes one draw `r`.
    ///
    /// An integer is `low + (r * (high - low) >> 64)`, computed exactly. For a float, `low` and
    /// `high` are first rounded to `dtype`, whose significand has `p` bits (8, 11, 24 or 53).
    /// `low + (high - low) * ((r >> (64 - p)) / 2^p)` is computed in `f64` and converted as by
    /// `convert_element_type`. If that gives `high`, the result is `low`.
    RandomUniform = random_uniform() {
        shape: Vec<usize>,
        dtype: DType = DType::F32,
        low: Number = Number::Int(0),
        high: Number = Number::Int(1)
    }, NUMBERS, Exact;
    /// Normal numbers. Each takes two draws, `a` and then `b`.
    ///
    /// With `u = ((a >> 11) + 1) / 2^53` and `v = (b >> 11) / 2^53`, the result is
    /// `mean + stddev * (sqrt(-2 * log(u)) * cos(TAU * v))`, computed in `f64` with the `libm`
    /// crate's functions and converted as by `convert_element_type`.
    RandomNormal = random_normal() {
        shape: Vec<usize>,
        dtype: DType = DType::F32,
        mean: Number = Number::Int(0),
        stddev: Number = Number::Int(1)
    }, FLOATS, Exact;
    /// `x` as `f16`, rounded up or down at random so that it is right on average.
    ///
    /// Every element takes one draw `r`. Let `below` be the largest `f16` that is at most `|x|`,
    /// and `above` the next, with 65,536 standing for infinity. The result has the sign of `x`, and
    /// is `above` if `(r >> 40) / 2^24 < (|x| - below) / (above - below)`, else `below`. NaN stays
    /// NaN.
    StochasticRound = stochastic_round(x), F32, Exact;
});
