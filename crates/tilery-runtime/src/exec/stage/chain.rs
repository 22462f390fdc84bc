//! Element-wise ops, run one block at a time so that the values between them stay in registers
//! of a few kilobytes. Blocks pay no heed to where one shard ends and the next begins.

use std::ops::Range;

use smallvec::SmallVec;
use tilery_ir::{Code, Map, NodeKind, Spec};
use tilery_kernels::{Accumulator, Elementwise, SimdLevel, fill, prefetch};

use super::broadcast::Broadcast;
use super::wiring::{Chunk, Wire, Wiring};
use crate::exec::action::{Item, Key};

const BLOCK: usize = 1024;
/// Room for a block of the widest dtype.
const REGISTER_BYTES: usize = BLOCK * 8;

pub(super) struct Chain {
    /// The elements in a shard.
    size: usize,
    /// What is read from outside the chain, with its width.
    loads: SmallVec<[(Wire, usize); 4]>,
    instructions: SmallVec<[Instruction; 1]>,
    registers: usize,
    result_widths: SmallVec<[usize; 2]>,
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
    /// Passes `broadcast` a stage for each operand that must first be brought to full size.
    pub fn new(
        spec: &Spec,
        items: &[Item],
        wiring: &mut Wiring,
        escapes: impl Fn(Key) -> bool,
        is_read_later: impl Fn(Key) -> bool,
        mut broadcast: impl FnMut(Broadcast, &Wiring),
    ) -> Self {
        let size = items[0].operation.results[0].shard().size();
        let (loads, instructions, result_widths, accumulator) = Default::default();
        let mut chain =
            Self { size, loads, instructions, registers: 0, result_widths, accumulator };
        let (mut kept, mut spare_registers) = (Vec::new(), Vec::new());
        for (position, Item { operation, operands, results }) in items.iter().enumerate() {
            let NodeKind::Map(Map { code: Code::Op(op), .. }) = operation.kind else {
                unreachable!()
            };
            let result = operation.results[0].shard();
            let made_by =
                |key| items[..position].iter().position(|earlier| earlier.results[0] == key);
            let sources = operands.iter().zip(&operation.operands).map(|(&key, ty)| {
                if let Some(earlier) = made_by(key) {
                    return Operand::Computed(chain.instructions[earlier].result);
                }
                let (mut wire, width) = (wiring.read(key, ty), ty.dtype().width());
                if ty.shard().size() != size && !ty.is_everywhere() {
                    let stage = Broadcast::new(wire, ty.shard(), result);
                    wire = wiring.write(None, size * width, false);
                    broadcast(stage, wiring);
                }
                let index =
                    chain.loads.iter().position(|load| load.0 == wire).unwrap_or_else(|| {
                        chain.loads.push((wire, width));
                        chain.loads.len() - 1
                    });
                Operand::Load { index, width }
            });
            let sources: SmallVec<_> = sources.collect();

            let (key, width) = (results[0], result.dtype().width());
            let home = if escapes(key) || is_read_later(key) {
                kept.push((key, result.nbytes()));
                chain.result_widths.push(width);
                Home { kept: true, index: kept.len() - 1, width }
            } else {
                let index = spare_registers.pop().unwrap_or(chain.registers);
                chain.registers = chain.registers.max(index + 1);
                Home { kept: false, index, width }
            };
            for (source, key) in sources.iter().zip(operands) {
                if let Operand::Computed(Home { kept: false, index, .. }) = *source
                    && !spare_registers.contains(&index)
                    && !items[position + 1..].iter().any(|later| later.operands.contains(key))
                {
                    spare_registers.push(index);
                }
            }

            let dtypes: SmallVec<[_; 3]> = operation.operands.iter().map(|ty| ty.dtype()).collect();
            let kernel = Elementwise::new(op, &dtypes, spec.flush_denormals());
            if items.len() == 1 && home.kept && chain.loads.len() == 2 && !spec.flush_denormals() {
                chain.accumulator = Accumulator::new(SimdLevel::best(), op, result.dtype());
            }
            chain.instructions.push(Instruction { kernel, operands: sources, result: home });
        }
        for (key, bytes) in kept {
            wiring.write(Some(key), bytes, escapes(key));
        }
        chain
    }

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
        if let Some((accumulator, totals)) = self.accumulator.zip(chunk.overwritten) {
            let other = usize::from(self.loads[0].0 == totals);
            let ((wire, width), mut start) = (self.loads[other], 0);
            while start < total {
                let next = self.load(chunk, wire, width, start..total, staging[other]);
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
            for (&(wire, width), staging) in self.loads.iter().zip(&mut staging) {
                loads.push(self.load(chunk, wire, width, start..total, staging));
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
                loads.iter().zip(&self.loads).for_each(|(load, &(_, width))| ahead(load, 0, width));
                homes
                    .iter()
                    .zip(&self.result_widths)
                    .for_each(|(home, &width)| ahead(home, block.start, width));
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
                all => kernel
                    .run(&all.iter().map(input).collect::<SmallVec<[_; 8]>>(), &mut target[bytes]),
            }
            homes[home] = target;
        }
    }

    /// At least a block of an operand's `wanted` elements: where they lie if they are in one piece,
    /// and otherwise a copy.
    #[inline]
    fn load<'a>(
        &self,
        chunk: &Chunk<'a>,
        wire: Wire,
        width: usize,
        wanted: Range<usize>,
        staging: &'a mut [u8],
    ) -> &'a [u8] {
        let (start, staging) =
            (wanted.start * width, &mut staging[..wanted.len().min(BLOCK) * width]);
        match wire {
            Wire::Local(local) => &chunk.earlier[local][start..],
            Wire::Scalar(_) => staging,
            Wire::ExternalInput(source) => {
                let (source, offset) =
                    (&chunk.sources[source], chunk.shards.start * self.size * width + start);
                let stretch = source.stretch(offset);
                if stretch.len() >= staging.len() {
                    return stretch;
                }
                source.copy_to(offset, staging);
                staging
            }
        }
    }
}
