//! Exchanges by a table, and uneven work.

use tilery::prelude::*;

use crate::ways::{counting, fails, run};

fn three(device: &Device) -> Result<TileShardedArray> {
    device.tile_constant_sharded(counting(&[3, 2, 2]), 0..3)
}

#[test]
fn an_element_reaches_a_tile_once_and_is_copied_there() {
    let (shards, offsets) = (array![[2, 2, 0], [2, -1, 1]], array![[3, 3, 1], [3, 9, 0]]);
    run(|device| device.tile_take(&three(device)?, &shards, &offsets, [0, 5], -7))
        .is(array![[11, 11, 1], [11, -7, 4]])
        .has(Profile::exchange_bytes, 3 * 4)
        .has(Profile::copied_bytes, 2 * 4);
}

#[test]
fn an_entry_out_of_range_is_named() {
    fails(ErrorKind::Index, &["offsets[1, 0] is 4"], |device| {
        device.tile_take(&three(device)?, array![[0], [1]], array![[3], [4]], [0, 1], 0)
    });
}

#[test]
fn each_shard_takes_its_own_cycles() {
    let uneven = vertex("uneven", |x: &[i32], out: &mut [i32]| out.copy_from_slice(x))
        .cycles_by_shard(|_| [10, 500, 40]);
    run(|device| device.tile_map(&uneven, &three(device)?))
        .has(|profile| profile.tile_cycles()[0], 10)
        .has(Profile::cycles, 500);
    fails(ErrorKind::Shape, &["cycles for 3 shards, but it runs on 2"], |device| {
        device.tile_map(&uneven, &device.tile_put_replicated([1], 0..2)?)
    });
}
