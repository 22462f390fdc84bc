use ndarray::{Array2, array};
use tilery_ir::op::{ConvDimensions, DotDimensions, Op, Padding};
use tilery_tensor::DType;

use crate::check;

fn dot(contracting: [isize; 2], batch: &[isize], preferred_element_type: Option<DType>) -> Op {
    let dimension_numbers = DotDimensions {
        lhs_contracting: vec![contracting[0]],
        rhs_contracting: vec![contracting[1]],
        lhs_batch: batch.to_vec(),
        rhs_batch: batch.to_vec(),
    };
    Op::DotGeneral { dimension_numbers, preferred_element_type }
}

/// A convolution over one axis.
fn conv(padding: (isize, isize), dilation: usize, layout: &str, groups: [usize; 2]) -> Op {
    Op::ConvGeneralDilated {
        window_strides: vec![1],
        padding: Padding::Explicit(vec![padding]),
        lhs_dilation: Some(vec![dilation]),
        rhs_dilation: None,
        dimension_numbers: ConvDimensions::from_layouts("NCW", "OIW", layout),
        feature_group_count: groups[0],
        batch_group_count: groups[1],
        preferred_element_type: None,
    }
}

#[test]
fn products_contract_and_batch_any_axes() {
    let (a, b) = (array![[1., 2.], [3., 4.]], array![[5., 6.], [7., 8.]]);
    check!(dot([1, 0], &[], None), &a, &b => array![[19., 22.], [43., 50.]]);
    check!(dot([0, 0], &[1], None), &a, &b => [26., 44.]);
    let none = Array2::<f32>::zeros((2, 0));
    check!(dot([1, 1], &[0], None), &none, &none => [0f32, 0.]);
}

#[test]
fn products_are_taken_in_the_result_dtype() {
    check!(dot([0, 0], &[], None), [16i8, 1], [16i8, 1] => 1i8);
    check!(dot([0, 0], &[], Some(DType::I32)), [16i8, 1], [16i8, 1] => 257);
    check!(dot([0, 0], &[], None), [true, true], [true, true] => true);
}

#[test]
fn a_convolution_slides_over_holes_and_padding() {
    // The row is 0, 1, 0, 2, 0, with its 3 cropped.
    check!(conv((1, -1), 2, "NCW", [1, 1]), array![[[1, 2, 3]]], array![[[10, 1]]]
        => array![[[1, 10, 2, 20]]]);
}

#[test]
fn groups_read_their_own_block() {
    let filters = array![[[10]], [[100]]];
    check!(conv((0, 0), 1, "WNC", [2, 1]), array![[[1, 2], [3, 4]]], &filters
        => array![[[10, 300]], [[20, 400]]]);
    check!(conv((0, 0), 1, "NCW", [1, 2]), array![[[1]], [[2]], [[3]], [[4]]], &filters
        => array![[[10], [300]], [[20], [400]]]);
}

#[test]
fn a_rotation_gives_both_rows() {
    check!(Op::Rotation2d, [2., 3.], [1., 0.], [0., 1.] => [2., -3.], [3., 2.]);
}
