//! Every element-wise op of the catalog, in every dtype that it takes.

use tilery_ir::op::{Op, OpInfo, RoundingMethod, catalog};
use tilery_kernels::{Accumulator, Elementwise, SimdLevel};
use tilery_tensor::{Buffer, DType, Tensor, TensorType};

use crate::run::{check, evaluate};
use crate::samples::{corners, mixed, raw, tensor};

/// The element-wise ops of one row, with a spread of parameters.
pub fn variants(info: &OpInfo) -> Vec<Op> {
    match info.name {
        "round" => [RoundingMethod::AwayFromZero, RoundingMethod::ToNearestEven]
            .map(|rounding_method| Op::Round { rounding_method })
            .into(),
        "integer_pow" => [0, 1, 2, 3, 7, 8, 41, -1, -2, -9, i32::MAX, i32::MIN]
            .map(|y| Op::IntegerPow { y })
            .into(),
        "convert_element_type" => DType::ALL.iter().copied().map(Op::convert).collect(),
        name => Op::from_name(name, &Default::default())
            .into_iter()
            .filter(Op::is_elementwise)
            .collect(),
    }
}

/// Calls `test` with each op and each list of operand dtypes that suits it.
fn for_each_case(mut test: impl FnMut(&Op, &[DType])) {
    for info in catalog() {
        for (op, &dtype) in
            variants(info).iter().flat_map(|op| info.dtypes.iter().map(move |d| (op, d)))
        {
            let signatures = match op {
                Op::IntegerPow { y: ..0 } if !dtype.is_float() => vec![],
                Op::Select => vec![vec![DType::Bool, dtype, dtype]],
                Op::SelectN => vec![
                    vec![DType::Bool, dtype, dtype],
                    vec![DType::U64, dtype],
                    vec![DType::I8, dtype, dtype, dtype],
                ],
                _ => vec![vec![dtype; info.operands.len()]],
            };
            signatures.iter().for_each(|dtypes| test(op, dtypes));
        }
    }
}

/// Every combination of the first two operands' corners, with any others drawn from theirs.
fn corner_operands(dtypes: &[DType]) -> Vec<Tensor> {
    let values: Vec<_> = dtypes.iter().map(|&dtype| corners(dtype)).collect();
    let len = values.iter().take(2).map(Vec::len).product();
    let operand = |(position, &dtype): (usize, _)| match position {
        0 => tensor(dtype, &[len], |at| values[0][at % values[0].len()]),
        1 => tensor(dtype, &[len], |at| values[1][at / values[0].len()]),
        _ => mixed(dtype, &[len], position as u64, &values[position], 1),
    };
    dtypes.iter().enumerate().map(operand).collect()
}

#[test]
fn corner_values_agree_with_the_mirror() {
    for_each_case(|op, dtypes| check(op, &corner_operands(dtypes), false));
}

#[test]
fn flushed_denormals_agree_with_the_mirror() {
    for_each_case(|op, dtypes| {
        if dtypes.iter().any(|dtype| dtype.is_float()) {
            check(op, &corner_operands(dtypes), true);
        }
    });
}

#[test]
fn ordinary_values_and_random_bits_agree_with_the_mirror() {
    for_each_case(|op, dtypes| {
        let ordinary = |(&dtype, seed)| mixed(dtype, &[300], seed, &corners(dtype), 50);
        check(op, &dtypes.iter().zip(1..).map(ordinary).collect::<Vec<_>>(), false);
        let random = |(&dtype, seed)| raw(dtype, 300, seed);
        check(op, &dtypes.iter().zip(1..).map(random).collect::<Vec<_>>(), false);
    });
}

#[test]
fn a_result_does_not_depend_on_its_position_or_the_length() {
    let part = |x: &Tensor, len: usize| {
        let (width, start) = (x.dtype().width(), 5 * len);
        let ty = TensorType::new(x.dtype(), [len]).unwrap();
        Tensor::from_bytes(ty, &x.as_bytes()[start * width..][..len * width]).unwrap()
    };
    for_each_case(|op, dtypes| {
        let sample = |(&dtype, seed)| mixed(dtype, &[256], seed, &corners(dtype), 2);
        let operands: Vec<_> = dtypes.iter().zip(1..).map(sample).collect();
        let whole = evaluate(op, &operands);
        for len in 0..=17 {
            let parts: Vec<_> = operands.iter().map(|operand| part(operand, len)).collect();
            assert_eq!(evaluate(op, &parts), part(&whole, len), "{op} of {len} {dtypes:?}");
        }
    });
}

#[test]
fn accumulating_over_either_operand_gives_the_same_bits() {
    let mut cases = 0;
    for_each_case(|op, dtypes| {
        for level in SimdLevel::available() {
            let Some(accumulator) = Accumulator::new(level, op, dtypes[0]) else { continue };
            let operands = corner_operands(dtypes);
            let expected = evaluate(op, &operands);
            for (own, other) in [(0, 1), (1, 0)] {
                let mut totals = Buffer::zeroed(expected.as_bytes().len()).unwrap();
                totals.copy_from_slice(operands[own].as_bytes());
                accumulator.run(&mut totals, operands[other].as_bytes());
                assert_eq!(&totals[..], expected.as_bytes(), "{op} of {dtypes:?} at {level:?}");
                cases += 1;
            }
        }
    });
    assert_eq!(cases, 4 * 10 * 2 * SimdLevel::available().len());
}

#[test]
fn a_pair_of_ops_gives_the_bits_of_one_after_the_other() {
    let ops = [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max];
    let pairs = ops.iter().flat_map(|inner| ops.iter().map(move |outer| [inner, outer]));
    let mut cases = 0;
    for (pair, position) in pairs.flat_map(|pair| [(pair, 0), (pair, 1)]) {
        for (dtype, level) in DType::ALL
            .iter()
            .flat_map(|&dtype| SimdLevel::available().into_iter().map(move |level| (dtype, level)))
        {
            let Some(kernel) = Elementwise::pair(level, pair, position, dtype) else { continue };
            let ordinary = (1..=3).map(|seed| mixed(dtype, &[300], seed, &corners(dtype), 50));
            for operands in [corner_operands(&[dtype; 3]), ordinary.collect()] {
                let mut last = [evaluate(pair[0], &operands[..2]), operands[2].clone()];
                last.rotate_right(position);
                let expected = evaluate(pair[1], &last);
                let mut result = Buffer::zeroed(expected.as_bytes().len()).unwrap();
                kernel.run(&operands.iter().map(Tensor::as_bytes).collect::<Vec<_>>(), &mut result);
                assert_eq!(&result[..], expected.as_bytes(), "{pair:?} of {dtype} at {level:?}");
            }
            cases += 1;
        }
    }
    assert_eq!(cases, 3 * 4 * 2 * 2 * SimdLevel::available().len());
}

#[test]
fn an_op_on_widened_halves_gives_the_bits_of_the_op_alone() {
    let run = |kernel: Elementwise, inputs: &[&[u8]], bytes: usize| {
        let mut result = Buffer::zeroed(bytes).unwrap();
        kernel.run(inputs, &mut result);
        result
    };
    for op in [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Max] {
        for dtype in [DType::F16, DType::BF16] {
            let ordinary = (1..=2).map(|seed| mixed(dtype, &[3001], seed, &corners(dtype), 50));
            for operands in [corner_operands(&[dtype; 2]), ordinary.collect()] {
                let expected = evaluate(&op, &operands);
                let wide_bytes = 2 * expected.as_bytes().len();
                for level in SimdLevel::available() {
                    let widen = |halves: &Tensor| {
                        run(Elementwise::widening(level, dtype), &[halves.as_bytes()], wide_bytes)
                    };
                    let kernel = Elementwise::widened(level, &op, dtype).unwrap();
                    let result =
                        run(kernel, &[&widen(&operands[0]), &widen(&operands[1])], wide_bytes);
                    assert!(result[..] == widen(&expected)[..], "{op} of {dtype} at {level:?}");
                }
            }
        }
    }
}
