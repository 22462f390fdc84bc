//! The costs that `docs/collectives.md` gives.

use tilery::collectives::*;
use tilery::prelude::*;

const ALGORITHMS: [Algorithm; 3] = [Algorithm::Ring, Algorithm::Tree, Algorithm::ScatterGather];

/// The estimate for `f32` shards on every tile of `spec`.
fn estimate(
    spec: &Spec,
    shard: &[usize],
    collective: impl FnOnce(&TileShardedArray) -> Result<TileShardedArray>,
) -> Profile {
    let device = Device::builder(spec.clone()).allow_overflow(true).build().unwrap();
    let n = device.num_tiles();
    let x = Placeholder::sharded(DType::F32, [&[n], shard].concat(), 0..n).unwrap();
    device.compile(|_, x| collective(x), x).unwrap().estimate().unwrap()
}

fn sum_by(spec: &Spec, len: usize, algorithm: Algorithm) -> Profile {
    estimate(spec, &[len], |x| all_reduce_with(x, Reduction::Sum, Along::ALL, algorithm))
}

fn chip(tiles: usize) -> Spec {
    Spec::mk2().with_tiles(tiles).unwrap()
}

#[test]
fn the_algorithms_move_the_same_bytes_in_different_numbers_of_supersteps() {
    for (algorithm, supersteps) in ALGORITHMS.into_iter().zip([2 * 12 + 1, 4 + 1, 2]) {
        let profile = sum_by(&chip(13), 130, algorithm);
        assert_eq!(profile.supersteps(), supersteps, "{algorithm:?}");
        assert_eq!(profile.exchange_bytes(), 2 * 12 * 130 * 4, "{algorithm:?}");
    }
}

#[test]
fn the_default_is_the_cheapest_that_fits() {
    let mut winners = Vec::new();
    for (tiles, len, tile_bytes) in
        [(2, 1, 1 << 20), (64, 4096, 1 << 20), (3, 3000, 1 << 20), (64, 64, 560), (5, 1, 20)]
    {
        let spec = chip(tiles).with_tile_bytes(tile_bytes).unwrap();
        let cost = |profile: Profile| (profile.excess_bytes(), profile.cycles());
        let best = ALGORITHMS.map(|it| (cost(sum_by(&spec, len, it)), format!("{it:?}")));
        let (least, winner) = best.into_iter().min().unwrap();
        let chosen = estimate(&spec, &[len], |x| all_reduce(x, Reduction::Sum, Along::ALL));
        assert_eq!(cost(chosen), least, "{tiles} tiles of {len}");
        winners.push(winner);
    }
    assert!(winners.iter().any(|winner| *winner != winners[0]), "{winners:?}");
}

/// With links so slow that nothing else counts, cycles measure the bytes at the busiest chip.
#[test]
fn data_crosses_between_two_chips_once() {
    const CYCLES_A_BYTE: u64 = 1_000_000;
    let text = "tiles = 16\nchips = 2\nclock_hz = 1e9\nlink_bytes_per_second = 1e3";
    let spec = Spec::from_toml(text).unwrap();
    let shards_crossing = |profile: Profile| profile.cycles() / (CYCLES_A_BYTE * 32 * 4);
    let crossing = |collective: fn(&TileShardedArray) -> Result<TileShardedArray>| {
        shards_crossing(estimate(&spec, &[32], collective))
    };
    assert_eq!(shards_crossing(sum_by(&spec, 32, Algorithm::Tree)), 2);
    assert_eq!(shards_crossing(sum_by(&spec, 32, Algorithm::ScatterGather)), 2);
    assert_eq!(crossing(|x| broadcast(x, 3, Along::ALL)), 1);
    assert_eq!(crossing(|x| reduce(x, Reduction::Max, 20, Along::ALL)), 1);
    assert_eq!(crossing(|x| scan(x, Reduction::Sum, Along::ALL)), 2);
    assert_eq!(crossing(|x| all_gather(x, Along::ALL)), 16);
    assert_eq!(crossing(|x| reduce_scatter(x, Reduction::Sum, Along::ALL)), 0, "half a shard");
}

fn winner(spec: &Spec, len: usize) -> Algorithm {
    let all = [&ALGORITHMS[..], &[Algorithm::RowColumn]].concat();
    let best = all.into_iter().min_by_key(|&it| sum_by(spec, len, it).cycles()).unwrap();
    let chosen = estimate(spec, &[len], |x| all_reduce(x, Reduction::Sum, Along::ALL));
    assert_eq!(chosen.cycles(), sum_by(spec, len, best).cycles());
    best
}

#[test]
fn the_choice_follows_the_topology() {
    let spec = |keys: &str| Spec::from_toml(keys).unwrap();
    assert_eq!(winner(&spec("tiles = 64"), 16_384), Algorithm::ScatterGather);
    assert_eq!(
        winner(&spec("tiles = 16\ntile_topology = 'ring'\ntile_networks = ['+x+y']"), 32_768),
        Algorithm::Ring
    );
    assert_eq!(winner(&spec("tiles = 256\ntile_topology = 'mesh'"), 16_384), Algorithm::RowColumn);
    assert_eq!(
        winner(&spec("tiles = 1\nchips = 16\nchip_topology = 'ring'"), 32_768),
        Algorithm::RowColumn
    );
    assert_eq!(
        winner(&spec("tiles = 1\nchips = 64\nchip_topology = 'torus'"), 16_384),
        Algorithm::RowColumn
    );
}

#[test]
fn whole_chips_reduce_inside_and_then_round_their_ring() {
    let spec = Spec::from_toml(
        "tiles = 64\nchips = 8\nchip_topology = 'ring'\nlink_bytes_per_second = 1e9",
    );
    let profile =
        estimate(&spec.unwrap(), &[32_768], |x| all_reduce(x, Reduction::Sum, Along::ALL));
    assert!(
        profile.ops().iter().any(|op| op.scope().is_some_and(|it| it.contains("row_column/ring"))),
        "{profile}"
    );
    assert_eq!(profile.link_bytes(), 2 * 7 * 32_768 * 4);
}
