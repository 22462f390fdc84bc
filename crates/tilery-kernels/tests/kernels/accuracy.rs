//! The functions that have kernels of their own, against `f64` and against mathematics.

use std::env;
use std::f64::consts::{LN_2, PI};

use half::{bf16, f16};
use tilery_ir::op::{Op, Terms};
use tilery_tensor::{DType, IntoTensor, Tensor, TensorType};

use crate::run::evaluate;

/// Sweeps visit every `f32` whose bits are a multiple of this. `SWEEP_STEP=1` visits them all.
fn sweep_step() -> usize {
    env::var("SWEEP_STEP").map_or(16_411, |step| step.parse().unwrap())
}

/// Calls `test` with every swept `f32`, a block at a time.
fn sweep(mut test: impl FnMut(&[f32])) {
    let mut values = (0..=u32::MAX).step_by(sweep_step()).map(f32::from_bits).peekable();
    while values.peek().is_some() {
        test(&values.by_ref().take(1 << 14).collect::<Vec<_>>());
    }
}

fn assert_within_four_ulps(op: Op, exact: fn(f64) -> f64) {
    let mut worst = (0.0, 0.0);
    sweep(|block| {
        let results = evaluate(&op, &[block.into_tensor().unwrap()]);
        for (&x, &result) in block.iter().zip(results.as_slice::<f32>().unwrap()) {
            let exact = exact(x.into());
            let nearest = exact as f32;
            if !nearest.is_finite() || x == 0.0 {
                assert!(result == nearest || result.is_nan() && nearest.is_nan(), "{op}({x:e})");
                continue;
            }
            let size = nearest.abs().min(f32::MAX.next_down());
            let ulps = (f64::from(result) - exact).abs() / f64::from(size.next_up() - size);
            assert!(ulps <= 4.0, "{op}({x:e}) is {result:e}, {ulps} ULP from {exact:e}");
            worst = if ulps > worst.0 { (ulps, x) } else { worst };
        }
    });
    println!("{op}: {:.2} ULP at {:e}", worst.0, worst.1);
}

#[test]
fn the_vectorised_functions_are_within_four_ulps_everywhere() {
    assert_within_four_ulps(Op::Exp, f64::exp);
    assert_within_four_ulps(Op::Log, f64::ln);
    assert_within_four_ulps(Op::Tanh, f64::tanh);
    assert_within_four_ulps(Op::Logistic, |x| 1.0 / (1.0 + (-x).exp()));
    assert_within_four_ulps(Op::Erf, libm::erf);
}

#[test]
fn the_vectorised_doubles_are_within_four_ulps_of_the_platform() {
    let logistic = |x: f64| x.min(0.0).exp() / (1.0 + (-x.abs()).exp());
    let functions = [
        (Op::Exp, f64::exp as fn(_) -> _),
        (Op::Tanh, f64::tanh),
        (Op::Logistic, logistic),
        (Op::Erf, libm::erf),
        (Op::Log, f64::ln),
    ];
    let scales = [1e-310, 1e-3, 0.7, 3.0, 7.0, 30.0, 760.0, 4e304];
    let spread = |scale| (-4000..4000).map(move |step| scale * f64::from(step) / 3989.0);
    let about_one = spread(1e-9).map(|offset| 1.0 + offset);
    let points: Vec<_> = scales.into_iter().flat_map(spread).chain(about_one).collect();
    for (op, exact) in functions {
        let points: Vec<_> = points.iter().copied().filter(|&x| !exact(x).is_nan()).collect();
        let results = evaluate(&op, &[points.as_slice().into_tensor().unwrap()]);
        for (&x, result) in points.iter().zip(results.as_slice::<f64>().unwrap()) {
            assert!(
                result.to_bits().abs_diff(exact(x).to_bits()) <= 4,
                "{op}({x:e}) is {result:e}"
            );
        }
    }
}

#[test]
fn the_powers_are_within_four_ulps_everywhere() {
    assert_within_four_ulps(Op::Rsqrt, |x| 1.0 / x.sqrt());
    assert_within_four_ulps(Op::IntegerPow { y: 7 }, |x| x.powi(7));
    assert_within_four_ulps(Op::IntegerPow { y: -3 }, |x| x.powi(-3));
}

fn at(op: &Op, x: f64) -> f64 {
    evaluate(op, &[x.into_tensor().unwrap()]).as_slice().unwrap()[0]
}

#[test]
fn erf_inv_brackets_the_root() {
    let distances = (1..=530).map(|step| 0.5f64.powf(f64::from(step) / 10.0));
    for x in distances.flat_map(|distance| [distance, 1.0 - distance]) {
        let root = at(&Op::ErfInv, x);
        let [below, above] = [-4.0, 4.0].map(|ulps| root * (1.0 + ulps * f64::EPSILON));
        let brackets = match x {
            ..0.5 => libm::erf(below) <= x && x <= libm::erf(above),
            _ => libm::erfc(above) <= 1.0 - x && 1.0 - x <= libm::erfc(below),
        };
        assert!(brackets && at(&Op::ErfInv, -x) == -root, "erf_inv({x:e}) is {root:e}");
    }
}

#[test]
fn digamma_has_its_closed_forms() {
    const EULER: f64 = 0.577_215_664_901_532_9;
    let quarter = -EULER - PI / 2.0 - 3.0 * LN_2;
    for (x, exact) in [
        (1.0, -EULER),
        (0.5, -EULER - 2.0 * LN_2),
        (0.25, quarter),
        (-0.75, quarter + 1.0 / 0.75),
        (21.0, (1..=20).map(|n| 1.0 / f64::from(n)).sum::<f64>() - EULER),
        (1e300, 1e300f64.ln()),
        (1e-300, -1e300),
    ] {
        let (result, tolerance) = (at(&Op::Digamma, x), Op::Digamma.tolerance(DType::F64));
        assert!(tolerance.allows(DType::F64, result, exact, Terms::default()), "{x}: {result}");
    }
}

#[test]
fn halves_widen_and_round_as_the_half_crate_does() {
    type Conversions = (DType, fn(u16) -> f32, fn(f32) -> u16);
    let formats: [Conversions; 2] = [
        (DType::F16, |bits| f16::from_bits(bits).into(), |x| f16::from_f32(x).to_bits()),
        (DType::BF16, |bits| bf16::from_bits(bits).into(), |x| bf16::from_f32(x).to_bits()),
    ];
    let canonical = |x: f32| if x.is_nan() { f32::from_bits(0x7fc0_0000) } else { x };
    for (dtype, widen, round) in formats {
        let halves = |bits: &[u16]| {
            let ty = TensorType::new(dtype, [bits.len()]).unwrap();
            Tensor::from_bytes(ty, bytemuck::cast_slice(bits)).unwrap()
        };
        let every: Vec<_> = (0..=u16::MAX).collect();
        let widened: Vec<_> = every.iter().map(|&bits| canonical(widen(bits))).collect();
        let result = evaluate(&Op::convert(DType::F32), &[halves(&every)]);
        assert!(result == widened.as_slice().into_tensor().unwrap(), "from {dtype}");

        let check_rounding = |block: &[f32]| {
            let rounded: Vec<_> = block.iter().map(|&x| round(canonical(x))).collect();
            let result = evaluate(&Op::convert(dtype), &[block.into_tensor().unwrap()]);
            assert!(result == halves(&rounded), "to {dtype}");
        };
        let ties = widened.windows(2).map(|pair| pair[0].midpoint(pair[1]));
        check_rounding(&ties.flat_map(|x| [x.next_down(), x, x.next_up()]).collect::<Vec<_>>());
        sweep(check_rounding);
    }
}
