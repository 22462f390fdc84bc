use tilery_ir::Spec;
use tilery_ir::op::{Op, index_out_of_range};
use tilery_tensor::ErrorKind;

use crate::{op, types};

/// `op | operands | results`, for the results that `jax.eval_shape` gives where JAX has the op.
const ACCEPTED: &str = "
add | f32[3,1] f32[4] | f32[3,4]
lt | u8[0] u8[] | bool[0]
select | bool[2,1] i8[3] i8[] | i8[2,3]
select_n | i32[2] f16[2] f16[2] f16[2] | f16[2]
bitcast_convert_type new_dtype=u8 | f32[3] | u8[3,4]
bitcast_convert_type new_dtype=f64 | i16[3,4] | f64[3]
rotation2d | f32[2] f32[5] f32[5] | f32[5] f32[5]
reduce_sum axes=(-1,0) | i32[2,3,4] | i32[3]
argmax axis=0 index_dtype=u8 | f32[256,2] | u8[2]
reduce_window_max window_dimensions=(3,2) window_strides=(2,2) padding=SAME | f32[7,5] | f32[4,3]
reduce_window_sum window_dimensions=2 base_dilation=2 window_dilation=3 padding=((1,-1)) | f32[5] | f32[6]
reduce_window_min window_dimensions=9 | f32[5] | f32[0]
reshape new_sizes=(6) dimensions=(1,0) | f32[2,3] | f32[6]
transpose permutation=(2,0,1) | f32[2,3,4] | f32[4,2,3]
broadcast_in_dim shape=(2,5,3) broadcast_dimensions=(1,2) | f32[1,3] | f32[2,5,3]
pad padding_config=((1,-2,2),(3,0,5)) | f32[4,0] f32[] | f32[9,3]
slice start_indices=(1) limit_indices=(8) strides=(3) | f32[9] | f32[3]
dynamic_slice slice_sizes=(2,1) | f32[4,4] i32[] i32[] | f32[2,1]
dynamic_slice slice_sizes=() | f32[] | f32[]
dynamic_update_slice | f32[4,4] f32[2,1] u8[2] | f32[4,4]
concatenate dimension=1 | f32[2,3] f32[2,0] f32[2,1] | f32[2,4]
iota dtype=bf16 size=3 | | bf16[3]
full shape=(2) fill_value=7 | | i32[2]
take axis=1 | f32[2,3,4] i32[5,6] | f32[2,5,6,4]
take_along_axis axis=0 | f32[3,1] i32[5,4] | f32[5,4]
scatter_add | f32[4,3] i32[7] f32[3] | f32[4,3]
dot_general dimension_numbers=(((0),(2)),((2),(0))) preferred_element_type=f32 | f16[4,2,5] f16[5,3,4] | f32[5,2,3]
conv_general_dilated window_strides=(2,1) padding=SAME dimension_numbers=(NHWC,HWIO,NHWC) feature_group_count=2 | f32[1,7,5,4] f32[3,3,2,6] | f32[1,4,5,6]
conv_general_dilated window_strides=1 padding=VALID batch_group_count=2 | f32[4,3,5] f32[6,3,2] | f32[2,6,4]
sort num_keys=2 | f32[3] i8[3] bool[3] | f32[3] i8[3] bool[3]
top_k k=2 | f16[4,3] | f16[4,2] i32[4,2]
set_seeds | u32[6,4] |
random_uniform shape=(2) dtype=u8 high=256 | | u8[2]
stochastic_round | f32[3] | f16[3]
";

/// `op | operands | kind | words in the error`.
const REFUSED: &str = "
add | f32[3] | Type | takes 2 operands, not 1
add | f32[3] f16[3] | Type | f32[3] and f16[3] have different dtypes
add | f32[3] f32[4] | Shape | (3,) and (4,) don't broadcast
add | f32[16777216,1] f32[1,33554432] | Limit | too large
sqrt | i32[3] | Type | x is i32[3], but the op takes floats
select | i32[3] f32[3] f32[3] | Type | pred is i32[3]
select_n | bool[] f32[] f32[] f32[] | Type | among 3 cases
select_n | i32[] | Type | at least 2 operands
integer_pow y=-1 | i32[] | Type | negative power -1
bitcast_convert_type new_dtype=f32 | u8[3] | Shape | last axis of length 4
bitcast_convert_type new_dtype=bool | u8[3] | Type | as bool
reduce_sum axes=(1) | f32[3] | Shape | (3,) has no axis 1
reduce_sum axes=(-9223372036854775808) | f32[3] | Shape | has no axis
reduce_sum axes=(0,-2) | f32[3,3] | Shape | twice
argmax axis=0 | f32[0] | Shape | is empty
argmin axis=0 index_dtype=i8 | f32[129] | Type | can't hold the positions
reduce_window_sum window_dimensions=(2) | f32[3,3] | Shape | window_dimensions has length 1
reduce_window_sum window_dimensions=2 window_strides=0 | f32[3] | Argument | at least 1
reduce_window_sum window_dimensions=1000000000 padding=SAME | f32[3] | Limit | 2^20
reduce_window_sum window_dimensions=1000000 padding=SAME | f32[1000000] | Limit | 2^32 visits
reduce_window_sum window_dimensions=2 base_dilation=18446744073709551615 | f32[3] | Limit | beyond the limit
reshape new_sizes=(4) | f32[2,3] | Shape | can't hold the 6 elements
broadcast_in_dim shape=(2,4) broadcast_dimensions=(1) | f32[3] | Shape | doesn't broadcast
pad padding_config=((-3,-1,0)) | f32[3] f32[] | Shape | crops more
pad padding_config=((9223372036854775807,1,0)) | f32[3] f32[] | Limit | beyond the limit
pad padding_config=((1,1,0)) | f32[3] f32[1] | Shape | not a scalar
slice start_indices=2 limit_indices=5 | f32[4] | Shape | 2:5 is not a range
dynamic_slice slice_sizes=(5) | f32[4] i32[] | Shape | doesn't fit
dynamic_slice slice_sizes=(1,1) | f32[4,4] i32[] | Shape | one scalar for each axis
concatenate dimension=0 | f32[2,3] f32[2] | Shape | can't be joined
concatenate dimension=0 | | Type | at least 1 operand,
iota dtype=bool size=2 | | Type | not bool
full shape=2 fill_value=256 dtype=u8 | | Type | 256 doesn't fit u8
take | f32[3] f32[2] | Type | indices is f32[2]
take_along_axis | f32[2,3] i32[3] | Shape | the same rank
scatter | f32[4,3] i32[7] f32[7] | Shape | broadcast to (7, 3)
scatter | f32[1,1048576] i32[1048576] f32[] | Limit | would be repeated
dot_general dimension_numbers=(((1),(0)),((),())) | f32[2,3] f32[4,5] | Shape | contracting axes (1,) of shard shape (2, 3)
dot_general dimension_numbers=(((0),(0)),((0),(0))) | f32[2] f32[2] | Shape | twice
dot_general dimension_numbers=(((0),(0)),((),())) preferred_element_type=f16 | f32[2] f32[2] | Type | not a wider form
dot_general dimension_numbers=(((1),(0)),((),())) | f32[65536,65536] f32[65536,65536] | Limit | 2^40
conv_general_dilated window_strides=1 padding=VALID | f32[5] f32[2] | Shape | 1 to 3 spatial axes
conv_general_dilated window_strides=1 padding=VALID | f32[1,3,5] f32[1,2,2] | Shape | has 3 features
conv_general_dilated window_strides=1 padding=VALID feature_group_count=0 | f32[1,0,5] f32[1,2,2] | Argument | at least 1
conv_general_dilated window_strides=1 padding=SAME lhs_dilation=2 | f32[1,1,5] f32[1,1,2] | Argument | lhs_dilation
sort num_keys=2 | f32[3] | Argument | num_keys is 2
sort_key_val | f32[3] i32[4] | Shape | differ
top_k k=4 | f32[3] | Shape | from 0 to 3
set_seeds | u32[4] | Shape | (6, 4)
random_uniform shape=2 low=1 high=1 | | Argument | below high
random_uniform shape=2 dtype=f16 low=1 high=1.0001 | | Argument | below high
random_uniform shape=2 dtype=i8 low=3 high=2 | | Argument | below high
random_uniform shape=2 dtype=i8 high=129 | | Type | doesn't fit i8
random_normal shape=2 stddev=-1 | | Argument | not be negative
";

fn rows<const N: usize>(table: &str) -> impl Iterator<Item = [&str; N]> {
    let cells = |line| str::split(line, '|').map(str::trim).collect::<Vec<_>>().try_into().unwrap();
    table.trim().lines().map(cells)
}

#[test]
fn suitable_operands_give_these_results() {
    for [text, operands, results] in rows(ACCEPTED) {
        let (op, operands) = (op(text).unwrap(), types(operands));
        assert_eq!(op.result_types(&operands).unwrap(), types(results), "{text}");
        assert_eq!(Op::from_name(op.name(), &op.params()).unwrap(), op);
        let spec = Spec::mk2();
        assert!(op.cycles(&spec, &operands, &types(results)) > spec.rates().launch_cycles);
    }
}

#[test]
fn unsuitable_ones_get_the_reason_and_a_remedy() {
    for [text, operands, kind, words] in rows(REFUSED) {
        let error = op(text).unwrap().result_types(&types(operands)).expect_err(text);
        let message = error.to_string();
        assert_eq!(format!("{:?}", error.kind()), kind, "{text}: {message}");
        assert!(message.contains(words) && message.contains("help:"), "{text}: {message}");
    }
}

#[test]
fn an_index_error_has_the_position_and_the_value() {
    let error = index_out_of_range(5, &[2, 3], -8, 7);
    assert_eq!(error.kind(), ErrorKind::Index);
    assert!(error.message().starts_with("index -8 at position (1, 2) is out of range"));
    assert!(error.to_string().contains("from -7 to 6"));
}
