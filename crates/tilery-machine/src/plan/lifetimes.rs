//! When each of a program's allocations is taken and freed.

use super::footprint::Region;
use crate::StorageRef;
use crate::memory::{Allocation, AllocationId, Change, RefCounts};

/// Counts changes to memory, in the order of the schedule.
pub(crate) type Moment = usize;

#[derive(Default)]
pub(super) struct Lifetimes {
    /// By allocation id.
    lives: Vec<Life>,
    now: Moment,
}

#[derive(Default)]
struct Life {
    start: Moment,
    /// Shards may be freed at different moments.
    ends: Vec<(Moment, Allocation)>,
    /// Whether the bytes are really another allocation's, or the caller's.
    stored_elsewhere: bool,
}

impl Lifetimes {
    /// Catches up with the claims, and returns the moment after their last change.
    pub fn now(&mut self, ref_counts: &mut RefCounts) -> Moment {
        for change in ref_counts.changes() {
            match change {
                Change::Taken(..) => self.lives.push(Life { start: self.now, ..Life::default() }),
                Change::Freed(id, freed) => self.lives[id].ends.push((self.now, freed)),
            }
            self.now += 1;
        }
        self.now
    }

    pub fn start(&self, id: AllocationId) -> Moment {
        self.lives[id].start
    }

    /// Keeps the memory of `storage` from any other use from `start` until now.
    pub fn reserve_since(&mut self, storage: &StorageRef, start: Moment) {
        for (id, _) in storage.parts() {
            let life = &mut self.lives[id];
            life.start = life.start.min(start);
            life.ends
                .iter_mut()
                .filter(|(end, _)| *end >= start)
                .for_each(|(end, _)| *end = self.now);
        }
        self.now += 1;
    }

    pub fn store_elsewhere(&mut self, id: AllocationId) {
        self.lives[id].stored_elsewhere = true;
    }

    /// What needs an address, in order of birth. Every claim must have been released.
    pub fn into_blocks(self) -> Vec<Region> {
        let lives = self.lives.into_iter().filter(|life| !life.stored_elsewhere);
        let blocks = lives.flat_map(|Life { start, ends, .. }| {
            ends.into_iter().map(move |(end, allocation)| Region { allocation, life: start..end })
        });
        let mut blocks: Vec<_> =
            blocks.filter(|block| block.allocation.shard.nbytes() > 0).collect();
        blocks.sort_by_key(|block| block.life.start);
        blocks
    }
}
