//! An exchange of many small pieces, as one flat list of copies.
//!
//! Setting up a strided copy costs more than a few short rows do. A program that runs such an
//! exchange again and again is better off with every row's address written out.

use std::ops::Range;

use tilery_kernels::{Gather, copy_few, fill};

use super::copy_plan::CopyPlan;
use crate::exec::allowance::{Allowance, Grant};

/// What the lists of all the programs of a process may take.
static ALLOWANCE: Allowance = Allowance::new(64 << 20);
/// A larger result comes from memory, whose wait hides the setting up.
const MOST_ELEMENTS: usize = 1 << 20;
/// A strided copy of this many elements repays its setting up.
const LARGE_COPY: usize = 512;
/// Most moves are no longer, and so take one move of a known size.
const OVERRUN: usize = 64;

pub(super) struct Moves {
    /// They fill the result in order.
    moves: Box<[Move]>,
    /// The first move of each shard, and then their number.
    firsts: Box<[usize]>,
    _grant: Grant,
}

/// Counted in elements of a source whose shards lie end to end.
#[derive(Clone, Copy)]
struct Move {
    from: u32,
    len: u32,
}

impl Moves {
    /// Whether a plan for shards of `size` elements is worth listing.
    pub fn suit(plan: &CopyPlan, size: usize) -> bool {
        let copies: usize = plan.batches.iter().map(|batch| batch.transfers.len()).sum();
        (1..=MOST_ELEMENTS.min(copies * LARGE_COPY)).contains(&(plan.shard_count() * size))
    }

    /// There are none once the allowance is used up.
    pub fn new(plan: &CopyPlan, size: usize, source_size: usize) -> Option<Self> {
        let (mut moves, mut firsts, mut origins) = (Vec::new(), vec![0], vec![0; size]);
        let continues = |&at: &u32, &next: &u32| match at {
            Gather::FILLED => next == at,
            _ => next == at + 1,
        };
        for batch in &plan.batches {
            for member in 0..batch.shards.len() {
                plan.trace_origins(batch, member, source_size, &mut origins);
                let rows = origins.chunk_by(continues);
                moves.extend(rows.map(|row| Move { from: row[0], len: row.len() as u32 }));
                firsts.push(moves.len());
            }
        }
        let _grant = ALLOWANCE.take(size_of_val(&moves[..]) + size_of_val(&firsts[..]))?;
        Some(Self { moves: moves.into(), firsts: firsts.into(), _grant })
    }

    /// Makes `shards`. `source` lacks its first `skipped` elements, which none of them reads.
    pub fn run(
        &self,
        shards: &Range<usize>,
        (source, skipped): (&[u8], usize),
        element: &[u8],
        target: &mut [u8],
    ) {
        let (width, mut done) = (element.len(), 0);
        for &Move { from, len } in &self.moves[self.firsts[shards.start]..self.firsts[shards.end]] {
            let (len, target) = (len as usize * width, &mut target[done..]);
            done += len;
            if from == Gather::FILLED {
                fill(&mut target[..len], element);
                continue;
            }
            let source = &source[(from as usize - skipped) * width..];
            // The next move overwrites what this one writes beyond its end.
            match (source.first_chunk::<OVERRUN>(), target.first_chunk_mut::<OVERRUN>()) {
                (Some(source), Some(target)) if len <= OVERRUN => *target = *source,
                _ => copy_few(&source[..len], target),
            }
        }
    }
}
