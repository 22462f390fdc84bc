use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, LN_2, PI, SQRT_2};

use ndarray::array;
use tilery_ir::Params;
use tilery_ir::op::{Op, RoundingMethod, catalog, default_seeds};
use tilery_tensor::{DType, Tensor, TensorType, bf16, f16};

use crate::{INF, NAN, check, run, tensors, try_run};

#[test]
fn every_row_of_the_table_has_a_meaning_for_each_of_its_dtypes() {
    for info in catalog().iter().filter(|info| info.element_cost().is_some()) {
        let required = info.params.iter().filter(|param| param.default.is_none());
        let params: Params = required.map(|param| (param.name.to_owned(), 2.into())).collect();
        let op = Op::from_name(info.name, &params).unwrap();
        for &dtype in &info.dtypes {
            let ty = TensorType::new(dtype, [3]).unwrap();
            let all_ones = Tensor::from_bytes(ty.clone(), &vec![0xff; ty.nbytes()]).unwrap();
            let count = info.operands.len();
            let result = run(&op, &vec![all_ones; count]).remove(0);
            assert_eq!(result.ty(), &op.result_types(&vec![ty; count]).unwrap()[0]);
        }
    }
}

#[test]
fn operands_broadcast() {
    check!(Op::Sub, array![[10], [20]], [1, 2] => array![[9, 8], [19, 18]]);
    check!(Op::Clamp, 0, [-5, 1, 5], 2 => [0, 1, 2]);
}

#[test]
fn integers_wrap() {
    check!(Op::Add, 127i8, 1i8 => -128i8);
    check!(Op::Mul, u64::MAX, u64::MAX => 1u64);
    check!(Op::Abs, i64::MIN => i64::MIN);
    check!(Op::Neg, 1u8 => 255u8);
    check!(Op::ScaledSub, 1u8, 100u8, 3u8 => 213u8);
}

#[test]
fn integer_division_is_total() {
    check!(Op::Div, [-7, 7, i32::MIN], [2, 0, -1] => [-3, -1, i32::MIN]);
    check!(Op::Div, 7u8, 0u8 => 255u8);
    check!(Op::Rem, [-7, 7, i32::MIN], [2, 0, -1] => [-1, 7, 0]);
    check!(Op::Pow, [3i8, 0, 2, 1, -1, -1], [5i8, 0, -1, -9, -3, -4] => [-13i8, 1, 0, 1, -1, 1]);
}

#[test]
fn bits_stay_within_the_width() {
    check!(Op::ShiftLeft, 1i8, [7i8, 8, -1] => [-128i8, 0, 0]);
    check!(Op::ShiftRightLogical, -128i8, [7i8, 8, -1] => [1i8, 0, 0]);
    check!(Op::ShiftRightArithmetic, [128u8, 128, 127], [1u8, 200, 8] => [192u8, 255, 0]);
    check!(Op::Clz, [0i16, 1, -1] => [16i16, 15, 0]);
    check!(Op::PopulationCount, -1i8 => 8i8);
    check!(Op::BitwiseNot, [true, false] => [false, true]);
}

#[test]
fn nan_and_signed_zeros() {
    let (x, y) = ([NAN, 1., 0., -0.], [1., NAN, -0., 0f32]);
    check!(Op::Max, x, y => [NAN, NAN, 0., 0.]);
    check!(Op::Min, x, y => [NAN, NAN, -0., -0.]);
    check!(Op::Ne, x, y => [true, true, false, false]);
    check!(Op::Ge, x, y => [false, false, true, true]);
    check!(Op::Sign, [-0., -3., NAN] => [-0., -1., NAN]);
    check!(Op::Rem, [-4., 1., INF], [2., INF, 2.] => [-0., 1., NAN]);
}

#[test]
fn halves_round_as_asked() {
    let round = |rounding_method| Op::Round { rounding_method };
    check!(round(RoundingMethod::AwayFromZero), [2.5, -0.5] => [3., -1.]);
    check!(round(RoundingMethod::ToNearestEven), [2.5, -0.5] => [2., -0.]);
}

#[test]
fn arithmetic_settles_nans_and_subnormals_and_movement_does_not() {
    let odd = [f32::from_bits(0xff80_0001), -1e-40, f32::MIN_POSITIVE];
    let flushing = |op| try_run(&op, &tensors![odd], true, &mut default_seeds(0)).unwrap();
    check!(Op::Neg, odd => [f32::from_bits(0x7fc0_0000), 1e-40, -f32::MIN_POSITIVE]);
    assert_eq!(flushing(Op::Neg), tensors![[NAN, 0., -f32::MIN_POSITIVE]]);
    assert_eq!(flushing(Op::Rev { dimensions: vec![] }), tensors![odd]);
}

#[test]
fn a_scaled_product_is_rounded_before_the_sum() {
    // (1 + 2^-12)^2 is 1 + 2^-11 + 2^-24, whose last term an f32 drops.
    let y = 1. + 1f32 / 4096.;
    check!(Op::ScaledAdd, -1f32, y, y => 1f32 / 2048.);
}

#[test]
fn nextafter_steps_in_the_stored_dtype() {
    let x = [f16::ONE, f16::ONE, f16::ZERO, f16::INFINITY, f16::MAX, f16::from_bits(0x8001)];
    let y = [f16::MAX, f16::ZERO, f16::NEG_ONE, f16::ZERO, f16::INFINITY, f16::ONE];
    let expected = [0x3c01, 0x3bff, 0x8001, 0x7bff, 0x7c00, 0x8000].map(f16::from_bits);
    check!(Op::Nextafter, x, y => expected);
}

#[test]
fn functions_take_their_known_values() {
    const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;
    // The standard normal distribution's mass within one deviation.
    const ONE_SIGMA: f64 = 0.682_689_492_137_085_9;
    let cases = [
        (Op::Rsqrt, 4., 0.5),
        (Op::Cbrt, -27., -3.),
        (Op::IntegerPow { y: -3 }, -2., -0.125),
        (Op::Exp, 1., E),
        (Op::Exp2, 0.5, SQRT_2),
        (Op::Expm1, 1e-20, 1e-20),
        (Op::Log, 2., LN_2),
        (Op::Log1p, 1., LN_2),
        (Op::Logistic, -LN_2, 1. / 3.),
        (Op::Sin, PI / 6., 0.5),
        (Op::Cos, PI / 3., 0.5),
        (Op::Tan, FRAC_PI_4, 1.),
        (Op::Asin, 1., FRAC_PI_2),
        (Op::Acos, -1., PI),
        (Op::Atan, 1., FRAC_PI_4),
        (Op::Sinh, LN_2, 0.75),
        (Op::Cosh, LN_2, 1.25),
        (Op::Tanh, LN_2, 0.6),
        (Op::Asinh, 0.75, LN_2),
        (Op::Acosh, 1.25, LN_2),
        (Op::Atanh, 0.6, LN_2),
        (Op::Erf, 1. / SQRT_2, ONE_SIGMA),
        (Op::Erfc, 1. / SQRT_2, 1. - ONE_SIGMA),
        (Op::ErfInv, -ONE_SIGMA, -1. / SQRT_2),
        (Op::ErfInv, 1e-100, 1e-100 * PI.sqrt() / 2.),
        (Op::Lgamma, 0.5, PI.ln() / 2.),
        (Op::Digamma, 1., -EULER_GAMMA),
        (Op::Digamma, -0.75, -EULER_GAMMA - FRAC_PI_2 - 3. * LN_2 + 4. / 3.),
    ];
    for (op, x, expected) in cases {
        let actual = run(&op, &tensors![x])[0].as_slice::<f64>().unwrap()[0];
        assert!((actual / expected - 1.).abs() <= 4. * f64::EPSILON, "{op}({x}) gave {actual}");
    }
}

#[test]
fn functions_at_the_ends_of_their_domains() {
    check!(Op::ErfInv, [-1., -0., 2f32] => [-INF, -0., NAN]);
    check!(Op::Digamma, [0., -2., -INF, INF] => [NAN, NAN, NAN, INF]);
    check!(Op::Logistic, [-INF, INF] => [0., 1f32]);
    check!(Op::Acosh, [-1e10, 1f32] => [NAN, 0.]);
}

#[test]
fn conversions_saturate_wrap_and_round_once() {
    let to = |new_dtype| Op::ConvertElementType { new_dtype };
    check!(to(DType::I8), [-1.9, 300., -INF, NAN] => [-1i8, 127, -128, 0]);
    check!(to(DType::U8), [-1, 257] => [255u8, 1]);
    check!(to(DType::Bool), [-0., 1e-300, f64::NAN] => [false, true, true]);

    // Each is just above a tie, and would land on it if it were rounded twice.
    check!(to(DType::F16), 2049. + 1e-10 => f16::from_f32(2050.));
    check!(to(DType::BF16), 257. + 1e-10 => bf16::from_f32(258.));
    let (n, above) = ((1i64 << 60) + (1 << 36) + 1, ((1i64 << 60) + (1 << 37)) as f32);
    check!(to(DType::F32), [n, -n] => [above, -above]);
}
