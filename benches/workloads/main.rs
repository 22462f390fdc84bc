//! Five workloads in f32 on the 1,472 tiles of an Mk2, beside hand-written rayon.

mod by_hand;
mod contest;

use contest::Contest;
use tilery::prelude::*;
use tilery_examples::heat::{Blocks, chequerboard};

const TILES: usize = 1472;
const STEPS: usize = 100;

fn main() -> Result<()> {
    let (mut contest, device) = (Contest::new(), Device::new(Spec::mk2()));
    for workload in [chain, ring, tanh, matmul, heat] {
        workload(&mut contest, &device)?;
    }
    contest.print_ratios();
    Ok(())
}

/// Random shards of `shape`, on the tiles and on the host.
fn input(device: &Device, shape: &[usize]) -> Result<(TileShardedArray, Vec<f32>)> {
    let array = device.random().uniform(0..TILES, shape, DType::F32, -2.0, 2.0)?;
    let values = array.to_tensor()?.as_slice()?.to_vec();
    Ok((array, values))
}

fn chain(contest: &mut Contest, device: &Device) -> Result<()> {
    let ((x, host_x), (y, host_y)) = (input(device, &[4096])?, input(device, &[4096])?);
    let on_tiles = |device: &Device, [x, y]: &[TileShardedArray; 2]| {
        let t = device.tile_map(Op::Max, (((x * y)? + x)?, y))?;
        let magnitude = device.tile_map(Op::Abs, ((&t * &t)? - y)?)?;
        device.tile_map(Op::Sqrt, magnitude)? + x
    };
    let peer = |out: &mut Vec<f32>| by_hand::chain(&host_x, &host_y, out);
    contest.workload("chain", &[x, y], on_tiles, (host_x.clone(), peer, Vec::clone), 0.0)
}

fn ring(contest: &mut Contest, device: &Device) -> Result<()> {
    let (x, host_x) = input(device, &[64])?;
    let zeros = device.tile_put_replicated([0f32; 64], 0..TILES)?;
    let on_tiles = |device: &Device, start: &[TileShardedArray; 2]| {
        let step = |_, [x, total]: [TileShardedArray; 2]| {
            let x =
                device.tile_gather(&x, [TILES - 1].into_iter().chain(0..TILES - 1), x.tiles())?;
            let total = (total + &x)?;
            Ok([x, total])
        };
        device.fori_loop(0, STEPS, step, start.clone()).map(|[_, total]| total)
    };
    let peer = |total: &mut Vec<f32>| by_hand::ring(&host_x, 64, STEPS, total);
    contest.workload("ring", &[x, zeros], on_tiles, (host_x.clone(), peer, Vec::clone), 0.0)
}

fn tanh(contest: &mut Contest, device: &Device) -> Result<()> {
    let (x, host_x) = input(device, &[4096])?;
    let on_tiles = |device: &Device, [x]: &[TileShardedArray; 1]| device.tile_map(Op::Tanh, x);
    let peer = |out: &mut Vec<f32>| by_hand::tanh(&host_x, out);
    contest.workload("tanh", &[x], on_tiles, (host_x.clone(), peer, Vec::clone), 1e-6)
}

fn matmul(contest: &mut Contest, device: &Device) -> Result<()> {
    let ((a, host_a), (b, host_b)) = (input(device, &[64, 64])?, input(device, &[64, 64])?);
    let on_tiles =
        |device: &Device, ab: &[TileShardedArray; 2]| device.tile_map(Op::matmul(), ab.each_ref());
    let peer = |out: &mut Vec<f32>| by_hand::matmul(&host_a, &host_b, 64, out);
    contest.workload("matmul", &[a, b], on_tiles, (host_a.clone(), peer, Vec::clone), 1e-4)
}

fn heat(contest: &mut Contest, device: &Device) -> Result<()> {
    let (height, width) = (2944, 2048);
    let (grid, blocks) = (chequerboard(height, width), Blocks::fitting([height, width], TILES));
    let scatter = device.compile(|device, grid| blocks.scatter(device, grid), &grid)?;
    let on_tiles =
        |device: &Device, [x]: &[TileShardedArray; 1]| blocks.diffuse(device, x, STEPS as u32);

    let start: Vec<_> = grid.iter().copied().collect();
    let peer = |grids: &mut [Vec<f32>; 2]| by_hand::heat(&start, width, STEPS, grids);
    let in_blocks = |[result, _]: &[Vec<f32>; 2]| {
        let result =
            ArrayView::from_shape((height, width), result).expect("it has the grid's size");
        result
            .exact_chunks((blocks.rows.block, blocks.columns.block))
            .into_iter()
            .flatten()
            .copied()
            .collect()
    };
    let buffers = [start.clone(), start.clone()];
    contest.workload("heat", &[scatter.run(&grid)?], on_tiles, (buffers, peer, in_blocks), 0.0)
}
