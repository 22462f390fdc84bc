//! A tile algorithm with a planted bug, which the testing kit finds and shrinks.
//!
//! `cargo run --example halo_bug --features check`

use tilery::check::Checks;
use tilery::check::proptest::prelude::*;
use tilery::check::proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use tilery::check::strategy::{Values, arrays};
use tilery::prelude::*;

/// Which of `count` shards holds the cell just before shard `shard`.
type LeftNeighbour = fn(shard: usize, count: usize) -> usize;

/// The bug: this is the neighbour on the right. On one or two tiles, that is the same shard.
const PLANTED: LeftNeighbour = |shard, count| (shard + 1) % count;
const CORRECT: LeftNeighbour = |shard, count| (shard + count - 1) % count;

/// Each cell of a ring, less the cell before it. Each row of `cells` goes on a tile.
fn differences(
    device: &Device,
    cells: &HostArray,
    left: LeftNeighbour,
) -> Result<TileShardedArray> {
    let count = cells.shape()[0];
    let x = device.tile_put_sharded(cells, 0..count)?;
    let neighbours = (0..count).map(|shard| left(shard, count));
    let halo = device.tile_gather(&x.slice(s![.., -1..])?, neighbours, x.tiles())?;
    let before =
        device.tile_map(Op::Concatenate { dimension: 0 }, (halo, x.slice(s![.., ..-1])?))?;
    x - before
}

/// The same, with no tiles to get wrong.
fn reference(cells: ArrayD<i32>) -> Vec<i32> {
    let ring: Vec<_> = cells.into_iter().collect();
    (0..ring.len()).map(|at| ring[at] - ring[(at + ring.len() - 1) % ring.len()]).collect()
}

/// The smallest input on which the two differ, and the kit's report on it.
fn smallest_failure(left: LeftNeighbour) -> Option<(ArrayD<i32>, String)> {
    let shapes = (1..=32usize, 1..=8usize).prop_map(|(tiles, width)| vec![tiles, width]);
    let config = Config {
        cases: 32,
        max_shrink_iters: 10_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&arrays::<i32>(shapes, Values::Small), |cells| {
        let function = |device: &Device, cells: &HostArray| differences(device, cells, left);
        Ok(Checks::new().matches_reference(function, reference, cells)?)
    });
    match outcome {
        Ok(()) => None,
        Err(TestError::Fail(report, cells)) => Some((cells, report.to_string())),
        Err(TestError::Abort(reason)) => panic!("{reason}"),
    }
}

fn main() {
    for (name, left) in [("planted", PLANTED), ("correct", CORRECT)] {
        match smallest_failure(left) {
            Some((cells, report)) => println!("The {name} halo fails on\n{cells}\n{report}\n"),
            None => println!("The {name} halo passes."),
        }
    }
}

#[test]
fn the_planted_bug_is_found_and_shrunk_to_three_tiles() {
    let (cells, report) = smallest_failure(PLANTED).expect("the kit finds the bug");
    assert_eq!(cells.shape(), [3, 1], "{cells}");
    assert_eq!(cells.mapv(i32::abs).sum(), 1, "{cells}");
    assert!(report.contains("on tile") && report.contains("in the reference"), "{report}");
}

#[test]
fn the_correct_halo_passes() {
    assert_eq!(smallest_failure(CORRECT), None);
}
