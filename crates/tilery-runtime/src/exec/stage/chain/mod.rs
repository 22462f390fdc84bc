//! Element-wise ops, run one block at a time so that the values between them stay in registers
//! of a few kilobytes. Blocks pay no heed to where one shard ends and the next begins.

mod assembler;
mod steps;

use std::ops::Range;

use smallvec::SmallVec;
use tilery_kernels::{Accumulator, Elementwise, fill, prefetch};

use super::wiring::{Chunk, Wire};

const BLOCK: usize = 1024;
/// An operand that lies in shorter pieces than this is copied into one.
const SHORTEST_BLOCK: usize = 256;
/// Room for a block of the widest dtype.
const REGISTER_BYTES: usize = BLOCK * 8;

pub(super) struct Chain {
    /// The elements in a shard.
    size: usize,
    /// What is read from outside the chain, with its width.
    loads: SmallVec<[(Wire, usize); 4]>,
    instructions: SmallVec<[Instruction; 1]>,
    registers: usize,
    /// The results that go to memory rather than to scratch, each with its width.
    stored: SmallVec<[(usize, usize); 2]>,
    /// The same work in place, if it is one op that keeps a running total.
    accumulator: Option<Accumulator>,
}

struct Instruction {
    kernel: Elementwise,
    operands: SmallVec<[Operand; 3]>,
    result: Home,
}

#[derive(Clone, Copy)]
enum Operand {
    Load { index: usize, width: usize },
    Computed(Home),
}

/// Where a value of the chain is written.
#[derive(Clone, Copy)]
struct Home {
    /// Whether it is one of the stage's results, rather than a register.
    kept: bool,
    index: usize,
    width: usize,
}

impl Chain {
    /// The operands that the result can be computed over.
    pub fn overwritable(&self) -> SmallVec<[Wire; 4]> {
        self.accumulator.iter().flat_map(|_| &self.loads).map(|&(wire, _)| wire).collect()
    }

    pub fn workspace_bytes(&self) -> usize {
        (self.loads.len() + self.registers) * REGISTER_BYTES
    }

    pub fn run(&self, chunk: &Chunk, results: &mut [&mut [u8]], workspace: &mut [u8]) {
        let total = chunk.shards.len() * self.size;
        let mut cells = workspace.chunks_exact_mut(REGISTER_BYTES);
        let mut staging: SmallVec<[_; 4]> = cells.by_ref().take(self.loads.len()).collect();
        for (&(wire, width), staging) in self.loads.iter().zip(&mut staging) {
            if let Wire::Scalar(_) = wire {
                fill(&mut staging[..total.min(BLOCK) * width], chunk.shard(wire, 0));
            }
        }
        if let Some(accumulator) = self.accumulator
            && let Some(totals) = self.loads.iter().position(|it| chunk.overwritten.contains(&it.0))
        {
            let (other, width, mut start) = (1 - totals, self.loads[totals].1, 0);
            while start < total {
                let next = load(chunk, self.loads[other], start..total, staging[other]);
                accumulator.run(&mut results[0][start * width..], next);
                start += next.len() / width;
            }
            return;
        }

        // Results first, and then registers.
        let first_register = results.len();
        let results = results.iter_mut().map(|result| &mut **result);
        let mut homes: SmallVec<[&mut [u8]; 8]> =
            results.chain(cells.take(self.registers)).collect();

        let mut start = 0;
        while start < total {
            // Each operand from here on, for as long as it is in one piece.
            let mut loads = SmallVec::<[&[u8]; 4]>::new();
            for (&operand, staging) in self.loads.iter().zip(&mut staging) {
                loads.push(load(chunk, operand, start..total, staging));
            }
            let at_hand =
                loads.iter().zip(&self.loads).map(|(load, (_, width))| load.len() / width);
            let longest =
                if self.instructions.len() == 1 && self.registers == 0 { total } else { BLOCK };
            let block = start..start + at_hand.fold(longest.min(total - start), usize::min);
            self.compute(&block, &loads, &mut homes, first_register);
            start = block.end;
        }
    }

    #[inline]
    fn compute(
        &self,
        block: &Range<usize>,
        loads: &[&[u8]],
        homes: &mut [&mut [u8]],
        first_register: usize,
    ) {
        let (len, count) = (block.len(), self.instructions.len());
        let locate = |Home { kept, index, width }| match kept {
            true => (index, block.start * width..block.end * width),
            false => (first_register + index, 0..len * width),
        };
        let share = len.div_ceil(count);
        for (position, Instruction { kernel, operands, result }) in
            self.instructions.iter().enumerate()
        {
            // Most instructions touch only registers, so each fetches a share of the next block.
            // Otherwise the memory and the arithmetic would take turns to idle.
            if count > 1 {
                let ahead = |bytes: &[u8], skip: usize, width: usize| {
                    let next = (skip + len + position * share) * width;
                    prefetch(bytes.get(next..next + share * width).unwrap_or_default());
                };
                for (load, &(wire, width)) in loads.iter().zip(&self.loads) {
                    if matches!(wire, Wire::Source(_)) {
                        ahead(load, 0, width);
                    }
                }
                self.stored
                    .iter()
                    .for_each(|&(home, width)| ahead(homes[home], block.start, width));
            }

            let (home, bytes) = locate(*result);
            let target = std::mem::take(&mut homes[home]);
            let input = |operand: &Operand| match *operand {
                Operand::Load { index, width } => &loads[index][..len * width],
                Operand::Computed(home) => {
                    let (home, bytes) = locate(home);
                    &homes[home][bytes]
                }
            };
            match &operands[..] {
                [x] => kernel.run(&[input(x)], &mut target[bytes]),
                [x, y] => kernel.run(&[input(x), input(y)], &mut target[bytes]),
                [x, y, z] => kernel.run(&[input(x), input(y), input(z)], &mut target[bytes]),
                all => kernel
                    .run(&all.iter().map(input).collect::<SmallVec<[_; 8]>>(), &mut target[bytes]),
            }
            homes[home] = target;
        }
    }
}

/// Some of an operand's `wanted` elements: where they lie if enough are in one piece, and otherwise
/// a copy of a block of them.
#[inline]
fn load<'a>(
    chunk: &Chunk<'a>,
    (wire, width): (Wire, usize),
    wanted: Range<usize>,
    staging: &'a mut [u8],
) -> &'a [u8] {
    let (start, staging) = (wanted.start * width, &mut staging[..wanted.len().min(BLOCK) * width]);
    if !matches!(wire, Wire::Scalar(_)) {
        let stretch = chunk.stretch(wire, start);
        if stretch.len() >= staging.len().min(SHORTEST_BLOCK * width) {
            return stretch;
        }
        chunk.copy_to(wire, start, staging);
    }
    staging
}
