//! The state of a tile's random generators.

use std::array;

/// One xoroshiro128aox state for each of a tile's six workers, laid out as
/// [`GetSeeds`](super::Op::GetSeeds) says.
pub type Seeds = [[u32; 4]; 6];

/// The state that `tile` starts with. No two workers of any tiles share one, and none is zero.
pub fn default_seeds(tile: usize) -> Seeds {
    array::from_fn(|worker| {
        let first = (tile as u64).wrapping_mul(12).wrapping_add(2 * worker as u64);
        let (s0, s1) = (split_mix(first), split_mix(first.wrapping_add(1)));
        [s0 as u32, (s0 >> 32) as u32, s1 as u32, (s1 >> 32) as u32]
    })
}

/// Output `index` of SplitMix64, which is a bijection of the index.
fn split_mix(index: u64) -> u64 {
    let z = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
