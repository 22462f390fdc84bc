//! Copies a plane whose rows become columns, a square at a time.

use std::array;

use bytemuck::Pod;

use super::{CopyAxis, Place};

/// The side of the squares.
pub const TILE: usize = 8;

type Square<T> = [[T; TILE]; TILE];

/// Copies a plane that is contiguous along `outer` in the source and along `inner` in the target.
pub fn transpose<T: Pod>(
    outer: CopyAxis,
    inner: CopyAxis,
    source: &[T],
    target: &mut [T],
    start: Place,
) {
    #[cfg(target_arch = "x86_64")]
    if size_of::<T>() == 4
        && let Some(simd) = pulp::x86::V3::try_new()
    {
        let (source, target) = (bytemuck::cast_slice(source), bytemuck::cast_slice_mut(target));
        return simd.vectorize(
            #[inline(always)]
            || {
                by_squares(
                    [outer, inner],
                    source,
                    target,
                    start,
                    #[inline(always)]
                    |square| shuffled(simd, square),
                );
            },
        );
    }
    let turned = |square: Square<T>| array::from_fn(|step| square.map(|line| line[step]));
    by_squares([outer, inner], source, target, start, turned);
}

#[inline(always)]
fn by_squares<T: Pod>(
    [outer, inner]: [CopyAxis; 2],
    source: &[T],
    target: &mut [T],
    start: Place,
    turned: impl Fn(Square<T>) -> Square<T>,
) {
    // The last square of a side overlaps the one before it, which leaves no ragged edge.
    let squares = |len: usize| (0..len).step_by(TILE).map(move |first| first.min(len - TILE));
    for row in squares(outer.len) {
        for column in squares(inner.len) {
            let corner = start.along(outer, row).along(inner, column);
            let mut square = [[T::zeroed(); TILE]; TILE];
            for (step, line) in square.iter_mut().enumerate() {
                line.copy_from_slice(&source[corner.along(inner, step).from..][..TILE]);
            }
            for (step, line) in turned(square).iter().enumerate() {
                target[corner.along(outer, step).to..][..TILE].copy_from_slice(line);
            }
        }
    }
}

/// Interleaves single elements, then pairs, and then halves of lines.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn shuffled(pulp::x86::V3 { avx2, .. }: pulp::x86::V3, square: Square<[u8; 4]>) -> Square<[u8; 4]> {
    let lines: [std::arch::x86_64::__m256i; TILE] = bytemuck::cast(square);
    let (mut singles, mut pairs, mut halves) = (lines, lines, lines);
    for at in [0, 2, 4, 6] {
        singles[at] = avx2._mm256_unpacklo_epi32(lines[at], lines[at + 1]);
        singles[at + 1] = avx2._mm256_unpackhi_epi32(lines[at], lines[at + 1]);
    }
    for (to, at) in [(0, 0), (2, 1), (4, 4), (6, 5)] {
        pairs[to] = avx2._mm256_unpacklo_epi64(singles[at], singles[at + 2]);
        pairs[to + 1] = avx2._mm256_unpackhi_epi64(singles[at], singles[at + 2]);
    }
    for at in 0..4 {
        halves[at] = avx2._mm256_permute2x128_si256::<0x20>(pairs[at], pairs[at + 4]);
        halves[at + 4] = avx2._mm256_permute2x128_si256::<0x31>(pairs[at], pairs[at + 4]);
    }
    bytemuck::cast(halves)
}
