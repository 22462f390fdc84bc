use tilery_ir::Spec;
use tilery_ir::op::Op;

use crate::types;

fn cycles(spec: &Spec, op: &Op, operands: &str) -> u64 {
    let operands = types(operands);
    op.cycles(spec, &operands, &op.result_types(&operands).unwrap())
}

#[test]
fn work_rounds_up_to_whole_vectors_for_each_worker() {
    let tanh = |operand| cycles(&Spec::mk2(), &Op::Tanh, operand);
    assert_eq!(tanh("f32[1]"), tanh("f32[12]"));
    assert_eq!(tanh("f32[13]") - tanh("f32[12]"), 12 * 6);
    assert_eq!(tanh("f16[1]"), tanh("f16[24]"));
}

#[test]
fn products_follow_the_matrix_unit() {
    let product = |spec, operands| cycles(&spec, &Op::matmul(), operands);
    let rows = |spec: fn() -> Spec| {
        product(spec(), "f32[128,16] f32[16,16]") - product(spec(), "f32[64,16] f32[16,16]")
    };
    assert_eq!((rows(Spec::mk2), rows(Spec::mk1)), (64 * 256 / 16, 64 * 256 / 8));
    assert_eq!(
        product(Spec::mk2(), "f32[64,17] f32[17,16]"),
        product(Spec::mk2(), "f32[64,32] f32[32,16]")
    );
}

#[test]
fn the_largest_shard_does_not_overflow() {
    assert!(cycles(&Spec::mk2(), &Op::Sin, "f64[281474976710656]") > 1 << 63);
}
