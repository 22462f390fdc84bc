//! Arrays on tiles, a map and a gather: eagerly, compiled, and on the host mirror.

use tilery::prelude::*;

fn double_and_rotate(device: &Device, x: &TileShardedArray) -> Result<TileShardedArray> {
    let doubled = device.tile_map(Op::Add, [x, x])?;
    device.tile_gather(&doubled, [2, 0, 1], x.tiles())
}

fn main() -> Result<()> {
    let data = array![[1f32, 2.], [3., 4.], [5., 6.]];
    let device = Device::new(Spec::mk2());
    let x = device.tile_put_sharded(&data, [0, 2, 5])?;

    let (eager, profile) = device.profile(|| double_and_rotate(&device, &x))?;
    println!("{eager}\n\n{profile}\n");
    for allocation in device.tile(2)?.allocations() {
        println!("tile 2 holds {} in {allocation:?}", allocation.read()?);
    }

    let program = device.compile(double_and_rotate, &x)?;
    println!("\n{}\n{}", program.lowered(), program.schedule());
    assert_eq!(program.run(&x)?.to_tensor()?, eager.to_tensor()?);

    let mirror = Device::host(Spec::mk2());
    let expected = double_and_rotate(&mirror, &mirror.tile_put_sharded(&data, [0, 2, 5])?)?;
    assert_eq!(expected.to_tensor()?, eager.to_tensor()?);

    let too_large = device.tile_put_replicated(Array1::<f32>::zeros(160_000), [2]);
    println!("An error says what to do:\n{}", too_large.expect_err("a tile has 624 KiB"));
    Ok(())
}
