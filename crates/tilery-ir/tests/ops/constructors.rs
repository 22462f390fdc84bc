use tilery_ir::op::{DotDimensions, Op, Padding, catalog};
use tilery_tensor::DType::{F16, U8};

use crate::op;

#[test]
fn every_op_with_parameters_has_a_constructor_with_the_defaults_of_its_row() {
    let constructed = [
        (Op::round(), "round"),
        (Op::integer_pow(3), "integer_pow y=3"),
        (Op::convert(F16), "convert_element_type new_dtype=f16"),
        (Op::bitcast_convert_type(U8), "bitcast_convert_type new_dtype=u8"),
        (Op::reduce_sum([0, -1]), "reduce_sum axes=(0,-1)"),
        (Op::reduce_prod([0, -1]), "reduce_prod axes=(0,-1)"),
        (Op::reduce_max([0, -1]), "reduce_max axes=(0,-1)"),
        (Op::reduce_min([0, -1]), "reduce_min axes=(0,-1)"),
        (Op::reduce_and([0, -1]), "reduce_and axes=(0,-1)"),
        (Op::reduce_or([0, -1]), "reduce_or axes=(0,-1)"),
        (Op::argmax(1), "argmax axis=1"),
        (Op::argmin(1), "argmin axis=1"),
        (Op::cumsum(), "cumsum"),
        (Op::cumprod(), "cumprod"),
        (Op::cummax(), "cummax"),
        (Op::cummin(), "cummin"),
        (Op::reduce_window_sum([2, 3]), "reduce_window_sum window_dimensions=(2,3)"),
        (Op::reduce_window_max([2, 3]), "reduce_window_max window_dimensions=(2,3)"),
        (Op::reduce_window_min([2, 3]), "reduce_window_min window_dimensions=(2,3)"),
        (Op::reshape([2, 3]), "reshape new_sizes=(2,3)"),
        (Op::transpose([1, 0]), "transpose permutation=(1,0)"),
        (
            Op::broadcast_in_dim([2, 3], [1]),
            "broadcast_in_dim shape=(2,3) broadcast_dimensions=(1)",
        ),
        (Op::rev([1]), "rev dimensions=(1)"),
        (Op::pad([(1, -2, 3)]), "pad padding_config=((1,-2,3))"),
        (Op::slice([1], [4]), "slice start_indices=(1) limit_indices=(4)"),
        (Op::dynamic_slice([2]), "dynamic_slice slice_sizes=(2)"),
        (Op::concatenate(1), "concatenate dimension=1"),
        (Op::iota(U8, 5), "iota dtype=u8 size=5"),
        (Op::full([2], 7, U8), "full shape=(2) fill_value=7 dtype=u8"),
        (Op::take(), "take"),
        (Op::take_along_axis(), "take_along_axis"),
        (Op::scatter(), "scatter"),
        (Op::scatter_add(), "scatter_add"),
        (Op::scatter_mul(), "scatter_mul"),
        (Op::scatter_min(), "scatter_min"),
        (Op::scatter_max(), "scatter_max"),
        (
            Op::dot_general(DotDimensions::default()),
            "dot_general dimension_numbers=(((),()),((),()))",
        ),
        (
            Op::conv_general_dilated([2], Padding::Same),
            "conv_general_dilated window_strides=(2) padding=SAME",
        ),
        (Op::sort(), "sort"),
        (Op::sort_key_val(), "sort_key_val"),
        (Op::top_k(3), "top_k k=3"),
        (Op::random_uniform([2]), "random_uniform shape=(2)"),
        (Op::random_normal([2]), "random_normal shape=(2)"),
    ];
    for (made, text) in &constructed {
        assert_eq!(*made, op(text).unwrap());
    }
    for info in catalog().iter().filter(|info| !info.params.is_empty()) {
        assert!(
            constructed.iter().any(|(made, _)| made.name() == info.name),
            "give {} a constructor in src/op/constructors.rs, and list it here",
            info.name
        );
    }
}
