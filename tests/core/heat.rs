//! The heat example's tile program, against a naive loop over the whole grid.

use tilery::prelude::*;
use tilery_examples::heat::{Blocks, RATE};

use crate::ways::run;

fn naive_step(grid: Array2<f32>) -> Array2<f32> {
    let at = |i: usize, j: usize| grid.get((i, j)).copied().unwrap_or(0.0);
    Array2::from_shape_fn(grid.dim(), |(i, j)| {
        let around =
            (at(i.wrapping_sub(1), j) + at(i + 1, j)) + (at(i, j.wrapping_sub(1)) + at(i, j + 1));
        at(i, j) + RATE * (around - 4.0 * at(i, j))
    })
}

#[test]
fn grids_of_any_size_diffuse_as_they_would_unsharded() {
    for (height, width) in [(1, 1), (1, 40), (37, 1), (3, 3), (16, 16), (23, 41), (97, 5)] {
        let grid = Array2::from_shape_fn((height, width), |(i, j)| ((i * 31 + j * 17) % 23) as f32);
        let expected = (0..5).fold(grid.clone(), |grid, _| naive_step(grid));
        let blocks = Blocks::fitting([height, width], 16);
        run(|device| {
            let simulate = |device: &Device, grid: &HostArray| {
                blocks.collect(device, &blocks.diffuse(device, &blocks.scatter(device, grid)?, 5)?)
            };
            device.tile_put_replicated(&device.compile(simulate, &grid)?.run(&grid)?, [0])
        })
        .is(expected.insert_axis(Axis(0)));
    }
}

#[test]
fn the_four_halos_share_one_superstep() {
    let (device, blocks) = (Device::new(Spec::mk2()), Blocks::fitting([2944, 2048], 1472));
    let x = Placeholder::sharded(DType::F32, [1472, 64, 64], blocks.tiles()).unwrap();
    let estimate =
        device.compile(|device, x| blocks.diffuse(device, x, 100), x).unwrap().estimate().unwrap();
    let shared_edges = 45 * 32 + 46 * 31;
    assert_eq!(
        (estimate.supersteps(), estimate.exchange_bytes()),
        (100, 100 * 2 * shared_edges * 64 * 4)
    );
}
