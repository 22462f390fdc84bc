//! Where each value of a fusion group is, and how a stage finds it.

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
    ExternalInput(usize),
    /// A scalar from before the fusion group, which is the same for every shard.
    Scalar(usize),
    /// The result of an earlier stage.
    Local(usize),
}

/// A value that the fusion group makes.
pub(crate) struct Local {
    /// In one shard.
    pub bytes: usize,
    /// Its slot, if it is read after the fusion group. Otherwise it lives in scratch.
    pub output: Option<Key>,
    key: Option<Key>,
}

struct ExternalInput {
    key: Key,
    /// Whether a stage strides across its shards.
    evenly_spaced: bool,
}

#[derive(Default)]
pub(crate) struct Wiring {
    sources: SmallVec<[ExternalInput; 4]>,
    pub locals: SmallVec<[Local; 2]>,
}

impl Wiring {
    pub fn read(&mut self, key: Key, ty: &ValueType) -> Wire {
        match self.locals.iter().position(|local| local.key == Some(key)) {
            Some(local) => Wire::Local(local),
            None if ty.is_everywhere() => Wire::Scalar(self.source(key, false)),
            None => Wire::ExternalInput(self.source(key, false)),
        }
    }

    pub fn source(&mut self, key: Key, evenly_spaced: bool) -> usize {
        let position =
            self.sources.iter().position(|source| source.key == key).unwrap_or_else(|| {
                self.sources.push(ExternalInput { key, evenly_spaced });
                self.sources.len() - 1
            });
        self.sources[position].evenly_spaced |= evenly_spaced;
        position
    }

    /// Adds a local, for the value in slot `key` if it is one that the program names.
    pub fn write(&mut self, key: Option<Key>, bytes: usize, escapes: bool) -> Wire {
        self.locals.push(Local { bytes, output: key.filter(|_| escapes), key });
        Wire::Local(self.locals.len() - 1)
    }

    /// The slot of an array from before the fusion group.
    pub fn key(&self, wire: Wire) -> Option<Key> {
        if let Wire::ExternalInput(source) = wire { Some(self.sources[source].key) } else { None }
    }

    pub fn sources(&self, slots: &Slots) -> Result<SmallVec<[Shards; 4]>> {
        let fetch = |&ExternalInput { key, evenly_spaced }| match slots.get(key) {
            shards if evenly_spaced && shards.spacing().is_none() => Shards::joined(&[shards]),
            shards => Ok(shards.clone()),
        };
        self.sources.iter().map(fetch).collect()
    }
}

/// What a stage can read while it computes some shards.
pub(crate) struct Chunk<'a> {
    pub shards: Range<usize>,
    pub sources: &'a [Shards],
    /// A source whose buffer has become that of the first result.
    pub overwritten: Option<Wire>,
    /// These shards of each earlier local, end to end.
    pub earlier: &'a [&'a mut [u8]],
}

impl<'a> Chunk<'a> {
    #[inline]
    pub fn shard(&self, wire: Wire, shard: usize) -> &'a [u8] {
        match wire {
            Wire::ExternalInput(source) => self.sources[source].shard(shard),
            Wire::Scalar(source) => self.sources[source].shard(0),
            Wire::Local(local) => &self.earlier[local][self.part(self.earlier[local], shard)],
        }
    }

    /// A buffer, and where `shards` start in it, for as long as they are evenly spaced.
    #[inline]
    pub fn locate(&self, wire: Wire, shards: Range<usize>) -> (&'a [u8], Run) {
        match wire {
            Wire::ExternalInput(source) => self.sources[source].locate(shards.into()),
            Wire::Scalar(source) => self.sources[source].locate(Run::repeat(0, shards.len())),
            Wire::Local(local) => {
                let first = self.part(self.earlier[local], shards.start);
                let step = first.len() as isize;
                (self.earlier[local], Run { first: first.start, step, len: shards.len() })
            }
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
