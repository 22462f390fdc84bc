//! Where each value of a fusion group is, and how a stage finds it.

use std::collections::HashMap;
use std::ops::Range;

use smallvec::SmallVec;
use tilery_ir::{Run, ValueType};
use tilery_tensor::Result;

use crate::exec::Shards;
use crate::exec::action::{Key, Slots};

/// A value that a stage reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wire {
    /// An array from before the fusion group.
    Source(usize),
    /// A scalar from before the fusion group, which is the same for every shard.
    Scalar(usize),
    /// All or part of what an earlier stage made.
    Local(usize, Window),
}

/// The same bytes of each shard.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Window {
    pub offset: usize,
    pub bytes: usize,
}

impl Window {
    fn within(self, outer: Self) -> Self {
        Self { offset: outer.offset + self.offset, ..self }
    }
}

/// Memory that stages write.
pub(crate) struct Local {
    /// In one shard.
    pub bytes: usize,
    /// Whether it outlives the fusion group. Otherwise it is in scratch.
    pub is_stored: bool,
    /// Whether it has one shard for each team of the others.
    pub is_for_a_team: bool,
}

impl Local {
    /// Its shards for one `team`.
    pub fn shards(&self, team: usize) -> usize {
        if self.is_for_a_team { 1 } else { team }
    }
}

#[derive(Clone)]
enum Supply {
    Slot(Key),
    Constant(Shards),
}

/// How the stages need a source's shards to lie in their buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Arrangement {
    Any,
    EvenlySpaced,
    EndToEnd,
}

struct Source {
    supply: Supply,
    window: Option<Window>,
    arrangement: Arrangement,
    reads: usize,
}

#[derive(Default)]
pub(crate) struct Wiring {
    sources: SmallVec<[Source; 4]>,
    pub locals: SmallVec<[Local; 2]>,
    wires: HashMap<Key, Wire>,
    /// What is read after the fusion group.
    pub outputs: SmallVec<[(Key, Wire); 2]>,
}

impl Wiring {
    pub fn read(&mut self, key: Key, ty: &ValueType) -> Wire {
        let wire = self.wires.get(&key).copied();
        let wire = wire.unwrap_or_else(|| self.supply(key, ty, Supply::Slot(key), None));
        if let Wire::Source(source) = wire {
            self.sources[source].reads += 1;
        }
        wire
    }

    /// Has a source copied first, if its shards turn out to lie otherwise.
    pub(super) fn require(&mut self, wire: Wire, arrangement: Arrangement) {
        if let Wire::Source(source) = wire {
            let own = &mut self.sources[source].arrangement;
            *own = arrangement.max(*own);
        }
    }

    pub fn constant(&mut self, key: Key, ty: &ValueType, data: Shards) {
        self.supply(key, ty, Supply::Constant(data), None);
    }

    /// Makes `key` another name for a window of `wire`.
    pub fn view(&mut self, key: Key, ty: &ValueType, wire: Wire, window: Window) {
        match wire {
            Wire::Local(local, outer) => self.name(key, Wire::Local(local, window.within(outer))),
            Wire::Source(source) | Wire::Scalar(source) => {
                let Source { supply, window: outer, .. } = &self.sources[source];
                let window = outer.map_or(window, |outer| window.within(outer));
                self.supply(key, ty, supply.clone(), Some(window));
            }
        }
    }

    fn supply(&mut self, key: Key, ty: &ValueType, supply: Supply, window: Option<Window>) -> Wire {
        let source = self.sources.len();
        self.sources.push(Source { supply, window, arrangement: Arrangement::Any, reads: 0 });
        let wire = if ty.is_everywhere() { Wire::Scalar(source) } else { Wire::Source(source) };
        self.name(key, wire);
        wire
    }

    pub fn add_local(&mut self, bytes: usize) -> usize {
        self.locals.push(Local { bytes, is_stored: false, is_for_a_team: false });
        self.locals.len() - 1
    }

    pub fn whole(&self, local: usize) -> Wire {
        Wire::Local(local, Window { offset: 0, bytes: self.locals[local].bytes })
    }

    pub fn name(&mut self, key: Key, wire: Wire) {
        self.wires.insert(key, wire);
    }

    /// Has the value put in its slot when the fusion group ends.
    pub fn store(&mut self, key: Key) {
        let wire = self.wires[&key];
        if let Wire::Local(local, _) = wire {
            self.locals[local].is_stored = true;
        }
        self.outputs.push((key, wire));
    }

    /// The local that `wire` is the whole of, if every name for any of it `is_spent`.
    pub fn spent_local(&self, wire: Wire, is_spent: impl Fn(Key) -> bool) -> Option<usize> {
        let Wire::Local(local, _) = wire else { return None };
        let mut names =
            self.wires.iter().filter(|it| matches!(*it.1, Wire::Local(its, _) if its == local));
        (wire == self.whole(local) && names.all(|(&key, _)| is_spent(key))).then_some(local)
    }

    /// The slot of a whole array from before the fusion group, if it is read only once.
    pub fn slot_read_once(&self, wire: Wire) -> Option<Key> {
        let Wire::Source(source) = wire else { return None };
        match self.sources[source] {
            Source { supply: Supply::Slot(key), window: None, reads: 1, .. } => Some(key),
            _ => None,
        }
    }

    pub fn sources(&self, slots: &Slots) -> Result<SmallVec<[Shards; 4]>> {
        let fetch = |Source { supply, window, arrangement, .. }: &Source| {
            let mut shards = match supply {
                Supply::Slot(key) => slots.get(*key).clone(),
                Supply::Constant(data) => data.clone(),
            };
            if let Some(Window { offset, bytes }) = *window {
                shards = shards.window(offset, bytes);
            }
            let suits = match arrangement {
                Arrangement::Any => true,
                Arrangement::EvenlySpaced => shards.spacing().is_some(),
                Arrangement::EndToEnd => shards.dense_bytes().is_some(),
            };
            if suits { Ok(shards) } else { Shards::joined(&[&shards]) }
        };
        self.sources.iter().map(fetch).collect()
    }
}

/// What a stage can read while it computes some shards.
pub(crate) struct Chunk<'a> {
    pub shards: Range<usize>,
    pub sources: &'a [Shards],
    /// The sources whose buffers have become those of results.
    pub overwritten: &'a [Wire],
    /// These shards of each local, end to end. Those that the stage writes are left empty.
    pub locals: &'a [&'a mut [u8]],
}

impl<'a> Chunk<'a> {
    #[inline]
    pub fn shard(&self, wire: Wire, shard: usize) -> &'a [u8] {
        match wire {
            Wire::Source(source) => self.sources[source].shard(shard),
            Wire::Scalar(source) => self.sources[source].shard(0),
            Wire::Local(local, Window { offset, bytes }) => {
                &self.locals[local][self.part(self.locals[local], shard)][offset..][..bytes]
            }
        }
    }

    /// A buffer, and where `shards` start in it, for as long as they are evenly spaced.
    #[inline]
    pub fn locate(&self, wire: Wire, shards: Run) -> (&'a [u8], Run) {
        match wire {
            Wire::Source(source) => self.sources[source].locate(shards),
            Wire::Scalar(source) => self.sources[source].locate(Run::repeat(0, shards.len)),
            Wire::Local(local, window) => {
                let first = self.part(self.locals[local], shards.first);
                let step = first.len() as isize * shards.step;
                (self.locals[local], Run { first: first.start + window.offset, step, ..shards })
            }
        }
    }

    /// All that is at hand of an array, if its shards lie end to end, and the first one's number.
    pub fn dense(&self, wire: Wire) -> Option<(&'a [u8], usize)> {
        match wire {
            Wire::Source(source) | Wire::Scalar(source) => {
                Some((self.sources[source].dense_bytes()?, 0))
            }
            Wire::Local(local, Window { bytes, .. }) => {
                let all = &*self.locals[local];
                (all.len() == self.shards.len() * bytes).then_some((all, self.shards.start))
            }
        }
    }

    /// The bytes from one shard of a source to the next, if that is the same throughout.
    pub fn spacing(&self, wire: Wire) -> Option<isize> {
        if let Wire::Source(source) = wire { self.sources[source].spacing() } else { None }
    }

    /// The bytes from `offset` on, counting through these shards, for as long as they are adjacent.
    #[inline]
    pub fn stretch(&self, wire: Wire, offset: usize) -> &'a [u8] {
        match wire {
            Wire::Source(source) | Wire::Scalar(source) => {
                let source = &self.sources[source];
                source.stretch(self.shards.start * source.shard_bytes() + offset)
            }
            Wire::Local(local, Window { bytes, .. }) => match self.locals[local] {
                ref all if all.len() == self.shards.len() * bytes => &all[offset..],
                _ => &self.shard(wire, self.shards.start + offset / bytes)[offset % bytes..],
            },
        }
    }

    /// Fills `target` with the bytes from `offset` on, counting through these shards.
    pub fn copy_to(&self, wire: Wire, mut offset: usize, mut target: &mut [u8]) {
        if let Wire::Source(source) = wire {
            let source = &self.sources[source];
            return source.copy_to(self.shards.start * source.shard_bytes() + offset, target);
        }
        while !target.is_empty() {
            let stretch = self.stretch(wire, offset);
            let len = stretch.len().min(target.len());
            target[..len].copy_from_slice(&stretch[..len]);
            (offset, target) = (offset + len, &mut target[len..]);
        }
    }

    /// Where a shard lies in a local.
    #[inline]
    pub fn part(&self, local: &[u8], shard: usize) -> Range<usize> {
        let bytes = local.len() / self.shards.len();
        let start = (shard - self.shards.start) * bytes;
        start..start + bytes
    }
}
