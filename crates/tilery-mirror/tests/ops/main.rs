//! The mirror's ops, against values from mathematics or worked by hand.

mod elementwise;
mod folds;
mod movement;
mod products;
mod random;

use tilery_ir::op::{Op, Seeds, default_seeds};
use tilery_tensor::{Result, Tensor};

const NAN: f32 = f32::NAN;
const INF: f32 = f32::INFINITY;

/// An array of tensors from host data of any types.
macro_rules! tensors {
    ($($data:expr),*) => { [$(tilery_tensor::IntoTensor::into_tensor($data).unwrap()),*] };
}

/// `check!(op, operands => results)`. The results must have the same types and bits.
macro_rules! check {
    ($op:expr $(, $operand:expr)* => $($result:expr),+) => {
        assert_eq!($crate::run(&$op, &$crate::tensors![$($operand),*]), $crate::tensors![$($result),+])
    };
}
use {check, tensors};

fn try_run(op: &Op, operands: &[Tensor], flush: bool, seeds: &mut Seeds) -> Result<Vec<Tensor>> {
    let types: Vec<_> = operands.iter().map(|operand| operand.ty().clone()).collect();
    let seeds = op.uses_generator().then_some(seeds);
    tilery_mirror::ops::evaluate(op, operands, &op.result_types(&types)?, flush, seeds)
}

#[track_caller]
fn run(op: &Op, operands: &[Tensor]) -> Vec<Tensor> {
    try_run(op, operands, false, &mut default_seeds(0)).unwrap()
}
