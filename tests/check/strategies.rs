//! Each strategy reaches the awkward cases, and shrinks them to the simplest.

use std::cell::RefCell;
use std::collections::HashSet;

use proptest::strategy::{Just, Strategy};
use proptest::test_runner::{Config, TestError, TestRunner};
use tilery::ndarray::SliceInfoElem;
use tilery::prelude::*;
use tilery_check::strategy::*;

use crate::{seeded, simplest};

#[test]
fn tile_lists_may_be_empty_permuted_or_repeated() {
    let lists = || tile_lists(8, 0..7);
    assert_eq!(simplest(lists(), Vec::is_empty).len(), 0);
    assert_eq!(simplest(lists(), |tiles| tiles.len() > 2), [0, 1, 2]);
    assert!(simplest(lists(), |tiles| !tiles.is_sorted()).len() <= 3);
    assert!(simplest(lists(), |tiles| tiles.windows(2).any(|it| it[0] == it[1])).len() <= 3);
    assert_eq!(
        simplest(distinct_tiles(8, 0..20), |tiles| tiles.len() > 7),
        [0, 1, 2, 3, 4, 5, 6, 7]
    );
    assert_eq!(simplest(permutations(3), |order| order[0] != 0), [1, 0, 2]);
    let (first, second) = simplest(overlapping_tiles(99, 1..5), |(first, _)| first[0] > 50);
    assert!(second.iter().any(|tile| first.contains(tile)));
}

#[test]
fn specs_shapes_and_dtypes_shrink_to_the_plainest() {
    let plain = Spec::mk2().with_tiles(3).unwrap().with_chips(2).unwrap();
    assert_eq!(simplest(specs(1..=9), |it| it.chips() > 1 && it.tiles_per_chip() > 2), plain);
    assert_eq!(simplest(shapes(0..5, 0..=9), |shape| shape.iter().any(|&len| len > 3)), [4]);
    assert_eq!(simplest(dtypes(), |_| true), DType::I32);
    assert_eq!(simplest(dtypes(), |dtype| dtype.is_float()), DType::F32);
}

#[test]
fn extreme_and_non_finite_values_come_on_request() {
    let vectors = |values| arrays::<f32>(shapes(1, 0..=9), values);
    let found = simplest(vectors(Values::NonFinite), |x| x.iter().any(|x| x.is_nan()));
    assert!(found.iter().filter(|&&x| x != 0.0).count() == 1, "{found}");
    simplest(vectors(Values::Extreme), |x| {
        assert!(x.iter().all(|x| x.is_finite()));
        x.iter().any(|&x| x == f32::MAX) && x.iter().any(|x| x.is_subnormal())
    });
    let least = simplest(arrays::<i64>(Just(vec![]), Values::Extreme), |x| x[[]] < -100);
    assert_eq!(least[[]], i64::MIN);
    let bytes =
        simplest(arrays::<u8>(shapes(1, 0..=9), Values::Small), |x| x.iter().any(|&x| x > 90));
    assert_eq!(bytes.iter().map(|&x| u32::from(x)).sum::<u32>(), 91);
}

#[test]
fn slices_and_gathers_shrink_to_the_identity() {
    let whole = |len| SliceInfoElem::Slice { start: 0, end: Some(len), step: 1 };
    assert_eq!(simplest(slices(&[3, 4]), |keys| !keys.is_empty()), [whole(3)]);
    assert_eq!(simplest(gathers(4, 9, 0..6), |(rows, _)| rows.len() > 1), (vec![0, 1], vec![0, 1]));
}

/// How many inputs are tested after the first that is `wanted`. Only the last may be a repeat.
#[track_caller]
fn shrinking_steps<S: Strategy>(strategy: S, wanted: impl Fn(&S::Value) -> bool) -> usize {
    let tested = RefCell::new(Vec::new());
    simplest(strategy, |value| {
        let (mut tested, is_wanted) = (tested.borrow_mut(), wanted(value));
        if is_wanted || !tested.is_empty() {
            tested.push(format!("{value:#?}"));
        }
        is_wanted
    });
    let mut tested = tested.into_inner();
    tested.pop();
    assert_eq!(tested.iter().collect::<HashSet<_>>().len(), tested.len(), "an input came twice");
    tested.len()
}

#[test]
fn each_step_of_shrinking_is_a_new_input() {
    let grids = arrays::<i32>(shapes(2, 1..=5), Values::Small);
    let steps = shrinking_steps(grids, |x| x.len() > 5 && x.iter().any(|&x| x > 50));
    assert!(steps < 30, "{steps}");
    let any_tensors = tensors(dtypes(), shapes(0..3, 0..=4), Values::NonFinite);
    shrinking_steps(any_tensors, |x| x.dtype().width() == 2 && x.as_bytes().contains(&0xff));
    shrinking_steps(specs(1..=9), |spec| spec.num_tiles() > 8);
    shrinking_steps(tile_lists(8, 0..7), |tiles| tiles.iter().sum::<usize>() > 12);
    shrinking_steps(distinct_tiles(8, 0..20), |tiles| !tiles.is_sorted());
    shrinking_steps(permutations(6), |order| order[3] < order[1]);
    shrinking_steps(overlapping_tiles(9, 1..5), |(first, second)| first[0] > second[0]);
    shrinking_steps(shapes(0..5, 0..=9), |shape| shape.iter().product::<usize>() > 20);
    shrinking_steps(dtypes(), |dtype| dtype.is_unsigned_integer());
    shrinking_steps(slices(&[3, 4, 5]), |keys| keys.iter().any(SliceInfoElem::is_index));
    shrinking_steps(gathers(4, 9, 0..6), |(rows, tiles)| rows.len() > 1 && rows != tiles);
    shrinking_steps(programs(), |program| program.to_string().contains("tile_gather"));
}

#[test]
fn a_large_array_shrinks_to_the_one_element_that_matters() {
    let vectors = || arrays::<i32>(Just(vec![250]), Values::Extreme);
    let is_wanted = |x: &ArrayD<i32>| x[[200]] < -40;
    let expected = Array::from_shape_fn(250, |at| if at == 200 { -41 } else { 0 });
    assert_eq!(simplest(vectors(), is_wanted), expected.into_dyn());
    assert!(shrinking_steps(vectors(), is_wanted) < 30);
}

#[test]
fn every_input_of_a_test_shrinks() {
    let scalars = || arrays::<i32>(Just(vec![]), Values::Small);
    let (a, b) = simplest((scalars(), scalars()), |(a, b)| a[[]] > 10 && b[[]] < -20);
    assert_eq!((a[[]], b[[]]), (11, -21));
}

#[test]
fn shrinking_that_runs_out_of_steps_reports_an_input_that_failed() {
    for max_shrink_iters in 1..20 {
        let mut runner = TestRunner::new(Config { max_shrink_iters, ..seeded(100) });
        let outcome = runner.run(&arrays::<i32>(shapes(2, 1..=5), Values::Small), |x| {
            proptest::prop_assert!(x.sum() < 100);
            Ok(())
        });
        assert!(matches!(outcome, Err(TestError::Fail(_, x)) if x.sum() >= 100));
    }
}
