//! A bitonic sort of one block of keys a tile. Its exchanges depend on the number of tiles alone,
//! so every input costs the same.

use std::cmp::Ordering;

use tilery::prelude::*;

/// Sorts the keys in row-major order, on any number of tiles.
fn bitonic_sort(device: &Device, keys: &TileShardedArray) -> Result<TileShardedArray> {
    let count = keys.num_tiles();
    let mut keys = device.tile_map(Op::sort(), keys)?;
    for run in (1..).map(|level| 1 << level).take_while(|run| run / 2 < count) {
        // Pairing each block with its mirror image first lets every run ascend.
        keys = merge_and_split(device, &keys, run - 1)?;
        for bit in (0..usize::ilog2(run) - 1).rev() {
            keys = merge_and_split(device, &keys, 1 << bit)?;
        }
    }
    Ok(keys)
}

/// Pairs shards `i` and `i ^ mask`. The first keeps the lower half of their keys, and the second
/// the upper. A shard whose partner would lie beyond the last keeps its own.
fn merge_and_split(
    device: &Device,
    keys: &TileShardedArray,
    mask: usize,
) -> Result<TileShardedArray> {
    let count = keys.num_tiles();
    let partner = move |shard: usize| if shard ^ mask < count { shard ^ mask } else { shard };
    let theirs = device.tile_gather(keys, (0..count).map(partner), keys.tiles())?;

    let keep_half = move |at: Position, mine: &[i32], theirs: &[i32], kept: &mut [i32]| match at
        .shard
        .cmp(&partner(at.shard))
    {
        Ordering::Equal => kept.copy_from_slice(mine),
        Ordering::Less => merge(mine.iter(), theirs.iter(), kept.iter_mut(), i32::le),
        Ordering::Greater => {
            merge(mine.iter().rev(), theirs.iter().rev(), kept.iter_mut().rev(), i32::ge);
        }
    };
    device.tile_map(vertex("keep_half", keep_half), (keys, theirs))
}

/// Fills `merged` from the fronts of two sorted lists, each of which is as long as it.
fn merge<'a>(
    left: impl Iterator<Item = &'a i32>,
    right: impl Iterator<Item = &'a i32>,
    merged: impl Iterator<Item = &'a mut i32>,
    comes_first: fn(&i32, &i32) -> bool,
) {
    let (mut left, mut right) = (left.peekable(), right.peekable());
    for slot in merged {
        let from_left = left.peek().zip(right.peek()).is_some_and(|(l, r)| comes_first(l, r));
        *slot = *if from_left { left.next() } else { right.next() }.expect("both are long enough");
    }
}

/// Sorts scrambled keys with repeats among them, checks the result, and gives the profile.
fn sort_and_check(tiles: usize, len: usize) -> Result<Profile> {
    let scrambled = |(tile, i)| ((tile * len + i) as i32).wrapping_mul(0x61c8_8647) >> 24;
    let keys = Array2::from_shape_fn((tiles, len), scrambled);

    let device = Device::new(Spec::mk2());
    let on_tiles = device.tile_put_sharded(&keys, 0..tiles)?;
    let program = device.compile(bitonic_sort, &on_tiles)?;
    let (sorted, profile) = device.profile(|| program.run(&on_tiles))?;

    let mut expected: Vec<_> = keys.into_iter().collect();
    expected.sort();
    assert!(sorted.to_ndarray::<i32>()?.into_iter().eq(expected), "the keys are not sorted");
    Ok(profile)
}

fn main() -> Result<()> {
    println!("{}", sort_and_check(1472, 256)?);
    Ok(())
}

#[test]
fn keys_are_sorted_on_any_number_of_tiles() -> Result<()> {
    for tiles in 1..=17 {
        [0, 1, 6].into_iter().try_for_each(|len| sort_and_check(tiles, len).map(drop))?;
    }
    Ok(())
}

#[test]
fn sixteen_tiles_exchange_their_blocks_ten_times() -> Result<()> {
    assert_eq!(sort_and_check(16, 8)?.exchange_bytes(), (1 + 2 + 3 + 4) * 16 * 8 * 4);
    Ok(())
}
