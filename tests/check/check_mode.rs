//! The device's checks of vertices, and its stop at the first NaN.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use tilery::DeviceBuilder;
use tilery::prelude::*;

use crate::assert_finds;

fn builder() -> DeviceBuilder {
    Device::builder(Spec::mk2().with_tiles(16).unwrap())
}

/// The vertex passes on a plain device, and check mode finds it out, eager and compiled.
#[track_caller]
fn assert_caught(vertex: &FnVertex, phrases: &[&str]) {
    let function = |device: &Device, (): &()| {
        device.tile_map(vertex, device.tile_put_sharded(array![[1, 2], [3, 4], [5, 6]], [9, 4, 7])?)
    };
    let checked = builder().check(true).build().unwrap();
    assert_finds(function(&checked, &()), phrases);
    assert_finds(checked.compile(function, ()).unwrap().run(()), phrases);
    assert!(checked.memory_used().iter().all(|&bytes| bytes == 0));
    function(&builder().build().unwrap(), &()).unwrap();
}

#[test]
fn an_unwritten_element_is_caught() {
    let lazy = vertex("lazy", |at: Position, x: &[i32], out: &mut [i32]| {
        let len = if at.tile == 4 { 2 } else { 1 };
        out[..len].copy_from_slice(&x[..len]);
    });
    assert_caught(&lazy, &["`lazy` leaves element 1 of output 0 unwritten on tile 7", file!()]);
    let flags = vertex("flags", |x: &[i32], out: &mut [bool]| out[0] = x[0] > 0);
    assert_caught(&flags, &["`flags` leaves element 1", "tile 4"]);
}

#[test]
fn reading_an_output_first_is_caught() {
    let adds = vertex("adds", |x: &[i32], out: &mut [i32]| {
        out.iter_mut().zip(x).for_each(|(out, x)| *out = out.wrapping_add(*x));
    });
    assert_caught(&adds, &["`adds` reads an output before writing it", "tile 4"]);
    // A maximum ignores NaN, so it takes the second kind of litter.
    let largest = vertex("largest", |x: &[i32], out: &mut [f32]| {
        out.iter_mut().zip(x).for_each(|(out, &x)| *out = out.max(x as f32));
    });
    assert_caught(&largest, &["`largest` reads an output before writing it"]);
}

#[test]
fn reading_the_scratch_first_is_caught() {
    let counts = vertex("counts", |x: &[i32], out: &mut [i32], seen: Scratch<bool>| {
        out.fill(x[0] + i32::from(seen[2]));
    });
    assert_caught(
        &counts.scratch(|_| 4),
        &["`counts` reads its scratch before writing it", "tile 4"],
    );
    let indexes = vertex("indexes", |x: &[i32], out: &mut [i32], at: Scratch<u8>| {
        x.get(usize::from(at[0])).map(|&x| out.fill(x)).ok_or("no such element")
    });
    assert_caught(&indexes.scratch(|_| 1), &["reads its scratch", "no such element"]);
}

#[test]
fn hidden_state_and_the_order_of_shards_are_caught() {
    let calls = AtomicI32::new(0);
    let counter =
        vertex("counter", move |_: &[i32], out: &mut [i32]| out.fill(calls.fetch_add(1, SeqCst)));
    assert_caught(
        &counter,
        &["`counter` depends on the order of shards or on hidden state", "tile 4"],
    );

    let last = AtomicI32::new(0);
    let neighbour =
        vertex("neighbour", move |x: &[i32], out: &mut [i32]| out.fill(last.swap(x[0], SeqCst)));
    assert_caught(&neighbour, &["`neighbour` depends on the order", "tile 4"]);
}

#[test]
fn shuffling_visits_each_shard_once_in_another_order() -> Result<()> {
    for (seed, count) in (0..20).zip((2..12).cycle()) {
        let order = Arc::new(Mutex::new(Vec::new()));
        let log = order.clone();
        let note =
            vertex("note", move |at: Position, _: InPlace<i32>| log.lock().unwrap().push(at.shard));
        let device = builder().shuffle(seed).build()?;
        device.tile_map(&note, device.tile_put_replicated(0, 0..count)?)?;
        let mut order = order.lock().unwrap().clone();
        assert!(!order.is_sorted());
        order.sort();
        assert!(order.into_iter().eq(0..count));
    }
    Ok(())
}

#[test]
fn a_device_can_stop_at_the_first_nan_or_infinity() -> Result<()> {
    // The infinity is gone from the result, and a fused chain would never store it.
    let function = |device: &Device, (): &()| {
        let x = device.tile_put_sharded(array![[0f32, 1.], [2., 0.], [3., 4.]], [9, 4, 2])?;
        device.tile_map(Op::Tanh, device.tile_map(Op::Reciprocal, x)?)
    };
    let device = builder().check_finite(true).build()?;
    let phrases = ["reciprocal: element 1 of result 0 is inf on tile 4", file!()];
    assert_finds(function(&device, &()), &phrases);
    assert_finds(device.compile(function, ())?.run(()), &phrases);
    function(&builder().check(true).build()?, &())?;

    let root = vertex("root", |mut x: InPlace<f64>| x[0] = x[0].sqrt());
    let x = device.tile_put_sharded(array![4.0, -1.0], [3, 5])?;
    assert_finds(device.tile_map(&root, x), &["root: element 0 of result 0 is NaN on tile 5"]);
    Ok(())
}

#[test]
fn without_check_mode_a_vertex_sees_no_stale_bytes() -> Result<()> {
    let device = builder().build()?;
    let x = device.tile_put_replicated(vec![-1; 1 << 14], 0..4)?;
    let litter = vertex("litter", |x: &[i32], out: &mut [i32], mut scratch: Scratch<i32>| {
        let was_clean = out.iter().chain(scratch.iter()).all(|&element| element == 0);
        out.copy_from_slice(x);
        scratch.copy_from_slice(x);
        was_clean.then_some(()).ok_or("it saw stale bytes")
    });
    let litter = litter.scratch(|operands| operands[0].nbytes());
    let twice = |device: &Device, x: &TileShardedArray| {
        device.tile_map(&litter, device.tile_map(&litter, (x * 3)?)?)
    };
    let program = device.compile(twice, &x)?;
    for _ in 0..3 {
        assert_eq!(twice(&device, &x)?.to_tensor()?, program.run(&x)?.to_tensor()?);
    }
    Ok(())
}
