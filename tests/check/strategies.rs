//! Each strategy reaches the awkward cases, and shrinks them to the simplest.

use proptest::strategy::Just;
use tilery::ndarray::SliceInfoElem;
use tilery::prelude::*;
use tilery_check::strategy::*;

use crate::simplest;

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
