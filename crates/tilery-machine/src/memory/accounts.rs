//! The bytes in use on each tile by eager arrays.
//!
//! Eager arrays are packed in order of creation, so addresses are derived only when someone looks.

use tilery_ir::{Span, Spec};
use tilery_tensor::{Error, TensorType};

use super::{Allocation, AllocationId, Change, RefCounts, out_of_memory};

/// One shard in a tile's memory.
#[derive(Clone, Debug)]
pub struct Resident {
    /// Its type, and the call that made it.
    pub name: String,
    /// Its first byte.
    pub address: u64,
    /// Its size, padding included.
    pub bytes: u64,
    /// The type that it was allocated for.
    pub ty: TensorType,
    pub(super) allocation: AllocationId,
    pub(super) shard: usize,
}

pub(crate) struct Accounts {
    pub ref_counts: RefCounts,
    used: Vec<u64>,
}

impl Accounts {
    pub fn new(spec: &Spec) -> Self {
        Self { ref_counts: RefCounts::default(), used: vec![0; spec.num_tiles()] }
    }

    pub fn used(&self) -> &[u64] {
        &self.used
    }

    /// Brings the totals up to date with the claims, and returns what was allocated meanwhile.
    pub fn settle(&mut self, spec: &Spec, mut note: impl FnMut(&Change)) -> Vec<Allocation> {
        let mut taken = Vec::new();
        for change in self.ref_counts.changes() {
            note(&change);
            match change {
                Change::Taken(_, allocation) => {
                    allocation.adjust(spec, &mut self.used, u64::wrapping_add);
                    taken.push(allocation);
                }
                Change::Freed(_, freed) => freed.adjust(spec, &mut self.used, u64::wrapping_sub),
            }
        }
        taken
    }

    /// The lowest tile that the allocations took beyond its capacity.
    pub fn overflowing_tile(&self, spec: &Spec, taken: &[Allocation]) -> Option<usize> {
        let spans = taken.iter().flat_map(|allocation| allocation.tiles.spans());
        let capacity = spec.tile_bytes();
        let first_full = |Span { tiles, .. }: &Span| {
            Some(tiles.start + self.used[tiles.clone()].iter().position(|&used| used > capacity)?)
        };
        spans.filter_map(first_full).min()
    }

    /// The error for allocations that didn't fit on `tile`, and have been released again.
    pub fn shortage(&self, spec: &Spec, tile: usize, refused: &[Allocation]) -> Error {
        let asked = refused.iter().map(|allocation| allocation.bytes_on(spec, tile));
        out_of_memory(spec, tile, asked.sum(), self.arrays_on(spec, tile))
    }

    /// The name and bytes of each array on a tile.
    pub fn arrays_on(&self, spec: &Spec, tile: usize) -> Vec<(String, u64)> {
        let shards: Vec<_> = self.ref_counts.on_tile(tile).map(|(id, _)| id).collect();
        let arrays = shards.chunk_by(PartialEq::eq).map(|shards| {
            let allocation = self.ref_counts.allocation(shards[0]);
            (allocation.name(), allocation.shard_bytes(spec) * shards.len() as u64)
        });
        arrays.collect()
    }

    pub fn residents(&self, spec: &Spec, tile: usize) -> Vec<Resident> {
        let mut end = 0;
        let residents = self.ref_counts.on_tile(tile).map(|(allocation, shard)| {
            let found = self.ref_counts.allocation(allocation);
            let (address, bytes) = (end, found.shard_bytes(spec));
            end += bytes;
            Resident {
                name: found.name(),
                address,
                bytes,
                ty: found.shard.clone(),
                allocation,
                shard,
            }
        });
        residents.collect()
    }
}
