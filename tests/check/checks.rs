//! The checks for a user's own function pass sound code, and name the fault in the rest.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use tilery::prelude::*;
use tilery_check::{Budget, Checks, assert_mirrors, assert_moves_nothing};

use crate::assert_finds;

fn data() -> Array2<f32> {
    Array::from_shape_fn((4, 6), |(row, column)| (row * 6 + column) as f32 / 7.0 - 1.5)
}

#[test]
fn sound_functions_pass_however_they_round() -> Result<()> {
    let softmax = |device: &Device, data: &HostArray| {
        let powers = device.tile_map(Op::Exp, device.tile_put_sharded(data, [5, 0, 0, 3])?)?;
        let sums = device.tile_map(Op::reduce_sum([0]), &powers)?;
        let counts = device.cycle_count([&sums], true)?;
        Ok(((powers / sums)?, (counts + 1)?, device.random().normal(0..2, [3], DType::F16, 0, 1)?))
    };
    assert_mirrors(softmax, data());

    let x = Device::new(Spec::mk2().with_tiles(4)?).tile_put_sharded(data(), 0..4)?;
    let last_tile = |device: &Device, (x, y): &(TileShardedArray, TileShardedArray)| {
        assert_eq!(device.num_tiles(), 4);
        device.fori_loop(0, 3, |_, sum| device.tile_map(Op::Add.in_place(), (sum, y)), x.clone())
    };
    assert_mirrors(last_tile, (Donated(&x), &x));
    Ok(())
}

#[test]
fn a_vertex_that_differs_from_the_mirror_is_named_with_its_line_tile_and_values() {
    let function = |device: &Device, data: &HostArray| {
        let calls = AtomicI32::new(0);
        let drifts = vertex("drifts", move |mut x: InPlace<i32>| {
            x[1] += i32::from(calls.fetch_add(1, SeqCst) == 3);
        });
        device.tile_map(&drifts, (device.tile_put_sharded(data, [8, 2])? * 10)?)? + 1
    };
    let line = format!("{}:{}", file!(), line!() - 2);
    let difference = "element (1, 1), on tile 2, is 40 on the device, but 41 on the mirror";
    assert_finds(
        Checks::new().mirrors(function, array![[1, 2], [3, 4]]),
        &["drifts: this is the first op that diverges", &line, difference, "FAIL"],
    );
}

#[test]
fn a_vertex_that_needs_its_shards_in_order_is_named() {
    let function = |device: &Device, data: &HostArray| {
        let before = AtomicI32::new(0);
        let scan = vertex("scan", move |at: Position, mut x: InPlace<i32>| {
            if at.shard == 0 {
                before.store(0, SeqCst);
            }
            x[0] += before.fetch_add(x[0], SeqCst);
        });
        device.tile_map(&scan, device.tile_put_sharded(data, 0..3)?)? * 2
    };
    assert_finds(
        Checks::new().mirrors(function, array![1, 10, 100]),
        &["scan: this is the first op that diverges", "with the vertices in shuffled order"],
    );
}

#[test]
fn a_function_that_traces_differently_is_named() {
    let function = |device: &Device, data: &HostArray| {
        let x = (device.tile_put_sharded(data, [3, 1])? + 1)?;
        let factor = if x.to_tensor().is_ok() { 2 } else { 3 };
        -(x * factor)?
    };
    assert_finds(
        Checks::new().mirrors(function, array![-1, 4]),
        &["mul: this is the first", "on tile 1, is 15 compiled on 1 thread, but 10 on 1 thread"],
    );
}

#[test]
fn the_mirror_is_compared_as_a_whole_too() {
    let function = |device: &Device, data: &HostArray| {
        let x = device.tile_map(Op::Tanh, device.tile_put_sharded(data, 0..4)?)?;
        x + if device.is_host() { 0.01 } else { 0.0 }
    };
    assert_finds(Checks::new().mirrors(function, data()), &["result 0 differs", "on the mirror"]);
    Checks::new().tolerance(Tolerance::new(0.02, 0.0)).mirrors(function, data()).unwrap();
}

#[test]
fn a_leak_is_found() {
    let kept = RefCell::new(Vec::new());
    let function = |device: &Device, data: &HostArray| {
        let x = device.tile_put_replicated(data, [6])?;
        kept.borrow_mut().push((&x * 2)?);
        Ok(x)
    };
    assert_finds(Checks::new().mirrors(function, data()), &["leaked", "tile 6", "mul at"]);
}

#[test]
#[should_panic(expected = "axis 0 of f32[4, 6] has 4 entries, but there are 2 tiles")]
fn a_function_that_fails_does_not_pass() {
    assert_mirrors(|device, data| device.tile_put_sharded(data, 0..2), data());
}

#[test]
fn a_reference_needs_no_tile_axis() {
    let doubled = |device: &Device, data: &HostArray| device.tile_put_sharded(data, 4..8)? * 2;
    let flat = |data: Array2<f32>| Array::from_iter(data * 2.0);
    Checks::new().matches_reference(doubled, flat, data()).unwrap();

    let wrong = |mut data: Array2<f32>| {
        data[[2, 3]] = 0.0;
        data * 2.0
    };
    let phrases = ["element (2, 3), on tile 6,", "but 0.0 in the reference"];
    assert_finds(Checks::new().matches_reference(doubled, wrong, data()), &phrases);
    assert_finds(Checks::new().matches_reference(doubled, |_| [1f32], data()), &["f32[1]"]);
}

#[test]
fn placement_and_tile_count_must_not_matter() {
    let placed = |device: &Device, tiles: &Tiles| {
        let data = Array::from_iter(0..12).into_shape_with_order((tiles.len(), 12 / tiles.len()));
        device.tile_put_sharded(data.unwrap(), tiles)
    };
    let check = |vertex: FnVertex| {
        let function = |device: &Device, tiles: &Tiles, (): &()| {
            device.tile_map(&vertex, placed(device, tiles)?)
        };
        Checks::new().same_on_any_placement(function, [1, 2, 3, 6], ())
    };
    check(vertex("negate", |mut x: InPlace<i32>| x.iter_mut().for_each(|x| *x = -*x))).unwrap();
    let by_tile = vertex("by_tile", |at: Position, mut x: InPlace<i32>| {
        x[0] += (at.tile - at.shard.min(at.tile)) as i32
    });
    assert_finds(check(by_tile), &["on tiles [1471]", "on tiles [0]"]);
    assert_finds(check(vertex("reverse", |mut x: InPlace<i32>| x.reverse())), &["on tiles [0, 1]"]);

    let runs = Cell::new(0);
    let counted = |_: &Device, _: &Tiles, (): &()| {
        runs.set(runs.get() + 1);
        Ok(())
    };
    for counts in [vec![], vec![0], vec![1473]] {
        assert!(Checks::new().same_on_any_placement(counted, counts, ()).is_err());
    }
    assert_eq!(runs.get(), 0);
}

#[test]
fn each_limit_of_a_budget_is_sharp() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let (_, profile) = device.profile(|| {
        let x = device.tile_put_sharded(data(), 0..4)?;
        device.tile_gather(&x, [1, 0], 0..2)
    })?;
    let limits: [(fn(_, _) -> _, _, _); 5] = [
        (Budget::tile_bytes, 48, "48 bytes on tile 0, and the limit is 47"),
        (Budget::exchange_bytes, 48, "48 bytes exchanged, and the limit is 47; tile_gather at"),
        (Budget::host_bytes, 96, "96 bytes over the host link"),
        (Budget::supersteps, 2, "2 supersteps"),
        (Budget::cycles, profile.cycles(), "cycles, and the limit"),
    ];
    for (limit, spent, phrase) in limits {
        limit(Budget::new(), spent).check(&profile)?;
        assert_finds(limit(Budget::new(), spent - 1).check(&profile), &[phrase]);
    }
    Ok(())
}

#[test]
fn a_block_can_be_held_to_move_nothing() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let x = device.tile_put_sharded(data(), 0..4)?;
    assert_moves_nothing(&device, || device.tile_gather(&(&x + &x)?, [3, 1], [3, 1]));
    let still = Budget::no_movement();
    assert_finds(still.run(&device, || device.tile_gather(&x, [3], [0])), &["24 bytes exchanged"]);
    assert_finds(still.run(&device, || x.to_tensor()), &["host link"]);

    let on_mirror = still.run(&Device::host(Spec::mk2()), || Ok(()));
    let in_trace = device.compile(|device, ()| still.run(device, || Ok(())), ());
    assert_eq!(
        [on_mirror.unwrap_err().kind(), in_trace.unwrap_err().kind()],
        [ErrorKind::Argument; 2]
    );
    Ok(())
}
