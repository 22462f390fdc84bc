use tilery_ir::Spec;
use tilery_ir::op::Op;

use crate::types;

pub enum Quality {
    Measured,
    Approximate,
    UpperBound,
}

/// A published figure for one op on one tile.
pub struct Figure {
    pub device: &'static str,
    pub op: Op,
    pub operands: &'static str,
    pub cycles: u64,
    pub includes_counter_read: bool,
    pub quality: Quality,
}

/// From the notebooks and hardware tests of `graphcore-research/tessellate-ipu`, and for the C600
/// from `osmarks/ipu-stack`.
pub fn published() -> Vec<Figure> {
    use Quality::{Approximate, Measured, UpperBound};
    [
        ("bow", Op::Add, "f32[10] f32[10]", 330, true, Measured),
        ("bow", Op::Add, "f32[1024] f32[1024]", 1860, true, Measured),
        ("mk2", Op::ScaledAdd, "f32[64] f32[64] f32[]", 375, true, Approximate),
        ("mk2", Op::ScaledAdd, "f32[512] f32[512] f32[]", 1043, true, Approximate),
        ("mk2", Op::matmul(), "f32[512] f32[512]", 800, true, UpperBound),
        ("bow", Op::matmul(), "f16[16,16] f16[16,16]", 402, false, Measured),
        ("bow", Op::matmul(), "f16[64,16] f16[16,16]", 584, false, Measured),
        ("bow", Op::matmul(), "f16[512,16] f16[16,16]", 2381, false, Measured),
        ("bow", Op::matmul(), "f16[2048,16] f16[16,16]", 8525, false, Measured),
        ("c600", Op::matmul(), "f16[365,80] f16[80,16]", 8488, false, Approximate),
        ("c600", Op::Add, "f16[1152] f16[1152]", 1368, false, Approximate),
    ]
    .into_iter()
    .map(|(device, op, operands, cycles, includes_counter_read, quality)| Figure {
        device,
        op,
        operands,
        cycles,
        includes_counter_read,
        quality,
    })
    .collect()
}

impl Figure {
    pub fn modelled(&self) -> u64 {
        let spec = Spec::preset(self.device).unwrap();
        let read = if self.includes_counter_read { spec.rates().clock_read_cycles } else { 0 };
        cycles(&spec, &self.op, self.operands) + read
    }
}

fn cycles(spec: &Spec, op: &Op, operands: &str) -> u64 {
    let operands = types(operands);
    op.cycles(spec, &operands, &op.result_types(&operands).unwrap())
}

#[test]
fn the_model_is_near_the_published_figures() {
    for figure in published() {
        let allowed = match figure.quality {
            Quality::Measured => 0.9..=1.1,
            Quality::Approximate => 0.75..=1.25,
            Quality::UpperBound => 0.0..=1.0,
        };
        let ratio = figure.modelled() as f64 / figure.cycles as f64;
        assert!(allowed.contains(&ratio), "{} of {}: {ratio}", figure.op, figure.operands);
    }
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
