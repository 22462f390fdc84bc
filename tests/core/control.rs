//! Loops and branches.

use tilery::prelude::*;

use crate::ways::{counting, device, fails, run, spec};

fn three(device: &Device) -> Result<TileShardedArray> {
    device.tile_put_sharded([1, 10, 100], [4, 0, 2])
}

#[test]
fn the_index_is_an_operand_and_supports_arithmetic() {
    run(|device| device.fori_loop(2, 5, |i, x| x + ((&i * &i)? % 7)?, three(device)?))
        .is([9, 18, 108]);
    run(|device| {
        device.fori_loop(
            -2,
            1,
            |i, x| x + i.astype(DType::F32)?,
            device.tile_put_replicated(0.5f32, [0])?,
        )
    })
    .is([-2.5f32]);
    run(|device| {
        device.fori_loop(0, 3, |i, _| device.tile_put_replicated(&i, [4, 0, 2]), three(device)?)
    })
    .is([2; 3]);
}

#[test]
fn the_index_picks_the_source_of_an_exchange() {
    run(|device| {
        let x = three(device)?;
        let zeros = device.tile_constant_replicated(0, [0, 1])?;
        device.fori_loop(0, 3, |k, total| (total * 2)? + device.tile_gather(&x, &k, [0, 1])?, zeros)
    })
    .is([124; 2])
    .has(Profile::exchange_bytes, 5 * 4)
    .has(Profile::copied_bytes, 4);

    fails(ErrorKind::Index, &["tile_gather", "index 3"], |device| {
        device.fori_loop(0, 4, |k, x| device.tile_gather(&x, &k, x.tiles()), three(device)?)
    });
}

#[test]
fn loops_nest_and_an_index_can_bound_the_inner_one() {
    run(|device| {
        let step = three(device)?;
        device.fori_loop(0, 5, |i, x| device.fori_loop(0, i, |_, x| x + &step, x), three(device)?)
    })
    .is([11, 110, 1100]);
}

#[test]
fn a_loop_of_no_trips_returns_its_initial_value() {
    for upper in [3, 0] {
        run(|device| device.fori_loop(3, upper, |_, x| x + 1, three(device)?)).is([1, 10, 100]);
    }
    run(|device| device.while_loop(|_| Ok(false), |x| x + 1, three(device)?)).is([1, 10, 100]);
}

#[test]
fn a_carry_may_be_swapped_duplicated_or_replaced_from_outside() {
    run(|device| {
        let outside = three(device)?;
        let step = |_, (a, b, _, _): (TileShardedArray, _, _, _)| {
            Ok(((&a + &b)?, a.clone(), a, outside.clone()))
        };
        let (a, b, c, d) = device.fori_loop(
            0,
            3,
            step,
            (three(device)?, three(device)?, three(device)?, three(device)?),
        )?;
        TileShardedArray::concatenate([&a, &b, &c, &d])
    })
    .is([5, 50, 500, 3, 30, 300, 3, 30, 300, 1, 10, 100]);
}

#[test]
fn a_carry_keeps_its_shapes_dtypes_and_tiles() {
    type Change = fn(&Device, TileShardedArray) -> Result<TileShardedArray>;
    let changes: [(ErrorKind, Change); 3] = [
        (ErrorKind::Shape, |_, x| x.tile_reshape([1])),
        (ErrorKind::Type, |device, x| device.tile_map(Op::convert(DType::U32), x)),
        (ErrorKind::Tiles, |device, x| device.tile_put_sharded(&x, 0..3)),
    ];
    for (kind, change) in changes {
        fails(kind, &["fori_loop", "carry"], |device| {
            device.fori_loop(0, 2, |_, x| change(device, x), three(device)?)
        });
        fails(kind, &["while_loop", "carry"], |device| {
            device.while_loop(|_| Ok(false), |x| change(device, x), three(device)?)
        });
        fails(kind, &["cond", "branch"], |device| {
            device.cond(true, || three(device), || change(device, three(device)?))
        });
    }
}

#[test]
fn a_long_loop_is_neither_unrolled_nor_stepped_through_to_estimate_it() {
    let device = device();
    let ring = |trips: i32| {
        let step = |_, x: TileShardedArray| device.tile_gather(&x, [2, 0, 1], x.tiles())? + 1;
        device
            .compile(
                |device, x| device.fori_loop(0, trips, step, x.clone()),
                three(&device).unwrap(),
            )
            .unwrap()
    };
    let (short, long) = (ring(1), ring(2_000_000_000));
    assert_eq!(short.lowered().lines().count(), long.lowered().lines().count());
    let (short, long) = (short.estimate().unwrap(), long.estimate().unwrap());
    assert_eq!(
        (long.cycles(), long.exchange_bytes()),
        (short.cycles() * 2_000_000_000, 12 * 2_000_000_000)
    );
    assert_eq!(long.peak_bytes(), short.peak_bytes());
}

#[test]
fn a_compiled_loop_costs_what_the_eager_one_does() {
    let outcome = run(|device| {
        let step = |_, x: TileShardedArray| device.tile_gather(&x, [2, 0, 1], x.tiles())? * 3;
        device.fori_loop(0, 37, step, device.tile_put_sharded(counting(&[3, 50]), [0, 0, 1])?)
    });
    assert_eq!(outcome.eager.supersteps(), 38);
    assert_eq!(outcome.compiled.supersteps(), 38);
    assert_eq!(outcome.eager.exchange_bytes(), outcome.compiled.exchange_bytes());
}

fn double_until_50(device: &Device) -> Result<TileShardedArray> {
    device.while_loop(
        |x: &TileShardedArray| device.tile_map(Op::Lt, (x.slice(s![0])?, 50)),
        |x| x * 2,
        three(device)?,
    )
}

#[test]
fn a_predicate_is_sent_to_the_tiles_that_the_body_uses() {
    let outcome = run(double_until_50);
    outcome
        .is([64, 640, 6400])
        .has(Profile::exchange_bytes, 7 * 2)
        .has(Profile::cycles, outcome.eager.cycles());
}

#[test]
fn an_estimate_takes_trip_counts_or_says_what_it_assumed() {
    let program = device().compile(|device, ()| double_until_50(device), ()).unwrap();
    assert!(program.estimate().unwrap().assumptions()[0].contains("makes 1 trip"));
    assert_eq!(
        program.estimate_with(&Assumptions::new().trips([6])).unwrap(),
        run(double_until_50).compiled
    );
}

#[test]
fn a_loop_takes_its_assumed_trips_before_a_loop_in_its_test_does() {
    let nested = |device: &Device| {
        let below = |x: &TileShardedArray, end| device.tile_map(Op::Lt, (x, end));
        let zero = device.tile_constant_replicated(0, [0])?;
        let test = |x: &TileShardedArray| {
            device.while_loop(|y| below(y, 3), |y| y + 1, zero.clone())?;
            below(x, 1)
        };
        device.while_loop(test, |x| x + 1, zero.clone())
    };
    let program = device().compile(|device, ()| nested(device), ()).unwrap();
    let estimate = program.estimate_with(&Assumptions::new().trips([1, 3, 3])).unwrap();
    assert_eq!(estimate, run(nested).compiled);
}

#[test]
fn a_counter_in_the_carry_needs_no_assumption_and_no_exchange() {
    let outcome = run(|device| {
        let test = |(i, _): &(LoopIndex, TileShardedArray)| device.index_map(Op::Lt, (i, 4));
        let body = |(i, x): (LoopIndex, TileShardedArray)| Ok(((&i + 1)?, (x + i)?));
        Ok(device.while_loop(test, body, (device.loop_index(0)?, three(device)?))?.1)
    });
    outcome.is([7, 16, 106]).has(Profile::exchange_bytes, 0);
}

#[test]
fn only_the_chosen_branch_runs() {
    let never = vertex("never", |_: &[i32], _: &mut [i32]| Err("the wrong branch ran"));
    for flag in [true, false] {
        let choose = |device: &Device| {
            let x = three(device)?;
            let branch = |wanted| if wanted == flag { &x + 1 } else { device.tile_map(&never, &x) };
            device.cond(device.tile_put_replicated(flag, [9])?, || branch(true), || branch(false))
        };
        let outcome = run(choose);
        outcome.is([2, 11, 101]).has(Profile::exchange_bytes, 3).has(Profile::copied_bytes, 0);
        let program = device().compile(|device, ()| choose(device), ()).unwrap();
        assert_eq!(
            program.estimate_with(&Assumptions::new().branches([flag])).unwrap(),
            outcome.compiled
        );
    }
}

#[test]
fn a_branch_inside_a_loop_follows_the_index() {
    run(|device| {
        let step = |i: LoopIndex, x: TileShardedArray| {
            device.cond(device.index_map(Op::Eq, ((i % 2)?, 0))?, || &x * 2, || Ok(x.clone()))
        };
        device.fori_loop(0, 5, step, three(device)?)
    })
    .is([8, 80, 800]);
}

#[test]
fn a_predicate_is_one_bool() {
    let branch_on = |predicate: Tensor| {
        move |device: &Device| {
            device.cond(
                device.tile_put_sharded(&predicate, 0..predicate.shape()[0])?,
                || three(device),
                || three(device),
            )
        }
    };
    fails(ErrorKind::Type, &["not bool"], branch_on([1].into_tensor().unwrap()));
    fails(ErrorKind::Shape, &["not one value"], branch_on([true, true].into_tensor().unwrap()));
}

#[test]
fn an_eager_body_may_read_its_arrays() {
    for device in [device(), Device::host(spec())] {
        let test = |x: &TileShardedArray| Ok(x.to_ndarray::<i32>()?[0] < 4);
        let grown = device.while_loop(test, |x| x * 2, three(&device).unwrap()).unwrap();
        assert_eq!(grown.to_tensor().unwrap(), [4, 40, 400].into_tensor().unwrap());
    }
}
