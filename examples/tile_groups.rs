//! Two groups of tiles run different programs. Their work overlaps in simulated time, until a
//! barrier makes the faster group wait.

use tilery::prelude::*;

type Pair = (TileShardedArray, TileShardedArray);

fn rotate_and_add(device: &Device, x: &TileShardedArray) -> Result<TileShardedArray> {
    let n = x.num_tiles();
    let next = |_, x: TileShardedArray| device.tile_gather(&x, (1..n).chain([0]), x.tiles())? + x;
    device.fori_loop(0, 10, next, x.clone())
}

fn square_matrices(device: &Device, m: &TileShardedArray) -> Result<TileShardedArray> {
    device.tile_map(Op::Tanh, device.tile_map(Op::matmul(), [m, m])?)
}

fn both(device: &Device, (x, m): &Pair) -> Result<Pair> {
    Ok((
        scope("ring", || rotate_and_add(device, x))?,
        scope("matrices", || square_matrices(device, m))?,
    ))
}

fn main() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let x = device.tile_put_replicated(Array1::<f32>::ones(256), 0..736)?;
    let m = device.tile_put_replicated(Array2::<f32>::eye(64), 736..1472)?;

    let apart = device.compile(both, (&x, &m))?;
    let joined =
        device.compile(|device, pair| device.tile_data_barrier(both(device, pair)?), (&x, &m))?;
    for (name, program) in [("without a barrier", &apart), ("with a barrier", &joined)] {
        let (_, profile) = device.profile(|| program.run((&x, &m)))?;
        let finish = profile.tile_cycles();
        println!(
            "{name}: the ring is done at cycle {}, the matrices at {}",
            finish[0], finish[736]
        );
    }
    println!("\n{}", joined.schedule());
    Ok(())
}
