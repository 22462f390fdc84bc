//! What a profile records, and the files that it makes. `test_report_page.py` tests the page.

mod bounds;
mod files;
mod findings;
mod history;
mod saved;
mod totals;

use tilery::prelude::*;

fn device(tiles: usize) -> Device {
    Device::new(Spec::mk2().with_tiles(tiles).unwrap())
}

/// Takes exactly `cycles` for each shard.
fn busy(x: &TileShardedArray, cycles: u64) -> Result<TileShardedArray> {
    let copy = vertex("busy", |x: &[i32], out: &mut [i32]| out.copy_from_slice(x));
    x.device().tile_map(copy.cycles(move |_| cycles), x)
}

/// Each tile gets the shard of the tile before it.
fn rotate(x: &TileShardedArray) -> Result<TileShardedArray> {
    let n = x.tiles().len();
    x.device().tile_gather(x, [n - 1].into_iter().chain(0..n - 1), x.tiles())
}

fn zeros(device: &Device, len: usize) -> TileShardedArray {
    device.tile_put_replicated(vec![0i32; len], 0..device.num_tiles()).unwrap()
}
