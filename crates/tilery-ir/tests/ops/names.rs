use std::collections::HashSet;

use tilery_ir::op::{ConvDimensions, Op, RoundingMethod, catalog, default_seeds};
use tilery_tensor::{DType, ErrorKind};

use crate::op;

#[test]
fn names_are_distinct_and_lead_back_to_their_row() {
    let names: HashSet<_> = catalog().iter().map(|info| info.name).collect();
    assert_eq!(names.len(), catalog().len());
    for info in catalog().iter().filter(|info| info.params.iter().all(|p| p.default.is_some())) {
        let op = op(info.name).unwrap();
        assert_eq!((op.name(), op.to_string()), (info.name, info.name.to_owned()));
    }
}

#[test]
fn parameters_take_the_forms_of_lax() {
    let nearest_even = Op::Round { rounding_method: RoundingMethod::ToNearestEven };
    for (text, expected) in [
        ("reduce_sum axes=(0,-1)", Op::reduce_sum([0, -1])),
        ("reduce_max axes=1", Op::reduce_max([1])),
        ("round rounding_method=1", nearest_even.clone()),
        ("round rounding_method=TO_NEAREST_EVEN", nearest_even),
        ("convert_element_type new_dtype=float16", Op::convert(DType::F16)),
        ("dot_general dimension_numbers=(((-1),(0)),((),())) precision=highest", Op::matmul()),
        ("sort is_stable=0", Op::Sort { dimension: -1, num_keys: 1 }),
    ] {
        assert_eq!(op(text).unwrap(), expected);
    }
}

#[test]
fn layouts_number_the_spatial_axes_as_the_filter_has_them() {
    let roles = ConvDimensions::from_layouts("NHWC", "WHIO", "CNHW").unwrap();
    assert_eq!(roles.lhs_spec, [0, 3, 2, 1]);
    assert_eq!(roles.rhs_spec, [3, 2, 0, 1]);
    assert_eq!(roles.out_spec, [1, 0, 3, 2]);
    assert_eq!(ConvDimensions::from_layouts("NHWC", "HDIO", "NHWC"), None);
}

#[test]
fn a_bad_call_is_told_the_right_one() {
    for (text, kind, words) in [
        ("softmax", ErrorKind::Argument, "no built-in op \"softmax\""),
        ("cumsum axes=0", ErrorKind::Type, "call it as cumsum(x, axis=0, reverse=false)"),
        ("reduce_sum", ErrorKind::Type, "the parameter axes is missing"),
        ("integer_pow y=0.5", ErrorKind::Type, "y must be a 32-bit integer, not 0.5"),
        ("top_k k=-1", ErrorKind::Argument, "k must be a non-negative integer, not -1"),
        ("reduce_window_max window_dimensions=2 padding=FULL", ErrorKind::Argument, "\"SAME\""),
    ] {
        let error = op(text).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{text}: {error}");
    }
}

#[test]
fn an_op_prints_the_parameters_that_are_not_defaults() {
    assert_eq!(Op::Cumsum { axis: 1, reverse: false }.to_string(), "cumsum[axis=1]");
    assert_eq!(Op::reduce_sum([0]).to_string(), "reduce_sum[axes=(0,)]");
}

#[test]
fn a_plain_number_takes_the_dtype_of_its_role() {
    use DType::{Bool, F16, I64, U8};
    assert_eq!(Op::Add.number_dtype(0, &[None, Some(F16)]), Some(F16));
    assert_eq!(Op::Add.number_dtype(0, &[None, None]), None);
    assert_eq!(Op::Select.number_dtype(2, &[Some(Bool), Some(U8), None]), Some(U8));
    assert_eq!(Op::Select.number_dtype(2, &[Some(Bool), None, None]), None);
    assert_eq!(Op::Select.number_dtype(0, &[None, Some(U8), Some(U8)]), Some(Bool));
    assert_eq!(Op::Take { axis: 0 }.number_dtype(1, &[Some(F16), None]), Some(I64));
    let scatter = Op::ScatterAdd { axis: 0 };
    assert_eq!(scatter.number_dtype(2, &[Some(F16), Some(U8), None]), Some(F16));
}

#[test]
fn every_worker_starts_with_its_own_seed() {
    let states: HashSet<_> = (0..1472).flat_map(default_seeds).collect();
    assert_eq!(states.len(), 1472 * 6);
    assert!(!states.contains(&[0; 4]));
}
