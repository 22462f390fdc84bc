//! Absurd sizes get an error, not an abort.

use tilery::prelude::*;

use crate::ways::{assert_error, device, fails, spec};

#[test]
fn a_billion_tiles() {
    assert_error(
        &Spec::mk2().with_tiles(1_000_000_000).unwrap_err(),
        ErrorKind::Limit,
        &["1000000000"],
    );
    for spec in [
        Spec::mk2().with_chips(usize::MAX),
        Spec::mk2().with_tiles(0),
        Spec::mk2().with_tile_bytes(u64::MAX),
    ] {
        assert_eq!(spec.unwrap_err().kind(), ErrorKind::Limit);
    }
    fails(ErrorKind::Limit, &["1000000000 shards"], |device| {
        device.tile_put_replicated(1, 0..1_000_000_000)
    });
    fails(ErrorKind::Limit, &["shards"], |device| {
        device.tile_put_replicated(1, std::iter::repeat(0))
    });
}

#[test]
fn an_overflowing_shape() {
    let huge = [usize::MAX / 2, 4];
    assert_error(&Placeholder::host(DType::F32, huge).unwrap_err(), ErrorKind::Limit, &["2^48"]);
    fails(ErrorKind::Limit, &["2^48"], |device| {
        device.tile_map(Op::full(huge, 0, DType::F32).on([0]), ())
    });
    fails(ErrorKind::Limit, &["2^48"], |device| {
        device.tile_put_replicated(1, [0])?.tile_reshape([1u64 << 32, 1 << 32])
    });
    fails(ErrorKind::Limit, &["33 axes"], |device| {
        device.tile_put_replicated(1, [0])?.tile_reshape([1; 32])
    });
}

#[test]
fn more_than_the_host_has() {
    let roomy = Device::builder(spec()).allow_overflow(true);
    for device in [roomy.clone().build().unwrap(), roomy.host(true).build().unwrap()] {
        let terabytes = |device: &Device, _: &()| {
            device.tile_map(Op::full([1 << 42], 0, DType::F32).on(0..16), ())
        };
        let program = device.compile(terabytes, ()).unwrap();
        assert_eq!(program.estimate().unwrap().fullest_tile(), (0, 1 << 44));

        let broadcast = arr0(0u8);
        let putting = device.tile_put_sharded(broadcast.broadcast((1, 1 << 45)).unwrap(), [0]);
        for outcome in [terabytes(&device, &()), program.run(()), putting] {
            assert_error(&outcome.unwrap_err(), ErrorKind::HostMemory, &["host memory"]);
        }
        assert_eq!(device.memory_used(), [0; 16]);
    }
}

#[test]
fn a_piece_that_visits_its_shards_over_and_over() {
    let (device, n) = (Device::new(Spec::mk2()), 100);
    let smear = |device: &Device, x: &TileShardedArray| {
        let ranges = std::array::from_fn(|_| 0..n);
        device.tile_exchange(Exchange::onto([0], [n; 5]).piece(
            x,
            ranges,
            |[a, b, c, d, e]| route!([a + b + c + d + e] => [0, a, b, c, d, e]),
        ))
    };
    let x = Placeholder::sharded(DType::U8, [500], 0..500).unwrap();
    assert_error(&device.compile(smear, x).unwrap_err(), ErrorKind::Limit, &["visit"]);
}

#[test]
fn thread_counts() {
    for threads in [0, 1_000_000] {
        assert_error(
            &Device::builder(spec()).threads(threads).build().unwrap_err(),
            ErrorKind::Limit,
            &["threads"],
        );
    }
}

#[test]
fn endless_nesting() {
    fn recurse(device: &Device, _: &()) -> Result<()> {
        device.fori_loop(0, 2, |_, ()| recurse(device, &()), ())
    }
    assert_error(&device().compile(recurse, ()).unwrap_err(), ErrorKind::Limit, &["nested"]);
}
