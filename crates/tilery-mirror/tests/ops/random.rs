use ndarray::Array2;
use tilery_ir::op::{Op, default_seeds};
use tilery_tensor::{DType, Number, Tensor, f16};

use crate::{INF, NAN, check, run, tensors, try_run};

fn uniform(size: usize, dtype: DType, low: impl Into<Number>, high: impl Into<Number>) -> Op {
    Op::RandomUniform { shape: vec![size], dtype, low: low.into(), high: high.into() }
}

fn values(tensor: &Tensor) -> Vec<f64> {
    (0..).map_while(|position| tensor.number(position)).map(Number::to_f64).collect()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

#[test]
fn workers_take_turns_and_advance() {
    let mut seeds = default_seeds(0);
    let mut words = Array2::<u32>::zeros((6, 4));
    words.column_mut(0).assign(&ndarray::array![3, 2, 3, 4, 5, 6]);
    words[[0, 2]] = 1;
    assert_eq!(try_run(&Op::SetSeeds, &tensors![&words], false, &mut seeds).unwrap(), []);
    assert_eq!(try_run(&Op::GetSeeds, &[], false, &mut seeds).unwrap(), tensors![&words]);

    // Worker 0 has s0 = 3 and s1 = 1, and draws 2 ^ (2 | 4). The others have s1 = 0, and draw s0.
    let second = ((3 << 55) ^ 2 ^ (2 << 14)) ^ (2u64 << 36);
    let draws = try_run(&uniform(7, DType::U64, 0, Number::Int(1 << 64)), &[], false, &mut seeds);
    assert_eq!(draws.unwrap(), tensors![[4, 2, 3, 4, 5, 6, second]]);
}

#[test]
fn uniform_numbers_cover_their_range_without_its_end() {
    for (dtype, low, step) in [(DType::I8, -2., 1.), (DType::BF16, 256., 2.)] {
        let mut drawn = values(&run(&uniform(200, dtype, low, low + 3. * step), &[])[0]);
        drawn.sort_by(f64::total_cmp);
        drawn.dedup();
        assert_eq!(drawn, [low, low + step, low + 2. * step]);
    }
}

#[test]
fn normal_numbers_have_their_mean_and_deviation() {
    let shape = vec![10_000];
    let op = Op::RandomNormal { shape, dtype: DType::F32, mean: 5.into(), stddev: 2.into() };
    let drawn = values(&run(&op, &[])[0]);
    // Four standard errors each.
    assert!((mean(drawn.iter().copied()) - 5.).abs() < 0.08);
    assert!((mean(drawn.iter().map(|x| (x - 5.).powi(2))) - 4.).abs() < 0.23);
}

#[test]
fn stochastic_rounding_is_right_on_average() {
    let rounded = values(&run(&Op::StochasticRound, &tensors![vec![-2048.5f32; 10_000]])[0]);
    assert!(rounded.iter().all(|x| [-2048., -2050.].contains(x)));
    // Four standard errors.
    assert!((mean(rounded.into_iter()) + 2048.5).abs() < 0.035);
    let settled = [-0., 1.5, 1e6, -INF, NAN];
    check!(Op::StochasticRound, settled => settled.map(f16::from_f32));
}
