//! The host shares, batches, remembers and overwrites buffers. None of that may show in a result.

use tilery::prelude::*;

use crate::ways::{counting, device, run};

/// Regular stretches with breaks between them, as many as `counting(&[16, ..])` has shards.
const SHUFFLE: [usize; 16] = [3, 4, 5, 6, 15, 14, 13, 0, 0, 0, 7, 9, 11, 1, 12, 2];

fn shuffled(device: &Device, data: &ArrayD<i32>) -> Result<TileShardedArray> {
    device.tile_gather(&device.tile_put_sharded(data, 0..16)?, SHUFFLE, 0..16)
}

#[test]
fn a_multicast_can_be_read_across_its_shards() {
    let data = counting(&[16, 5]);
    let heard = |t: usize, i: usize| if t < 15 && i < 5 { data[[SHUFFLE[t % 3], i]] } else { 0 };
    run(|device| {
        let x = shuffled(device, &data)?;
        let multicast = Exchange::onto(0..16, [6]).piece(
            &x,
            [0..5, 0..3, 0..5],
            |[copy, t, i]| route!([t, i] => [copy * 3 + t, i]),
        );
        let copies = device.tile_exchange(multicast)?;
        let transpose = Exchange::onto(0..6, [16]).piece(
            &copies,
            [0..16, 0..6],
            |[t, i]| route!([t, i] => [i, t]),
        );
        device.tile_exchange(transpose)
    })
    .is(Array2::from_shape_fn((6, 16), |(i, t)| heard(t, i)));
}

#[test]
fn scraps_of_any_length_are_dealt_to_their_tiles() {
    for len in [1, 2, 3, 7, 20, 33] {
        let data = counting(&[16, 40, len]);
        run(|device| {
            let x = shuffled(device, &data)?;
            let deal = Exchange::onto((0..40).map(|it| it % 16), [16, len]).piece(
                &x,
                [0..16, 0..40],
                |[from, to]| route!([from, to] => [to, from]),
            );
            device.tile_map(Op::Neg, device.tile_exchange(deal)?)
        })
        .is(Array3::from_shape_fn((40, 16, len), |(to, from, i)| -data[[SHUFFLE[from], to, i]]));
    }
}

#[test]
fn small_shards_are_computed_apart_wherever_they_lie() {
    for side in [1, 2, 3] {
        let data = counting(&[16, side, side]);
        let at = |shard: usize, i, j| data[[shard, i, j]];
        let row_sum = |(t, i): (usize, usize)| {
            let terms = (0..side).flat_map(|j| (0..side).map(move |k| (j, k)));
            terms.map(|(j, k)| at(t, i, k) * at(SHUFFLE[t], k, j)).sum::<i32>()
        };
        run(|device| {
            let operands = [device.tile_put_sharded(&data, 0..16)?, shuffled(device, &data)?];
            let product = device.tile_map(Op::matmul(), operands)?;
            device.tile_map(Op::ReduceSum { axes: vec![1] }, product)
        })
        .is(Array2::from_shape_fn((16, side), row_sum));
    }
}

#[test]
fn a_running_total_spares_the_arrays_that_share_its_buffer() {
    let data = counting(&[16, 300]);
    let total = |t: usize, i| 2 * data[[t, i]] + 3 * data[[SHUFFLE[t], i]];
    run(|device| {
        let (x, y) = (device.tile_put_sharded(&data, 0..16)?, shuffled(device, &data)?);
        let start = (&x + &x)?;
        let first_row = start.slice(s![..1])?;
        let total = device.fori_loop(0, 3, |_, total: TileShardedArray| &y + total, start)?;
        TileShardedArray::concatenate([&total, &first_row])
    })
    .is(Array2::from_shape_fn((17, 300), |(t, i)| if t < 16 { total(t, i) } else { 2 * i as i32 }));
}

#[test]
fn an_exchange_of_constants_is_the_same_and_is_charged_on_every_run() {
    let (device, data) = (device(), counting(&[4, 4]));
    let add_transposed = |device: &Device, x: &TileShardedArray| {
        let weights = device.tile_constant_sharded(&data, 0..4)?;
        let transpose = Exchange::onto(0..4, [4]).piece(
            &weights,
            [0..4, 0..4],
            |[i, j]| route!([i, j] => [j, i]),
        );
        device.tile_exchange(transpose)? + x
    };
    let x = device.tile_put_sharded(&data, 0..4).unwrap();
    let program = device.compile(add_transposed, &x).unwrap();
    for _ in 0..3 {
        let (sum, profile) = device.profile(|| program.run(&x)).unwrap();
        assert_eq!(sum.to_tensor().unwrap(), (&data + &data.t()).into_tensor().unwrap());
        assert_eq!(profile.exchange_bytes(), 12 * 4);
    }
}
