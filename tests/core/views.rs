//! Indexing, reshaping and joining, which move nothing.

use proptest::prelude::*;
use tilery::ndarray::{SliceInfoElem, concatenate};
use tilery::prelude::*;

use crate::ways::{counting, fails, run, seeded};

fn block(device: &Device) -> Result<TileShardedArray> {
    device.tile_constant_sharded(counting(&[3, 7, 10]), [4, 2, 9])
}

#[test]
fn contiguous_keys_make_free_views() {
    let data = counting(&[3, 7, 10]);
    run(|device| block(device)?.slice(s![1..3;2, 5, 1])).is([121]).on([2]);
    run(|device| block(device)?.slice(s![1..3;2, 3, 3..8])).is(data.slice(s![1..2, 3, 3..8]));
    run(|device| block(device)?.slice(s![.., 0..2, ..]))
        .is(data.slice(s![.., 0..2, ..]))
        .has(Profile::cycles, 0)
        .has(|profile| profile.peak_bytes().iter().sum(), 3 * 280);
}

#[test]
fn an_integer_on_the_tile_axis_keeps_it() {
    run(|device| block(device)?.slice(s![-1]))
        .is(counting(&[3, 7, 10]).slice(s![2..3, .., ..]))
        .on([9]);
    fails(ErrorKind::Index, &["index -4", "3 entries"], |device| block(device)?.slice(s![-4]));
    fails(ErrorKind::Index, &["index 7", "axis 1"], |device| block(device)?.slice(s![0, 7]));
}

#[test]
fn other_keys_are_errors() {
    fails(ErrorKind::Shape, &["contiguous"], |device| block(device)?.slice(s![0, 0..2, 1..3]));
    fails(ErrorKind::Shape, &["step 2"], |device| block(device)?.slice(s![0, 0..;2]));
    fails(ErrorKind::Shape, &["4 keys", "(3, 7, 10)"], |device| {
        block(device)?.slice(s![0, 0, 0, 0])
    });
    let no_step = [SliceInfoElem::Slice { start: 0, end: None, step: 0 }];
    fails(ErrorKind::Shape, &["step 0"], |device| block(device)?.slice(no_step));
}

#[test]
fn reshaping_keeps_the_tile_axis() {
    run(|device| block(device)?.reshape([3, 70])).is(counting(&[3, 70])).on([4, 2, 9]);
    run(|device| block(device)?.reshape([-1, 2, 35])).is(counting(&[3, 2, 35]));
    run(|device| block(device)?.tile_reshape([5, -1])).is(counting(&[3, 5, 14]));
    fails(ErrorKind::Shape, &["axis 0"], |device| block(device)?.reshape([7, 30]));
    fails(ErrorKind::Shape, &["(7, 10)", "(71,)"], |device| block(device)?.tile_reshape([71]));
    fails(ErrorKind::Shape, &["-1"], |device| block(device)?.tile_reshape([-1, -1]));
    fails(ErrorKind::Shape, &["(7, 10)"], |device| block(device)?.tile_reshape([-1, 3]));
}

#[test]
fn squeezing_never_drops_the_tile_axis() {
    run(|device| device.tile_put_sharded(counting(&[1, 1, 5, 1]), [3])?.squeeze())
        .is(counting(&[1, 5]));
}

#[test]
fn concatenating_joins_the_tile_lists_and_moves_nothing() {
    let (a, b) = (counting(&[2, 3]), counting(&[1, 3]) + 50);
    run(|device| {
        let (a, b) =
            (device.tile_constant_sharded(&a, [3, 1])?, device.tile_constant_sharded(&b, [3])?);
        TileShardedArray::concatenate([&a, &b, &a])
    })
    .is(concatenate![Axis(0), a, b, a])
    .on([3, 1, 3, 3, 1])
    .has(Profile::cycles, 0)
    .has(|profile| profile.peak_bytes()[3], 32);

    let joined_with = |other: Tensor| {
        move |device: &Device| {
            TileShardedArray::concatenate([&block(device)?, &device.tile_put_sharded(&other, [0])?])
        }
    };
    fails(
        ErrorKind::Shape,
        &["i32[7, 10]", "i32[2]"],
        joined_with(counting(&[1, 2]).into_tensor().unwrap()),
    );
    fails(ErrorKind::Type, &["u8", "i32"], joined_with([1u8].into_tensor().unwrap()));
    fails(ErrorKind::Argument, &["no arrays"], |_| TileShardedArray::concatenate([]));
}

/// Keys for an axis of 4, which `ndarray` takes too.
fn key(steps: impl Strategy<Value = isize>) -> impl Strategy<Value = SliceInfoElem> {
    let range = (-4..=4isize, prop::option::of(-4..=4isize), steps);
    prop_oneof![
        (-4..4isize).prop_map(SliceInfoElem::Index),
        Just(SliceInfoElem::from(..)),
        range.prop_map(|(start, end, step)| SliceInfoElem::Slice { start, end, step }),
    ]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_view_is_what_ndarray_sees_if_that_is_contiguous(
        first in key(prop_oneof![-3..0isize, 1..4isize]),
        rest in prop::array::uniform2(key(Just(1))),
    ) {
        let (data, tiles) = (counting(&[4, 4, 4]), array![7, 0, 7, 3]);
        let kept = match first {
            SliceInfoElem::Index(at) => SliceInfoElem::from(at.rem_euclid(4)..at.rem_euclid(4) + 1),
            range => range,
        };
        let view = |device: &Device| device.tile_put_sharded(&data, &tiles)?.slice([first, rest[0], rest[1]]);
        let window = data.slice(&[SliceInfoElem::Index(0), rest[0], rest[1]][..]);
        if window.iter().zip(window.iter().skip(1)).all(|(a, b)| a + 1 == *b) {
            run(view).is(data.slice(&[kept, rest[0], rest[1]][..])).on(tiles.clone().into_dyn().slice(&[kept][..]));
        } else {
            fails(ErrorKind::Shape, &["contiguous"], view);
        }
    }
}
