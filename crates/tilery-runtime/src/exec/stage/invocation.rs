//! A kernel or a custom vertex, called once for each shard or for each stack of small ones.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::{Code, Map, Origin, Position, Run, Spec, Tiles, VertexCall, shard_types};
use tilery_kernels::{Kernel, prefetch};
use tilery_tensor::{ErrorKind, Result};

use super::failures::ErrorSlot;
use super::wiring::{Chunk, Wire, Wiring};
use crate::exec::Runtime;
use crate::exec::action::{Item, Key};

/// The most bytes of operands in a stack, so that an interrupt never waits long.
const STACK_BYTES: usize = 256 << 10;
const ZEROED_AT_ONCE: usize = 128;
/// In bytes. What is fetched must stay in the second level of cache until its turn.
const FURTHEST_PREFETCH: usize = 256 << 10;

pub(super) struct Invocation {
    callee: Callee,
    origin: Arc<Origin>,
    tiles: Tiles,
    /// With the bytes in a shard.
    operands: SmallVec<[(Wire, usize); 4]>,
    /// The most shards in one call.
    stack: usize,
    /// The locals that it both reads and writes.
    reused: SmallVec<[Wire; 2]>,
}

/// For each operand, a buffer and where some shards start in it.
type Places<'a> = SmallVec<[(&'a [u8], Run); 4]>;

enum Callee {
    Kernel {
        kernel: Box<Kernel>,
        draws: bool,
    },
    /// With the operand that each output starts as, if any.
    Vertex(Arc<VertexCall>, SmallVec<[Option<usize>; 4]>),
}

impl Invocation {
    pub fn new(spec: &Spec, map: &Map, item: &Item, wiring: &mut Wiring) -> Self {
        let operation = &item.operation;
        let callee = match &map.code {
            Code::Vertex(call) => {
                let starts = (0..item.results.len()).map(|output| call.starts_as(output));
                Callee::Vertex(call.clone(), starts.collect())
            }
            Code::Fused(_) | Code::Traced(_) => unreachable!("its ops have stages of their own"),
            Code::Op(op) => {
                let (operands, results) =
                    (shard_types(&operation.operands), shard_types(&operation.results));
                let kernel = Kernel::new(op, &operands, &results, spec.flush_denormals());
                Callee::Kernel { kernel: Box::new(kernel), draws: op.uses_generator() }
            }
        };
        let operands = item.operands.iter().zip(&operation.operands);
        let operands: SmallVec<[_; 4]> =
            operands.map(|(&key, ty)| (wiring.read(key, ty), ty.shard().nbytes())).collect();
        let stack = match &callee {
            Callee::Kernel { kernel, .. } if kernel.takes_stacks() => {
                STACK_BYTES.div_ceil(operands.iter().map(|it| it.1).sum::<usize>().max(1))
            }
            _ => 1,
        };
        Self {
            callee,
            origin: operation.origin.clone(),
            tiles: map
                .placement(&operation.operands)
                .expect("only element-wise ops lack tiles")
                .clone(),
            operands,
            stack,
            reused: SmallVec::new(),
        }
    }

    /// The operands that a vertex can overwrite where they lie, each with the result that it
    /// becomes.
    pub fn overwritable(&self) -> impl Iterator<Item = (Wire, usize)> {
        let pairs = match &self.callee {
            Callee::Vertex(call, _) => Some(call.overwritten_operands()),
            Callee::Kernel { .. } => None,
        };
        pairs.into_iter().flatten().map(|(operand, result)| (self.operands[operand].0, result))
    }

    /// Takes for a result the local that it starts as, if nothing else will read that.
    pub fn reuse_for(
        &mut self,
        result: usize,
        wiring: &Wiring,
        is_spent: impl Fn(Key) -> bool,
    ) -> Option<usize> {
        let (wire, _) = self.overwritable().find(|pair| pair.1 == result)?;
        let local = wiring.spent_local(wire, is_spent)?;
        let readers =
            self.operands.iter().filter(|it| matches!(it.0, Wire::Local(its, _) if its == local));
        (readers.count() == 1).then(|| self.reused.push(wire))?;
        Some(local)
    }

    /// Whether a result holds the operand already.
    fn is_in_place(&self, chunk: &Chunk, wire: Wire) -> bool {
        self.reused.contains(&wire) || chunk.overwritten.contains(&wire)
    }

    pub fn workspace_bytes(&self) -> usize {
        match &self.callee {
            Callee::Kernel { kernel, .. } => kernel.scratch_bytes(),
            Callee::Vertex(call, _) => call.scratch_bytes(),
        }
    }

    pub fn run(
        &self,
        runtime: &Runtime,
        error_slot: ErrorSlot,
        chunk: &Chunk,
        results: &mut [&mut [u8]],
        workspace: &mut [u8],
    ) -> Result<()> {
        let scratch = &mut workspace[..self.workspace_bytes()];
        let sizes: SmallVec<[_; 4]> =
            results.iter().map(|all| all.len() / chunk.shards.len()).collect();
        let (largest, mut rest) = (self.worth_prefetching(chunk), chunk.shards.clone());
        while !rest.is_empty() {
            let (places, len) = self.locate(chunk, &rest);
            let is_adjacent =
                |(place, operand): (&(_, Run), &(_, usize))| place.1.step == operand.1 as isize;
            let stack =
                if places.iter().zip(&self.operands).all(is_adjacent) { self.stack } else { 1 };
            let mut step = 0;
            while step < len {
                runtime.cancellation.check()?;
                let (shard, count) = (rest.start + step, stack.min(len - step));
                let mut inputs = SmallVec::<[&[u8]; 8]>::new();
                for ((buffer, starts), (_, bytes)) in places.iter().zip(&self.operands) {
                    inputs.push(
                        buffer
                            .get(starts.at(step)..)
                            .and_then(|it| it.get(..count * bytes))
                            .unwrap_or_default(),
                    );
                }
                let mut outputs = SmallVec::<[&mut [u8]; 4]>::new();
                for (all, size) in results.iter_mut().zip(&sizes) {
                    outputs.push(&mut all[(shard - chunk.shards.start) * size..][..count * size]);
                }
                step += count;

                let position = Position::new(self.tiles.runs().at(shard), shard);
                if error_slot.is_moot(position) {
                    continue;
                }
                if let Callee::Vertex(_, starts) = &self.callee {
                    if !scratch.is_empty() {
                        scratch.fill(0);
                    }
                    let upcoming =
                        largest.map_or(&[][..], |wire| self.upcoming(chunk, wire, shard));
                    start_outputs(starts, &inputs, &mut outputs, upcoming);
                }
                match self.call(runtime, position, &inputs, &mut outputs, scratch) {
                    Ok(()) => {}
                    Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                    Err(error) => error_slot.fail(position, self.origin.blame(error)),
                }
            }
            rest.start += len;
        }
        Ok(())
    }

    /// Each operand's buffer and where `shards` start in it, and for how many of them that holds.
    /// An operand that is in place has an empty buffer.
    fn locate<'a>(&self, chunk: &Chunk<'a>, shards: &Range<usize>) -> (Places<'a>, usize) {
        let place = |&(wire, _): &(Wire, usize)| match self.is_in_place(chunk, wire) {
            true => (&[][..], Run::repeat(0, shards.len())),
            false => chunk.locate(wire, shards.clone().into()),
        };
        let places: SmallVec<[_; 4]> = self.operands.iter().map(place).collect();
        let len = places.iter().map(|place| place.1.len).fold(shards.len(), usize::min);
        (places, len)
    }

    /// The largest operand, if it comes from memory.
    fn worth_prefetching(&self, chunk: &Chunk) -> Option<Wire> {
        let &(wire, _) = self.operands.iter().max_by_key(|(_, bytes)| bytes)?;
        (matches!(wire, Wire::Source(_)) && !self.is_in_place(chunk, wire)).then_some(wire)
    }

    /// A later shard of an operand. It lies a chunk and a shard ahead, since the next chunk's
    /// exchanges often read all its shards, and their neighbours, before any vertex does.
    fn upcoming<'a>(&self, chunk: &Chunk<'a>, operand: Wire, shard: usize) -> &'a [u8] {
        let furthest = FURTHEST_PREFETCH / chunk.shard(operand, shard).len().max(1);
        let later = shard + chunk.shards.len().min(furthest) + 1;
        if later < self.tiles.len() { chunk.shard(operand, later) } else { &[] }
    }

    fn call(
        &self,
        runtime: &Runtime,
        position: Position,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        scratch: &mut [u8],
    ) -> Result<()> {
        match &self.callee {
            Callee::Kernel { kernel, draws } => {
                let mut run = |seeds: Option<&mut _>| kernel.run(inputs, outputs, scratch, seeds);
                let outcome = match draws {
                    true => runtime.generators.with(position.tile, |seeds| run(Some(seeds))),
                    false => run(None),
                };
                outcome.map_err(|error| position.locate(error))
            }
            Callee::Vertex(call, _) => {
                call.run(position, inputs, outputs.iter_mut().map(|output| &mut **output), scratch)
            }
        }
    }
}

/// The buffers are recycled, and user code must never see what they held.
///
/// Zeroing only writes to memory and a vertex's first pass only reads it, so `upcoming` is fetched
/// meanwhile.
fn start_outputs(
    starts: &[Option<usize>],
    inputs: &[&[u8]],
    outputs: &mut [&mut [u8]],
    upcoming: &[u8],
) {
    let mut upcoming = upcoming.as_chunks::<ZEROED_AT_ONCE>().0.iter();
    for (output, &start) in outputs.iter_mut().zip(starts) {
        if let Some(operand) = start {
            // An operand that the output holds already is given as empty.
            if !inputs[operand].is_empty() {
                output.copy_from_slice(inputs[operand]);
            }
            continue;
        }
        let mut rest = &mut **output;
        while rest.len() >= ZEROED_AT_ONCE
            && let Some(later) = upcoming.next()
        {
            prefetch(later);
            prefetch(rest.get(8 * ZEROED_AT_ONCE..9 * ZEROED_AT_ONCE).unwrap_or_default());
            let part;
            (part, rest) = rest.split_at_mut(ZEROED_AT_ONCE);
            part.fill(0);
        }
        rest.fill(0);
    }
}
