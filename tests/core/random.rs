//! The tiles' generators.

use tilery::prelude::*;

use crate::ways::run;

fn draw(device: &Device, tiles: impl IntoTiles) -> Result<TileShardedArray> {
    device.random().uniform(tiles, [12], DType::F64, 0, 1)
}

fn drawn(body: impl crate::ways::Body) -> Array2<f64> {
    run(body).data.to_ndarray().unwrap().into_dimensionality().unwrap()
}

#[test]
fn each_tile_has_a_stream_of_its_own() {
    let (forward, backward) =
        (drawn(|device| draw(device, [3, 4])), drawn(|device| draw(device, [4, 3])));
    assert_ne!(forward.row(0), forward.row(1));
    assert_eq!(forward, backward.slice(s![..;-1, ..]));
}

#[test]
fn shards_on_one_tile_draw_in_order() {
    let together = drawn(|device| draw(device, [2, 2, 2]));
    let in_turn = drawn(|device| {
        TileShardedArray::concatenate(&[draw(device, [2])?, draw(device, [2])?, draw(device, [2])?])
    });
    assert_eq!(together, in_turn);
    assert_ne!(together.row(0), together.row(1));
}

#[test]
fn seeds_can_be_saved_and_moved_to_another_tile() {
    let rows = drawn(|device| {
        let seeds = device.random().get_seeds([0])?;
        let (first, before) = (draw(device, [0])?, draw(device, [5])?);
        device.random().set_seeds(&device.tile_put_sharded(&seeds, [5])?)?;
        TileShardedArray::concatenate([&first, &before, &draw(device, [5])?])
    });
    assert_ne!(rows.row(0), rows.row(1));
    assert_eq!(rows.row(0), rows.row(2));
}

#[test]
fn a_loop_draws_afresh_on_each_trip() {
    let summed =
        drawn(|device| device.fori_loop(0, 1, |_, x| x + draw(device, [1])?, draw(device, [1])?));
    assert_eq!(summed.row(0), drawn(|device| draw(device, [1, 1])).sum_axis(Axis(0)));
}

#[test]
fn normal_numbers_have_their_mean_and_deviation() {
    let values = drawn(|device| device.random().normal(0..16, [1000], DType::F64, 3, 2));
    // Four standard errors.
    assert!((values.mean().unwrap() - 3.0).abs() < 0.064 && (values.std(0.0) - 2.0).abs() < 0.045);
}
