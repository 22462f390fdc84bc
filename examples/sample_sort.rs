//! A sample sort. An exchange can't depend on data, so every tile sends every other a bucket of
//! fixed size, and what overflows goes in further rounds.

use tilery::collectives::{Along, Reduction, all_gather, all_to_all, reduce};
use tilery::prelude::*;

/// Fills buckets and lists, and sorts after every key.
const PADDING: u64 = u64::MAX;

/// Sorts `u32` keys. Gives each tile's keys with padding after them, their counts, and the rounds.
fn sample_sort(device: &Device, keys: &TileShardedArray) -> Result<[TileShardedArray; 3]> {
    let (tiles, len) = (keys.num_tiles(), keys.tile_shape()[0]);
    let sort = |x| device.tile_map(Op::sort(), [x]);
    let full = |shape: &[usize], value: u64, dtype| {
        device.tile_map(Op::full(shape.to_vec(), value, dtype).on(keys.tiles()), ())
    };

    // With its position below it every key is distinct, so equal keys spread over the tiles too.
    let tag = vertex("tag", |at: Position, keys: &[u32], tagged: &mut [u64]| {
        for (i, (tagged, &key)) in tagged.iter_mut().zip(keys).enumerate() {
            *tagged = u64::from(key) << 32 | (at.shard * keys.len() + i) as u64;
        }
    });
    let mine = sort(device.tile_map(tag, keys)?)?;

    // Each sample stands for `gap` keys, so no tile gets more than `2 * tiles * gap` of them.
    let gap = len.div_ceil(tiles);
    let places: Vec<_> = (1..=tiles).map(|i| (i * gap).min(len) as u32 - 1).collect();
    let places = device.tile_constant_replicated(places, keys.tiles())?;
    let samples = device.tile_map(Op::Take { axis: 0 }, (&mine, places))?;
    let samples = sort(all_gather(&samples, Along::ALL)?.tile_reshape([-1])?)?;
    let [next, ends] = device.tile_map_many(split(tiles), (&mine, samples))?;

    let some_are_left = |[next, ..]: &[TileShardedArray; 4]| {
        let left = device.tile_map(Op::reduce_max([0]), (&ends - next)?)?;
        device.tile_map(Op::Gt, (reduce(&left, Reduction::Max, 0, Along::ALL)?, 0))
    };
    let round = |[next, received, count, rounds]: [TileShardedArray; 4]| {
        let [next, buckets] = device.tile_map_many(pack([tiles, 2 * gap]), (next, &ends, &mine))?;
        let buckets = all_to_all(&buckets, Along::ALL)?;
        let [received, count] = device.tile_map_many(unpack(), (received, count, buckets))?;
        Ok([next, received, count, (rounds + 1)?])
    };
    let (empty, zero) =
        (full(&[2 * tiles * gap], PADDING, DType::U64)?, || full(&[], 0, DType::U32));
    let [_, received, count, rounds] =
        device.while_loop(some_are_left, round, [next, empty, zero()?, zero()?])?;

    let untagged = device.tile_map(Op::ShiftRightLogical, (sort(received)?, 32))?;
    Ok([device.tile_map(Op::convert(DType::U32), untagged)?, count, rounds])
}

/// Where the keys for each tile start and end. Every `tiles`th sample is a tile's last key.
fn split(tiles: usize) -> FnVertex {
    let body = move |keys: &[u64], samples: &[u64], starts: &mut [u32], ends: &mut [u32]| {
        for (tile, samples) in samples.chunks(tiles).enumerate() {
            starts[tile] = if tile == 0 { 0 } else { ends[tile - 1] };
            ends[tile] = keys.partition_point(|&key| key <= samples[tiles - 1]) as u32;
        }
    };
    vertex("split", body).output_shapes(move |_| [[tiles]; 2])
}

/// Fills each tile's bucket with as many of its next keys as fit.
fn pack(shape @ [_, size]: [usize; 2]) -> FnVertex {
    let body = move |mut next: InPlace<u32>, ends: &[u32], keys: &[u64], buckets: &mut [u64]| {
        buckets.fill(PADDING);
        for ((next, &end), bucket) in next.iter_mut().zip(ends).zip(buckets.chunks_mut(size)) {
            let count = size.min((end - *next) as usize);
            bucket[..count].copy_from_slice(&keys[*next as usize..][..count]);
            *next += count as u32;
        }
    };
    vertex("pack", body).output_shapes(move |_| [shape])
}

fn unpack() -> FnVertex {
    vertex("unpack", |mut received: InPlace<u64>, mut count: InPlace<u32>, buckets: &[u64]| {
        for &key in buckets.iter().filter(|&&key| key != PADDING) {
            received[count[0] as usize] = key;
            count[0] += 1;
        }
    })
}

/// Sorts a row of `keys` a tile, checks the result, and gives the rounds and the profile.
fn sort_and_check(keys: Array2<u32>) -> Result<(u32, Profile)> {
    let device = Device::new(Spec::mk2());
    let on_tiles = device.tile_put_sharded(&keys, 0..keys.nrows())?;
    let program = device.compile(sample_sort, &on_tiles)?;
    let ([lists, counts, rounds], profile) = device.profile(|| program.run(&on_tiles))?;

    let (lists, counts) = (lists.to_ndarray::<u32>()?, counts.to_ndarray::<u32>()?);
    let lists = lists.rows().into_iter().zip(counts);
    let sorted = lists.flat_map(|(list, count)| list.into_iter().take(count as usize));
    let mut expected: Vec<_> = keys.iter().collect();
    expected.sort();
    assert!(sorted.eq(expected), "the keys are not sorted");
    Ok((rounds.to_ndarray::<u32>()?[0], profile))
}

/// The key at each position.
type Keys = fn(u32) -> u32;

const INPUTS: [(&str, Keys); 4] = [
    ("scrambled", |i| i.wrapping_mul(0x9e37_79b9)),
    ("five values", |i| i.wrapping_mul(0x9e37_79b9) % 5),
    ("descending", |i| u32::MAX - i),
    ("all equal", |_| u32::MAX),
];

fn keys(key: Keys, tiles: usize, len: usize) -> Array2<u32> {
    Array2::from_shape_fn((tiles, len), |(tile, i)| key((tile * len + i) as u32))
}

fn main() -> Result<()> {
    println!("{} keys on 64 tiles\nkeys         rounds  bytes exchanged     cycles", 64 * 4096);
    for (name, key) in INPUTS {
        let (rounds, profile) = sort_and_check(keys(key, 64, 4096))?;
        println!("{name:12} {rounds:6} {:16} {:10}", profile.exchange_bytes(), profile.cycles());
    }
    Ok(())
}

#[test]
fn any_keys_are_sorted_on_any_number_of_tiles() -> Result<()> {
    for (tiles, len) in [(1, 1), (1, 9), (2, 1), (3, 50), (7, 3), (8, 64)] {
        INPUTS.iter().try_for_each(|&(_, key)| sort_and_check(keys(key, tiles, len)).map(drop))?;
    }
    Ok(())
}

#[test]
fn only_buckets_that_overflow_take_further_rounds() -> Result<()> {
    let rounds = |input: usize| sort_and_check(keys(INPUTS[input].1, 8, 256)).map(|it| it.0);
    // Descending keys all go to one tile, in buckets that hold a quarter of them.
    assert_eq!([rounds(0)?, rounds(2)?], [1, 4]);
    Ok(())
}
