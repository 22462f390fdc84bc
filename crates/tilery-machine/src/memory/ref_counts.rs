//! Counts the arrays that can see each allocated shard.
//!
//! A shard stays allocated until its last claim is released. Claims on a whole allocation are one
//! counter, so the usual array costs the same on any number of tiles.

use std::collections::BTreeMap;
use std::sync::Arc;

use tilery_ir::{MAX_TILES, Origin, Run, Runs, Span, Spec, Tiles};
use tilery_tensor::TensorType;

/// Numbers allocations from 0, in order of creation.
pub(crate) type AllocationId = usize;

/// For each shard of an array, the allocated shard that it lies in. Empty off the tiles.
///
/// Shard `i` of allocation `a` is the number `a * MAX_TILES + i`, so that regular views are runs.
#[derive(Clone, Debug, Default)]
pub struct StorageRef(Runs);

impl StorageRef {
    /// Where the given shards lie.
    pub(crate) fn select(&self, shards: &Runs) -> Self {
        Self(self.0.select(shards))
    }

    /// One reference after another.
    pub(crate) fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0.runs().collect::<Vec<_>>()).collect())
    }

    /// The storage in order, as runs of shards that each stay within one allocation.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (AllocationId, Run)> {
        self.0.runs().flat_map(|mut rest| {
            std::iter::from_fn(move || {
                (rest.len > 0).then(|| {
                    let (id, first) = (rest.first / MAX_TILES, rest.first % MAX_TILES);
                    let part = Run { first, ..rest }.while_within(0..MAX_TILES);
                    rest = rest.skip(part.len);
                    (id, part)
                })
            })
        })
    }

    /// The first of this array's shards that lies in the resident, if any does.
    pub fn find(&self, resident: &super::Resident) -> Option<usize> {
        self.0.iter().position(|at| at == resident.allocation * MAX_TILES + resident.shard)
    }
}

/// Equal shards, one on each of a list of tiles.
#[derive(Clone, Debug)]
pub(crate) struct Allocation {
    pub origin: Arc<Origin>,
    /// What it is to the operation that made it, such as `"scratch of "`. Empty for a result.
    pub role: &'static str,
    pub shard: TensorType,
    pub tiles: Tiles,
}

impl Allocation {
    pub fn of_result(origin: &Arc<Origin>, shard: &TensorType, tiles: &Tiles) -> Self {
        Self { origin: origin.clone(), role: "", shard: shard.clone(), tiles: tiles.clone() }
    }

    pub fn name(&self) -> String {
        format!("{} {}{}", self.shard, self.role, self.origin)
    }

    /// The bytes that one shard takes, padding included.
    pub fn shard_bytes(&self, spec: &Spec) -> u64 {
        (self.shard.nbytes() as u64).next_multiple_of(spec.alignment())
    }

    pub fn bytes_on(&self, spec: &Spec, tile: usize) -> u64 {
        self.shard_bytes(spec) * self.tiles.shards_on(tile)
    }

    /// Adds this allocation to the total of each tile, or takes it off.
    pub fn adjust(&self, spec: &Spec, totals: &mut [u64], by: impl Fn(u64, u64) -> u64) {
        for Span { tiles, shards } in self.tiles.spans() {
            let bytes = self.shard_bytes(spec) * shards;
            totals[tiles.clone()].iter_mut().for_each(|total| *total = by(*total, bytes));
        }
    }
}

/// Memory that was taken or freed since the journal was last read.
pub(crate) enum Change {
    Taken(AllocationId, Allocation),
    /// The allocation's tiles are only those of the shards that were freed.
    Freed(AllocationId, Allocation),
}

struct Entry {
    allocation: Allocation,
    /// Claims on every shard at once.
    whole: usize,
    /// Further claims on each shard. Empty until there is one.
    single: Vec<usize>,
    /// The sum of `single`.
    singles: usize,
}

impl Entry {
    fn is_whole(&self, shards: Run) -> bool {
        shards.len == self.allocation.tiles.len() && (shards.len == 1 || shards.step.abs() == 1)
    }

    fn ref_counts(&self, shard: usize) -> usize {
        self.whole + self.single.get(shard).unwrap_or(&0)
    }

    /// Returns the shards that this leaves unclaimed.
    fn release(&mut self, shards: Run) -> Runs {
        if self.is_whole(shards) {
            self.whole -= 1;
            return match (self.whole, self.singles) {
                (0, 0) => (0..shards.len).into(),
                (0, _) => (0..shards.len).filter(|&shard| self.single[shard] == 0).collect(),
                _ => Runs::default(),
            };
        }
        self.singles -= shards.len;
        let unclaimed = shards.iter().filter(|&shard| {
            self.single[shard] -= 1;
            self.ref_counts(shard) == 0
        });
        unclaimed.collect()
    }
}

/// The live allocations, and a journal of changes for whoever keeps the totals.
#[derive(Default)]
pub(crate) struct RefCounts {
    entries: BTreeMap<AllocationId, Entry>,
    next: AllocationId,
    journal: Vec<Change>,
}

impl RefCounts {
    /// A new allocation, with one claim on it.
    pub fn allocate(&mut self, allocation: Allocation) -> StorageRef {
        let (id, len) = (self.next, allocation.tiles.len());
        if len == 0 {
            return StorageRef::default();
        }
        self.next += 1;
        self.journal.push(Change::Taken(id, allocation.clone()));
        self.entries.insert(id, Entry { allocation, whole: 1, single: Vec::new(), singles: 0 });
        StorageRef((id * MAX_TILES..id * MAX_TILES + len).into())
    }

    /// Another claim on shards that are claimed already.
    pub fn share(&mut self, storage: StorageRef) -> StorageRef {
        for (id, shards) in storage.parts() {
            let entry = self.entry(id);
            if entry.is_whole(shards) {
                entry.whole += 1;
            } else {
                entry.single.resize(entry.allocation.tiles.len(), 0);
                shards.iter().for_each(|shard| entry.single[shard] += 1);
                entry.singles += shards.len;
            }
        }
        storage
    }

    /// Claims the shards of `source` that are `kept`, and allocates the others of `array` anew.
    ///
    /// Also returns the tiles of the new shards.
    pub fn share_or_allocate(
        &mut self,
        source: &StorageRef,
        kept: &[bool],
        array: Allocation,
    ) -> (StorageRef, Tiles) {
        if !kept.contains(&true) {
            return (self.allocate(array.clone()), array.tiles);
        }
        let tiles = array.tiles.select(&(0..kept.len()).filter(|&shard| !kept[shard]).collect());
        let fresh = self.allocate(Allocation { tiles: tiles.clone(), ..array });
        let mut unused = fresh.0.iter();
        let shards = source.0.iter().zip(kept);
        let mixed = shards.filter_map(|(old, &kept)| if kept { Some(old) } else { unused.next() });
        let mixed = self.share(StorageRef(mixed.collect()));
        self.release(&fresh);
        (mixed, tiles)
    }

    /// Gives up one claim.
    pub fn release(&mut self, storage: &StorageRef) {
        for (id, shards) in storage.parts() {
            let entry = self.entry(id);
            let freed = entry.release(shards);
            if freed.is_empty() {
                continue;
            }
            let mut allocation = entry.allocation.clone();
            if freed.len() < allocation.tiles.len() {
                allocation.tiles = allocation.tiles.select(&freed);
            }
            if entry.whole + entry.singles == 0 {
                self.entries.remove(&id);
            }
            self.journal.push(Change::Freed(id, allocation));
        }
    }

    /// For each shard, whether this claim is the only one on it.
    pub fn sole_ref_counts(&self, storage: &StorageRef) -> Vec<bool> {
        let mut sole = Vec::with_capacity(storage.0.len());
        for (id, shards) in storage.parts() {
            let entry = &self.entries[&id];
            match entry.singles {
                0 => sole.resize(sole.len() + shards.len, entry.whole == 1),
                _ => sole.extend(shards.iter().map(|shard| entry.ref_counts(shard) == 1)),
            }
        }
        sole
    }

    pub fn allocation(&self, id: AllocationId) -> &Allocation {
        &self.entries[&id].allocation
    }

    /// Every allocation, oldest first, with only the tiles of its live shards.
    pub fn live(&self) -> impl Iterator<Item = (AllocationId, Allocation)> {
        self.entries.iter().map(|(&id, entry)| {
            let mut allocation = entry.allocation.clone();
            if entry.whole == 0 {
                let live = (0..allocation.tiles.len()).filter(|&shard| entry.ref_counts(shard) > 0);
                allocation.tiles = allocation.tiles.select(&live.collect());
            }
            (id, allocation)
        })
    }

    /// The live shards on a tile, oldest first.
    pub fn on_tile(&self, tile: usize) -> impl Iterator<Item = (AllocationId, usize)> {
        let nearby =
            self.entries.iter().filter(move |(_, e)| e.allocation.tiles.shards_on(tile) > 0);
        nearby.flat_map(move |(&id, entry)| {
            let shards = entry.allocation.tiles.iter().enumerate();
            let live = shards.filter(move |&(shard, at)| at == tile && entry.ref_counts(shard) > 0);
            live.map(move |(shard, _)| (id, shard))
        })
    }

    /// The changes since the last call.
    pub fn changes(&mut self) -> impl Iterator<Item = Change> {
        self.journal.drain(..)
    }

    fn entry(&mut self, id: AllocationId) -> &mut Entry {
        self.entries.get_mut(&id).expect("a claimed allocation is live")
    }
}
