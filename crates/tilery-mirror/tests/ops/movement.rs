use ndarray::{Array2, array};
use tilery_ir::op::{Op, default_seeds};
use tilery_tensor::{DType, ErrorKind};

use crate::{check, tensors, try_run};

fn grid() -> Array2<i32> {
    array![[1, 2, 3], [4, 5, 6]]
}

#[test]
fn axes_move() {
    check!(Op::Transpose { permutation: vec![1, 0] }, grid() => array![[1, 4], [2, 5], [3, 6]]);
    check!(Op::Reshape { new_sizes: vec![6], dimensions: Some(vec![1, 0]) }, grid()
        => [1, 4, 2, 5, 3, 6]);
    check!(Op::Rev { dimensions: vec![-1] }, grid() => array![[3, 2, 1], [6, 5, 4]]);
    check!(Op::BroadcastInDim { shape: vec![2, 3], broadcast_dimensions: vec![0] }, [7, 8]
        => array![[7, 7, 7], [8, 8, 8]]);
    check!(Op::Concatenate { dimension: 1 }, grid(), array![[7], [8]]
        => array![[1, 2, 3, 7], [4, 5, 6, 8]]);
}

#[test]
fn padding_goes_between_first_and_may_crop() {
    let pad = |config| Op::Pad { padding_config: vec![config] };
    check!(pad((-1, 2, 1)), [1, 2, 3], 9 => [9, 2, 9, 3, 9, 9]);
    check!(pad((1, 1, 5)), [0; 0], 9 => [9, 9]);
}

#[test]
fn slices_step_and_blocks_stay_inside() {
    let strides = Some(vec![usize::MAX, 2]);
    check!(Op::Slice { start_indices: vec![1, 0], limit_indices: vec![2, 3], strides }, grid()
        => array![[4, 6]]);
    let block = Op::DynamicSlice { slice_sizes: vec![1, 2] };
    check!(block, grid(), -1, u64::MAX => array![[5, 6]]);
    check!(block, grid(), [-9, 0] => array![[1, 2]]);
    check!(Op::DynamicUpdateSlice, [1, 2, 3], [8, 9], 2 => [1, 8, 9]);
}

#[test]
fn selection_keeps_bits_and_clamps_its_choice() {
    let signalling = f32::from_bits(0x7f80_0001);
    check!(Op::Select, [true, false], signalling, [1f32, 2.] => [signalling, 2.]);
    check!(Op::SelectN, [-1, 1, 7], 10, 20, 30 => [10, 20, 30]);
}

#[test]
fn arrays_from_nothing_and_from_bytes() {
    check!(Op::Iota { dtype: DType::F32, size: 3 } => [0f32, 1., 2.]);
    check!(Op::Full { shape: vec![2], fill_value: 7.into(), dtype: None } => [7, 7]);
    check!(Op::BitcastConvertType { new_dtype: DType::U32 }, 1f32 => 0x3f80_0000u32);
}

#[test]
fn takes_count_negative_indices_from_the_end() {
    check!(Op::Take { axis: 1 }, grid(), array![[-1], [0]] => array![[[3], [1]], [[6], [4]]]);
    check!(Op::TakeAlongAxis { axis: 0 }, grid(), array![[1, 0, -1]] => array![[4, 2, 6]]);
}

#[test]
fn repeated_indices_scatter_in_turn() {
    check!(Op::Scatter { axis: 0 }, [0, 0, 0], [2, 0, -1], [7, 8, 9] => [8, 0, 9]);
    check!(Op::ScatterAdd { axis: 1 }, grid(), [0, 0], [10, 20] => array![[31, 2, 3], [34, 5, 6]]);
    check!(Op::ScatterMin { axis: 0 }, grid(), 1, 5 => array![[1, 2, 3], [4, 5, 5]]);
}

#[test]
fn the_first_bad_index_is_an_error_even_if_nothing_is_taken() {
    let operands = tensors![Array2::<f32>::zeros((3, 0)), [2, -4, 3]];
    let error =
        try_run(&Op::Take { axis: 0 }, &operands, false, &mut default_seeds(0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Index);
    assert!(error.message().starts_with("index -4 at position 1 "), "{error}");
}

#[test]
fn a_result_beyond_the_host_is_an_error() {
    let huge = Op::Iota { dtype: DType::U8, size: 1 << 46 };
    let error = try_run(&huge, &[], false, &mut default_seeds(0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::HostMemory);
}
