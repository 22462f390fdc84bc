use ndarray::{Array2, array};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tilery_tensor::{ErrorKind, f16};

use crate::{noise, sorted_quantile, stats};

#[test]
fn figures_worked_by_hand() {
    let s = stats(array![[4i32, -2, 9], [9, -2, 6]]);
    assert_eq!((s.mean, s.median, s.min, s.max), (4.0, 5.0, -2.0, 9.0));
    assert_eq!((s.var, s.avg_magnitude, s.p90), (21.0, 32.0 / 6.0, Some(9.0)));
    assert_eq!((s.argmin, s.argmax), (Some(vec![0, 1]), Some(vec![0, 2])));
}

#[test]
fn nothing_overflows_its_dtype() {
    assert_eq!(stats([-40000.0, 40000.0].map(f16::from_f32)).std, 40000.0);
    assert_eq!(stats([-128i8, 0]).avg_magnitude, 64.0);
    let huge = stats([-f64::MAX, f64::MAX]);
    assert_eq!((huge.mean, huge.median, huge.std), (0.0, 0.0, f64::MAX));
    assert_eq!(huge.histogram(None).unwrap().counts, [1, 0, 0, 0, 0, 0, 0, 0, 0, 1]);
    assert_eq!(stats([-1e-200, 1e-200]).std, 1e-200);
}

#[test]
fn values_that_are_not_finite_are_counted_apart() {
    let s = stats([f32::NAN, 1.0, f32::INFINITY, 3.0, f32::NEG_INFINITY]);
    assert_eq!((s.nan_count, s.inf_count, s.mean, s.median, s.max), (1, 2, 2.0, 2.0, 3.0));
    let histogram = s.histogram(None).unwrap();
    assert_eq!((histogram.counts.iter().sum::<usize>(), histogram.outside), (2, 0));
}

#[test]
fn no_finite_values_give_no_figures() {
    for s in [stats(Array2::<f32>::zeros((3, 0))), stats([f64::NAN])] {
        assert!([s.mean, s.std, s.median, s.min, s.avg_magnitude].iter().all(|x| x.is_nan()));
        assert_eq!((&s.argmax, s.histogram(None).unwrap().counts), (&None, [0; 10]));
        assert!(!s.to_string().contains("mean"));
    }
}

#[test]
fn constant_arrays_have_no_spread_and_distinct_edges() {
    for value in [0.1, 0.0, -1e300, f64::MAX, 5e-324] {
        let s = stats([value; 7]);
        assert_eq!((s.mean, s.std, s.p99), (value, 0.0, Some(value)));
        let histogram = s.histogram(None).unwrap();
        assert!(histogram.edges.is_sorted_by(|a, b| a < b) && histogram.counts.contains(&7));
    }
}

#[test]
fn bool_has_no_percentiles() {
    let s = stats([true, false, true, true]);
    assert_eq!((s.mean, s.median, s.p90), (0.75, 1.0, None));
    assert!(!s.to_string().contains("p90"));
}

#[test]
fn a_histogram_takes_a_range() {
    let s = stats([-1.0, 0.0, 0.5, 1.0, 9.5, 10.0, 11.0]);
    let histogram = s.histogram(Some((0.0, 10.0))).unwrap();
    assert_eq!((histogram.counts, histogram.outside), ([2, 1, 0, 0, 0, 0, 0, 0, 0, 2], 2));
    let bars: Vec<_> = histogram.to_string().lines().map(|l| l.matches('#').count()).collect();
    assert_eq!(bars[..3], [40, 20, 0]);
    for range in [(1.0, 0.0), (0.0, f64::INFINITY), (f64::NAN, 1.0)] {
        assert_eq!(s.histogram(Some(range)).unwrap_err().kind(), ErrorKind::Argument);
    }
}

#[test]
fn printed_edges_differ() {
    for ends in [[1000.0, 1000.001], [1.0, 1f64.next_up()], [-3e-12, 7e-12], [1e15, 1e15 + 20.0]] {
        let text = stats(ends).histogram(None).unwrap().to_string();
        let lower = text.lines().map(|line| line.split_whitespace().next().unwrap());
        assert!(
            lower.map(|edge| edge.parse::<f64>().unwrap()).is_sorted_by(|a, b| a < b),
            "{text}"
        );
    }
}

#[test]
fn up_to_a_hundred_values_are_printed() {
    let printed = |len: i32| stats((0..len).map(|i| 7000 + i).collect::<Vec<_>>()).to_string();
    assert!((7000..7100).all(|value| printed(100).contains(&value.to_string())));
    assert!(!printed(101).contains("7037"));
}

fn assert_like_a_naive_loop(mut values: Vec<f64>) {
    let s = stats(values.as_slice());
    let first = |wanted: f64| values.iter().position(|&value| value == wanted).map(|at| vec![at]);
    assert_eq!((&s.argmin, &s.argmax), (&first(s.min), &first(s.max)));

    values.sort_by(f64::total_cmp);
    let expected = [0.0, 0.5, 0.9, 0.95, 0.99, 1.0].map(|q| sorted_quantile(&values, q));
    assert_eq!([s.min, s.median, s.p90.unwrap(), s.p95.unwrap(), s.p99.unwrap(), s.max], expected);

    let average = |term: &dyn Fn(f64) -> f64| {
        // In parts, because one long sum rounds away more than the bound below allows.
        let parts = values.chunks(500).map(|part| part.iter().copied().map(term).sum::<f64>());
        parts.sum::<f64>() / values.len() as f64
    };
    let (mean, magnitude) = (average(&|value| value), average(&f64::abs));
    let std = average(&|value| (value - mean).powi(2)).sqrt();
    for (found, expected) in [(s.mean, mean), (s.avg_magnitude, magnitude), (s.std, std)] {
        assert!((found - expected).abs() <= 1e-9 * magnitude, "{found} is not {expected}");
    }
}

#[test]
fn large_arrays_agree_with_a_sort() {
    let spread = |x: f64| (x - 0.4) * 1e3;
    let tied = |x: f64| if x < 0.93 { -0.0 } else { x.floor() + (x * 50.0).floor() };
    let clustered = |x: f64| if x < 1e-4 { -1e30 } else { 1.0 + x * 1e-11 };
    for shape in [spread, tied, clustered] {
        assert_like_a_naive_loop(noise(300_001).map(shape).collect());
    }
}

#[test]
fn figures_are_the_same_on_any_number_of_threads() {
    let values: Vec<_> = noise(2_200_000).map(|x| x as f32).collect();
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let s = pool.install(|| stats(values.as_slice()));
        (s.mean, s.std, s.median, s.p99, s.argmax)
    });
    assert_eq!(one, three);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

    #[test]
    fn small_arrays_agree_with_a_sort(
        values in prop::collection::vec(prop_oneof![-1e6..1e6, Just(0.0), Just(-0.0)], 1..60),
    ) {
        assert_like_a_naive_loop(values);
    }
}
