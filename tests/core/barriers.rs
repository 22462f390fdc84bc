//! Clocks: who waits for whom.

use tilery::prelude::*;

use crate::ways::{assert_error, device, fails, run, spec};

/// An array on `tiles`, each shard of which has kept its tile busy for `cycles`.
fn busy(device: &Device, tiles: impl IntoTiles, cycles: u64) -> Result<TileShardedArray> {
    let work =
        vertex(format!("busy_{cycles}"), |x: &[i32], out: &mut [i32]| out.copy_from_slice(x));
    device.tile_map(work.cycles(move |_| cycles), device.tile_constant_replicated(1, tiles)?)
}

fn sync() -> u64 {
    spec().rates().sync_cycles
}

#[test]
fn vertices_on_disjoint_tiles_overlap_and_shards_on_one_tile_add_up() {
    let both = |tiles: [usize; 2]| {
        run(move |device| {
            TileShardedArray::concatenate([
                &busy(device, [0, 1], 1000)?,
                &busy(device, tiles, 300)?,
            ])
        })
    };
    both([2, 3]).has(Profile::cycles, 1000);
    both([1, 2]).has(Profile::cycles, 1300);
    run(|device| busy(device, [4; 6], 300)).has(Profile::cycles, 1800);
}

#[test]
fn a_barrier_aligns_the_tiles_of_all_its_arrays_and_no_others() {
    let outcome = run(|device| {
        let _bystander = busy(device, [5], 50)?;
        let floats = device.tile_constant_replicated(2f32, [1, 2])?;
        let (slow, floats) = device.tile_data_barrier((busy(device, [0, 1], 1000)?, floats))?;
        assert_eq!((slow.tiles().to_vec(), floats.tiles().to_vec()), (vec![0, 1], vec![1, 2]));
        Ok(floats)
    });
    outcome.is([2f32; 2]);
    for profile in [outcome.eager, outcome.compiled] {
        assert_eq!(
            profile.tile_cycles()[..6],
            [1000 + sync(), 1000 + sync(), 1000 + sync(), 0, 0, 50]
        );
    }
}

#[test]
fn a_barrier_of_one_array_does_nothing() {
    run(|device| device.tile_data_barrier(device.tile_constant_replicated(1, 0..4)?))
        .is([1; 4])
        .has(Profile::supersteps, 0);
}

#[test]
fn a_barrier_takes_dtypes_of_one_width() {
    run(|device| {
        let arrays = (
            device.tile_put_replicated(1f32, [0])?,
            device.tile_put_replicated(2i32, [1])?,
            device.tile_put_replicated(3u32, [0])?,
        );
        Ok(device.tile_data_barrier(arrays)?.2)
    })
    .is([3u32]);
    fails(ErrorKind::Type, &["f16", "f32"], |device| {
        let arrays =
            [device.tile_put_replicated(1f32, [0])?, device.tile_put_replicated(f16::ONE, [1])?];
        device.tile_data_barrier(arrays).map(|[first, _]| first)
    });
}

#[test]
fn no_exchange_moves_across_a_barrier() {
    run(|device| {
        let x = device.tile_constant_sharded([1, 2], [0, 1])?;
        let (first, x) = device.tile_data_barrier((device.tile_gather(&x, [1], [0])?, x))?;
        first + device.tile_gather(&x, [1], [0])?
    })
    .has(Profile::supersteps, 3);
}

#[test]
fn exchanges_between_disjoint_groups_do_not_wait_for_each_other() {
    let outcome = run(|device| {
        let (slow, fast) = (busy(device, [0], 5000)?, busy(device, [2], 10)?);
        TileShardedArray::concatenate([
            &device.tile_gather(&slow, [0], [1])?,
            &device.tile_gather(&fast, [0], [3])?,
        ])
    });
    outcome
        .has(|profile| profile.tile_cycles()[1], 5000 + sync() + 1)
        .has(|profile| profile.tile_cycles()[3], 10 + sync() + 1);
}

#[test]
fn a_synced_map_waits_for_its_slowest_tile() {
    let negate = |mapping: fn() -> tilery::Mapping| {
        let outcome = run(|device| {
            let x = TileShardedArray::concatenate([
                &busy(device, [0], 1000)?,
                &busy(device, [1], 10)?,
            ])?;
            device.tile_map(mapping(), x)
        });
        outcome.compiled.tile_cycles()[0] - outcome.compiled.tile_cycles()[1]
    };
    assert_eq!((negate(|| Op::Neg.into_mapping()), negate(|| Op::Neg.synced())), (990, 0));
}

#[test]
fn the_cycle_counter_times_the_work_between_two_reads() {
    let timed = |device: &Device, _: &()| {
        let x = device.tile_constant_replicated(1, [0, 1])?;
        let start = device.cycle_count([&x], false)?;
        let work = busy(device, [1], 700)?;
        let end = device.cycle_count([&x], false)?;
        let together = device.cycle_count([&x, &work], true)?;
        TileShardedArray::concatenate([&(end - &start)?, &(together - &start)?])
    };
    let together = 45 + 700 + sync() + 45;
    for (device, expected) in
        [(device(), [45, 745, together, together]), (Device::host(spec()), [0; 4])]
    {
        let compiled = device.compile(timed, ()).unwrap().run(()).unwrap();
        for counts in [compiled, timed(&device, &()).unwrap()] {
            assert_eq!(counts.to_tensor().unwrap(), expected.into_tensor().unwrap());
        }
    }
    assert_error(&device().cycle_count([], false).unwrap_err(), ErrorKind::Argument, &["no array"]);
}

#[test]
fn host_transfers_count_in_cycles_but_not_in_device_cycles() {
    let device = device();
    let (_, profile) =
        device.profile(|| device.tile_put_replicated([0u8; 5500], [0])?.to_tensor()).unwrap();
    assert_eq!((profile.host_bytes(), profile.device_cycles()), (11_000, 0));
    assert!((profile.seconds() - 2.0 * (8.8e-6 + 1e-6)).abs() < 1e-9);
}

#[test]
fn scopes_label_the_calls_in_a_profile() {
    let outcome = run(|device| scope("outer", || scope("inner", || busy(device, [0], 10))));
    for profile in [outcome.eager, outcome.compiled] {
        let [call] = profile.ops() else { panic!("{profile}") };
        assert_eq!(
            (call.scope(), call.operation(), call.source_line().file()),
            (Some("outer/inner"), "busy_10", file!())
        );
        assert!(profile.summary().contains("outer/inner/busy_10"));
    }
}
