//! Gathers the same scattered elements for each of several shards.

use bytemuck::Pod;

use super::{CopyAxis, Place, copy_box, copy_line};
use crate::prefetch;

/// The elements of each shard that are read before any is written.
const BLOCK: usize = 32;
/// How many elements ahead to prefetch, since the hardware can't guess an index.
const AHEAD: usize = 6;

/// Element `i` of shard `s` is `source[origins[i] + first + s * step]`.
#[derive(Clone, Copy)]
pub struct Gather<'a> {
    /// The bytes of the elements that are read.
    pub source: &'a [u8],
    /// Counted in elements, or [`FILLED`](Self::FILLED).
    pub origins: &'a [u32],
    /// Added to every origin.
    pub first: isize,
    /// How far the origins move for the next shard.
    pub step: isize,
    /// One element.
    pub fill: &'a [u8],
}

impl Gather<'_> {
    /// The origin of an element that takes the fill.
    pub const FILLED: u32 = u32::MAX;
    /// The most shards in one run.
    pub const MOST_SHARDS: usize = 128;

    /// Fills the shards that lie end to end in `target`.
    pub fn run(self, target: &mut [u8]) {
        match self.fill.len() {
            1 => self.run_as::<[u8; 1]>(target),
            2 => self.run_as::<[u8; 2]>(target),
            4 => self.run_as::<[u8; 4]>(target),
            _ => self.run_as::<[u8; 8]>(target),
        }
    }

    /// Reads across the shards, which is often along a row of the source, and then transposes.
    fn run_as<T: Pod>(self, target: &mut [u8]) {
        let (source, fill): (&[T], T) =
            (bytemuck::cast_slice(self.source), *bytemuck::from_bytes(self.fill));
        let (target, size): (&mut [T], _) = (bytemuck::cast_slice_mut(target), self.origins.len());
        let across = CopyAxis { len: target.len() / size, from: self.step, to: 1 };
        let start_of = |origin: u32| (origin as usize).wrapping_add_signed(self.first);
        let mut lines = [T::zeroed(); BLOCK * Gather::MOST_SHARDS];
        for first in (0..size).step_by(BLOCK) {
            let block = first..size.min(first + BLOCK);
            for (at, line) in block.clone().zip(lines.chunks_exact_mut(across.len)) {
                if let Some(&later) = self.origins.get(at + AHEAD).filter(|_| self.step == 1) {
                    let row = source.get(start_of(later)..).and_then(|it| it.get(..across.len));
                    prefetch(bytemuck::cast_slice(row.unwrap_or_default()));
                }
                match self.origins[at] {
                    Self::FILLED => line.fill(fill),
                    origin => {
                        copy_line(across, source, line, Place { from: start_of(origin), to: 0 })
                    }
                }
            }
            let axes =
                [CopyAxis::new(across.len, 1, size), CopyAxis::new(block.len(), across.len, 1)];
            copy_box(&axes, &lines, target, Place { from: 0, to: first });
        }
    }
}
