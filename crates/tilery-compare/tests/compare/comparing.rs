use ndarray::{Array2, array};
use tilery_compare::{Comparison, Comparisons, Side, Statistic, Tolerance, Tolerances};
use tilery_tensor::{ErrorKind, IntoTensor, Number, f16};

use crate::{compare, noise, side, sorted_quantile};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const STATISTICS: [Statistic; 5] = [
    Statistic::Elemwise,
    Statistic::Max,
    Statistic::Mean,
    Statistic::Median,
    Statistic::Quantile(0.75),
];

#[test]
fn an_element_fails_only_beyond_both_bounds() {
    let (actual, reference) = ([1001.0, 0.5, 12.0], [1000.0, 0.25, 8.0]);
    let c = compare(actual, reference, Tolerance::new(0.25, 0.001));
    assert_eq!((c.passed(), c.mismatches(), c.max_abs(), c.max_rel()), (false, 1, 4.0, 1.0));
    assert_eq!(c.smallest_tolerances(), Some((4.0, 0.5)));

    let loose = Tolerance::new(0.25, 0.5);
    assert!(compare(actual, reference, loose).passed());
    assert!(!compare(actual, reference, loose.with_statistic(Statistic::Max)).passed());
}

#[test]
fn integer_differences_are_exact() {
    let distance = |c: Comparison| (c.passed(), c.max_abs());
    assert_eq!(distance(compare(3u8, 5u8, Tolerance::EXACT)), (false, 2.0));
    assert_eq!(distance(compare(1i64 << 53, (1i64 << 53) + 1, Tolerance::EXACT)), (false, 1.0));
    assert_eq!(distance(compare(5i32, i32::MIN, Tolerance::EXACT)), (false, 2147483653.0));
    assert_eq!(distance(compare(u64::MAX, u64::MAX - 3, Tolerance::EXACT)), (false, 3.0));
    assert_eq!(distance(compare(u64::MAX, i64::MIN, Tolerance::EXACT)).1, 1.5 * 2f64.powi(64));
    assert_eq!(distance(compare((1i64 << 53) + 1, 2f64.powi(53), Tolerance::EXACT)), (false, 1.0));
}

#[test]
fn dtypes_may_differ() {
    assert!(compare([f16::ONE, f16::ZERO], [true, false], Tolerance::EXACT).passed());
    assert!(!compare(0.1f32, 0.1f64, Tolerance::EXACT).passed());
}

#[test]
fn nan_and_infinity_need_a_match_under_every_statistic() {
    for statistic in STATISTICS {
        let passes = |actual: f64, reference: f64, equal_nan| {
            let within = Tolerance::new(INF, INF).with_statistic(statistic);
            let pad = |value| [value, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0];
            compare(pad(actual), pad(reference), within.with_equal_nan(equal_nan)).passed()
        };
        assert!(passes(INF, INF, false) && passes(-INF, -INF, false) && passes(NAN, NAN, true));
        assert!(!passes(NAN, NAN, false));
        for (a, b) in [(NAN, 1.0), (NAN, INF), (INF, -INF), (INF, f64::MAX)] {
            assert!(!passes(a, b, true) && !passes(b, a, true), "{a} and {b} by {statistic:?}");
        }
    }
}

#[test]
fn a_zero_reference_has_an_infinite_relative_error() {
    for statistic in STATISTICS {
        let run = |atol| {
            compare([1e-3, 1e-3], [0.0, -0.0], Tolerance::new(atol, 1e9).with_statistic(statistic))
        };
        assert_eq!((run(0.0).passed(), run(1e-3).passed(), run(0.0).max_rel()), (false, true, INF));
    }
    assert_eq!(compare(0.0, -0.0, Tolerance::EXACT).max_rel(), 0.0);
}

#[test]
fn shapes_must_agree_even_when_empty() {
    let zeros = Array2::<f32>::zeros;
    let c = compare(zeros((2, 3)), zeros((3, 2)), Tolerance::default());
    assert_eq!(c.verdict(), "FAILED: actual has shape (2, 3), and reference has shape (3, 2)");
    assert!(c.max_abs().is_nan() && c.mismatches() == 6);
    for statistic in STATISTICS {
        let within = Tolerance::EXACT.with_statistic(statistic);
        assert!(compare(zeros((0, 3)), zeros((0, 3)), within).passed());
        assert!(!compare(zeros((0, 3)), zeros((3, 0)), within).passed());
    }
}

#[test]
fn statistics_of_large_arrays_agree_with_a_sort() {
    let reference: Vec<_> = noise(270_000).map(|x| x + 0.5).collect();
    let actual: Vec<_> = reference.iter().map(|x| x + (x * 1e4).sin() / 100.0).collect();
    let abs: Vec<_> = actual.iter().zip(&reference).map(|(a, r)| (a - r).abs()).collect();
    let rel: Vec<_> = abs.iter().zip(&reference).map(|(abs, r)| abs / r).collect();
    let run = |within| compare(actual.as_slice(), reference.as_slice(), within);

    let beyond = abs.iter().zip(&rel).filter(|&(&abs, &rel)| abs > 0.005 && rel > 0.007);
    let c = run(Tolerance::new(0.005, 0.007));
    assert_eq!(c.mismatches(), beyond.count());
    let mut order: Vec<_> = (0..abs.len()).filter(|&i| rel[i] > 0.007).collect();
    order.sort_by(|&i, &j| abs[j].total_cmp(&abs[i]));
    assert_eq!(c.worst().iter().map(|worst| worst.index[0]).collect::<Vec<_>>(), order[..10]);

    let sorted = [abs, rel].map(|mut errors| {
        errors.sort_by(f64::total_cmp);
        errors
    });
    for (statistic, quantile) in STATISTICS[1..].iter().zip([Some(1.), None, Some(0.5), Some(0.75)])
    {
        let found = run(Tolerance::EXACT.with_statistic(*statistic)).smallest_tolerances().unwrap();
        for (found, errors) in [found.0, found.1].into_iter().zip(&sorted) {
            let mean = errors.iter().sum::<f64>() / errors.len() as f64;
            let expected = quantile.map_or(mean, |q| sorted_quantile(errors, q));
            assert!((found - expected).abs() < 1e-14, "{statistic:?}: {found} is not {expected}");
        }
    }
}

#[test]
fn mismatches_are_counted_on_their_tiles() {
    let actual = array![[0, 1], [0, 0], [2, 3], [0, 4]].into_tensor().unwrap();
    assert_eq!(Side::on_tiles(actual.clone(), vec![1]).unwrap_err().kind(), ErrorKind::Tiles);
    let actual = Side::on_tiles(actual, vec![9, 4, 2, 9]).unwrap();
    let c = Comparison::new(actual, side(Array2::<i32>::zeros((4, 2))), Tolerance::EXACT).unwrap();
    let wrong: Vec<_> =
        c.wrong_tiles().iter().map(|wrong| (wrong.tile, wrong.mismatches)).collect();
    assert_eq!(wrong, [(2, 2), (9, 2)]);
    assert_eq!((c.worst()[0].tile, c.worst()[0].actual), (Some(9), Number::Int(4)));
    assert!(c.to_string().contains("Wrong tiles (2 of 3): 2, 9\n"));
}

fn outputs(named: &[(&str, f64)]) -> Vec<(String, Side)> {
    named.iter().map(|&(name, value)| (name.to_owned(), side(value))).collect()
}

#[test]
fn outputs_are_paired_by_name_and_have_their_own_tolerances() {
    let actual = outputs(&[("loose", 1.1), ("tight", 1.1), ("extra", 0.0)]);
    let reference = outputs(&[("lost", 0.0), ("tight", 1.0), ("loose", 1.0)]);
    let within = Tolerances::default().with("loose", Tolerance::new(0.2, 0.0));
    let all = Comparisons::new(actual, reference, &within).unwrap().with_names("new", "old");
    let verdicts: Vec<_> = all.iter().map(|c| (c.output().unwrap(), c.passed())).collect();
    assert_eq!(verdicts, [("loose", true), ("tight", false), ("extra", false), ("lost", false)]);
    let lost = all.output("lost").unwrap().verdict();
    assert_eq!(lost, "FAILED \"lost\": it is in old, and missing from new");
    assert!(!all.passed() && all.to_string().ends_with("FAILED: 3 of 4 outputs failed"));
}

#[test]
fn unusable_arguments_are_errors() {
    let refusal = |names: &[(&str, f64)], within: Tolerances| {
        Comparisons::new(outputs(names), outputs(names), &within).unwrap_err().to_string()
    };
    let y = [("y", 0.0)];
    assert!(refusal(&y, Tolerance::new(-1.0, 0.0).into()).contains("atol is -1.0"));
    assert!(refusal(&y, Tolerance::new(0.0, NAN).into()).contains("rtol is NaN"));
    let percent = Tolerance::EXACT.with_statistic(Statistic::Quantile(99.0));
    assert!(refusal(&y, percent.into()).contains("from 0 to 1, not 99"));
    let typo = Tolerances::default().with("Y", Tolerance::EXACT);
    assert!(refusal(&y, typo).contains("the outputs are [\"y\"]"));
    assert!(refusal(&[y[0], y[0]], Tolerances::default()).contains("named \"y\""));
}
