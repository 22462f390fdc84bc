//! Every other op of the catalog, in every dtype that it takes.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tilery_ir::op::{Op, Padding, Tolerance, catalog};
use tilery_kernels::SimdLevel;
use tilery_tensor::{DType, IntoTensor, Number, Tensor};

use crate::cases::Case;
use crate::elementwise::variants;
use crate::run::{check, evaluate, on_device, types_of};
use crate::samples::{corners, mixed, tensor};
use crate::seeded;

#[test]
fn random_calls_agree_with_the_mirror() {
    for info in catalog().iter().filter(|info| variants(info).is_empty()) {
        // One runner, so that each dtype gets different calls.
        let mut runner = TestRunner::new(seeded(0));
        for &dtype in &info.dtypes {
            let cases = 400 / info.dtypes.len() as u32;
            let accepted = Cell::new(0);
            let calls = (prop::collection::vec(any::<u16>(), 120), any::<bool>());
            let outcome = TestRunner::new_with_rng(seeded(cases), runner.new_rng()).run(
                &calls,
                |(choices, flush)| {
                    let (op, operands) = Case { info, dtype, choices: choices.iter() }.build();
                    if op.result_types(&types_of(&operands)).is_ok() {
                        accepted.set(accepted.get() + 1);
                        check(&op, &operands, flush && op.tolerance(dtype) == Tolerance::Exact);
                    }
                    Ok(())
                },
            );
            outcome.unwrap();
            assert!(accepted.get() > cases / 4, "few calls of {} suit {dtype}", info.name);
        }
    }
}

#[test]
fn orders_of_corner_values_agree_with_the_mirror() {
    let (axis, index_dtype) = (0, DType::I32);
    for (&dtype, len) in DType::ALL.iter().flat_map(|d| (1..=17).chain([70]).map(move |n| (d, n))) {
        // The zeros come first among the corners, so short lanes tie on them.
        let values = corners(dtype);
        let x = [mixed(dtype, &[len, 3], len as u64, &values[..len.min(values.len())], 1)];
        for op in [
            Op::Sort { dimension: axis, num_keys: 1 },
            Op::TopK { k: len, axis },
            Op::Argmax { axis, index_dtype },
            Op::Argmin { axis, index_dtype },
            Op::Cummax { axis, reverse: false },
            Op::Cummin { axis, reverse: true },
            Op::reduce_max([0, 1]),
            Op::reduce_min([0]),
        ] {
            check(&op, &x, false);
        }
    }
}

/// Small whole numbers, whose sums are exact in any order.
fn whole(dtype: DType, shape: &[usize], seed: u64) -> Tensor {
    let numbers = mixed(DType::I8, shape, seed, &[1.into()], 10);
    tensor(dtype, shape, |at| numbers.number(at).unwrap())
}

#[test]
fn products_of_every_tiling_match_three_plain_loops() {
    let sides = [(9, 300, 150), (4, 7, 64), (13, 64, 63), (1, 513, 17), (6, 70, 1), (5, 1, 49)];
    for (rows, depth, columns) in sides {
        for dtype in [DType::F32, DType::F64, DType::I8, DType::I16, DType::I32, DType::I64] {
            let operands = [whole(dtype, &[rows, depth], 1), whole(dtype, &[depth, columns], 2)];
            let entry = |side: usize, at| operands[side].number(at).unwrap().to_integer().unwrap();
            let expected = tensor(dtype, &[rows, columns], |at| {
                let term =
                    |k| entry(0, at / columns * depth + k) * entry(1, k * columns + at % columns);
                Number::Int((0..depth).map(term).sum())
            });
            assert_eq!(evaluate(&Op::matmul(), &operands), expected, "{rows}x{depth}x{columns}");
        }
        let inexact = |shape: [usize; 2]| mixed(DType::F32, &shape, 3, &[0.1.into()], 10);
        check(&Op::matmul(), &[inexact([rows, depth]), inexact([depth, columns])], false);
    }
}

#[test]
fn a_convolution_too_large_to_gather_at_once_agrees_with_the_mirror() {
    let op = Op::ConvGeneralDilated {
        window_strides: vec![1],
        padding: Padding::Same,
        lhs_dilation: None,
        rhs_dilation: None,
        dimension_numbers: None,
        feature_group_count: 1,
        batch_group_count: 1,
        preferred_element_type: None,
    };
    check(&op, &[whole(DType::I64, &[1, 2, 3001], 1), whole(DType::I64, &[2, 2, 13], 2)], false);
}

#[test]
fn sums_of_halves_accumulate_in_f32() {
    for dtype in [DType::F16, DType::BF16] {
        let ones = [tensor(dtype, &[4096, 2], |_| 1.into())];
        for op in [Op::reduce_sum([0]), Op::Cumsum { axis: 0, reverse: true }] {
            assert_eq!(evaluate(&op, &ones).number(0), Some(4096.0.into()), "{op} of {dtype}");
        }
    }
}

#[test]
fn a_running_sum_of_negative_zeros_is_positive() {
    for (axis, reverse) in [(0, false), (0, true), (1, false), (1, true)] {
        let [negative, positive] = [-0.0, 0.0].map(|x| tensor(DType::F32, &[3, 2], |_| x.into()));
        assert_eq!(evaluate(&Op::Cumsum { axis, reverse }, &[negative]), positive);
    }
}

#[test]
fn a_sum_flushes_only_its_result() {
    let x = [[1.5 * f32::MIN_POSITIVE, -f32::MIN_POSITIVE].into_tensor().unwrap()];
    let sum = |flush| on_device(SimdLevel::best(), &Op::reduce_sum([0]), &x, flush).unwrap().0;
    assert_eq!(sum(false), [(f32::MIN_POSITIVE / 2.0).into_tensor().unwrap()]);
    assert_eq!(sum(true), [0f32.into_tensor().unwrap()]);
}

#[test]
fn empty_shards_with_huge_axes_take_no_time() {
    let x = [tensor(DType::F32, &[1 << 40, 0, 5], |_| 0.into())];
    for op in
        [Op::transpose([2, 1, 0]), Op::Sort { dimension: 0, num_keys: 1 }, Op::reduce_sum([0])]
    {
        assert_eq!(evaluate(&op, &x).ty().size(), 0);
    }
    assert_eq!(evaluate(&Op::reduce_sum([0, 1]), &x), [0f32; 5].into_tensor().unwrap());
}

fn mean_and_variance(x: &Tensor) -> (f64, f64) {
    let len = x.ty().size();
    let moment = |power| {
        (0..len).map(|at| x.number(at).unwrap().to_f64().powi(power)).sum::<f64>() / len as f64
    };
    (moment(1), moment(2) - moment(1).powi(2))
}

#[test]
fn random_numbers_have_the_moments_of_their_distributions() {
    const LEN: usize = 40_000;
    let (shape, dtype) = (vec![LEN], DType::F32);
    let quarter_way = tensor(dtype, &shape, |_| (2048.0 + 0.5).into());
    let (two, five) = (2.into(), 5.into());
    for (op, operands, mean, variance) in [
        (
            Op::RandomUniform { shape: shape.clone(), dtype, low: two, high: five },
            vec![],
            3.5,
            0.75,
        ),
        (Op::RandomNormal { shape, dtype, mean: five, stddev: two }, vec![], 5.0, 4.0f64),
        (Op::StochasticRound, vec![quarter_way], 2048.5, 0.75),
    ] {
        let measured = mean_and_variance(&evaluate(&op, &operands));
        let four_sigma = 4.0 * (variance / LEN as f64).sqrt();
        assert!((measured.0 - mean).abs() < four_sigma, "{op}: {measured:?}");
        assert!((measured.1 / variance - 1.0).abs() < 0.03, "{op}: {measured:?}");
    }
}
