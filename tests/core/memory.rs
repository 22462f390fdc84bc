//! Tile memory: its accounts, its contents and its limit.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::sample::Index;
use tilery::Shortfall;
use tilery::prelude::*;

use crate::ways::{assert_error, counting, device, run, seeded, spec};

fn small() -> tilery::DeviceBuilder {
    Device::builder(spec().with_tile_bytes(1000).unwrap())
}

fn bytes(device: &Device, len: usize, tiles: impl IntoTiles) -> Result<TileShardedArray> {
    device.tile_put_replicated(vec![1u8; len], tiles)
}

#[test]
fn a_shard_that_no_view_sees_is_no_longer_listed() -> Result<()> {
    let device = device();
    let last = device.tile_put_sharded(counting(&[2, 3]), [1, 1])?.slice(s![1..])?;
    let [allocation] = &device.tile(1)?.allocations()[..] else { panic!("one shard is left") };
    assert_eq!(allocation.read()?, last.to_tensor()?.reshape([3])?);
    Ok(())
}

#[test]
fn a_plan_says_which_block_is_scratch() -> Result<()> {
    let device = device();
    let x = bytes(&device, 8, [0])?;
    let needy = vertex("needy", |_: &[u8], _: &mut [u8]| {}).scratch(|_| 600);
    let program = device.compile(|device, x| device.tile_map(&needy, x), &x)?;
    assert!(program.schedule().contains("scratch of "), "{}", program.schedule());
    Ok(())
}

#[test]
fn allocations_are_aligned_packed_and_readable() -> Result<()> {
    let device = device();
    let first = scope("setup", || bytes(&device, 3, [1]))?;
    let _second = device.tile_put_sharded(counting(&[3, 3]), [1, 0, 1])?;
    let layout = || {
        device
            .tile(1)
            .unwrap()
            .allocations()
            .iter()
            .map(|it| (it.address(), it.bytes()))
            .collect::<Vec<_>>()
    };
    assert_eq!(layout(), [(0, 8), (8, 16), (24, 16)]);

    let allocations = device.tile(1)?.allocations();
    assert!(
        allocations[0]
            .name()
            .starts_with(&format!("u8[3] setup/tile_put_replicated at {}", file!()))
    );
    assert_eq!(allocations[2].read()?, [6, 7, 8].into_tensor()?);

    drop(first);
    assert_eq!(layout(), [(0, 16), (16, 16)]);
    assert_error(&allocations[0].read().unwrap_err(), ErrorKind::Argument, &["freed"]);
    assert_error(&device.tile(16).unwrap_err(), ErrorKind::Tiles, &["no tile 16"]);
    Ok(())
}

#[test]
fn running_out_names_the_tile_the_call_the_bytes_the_culprits_and_a_remedy() -> Result<()> {
    let fill = |device: &Device, _: &()| {
        let big = scope("weights", || bytes(device, 600, [3, 5]))?;
        let little = bytes(device, 16, [3, 4, 5])?;
        Ok((device.tile_map(Op::Neg, &big)?, big, little))
    };
    let line = format!("{}:{}", file!(), line!() - 2);
    let device = small().build()?;
    for error in [fill(&device, &()).unwrap_err(), device.compile(fill, ()).unwrap_err()] {
        let phrases = [
            "neg: tile 3",
            &line,
            "needs 600 bytes",
            "384 of 1000",
            "600 bytes  u8[600] weights/",
            "help:",
        ];
        assert_error(&error, ErrorKind::TileMemory, &phrases);
        assert_eq!(error.shortfall(), Some(Shortfall { tile: 3, requested: 600, available: 384 }));
    }
    assert_eq!(device.memory_used(), [0; 16]);
    assert!(fill(&small().host(true).build()?, &()).is_ok(), "the mirror has no capacity");
    Ok(())
}

#[test]
fn a_tile_can_be_filled_exactly() -> Result<()> {
    let device = small().build()?;
    let _full = bytes(&device, 1000, [0])?;
    assert_error(
        &bytes(&device, 1, [1, 0]).unwrap_err(),
        ErrorKind::TileMemory,
        &["needs 8 bytes", "0 of 1000"],
    );
    assert_eq!(device.memory_used()[..2], [1000, 0]);
    Ok(())
}

#[test]
fn scratch_counts_against_the_capacity() -> Result<()> {
    let device = small().build()?;
    let greedy = vertex("greedy", |_: &[u8], _: &mut [u8]| {}).scratch(|_| 990);
    assert_error(
        &device.tile_map(greedy, bytes(&device, 8, [2])?).unwrap_err(),
        ErrorKind::TileMemory,
        &["greedy: tile 2"],
    );
    Ok(())
}

#[test]
fn overflow_can_be_allowed_and_is_reported() -> Result<()> {
    let device = small().allow_overflow(true).build()?;
    let too_much = |device: &Device, _: &()| bytes(device, 1200, [2]);
    let program = device.compile(too_much, ())?;
    let (array, eager) = device.profile(|| too_much(&device, &()))?;
    assert_eq!((device.excess_bytes(), array.to_ndarray::<u8>()?.len()), (200, 1200));
    drop(array);
    for profile in [eager, program.estimate()?, device.profile(|| program.run(()))?.1] {
        assert_eq!((profile.fullest_tile(), profile.excess_bytes()), ((2, 1200), 200));
        assert!(profile.summary().contains("over capacity by 200 bytes"));
    }
    Ok(())
}

#[test]
fn a_program_must_fit_beside_the_live_arrays() -> Result<()> {
    let device = small().build()?;
    let program = device.compile(|device, ()| bytes(device, 600, [0, 1]), ())?;
    let obstacle = scope("obstacle", || bytes(&device, 500, [1]))?;
    assert_error(
        &program.run(()).unwrap_err(),
        ErrorKind::TileMemory,
        &["tile 1", "needs 600", "obstacle"],
    );
    drop(obstacle);
    let _result = program.run(())?;
    assert_eq!(device.memory_used()[..3], [600, 600, 0]);
    Ok(())
}

#[test]
fn arguments_that_cannot_fit_fail_at_compile_time() -> Result<()> {
    let compiled = small()
        .build()?
        .compile(|_, x| Ok(x.clone()), Placeholder::sharded(DType::U8, [1, 2000], [4])?);
    assert_error(&compiled.unwrap_err(), ErrorKind::TileMemory, &["tile 4", "needs 2000"]);
    Ok(())
}

#[test]
fn a_compiled_program_reuses_dead_operands() {
    let outcome = run(|device| ((bytes(device, 400, [0])? + 1)? * 2)? - 1);
    assert_eq!([outcome.eager.peak_bytes()[0], outcome.compiled.peak_bytes()[0]], [800, 400]);
}

#[test]
fn supersteps_are_not_shared_if_that_would_not_fit() -> Result<()> {
    let total = |device: &Device| device.tile_map(Op::reduce_max([0]), bytes(device, 900, [0])?);
    let program = small().build()?.compile(|device, ()| total(device)? + total(device)?, ())?;
    assert_eq!(program.estimate()?.supersteps(), 2);
    Ok(())
}

#[test]
fn a_program_fits_the_peak_that_it_has_with_room() -> Result<()> {
    // The last exchange frees `early` before the second copy of `late` arrives, if it goes first.
    let function = |device: &Device, (): &()| {
        let early = bytes(device, 200, [0])?;
        let early = (&early + &early)?;
        let late = device.tile_gather(&bytes(device, 100, [1])?, [0], [0])?;
        let late = (&late + &late)?;
        let wide = device.tile_put_replicated(&late, [0, 0, 0])?;
        Ok((wide, device.tile_gather(&early, [0], [2])?))
    };
    let peak =
        |device: Device| device.compile(function, ())?.estimate().map(|it| it.peak_bytes()[0]);
    let roomy = peak(device())?;
    assert!(roomy < 200 + 3 * 100, "`early` is gone before `wide` comes, but it takes {roomy}");
    assert_eq!(peak(Device::builder(spec().with_tile_bytes(roomy)?).build()?)?, roomy);
    Ok(())
}

/// An array, and for each shard its tile and the number of the allocation that it should lie in.
type Tracked = (TileShardedArray, Vec<(usize, usize)>);

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_shard_is_charged_until_the_last_array_that_sees_it_is_gone(
        steps in prop::collection::vec(
            (0..7, any::<[Index; 2]>(), prop::collection::vec((any::<Index>(), 0..4usize), 1..5)),
            1..40,
        ),
    ) {
        let device = device();
        let (mut live, mut numbers) = (Vec::<Tracked>::new(), 0..);
        let mut fresh = |tile| (tile, numbers.next().unwrap());
        for (step, [first, second], picks) in steps {
            let tiles: Vec<_> = picks.iter().map(|pick| pick.1).collect();
            if step == 0 || live.is_empty() {
                live.push((bytes(&device, 5, &tiles)?, tiles.into_iter().map(&mut fresh).collect()));
                continue;
            }
            let (x, shards) = live.remove(first.index(live.len()));
            let rows: Vec<_> = picks.iter().map(|pick| pick.0.index(shards.len())).collect();
            let made = match step {
                1 => Some((x.slice(s![..;-2])?, shards.iter().rev().step_by(2).copied().collect())),
                2 | 3 => {
                    let gather = |device: &Device, x: &TileShardedArray| device.tile_gather(x, &rows, &tiles);
                    let gathered = if step == 2 { gather(&device, &x)? } else { device.compile(gather, &x)?.run(&x)? };
                    let moved = rows.iter().zip(&tiles).map(|(&row, &tile)| if shards[row].0 == tile { shards[row] } else { fresh(tile) });
                    Some((gathered, moved.collect()))
                }
                4 if !live.is_empty() => {
                    let (y, more) = second.get(&live);
                    Some((TileShardedArray::concatenate([&x, y])?, [&shards[..], more].concat()))
                }
                _ => None,
            };
            if let Some(made) = made {
                live.extend([(x, shards), made]);
            } else if step == 5 {
                live.push((device.tile_map(Op::Neg.in_place(), x)?, shards.iter().map(|shard| fresh(shard.0)).collect()));
            } else {
                drop(x);
            }

            let mut expected = vec![0; 16];
            live.iter().flat_map(|(_, shards)| shards).collect::<HashSet<_>>().iter().for_each(|(tile, _)| expected[*tile] += 8);
            prop_assert_eq!(device.memory_used(), expected);
        }
        drop(live);
        prop_assert_eq!(device.memory_used(), [0; 16]);
    }
}
