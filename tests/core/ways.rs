//! Runs one test body in every way that Tilery can.

use proptest::test_runner::{Config, RngSeed};
use tilery::prelude::*;

/// Odd, and more than most machines that run the tests have.
const THREADS: [usize; 3] = [1, 2, 7];

pub fn spec() -> Spec {
    Spec::mk2().with_tiles(16).unwrap()
}

pub fn device() -> Device {
    Device::new(spec())
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() }
}

/// 0, 1, 2 and so on, in `shape`.
pub fn counting(shape: &[usize]) -> ArrayD<i32> {
    Array::from_iter(0..shape.iter().product::<usize>() as i32)
        .into_shape_with_order(shape)
        .unwrap()
}

pub trait Body: Fn(&Device) -> Result<TileShardedArray> {}

impl<F: Fn(&Device) -> Result<TileShardedArray>> Body for F {}

/// What every way agreed on, and what the two on the tiles cost.
pub struct Outcome {
    pub data: Tensor,
    pub tiles: Vec<usize>,
    pub eager: Profile,
    pub compiled: Profile,
}

impl Outcome {
    #[track_caller]
    pub fn is(&self, expected: impl IntoTensor) -> &Self {
        assert_eq!(self.data, expected.into_tensor().unwrap());
        self
    }

    #[track_caller]
    pub fn on(&self, tiles: impl IntoTiles) -> &Self {
        assert_eq!(self.tiles, tiles.into_tiles().unwrap().to_vec());
        self
    }

    /// Checks a figure that is the same eager and compiled.
    #[track_caller]
    pub fn has(&self, figure: impl Fn(&Profile) -> u64, expected: u64) -> &Self {
        assert_eq!([figure(&self.eager), figure(&self.compiled)], [expected; 2], "eager, compiled");
        self
    }
}

fn eagerly(device: &Device, body: &impl Body) -> Result<(TileShardedArray, Profile)> {
    device.profile(|| body(device))
}

fn compiled(device: &Device, body: &impl Body) -> Result<(TileShardedArray, Profile)> {
    let program = device.compile(|device, ()| body(device), ())?;
    let (result, profile) = device.profile(|| program.run(()))?;
    let estimate = program.estimate()?;
    if !device.is_host() && estimate.assumptions().is_empty() {
        assert_eq!(estimate, profile, "the estimate differs from the run");
    }
    Ok((result, profile))
}

/// One way's result or error, on a new device, which must then be empty and still work.
fn attempt<B: Body>(
    builder: tilery::DeviceBuilder,
    way: fn(&Device, &B) -> Result<(TileShardedArray, Profile)>,
    body: &B,
) -> Result<((Tensor, Vec<usize>), Profile)> {
    let device = builder.build().unwrap();
    let outcome = way(&device, body)
        .map(|(array, profile)| ((array.to_tensor().unwrap(), array.tiles().to_vec()), profile));
    assert!(device.memory_used().iter().all(|&bytes| bytes == 0), "memory leaked");
    let doubled = (device.tile_put_replicated(2, [0]).unwrap() * 2).unwrap();
    assert_eq!(doubled.to_tensor().unwrap(), [4].into_tensor().unwrap());
    outcome
}

#[track_caller]
pub fn run(body: impl Body) -> Outcome {
    run_on(spec(), body)
}

/// Checks that all ways give the same bits, and that no figure depends on the threads.
#[track_caller]
pub fn run_on<B: Body>(spec: Spec, body: B) -> Outcome {
    let builder = Device::builder(spec);
    let (expected, _) = attempt(builder.clone().host(true), eagerly, &body).unwrap();
    assert_eq!(attempt(builder.clone().host(true), compiled, &body).unwrap().0, expected);
    let [eager, compiled] = [eagerly as fn(&Device, &B) -> _, compiled].map(|way| {
        let [first, rest @ ..] =
            THREADS.map(|threads| attempt(builder.clone().threads(threads), way, &body).unwrap());
        assert_eq!(first.0, expected, "the device differs from the mirror");
        assert!(rest.iter().all(|other| *other == first), "the thread count matters");
        first.1
    });
    Outcome { data: expected.0, tiles: expected.1, eager, compiled }
}

/// Checks that all ways give the same error, which says `phrases` and names a line of the test.
#[track_caller]
pub fn fails<B: Body>(kind: ErrorKind, phrases: &[&str], body: B) {
    let builders = [
        Device::builder(spec()).host(true),
        Device::builder(spec()).threads(1),
        Device::builder(spec()).threads(7),
    ];
    let mut errors = Vec::new();
    for builder in builders {
        for way in [eagerly as fn(&Device, &B) -> _, compiled] {
            errors.push(attempt(builder.clone(), way, &body).expect_err("it should fail"));
        }
    }
    assert_error(&errors[0], kind, phrases);
    assert_eq!(errors[0].source_line().unwrap().file(), std::panic::Location::caller().file());
    for error in &errors[1..] {
        assert_eq!((error.kind(), error.to_string()), (kind, errors[0].to_string()));
    }
}

#[track_caller]
pub fn assert_error(error: &Error, kind: ErrorKind, phrases: &[&str]) {
    assert_eq!(error.kind(), kind, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no {phrase:?} in: {error}");
    }
}
