//! An exchange that writes over a small part of an array that nothing else will read.
//!
//! The result takes the array's buffer, so the host's work is in step with the part.

use tilery_ir::{Nest, NestAxis, Stride};
use tilery_kernels::{CopyAxis, copy_strided};
use tilery_tensor::Result;

use super::action::{Action, Item, Key, Slots};
use super::stage::nests;
use super::{Runtime, Shards};

/// With more than this share written, the usual way is as quick, since it uses every thread.
const SMALL_SHARE: usize = 4;

pub(crate) struct Overlay {
    base: Key,
    result: Key,
    /// The elements in a shard of the result, and the bytes in one.
    shard_size: usize,
    width: usize,
    parts: Vec<(Key, Nest)>,
    usual: Action,
}

impl Overlay {
    /// Whether the node is such an exchange, given that its first operand is spent.
    pub fn describes(Item { operation, .. }: &Item) -> bool {
        operation.overlay().is_some_and(|pieces| {
            let written = pieces.iter().map(|piece| piece.extents.iter().product::<usize>());
            written.fold(0, usize::saturating_add)
                <= operation.results[0].whole().size() / SMALL_SHARE
        })
    }

    /// Wraps the `usual` action, which serves if another array shares the buffer.
    pub fn around(usual: Action, item: &Item) -> Action {
        let (operation, shard) = (&item.operation, item.operation.results[0].shard());
        let parts = nests(operation, operation.overlay().unwrap_or_default());
        Action::Overlay(Box::new(Self {
            base: item.operands[0],
            result: item.results[0],
            shard_size: shard.size(),
            width: shard.dtype().width(),
            parts: parts.map(|(operand, nest)| (item.operands[operand], nest)).collect(),
            usual,
        }))
    }

    pub(super) fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        let count = slots.get(self.base).len();
        let Some(mut buffer) = slots.take_buffer(self.base) else {
            return self.usual.run(runtime, slots);
        };
        for (source, Nest { from, to, axes }) in &self.parts {
            let (across, within): (Vec<NestAxis>, Vec<_>) =
                axes.iter().partition(|it| it.from.shard != 0);
            let within: Vec<_> = within
                .iter()
                .map(|it| CopyAxis { len: it.len, from: it.from.element, to: self.flat(it.to) })
                .collect();
            self.copy(slots.get(*source), &mut buffer, [*from, *to], &across, &within);
        }
        slots.set(self.result, Shards::dense(buffer, count));
        Ok(())
    }

    /// The source's shards may lie anywhere, so the loops `across` them are taken one trip at a time.
    fn copy(
        &self,
        source: &Shards,
        target: &mut [u8],
        [from, to]: [Stride; 2],
        across: &[NestAxis],
        within: &[CopyAxis],
    ) {
        let Some((axis, rest)) = across.split_first() else {
            let shard = source.shard(from.shard as usize);
            return copy_strided(
                self.width,
                within,
                shard,
                from.element as usize,
                target,
                self.flat(to) as usize,
            );
        };
        for trip in 0..axis.len as isize {
            let moved = |start: Stride, step: Stride| Stride {
                shard: start.shard + trip * step.shard,
                element: start.element + trip * step.element,
            };
            self.copy(source, target, [moved(from, axis.from), moved(to, axis.to)], rest, within);
        }
    }

    fn flat(&self, place: Stride) -> isize {
        place.shard * self.shard_size as isize + place.element
    }
}
