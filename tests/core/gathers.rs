//! Moving whole shards.

use proptest::prelude::*;
use tilery::prelude::*;

use crate::ways::{counting, fails, run, seeded};

fn four(device: &Device) -> Result<TileShardedArray> {
    device.tile_constant_sharded(counting(&[4, 2]), 0..4)
}

#[test]
fn a_shard_on_its_tile_is_not_moved_or_charged_again() {
    let outcome = run(|device| device.tile_gather(&four(device)?, [0, 2, 3, 1], 0..4));
    outcome
        .is(array![[0, 1], [4, 5], [6, 7], [2, 3]])
        .has(Profile::exchange_bytes, 3 * 8)
        .has(Profile::copied_bytes, 0);
    assert_eq!(outcome.eager.peak_bytes()[..4], [8, 16, 16, 16]);
    assert_eq!(outcome.eager.tile_cycles()[0], 0, "tile 0 takes no part");

    run(|device| device.tile_gather(&four(device)?, 0..4, 0..4)).has(Profile::supersteps, 0);
}

#[test]
fn copying_gives_every_shard_its_own_memory() {
    run(|device| device.tile_gather_copy(&four(device)?, [0, 2, 3, 1], 0..4))
        .has(Profile::exchange_bytes, 3 * 8)
        .has(Profile::copied_bytes, 8)
        .has(|profile| profile.peak_bytes()[0], 16);
}

#[test]
fn host_data_can_be_gathered() {
    run(|device| device.tile_gather(counting(&[5, 2]), [4, 4, 0], [1, 2, 1]))
        .is(array![[8, 9], [8, 9], [0, 1]])
        .has(Profile::host_bytes, 2 * 8);
}

#[test]
fn indices_must_be_in_range_and_one_for_each_tile() {
    fails(ErrorKind::Index, &["index 4", "4 entries"], |device| {
        device.tile_gather(&four(device)?, [0, 4], [0, 1])
    });
    fails(ErrorKind::Index, &["index -1"], |device| device.tile_gather(&four(device)?, [-1], [0]));
    fails(ErrorKind::Shape, &["2 indices", "3 tiles"], |device| {
        device.tile_gather(&four(device)?, [0, 1], 0..3)
    });
    fails(ErrorKind::Shape, &["0-d"], |device| device.tile_gather(1, [0], [0]));
}

#[test]
fn an_exchange_lasts_as_long_as_its_busiest_tile_and_a_multicast_is_sent_once() {
    let cycles = |rows: [usize; 3], tiles: [usize; 3]| {
        let source = |device: &Device| device.tile_constant_sharded(counting(&[3, 100]), [0, 1, 2]);
        run(|device| device.tile_gather(&source(device)?, rows, tiles)).compiled.cycles()
            - Spec::mk2().rates().sync_cycles
    };
    assert_eq!(cycles([0, 1, 2], [5, 6, 7]), 100);
    assert_eq!(cycles([0, 0, 0], [5, 6, 7]), 100);
    assert_eq!(cycles([0, 1, 2], [5, 5, 5]), 300);
}

#[test]
fn crossing_chips_costs_more_with_each_hop() {
    let cycles = |tile: usize| {
        let spec = Spec::mk1().with_tiles(4).unwrap().with_chips(3).unwrap();
        crate::ways::run_on(spec, |device| device.tile_gather(&four(device)?, [0], [tile]))
            .eager
            .cycles()
    };
    assert!(cycles(3) < cycles(4) && cycles(4) == cycles(7));
    assert_eq!(cycles(8) - cycles(4), 256);
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_gather_is_indexing_and_only_what_changes_tile_is_exchanged(
        from in prop::collection::vec(0..5usize, 1..7),
        picks in prop::collection::vec((any::<prop::sample::Index>(), 0..5usize), 0..9),
        width in 0..4usize,
    ) {
        let data = counting(&[from.len(), width]);
        let (rows, to): (Vec<_>, Vec<_>) = picks.iter().map(|(row, tile)| (row.index(from.len()), *tile)).unzip();
        let moved = rows.iter().zip(&to).filter(|&(&row, &tile)| from[row] != tile).count();
        run(|device| device.tile_gather(&device.tile_constant_sharded(&data, &from)?, &rows, &to))
            .is(data.select(Axis(0), &rows))
            .on(&to)
            .has(Profile::exchange_bytes, (moved * width * 4) as u64)
            .has(|profile| profile.peak_bytes().iter().sum(), ((from.len() + moved) * (width * 4).next_multiple_of(8)) as u64);
    }
}
