//! In-place ops never change what another live array reads.

use tilery::prelude::*;

use crate::ways::{counting, device, fails, run};

#[test]
fn an_operand_that_is_given_up_is_overwritten() {
    run(|device| {
        device
            .tile_map(Op::Add.in_place(), (device.tile_put_sharded(counting(&[2, 100]), 0..2)?, 1))
    })
    .is(counting(&[2, 100]) + 1)
    .has(|profile| profile.peak_bytes()[0], 400)
    .has(Profile::copied_bytes, 0);
}

#[test]
fn shards_that_are_shared_are_copied_first() {
    run(|device| {
        let source = device.tile_put_sharded([1, 2], [2, 3])?;
        let gathered = device.tile_gather(&source, [0, 0, 1], [2, 2, 3])?;
        TileShardedArray::concatenate([
            &device.tile_map(Op::Add.in_place(), (gathered, 10))?,
            &source,
        ])
    })
    .is([11, 11, 12, 1, 2])
    .has(Profile::copied_bytes, 12);
}

#[test]
fn only_the_shared_shards_are_copied() {
    let outcome = run(|device| {
        let x = device.tile_put_sharded(counting(&[3, 2]), 0..3)?;
        let middle = x.slice(s![1])?;
        TileShardedArray::concatenate([&device.tile_map(Op::Neg.in_place(), x)?, &middle])
    });
    outcome.is(array![[0, -1], [-2, -3], [-4, -5], [2, 3]]).has(Profile::copied_bytes, 8);
    assert_eq!(outcome.eager.peak_bytes()[..3], [8, 16, 8]);
}

#[test]
fn the_result_must_match_the_operand() {
    let x = |device: &Device| device.tile_put_sharded(counting(&[1, 2]), [0]);
    fails(ErrorKind::Type, &["bool[2]", "i32[2]"], |device| {
        device.tile_map(Op::Lt.in_place(), (x(device)?, 1))
    });
    fails(ErrorKind::Shape, &["i32[]", "i32[2]"], |device| {
        device.tile_map(Op::reduce_sum([0]).in_place(), x(device)?)
    });
}

#[test]
fn a_loop_leaves_its_callers_array_alone() {
    run(|device| {
        let x = device.tile_put_sharded([5], [0])?;
        let grown = device.fori_loop(
            0,
            4,
            |_, x| device.tile_map(Op::Add.in_place(), (x, 1)),
            x.clone(),
        )?;
        TileShardedArray::concatenate([&grown, &x])
    })
    .is([9, 5])
    .has(Profile::copied_bytes, 4);
}

#[test]
fn a_program_reuses_only_what_is_donated() {
    let increment =
        |device: &Device, x: &TileShardedArray| device.tile_map(Op::Add.in_place(), (x, 1));
    let device = device();
    let x = device.tile_put_sharded(counting(&[1, 100]), [0]).unwrap();
    let figures = |profile: Profile| (profile.peak_bytes()[0], profile.copied_bytes());

    let borrowing = device.compile(increment, &x).unwrap();
    assert_eq!(figures(device.profile(|| borrowing.run(&x)).unwrap().1), (800, 400));

    let consuming = device.compile(increment, Donated(&x)).unwrap();
    assert_eq!(
        figures(device.profile(|| consuming.run(&x)).unwrap().1),
        (800, 400),
        "it is still shared"
    );
    assert_eq!(x.to_ndarray::<i32>().unwrap(), counting(&[1, 100]));

    let (y, profile) = device.profile(|| consuming.run(x)).unwrap();
    assert_eq!(profile, consuming.estimate().unwrap());
    assert_eq!(figures(profile), (400, 0));
    assert_eq!(
        (y.to_ndarray::<i32>().unwrap(), device.memory_used()[0]),
        (counting(&[1, 100]) + 1, 400)
    );
}
