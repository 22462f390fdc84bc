//! Long work asks the device's interrupt while it is under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tilery::prelude::*;

use crate::ways::assert_error;

/// Checks that `work` stops part-way on a device of `builder`, which then still works.
#[track_caller]
fn assert_stops<A, T>(
    builder: tilery::DeviceBuilder,
    prepare: impl FnOnce(&Device) -> Result<A>,
    work: impl FnOnce(&Device, A) -> Result<T>,
) {
    let polls_left = Arc::new(AtomicUsize::new(usize::MAX));
    let counter = polls_left.clone();
    let interrupt = move || match counter.fetch_sub(1, Ordering::Relaxed) {
        0 => Err(Error::new(ErrorKind::Interrupted, "enough")),
        _ => Ok(()),
    };
    let device = builder.interrupt(interrupt).build().unwrap();
    let prepared = prepare(&device).unwrap();
    polls_left.store(3, Ordering::Relaxed);
    let error = work(&device, prepared).map(drop).unwrap_err();
    assert_error(&error, ErrorKind::Interrupted, &["enough"]);
    let sum = device.tile_put_sharded([1, 2], 0..2).and_then(|x| (&x + &x)?.to_tensor());
    assert_eq!(sum.unwrap(), [2, 4].into_tensor().unwrap());
}

#[test]
fn one_large_op_on_the_mirror() {
    let mirror = || Device::builder(Spec::mk2()).host(true);
    let square =
        |device: &Device| device.tile_put_replicated(Array2::<f32>::zeros((3000, 3000)), [0]);
    assert_stops(mirror(), square, |device, x| device.tile_map(Op::matmul(), (&x, &x)));
    assert_stops(mirror(), square, |device, x| {
        device.tile_map(Op::Sort { dimension: 0, num_keys: 1 }, x)
    });
    assert_stops(mirror(), square, |device, x| device.tile_map(Op::Lgamma, x));
}

#[test]
fn tracing_that_never_ends() {
    let endless = |_: &Device, x: &TileShardedArray| -> Result<TileShardedArray> {
        loop {
            (x + 1)?;
        }
    };
    let put = |device: &Device| device.tile_put_sharded([1], [0]);
    assert_stops(Device::builder(Spec::mk2()), put, |device, x| device.compile(endless, x));
}

#[test]
fn planning_for_256_chips() -> Result<()> {
    let pod = Device::builder(Spec::mk2().with_chips(256)?);
    let square = |_: &Device| Placeholder::host(DType::F32, [60_000, 60_000]);
    let function = |_: &Device, a: &HostArray| a.array().matmul(&a.array())?.t() + 1;
    assert_stops(pod, square, |device, a| device.compile(function, a)?.estimate());
    Ok(())
}
