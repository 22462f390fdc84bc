//! Boxes whose contiguous rows are so short that a call of `memcpy` costs more than the copy.

use super::{Axes, CopyAxis, Place, walk};
use crate::prefetch;

/// The bytes of the longest such row.
pub const LONGEST: usize = 128;
/// The rows that are read from one place before moving to the next.
const STRIP: usize = 32;
/// How many places ahead to prefetch, since the hardware won't follow a stride of many pages.
const AHEAD: usize = 8;

/// Copies a row of `row` bytes at each place of `axes`, which count bytes. The last one has the
/// smallest steps in the target.
pub fn copy(row: usize, axes: Axes, source: &[u8], target: &mut [u8], start: Place) {
    let copy = match row {
        ..4 => copy_by::<2>,
        4..8 => copy_by::<4>,
        8..16 => copy_by::<8>,
        16..32 => copy_by::<16>,
        32..64 => copy_by::<32>,
        _ => copy_by::<64>,
    };
    copy(row, axes, source, target, start);
}

fn copy_by<const MOVE: usize>(
    row: usize,
    mut axes: Axes,
    source: &[u8],
    target: &mut [u8],
    start: Place,
) {
    let inner = axes.pop().unwrap_or(CopyAxis::SINGLE);
    let adjacent = axes.iter().position(|axis| axis.from == row as isize && axis.len >= 4);
    let Some(adjacent) = adjacent.map(|position| axes.remove(position)) else {
        return walk(&axes, start, &mut |first| line::<MOVE>(row, inner, source, target, first));
    };

    // Rows are being dealt out. Read them in order, and write to a strip of places at once.
    walk(&axes, start, &mut |corner| {
        for first in (0..adjacent.len).step_by(STRIP) {
            let strip = CopyAxis { len: STRIP.min(adjacent.len - first), ..adjacent };
            for step in 0..inner.len {
                let place = corner.along(adjacent, first).along(inner, step);
                let later = source.get(place.along(inner, AHEAD).from..).unwrap_or_default();
                prefetch(later.get(..strip.len * row + 64).unwrap_or_default());
                line::<MOVE>(row, strip, source, target, place);
            }
        }
    });
}

/// A row is from `MOVE` to twice that many bytes, so two moves of a known size cover it.
///
/// It is kept out of line so that its few variables stay in registers.
#[inline(never)]
fn line<const MOVE: usize>(
    row: usize,
    axis: CopyAxis,
    source: &[u8],
    target: &mut [u8],
    start: Place,
) {
    assert!((MOVE..=2 * MOVE).contains(&row));
    if row == MOVE && axis.len > 1 && axis.to == MOVE as isize && axis.from >= axis.to {
        // Whole words are being packed together, so the bounds can be checked once.
        let (step, last) = (axis.from as usize, axis.len - 1);
        let (source, rest) = source[start.from..].split_at(last * step);
        let words = &mut target[start.to..].as_chunks_mut::<MOVE>().0[..axis.len];
        words[last].copy_from_slice(&rest[..MOVE]);
        for (to, from) in words.iter_mut().zip(source.chunks_exact(step)) {
            to.copy_from_slice(&from[..MOVE]);
        }
        return;
    }
    for Place { from, to } in (0..axis.len).map(|step| start.along(axis, step)) {
        let (from, to) = (&source[from..from + row], &mut target[to..to + row]);
        to[..MOVE].copy_from_slice(&from[..MOVE]);
        to[row - MOVE..][..MOVE].copy_from_slice(&from[row - MOVE..][..MOVE]);
    }
}
