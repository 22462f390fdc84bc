//! Copies so short that a call of `memcpy` would cost more than the copy.

use bytemuck::Pod;

/// Copies `source` to the start of `target`. Up to 512 bytes take two moves of a known size.
#[inline(always)]
pub fn copy_few<T: Pod>(source: &[T], target: &mut [T]) {
    #[inline(always)]
    fn both_ends<const MOVE: usize>(source: &[u8], target: &mut [u8]) {
        // The compiler would make a call of a longer move.
        let piece = MOVE.min(64);
        for end in [0, source.len() - MOVE] {
            let (source, target) = (&source[end..][..MOVE], &mut target[end..][..MOVE]);
            for at in 0..MOVE / piece {
                target[at * piece..][..piece].copy_from_slice(&source[at * piece..][..piece]);
            }
        }
    }
    let target: &mut [u8] = bytemuck::cast_slice_mut(&mut target[..source.len()]);
    let source: &[u8] = bytemuck::cast_slice(source);
    match source.len() {
        4..8 => both_ends::<4>(source, target),
        8..16 => both_ends::<8>(source, target),
        16..32 => both_ends::<16>(source, target),
        32..64 => both_ends::<32>(source, target),
        64..128 => both_ends::<64>(source, target),
        128..=256 => both_ends::<128>(source, target),
        257..=512 => both_ends::<256>(source, target),
        _ => target.copy_from_slice(source),
    }
}
