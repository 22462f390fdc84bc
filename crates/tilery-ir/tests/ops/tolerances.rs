use tilery_ir::op::{Op, Terms, Tolerance};
use tilery_tensor::DType::{F16, F32, F64, I32};

fn allows(tolerance: Tolerance, actual: f32, expected: f32) -> bool {
    tolerance.allows(F32, actual.into(), expected.into(), Terms::default())
}

#[test]
fn ulps_count_neighbouring_floats() {
    for start in [1.5f32, 3e-42, -7e30] {
        let stepped = |steps| f32::from_bits(start.to_bits() + steps);
        assert!(allows(Tolerance::Ulps(4), stepped(4), start));
        assert!(!allows(Tolerance::Ulps(4), stepped(5), start));
    }
    assert!(allows(Tolerance::Ulps(1), f32::INFINITY, f32::MAX));
    assert!(!allows(Tolerance::Ulps(4), f32::INFINITY, 3e38));
}

#[test]
fn nan_matches_only_nan_and_exact_tells_zeros_apart() {
    assert!(allows(Tolerance::Exact, f32::NAN, f32::NAN));
    assert!(!allows(Tolerance::Ulps(4), f32::NAN, 1.0) && !allows(Tolerance::Sum, 1.0, f32::NAN));
    assert!(!allows(Tolerance::Exact, 0.0, -0.0));
    assert!(!Tolerance::Exact.allows(F64, f64::MAX, f64::INFINITY, Terms::default()));
}

#[test]
fn a_sum_is_held_to_the_size_of_its_terms() {
    let cancelled = Terms { count: 10, magnitude: 1000.0 };
    assert!(Tolerance::Sum.allows(F32, 1e-3, 0.0, cancelled));
    assert!(!Tolerance::Sum.allows(F32, 2e-3, 0.0, cancelled));
    assert!(!Tolerance::Sum.allows(F16, 2e-3, 0.0, cancelled), "halves accumulate in f32");
}

#[test]
fn integers_are_exact_and_halves_within_one_step() {
    let tolerances = [I32, F16, F32].map(|dtype| Op::Pow.tolerance(dtype));
    assert_eq!(tolerances, [Tolerance::Exact, Tolerance::Ulps(1), Tolerance::Ulps(4)]);
}
