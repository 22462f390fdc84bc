use ndarray::array;
use tilery_ir::op::{Op, Padding};
use tilery_tensor::{DType, Tensor, TensorType, f16};

use crate::{INF, NAN, check};

#[test]
fn reductions_drop_their_axes() {
    let x = array![[[1, 2], [3, 4]], [[5, 6], [7, 8]]];
    check!(Op::ReduceSum { axes: vec![-1, 0] }, &x => [14, 22]);
    check!(Op::ReduceProd { axes: vec![1] }, &x => array![[3, 8], [35, 48]]);
    check!(Op::ReduceOr { axes: vec![0, 1] }, &x => [7, 14]);
    check!(Op::ReduceMin { axes: vec![] }, &x => &x);
    check!(Op::ReduceMax { axes: vec![0] }, [1., NAN, 2.] => NAN);
}

#[test]
fn reducing_nothing_gives_the_identity() {
    check!(Op::ReduceSum { axes: vec![0] }, [0f32; 0] => 0f32);
    check!(Op::ReduceMax { axes: vec![0] }, [0f32; 0] => -INF);
    check!(Op::ReduceMin { axes: vec![0] }, [0i8; 0] => 127i8);
    check!(Op::ReduceAnd { axes: vec![0] }, [0u8; 0] => 255u8);
    check!(Op::ReduceMin { axes: vec![0] }, [false; 0] => true);
}

#[test]
fn the_long_axes_of_an_empty_array_cost_nothing() {
    let empty = Tensor::zeros(TensorType::new(DType::F32, [1 << 40, 0]).unwrap()).unwrap();
    check!(Op::ReduceSum { axes: vec![0, 1] }, &empty => 0f32);
    check!(Op::Sort { dimension: 1, num_keys: 1 }, &empty => &empty);
}

#[test]
fn scans_run_either_way() {
    let x = array![[1, 2, 3], [4, 0, 6]];
    check!(Op::Cumsum { axis: 1, reverse: true }, &x => array![[6, 5, 3], [10, 6, 6]]);
    check!(Op::Cummax { axis: 0, reverse: false }, &x => array![[1, 2, 3], [4, 2, 6]]);
}

#[test]
fn a_running_sum_starts_from_positive_zero() {
    check!(Op::Cumsum { axis: 0, reverse: false }, [-0f32, -0.] => [0f32, 0.]);
}

#[test]
fn running_totals_are_kept_in_f32() {
    let cumsum = Op::Cumsum { axis: 0, reverse: false };
    let halves = |values: [f32; 3]| values.map(f16::from_f32);
    check!(cumsum, halves([2048., 1., 1.]) => halves([2048., 2048., 2050.]));
    check!(cumsum, [16_777_216f32, 1., 1.] => [16_777_216f32; 3]);
}

#[test]
fn holes_and_padding_take_no_part_in_a_pool() {
    // The row is: padding, -1, hole, -2, hole, -3.
    let spread = Op::ReduceWindowMax {
        window_dimensions: vec![2],
        window_strides: None,
        padding: Padding::Explicit(vec![(1, 0)]),
        base_dilation: Some(vec![2]),
        window_dilation: Some(vec![2]),
    };
    check!(spread, [-1f32, -2., -3.] => [-INF, -1., -INF, -2.]);
    let blocks = Op::ReduceWindowSum {
        window_dimensions: vec![2, 2],
        window_strides: Some(vec![2, 2]),
        padding: Padding::Same,
        base_dilation: None,
        window_dilation: None,
    };
    check!(blocks, array![[1, 2, 3], [4, 5, 6], [7, 8, 9]] => array![[12, 9], [15, 9]]);
}

#[test]
fn the_first_nan_or_else_the_first_extreme_wins() {
    let x = array![[1., 3., 3., 1.], [INF, NAN, -INF, NAN], [-0., 0., -0., 0.]];
    check!(Op::Argmax { axis: 1, index_dtype: DType::I32 }, &x => [1, 1, 0]);
    check!(Op::Argmin { axis: -1, index_dtype: DType::U8 }, &x => [0u8, 1, 0]);
}

#[test]
fn sorting_is_stable_with_nans_last() {
    check!(Op::SortKeyVal { dimension: 0 }, [-NAN, 0., NAN, -0., -INF], [0, 1, 2, 3, 4]
        => [-INF, 0., -0., -NAN, NAN], [4, 1, 3, 0, 2]);
    check!(Op::Sort { dimension: 0, num_keys: 2 }, [true, false, true], [5, 9, -5]
        => [false, true, true], [9, -5, 5]);
    check!(Op::Sort { dimension: 0, num_keys: 1 }, array![[3, 1], [2, 4]] => array![[2, 1], [3, 4]]);
}

#[test]
fn top_k_keeps_ties_in_order() {
    check!(Op::TopK { k: 4, axis: 0 }, [-0., 2., 0., NAN, 2.] => [NAN, 2., 2., 0.], [3, 1, 4, 2]);
}

#[test]
fn top_k_puts_a_nan_beyond_the_infinity_of_its_sign() {
    check!(Op::TopK { k: 4, axis: 0 }, [-NAN, INF, NAN, -INF]
        => [NAN, INF, -INF, -NAN], [2, 1, 3, 0]);
}
