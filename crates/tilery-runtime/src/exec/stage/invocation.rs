//! A kernel or a custom vertex, called once for each shard or for each stack of small ones.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::{Code, Map, Origin, Position, Spec, Tiles, VertexCall, shard_types};
use tilery_kernels::{Kernel, prefetch};
use tilery_tensor::{ErrorKind, Result};

use super::failures::ErrorSlot;
use super::wiring::{Chunk, Wire, Wiring};
use crate::exec::Runtime;
use crate::exec::action::Item;

/// The most bytes of operands in a stack, so that an interrupt never waits long.
const STACK_BYTES: usize = 256 << 10;
const ZEROED_AT_ONCE: usize = 128;
/// In shards.
const FURTHEST_PREFETCH: usize = 3;

pub(super) struct Invocation {
    callee: Callee,
    origin: Arc<Origin>,
    tiles: Tiles,
    /// With the bytes in a shard.
    operands: SmallVec<[(Wire, usize); 4]>,
    /// The most shards in one call.
    stack: usize,
}

enum Callee {
    Kernel { kernel: Box<Kernel>, draws: bool },
    Vertex(Arc<VertexCall>),
}

impl Invocation {
    pub fn new(spec: &Spec, map: &Map, item: &Item, wiring: &mut Wiring) -> Self {
        let operation = &item.operation;
        let callee = match &map.code {
            Code::Vertex(call) => Callee::Vertex(call.clone()),
            Code::Fused(_) => unreachable!("its ops run as a chain"),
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
        }
    }

    pub fn workspace_bytes(&self) -> usize {
        match &self.callee {
            Callee::Kernel { kernel, .. } => kernel.scratch_bytes(),
            Callee::Vertex(call) => call.scratch_bytes(),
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
        let mut rest = chunk.shards.clone();
        while !rest.is_empty() {
            runtime.cancellation.check()?;
            let (shard, count) = (rest.start, self.next_stack(chunk, &rest));
            rest.start += count;
            let position = Position::new(self.tiles.runs().at(shard), shard);
            if error_slot.is_moot(position) {
                continue;
            }
            let inputs = self.operands.iter().map(|&(wire, bytes)| {
                let (buffer, starts) = chunk.locate(wire, shard..shard + 1);
                &buffer[starts.first..][..count * bytes]
            });
            let inputs: SmallVec<[_; 8]> = inputs.collect();
            let outputs = results.iter_mut().map(|result| {
                let part = chunk.part(result, shard);
                &mut result[part.start..][..count * part.len()]
            });
            let mut outputs: SmallVec<[_; 4]> = outputs.collect();
            if let Callee::Vertex(call) = &self.callee {
                scratch.fill(0);
                start_outputs(call, &inputs, &mut outputs, self.upcoming(chunk, shard));
            }
            match self.call(runtime, position, &inputs, &mut outputs, scratch) {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => error_slot.fail(position, self.origin.blame(error)),
            }
        }
        Ok(())
    }

    /// How many of `shards` the next call takes. Those of each operand must be adjacent.
    fn next_stack(&self, chunk: &Chunk, shards: &Range<usize>) -> usize {
        if self.stack == 1 {
            return 1;
        }
        let adjacent = self.operands.iter().map(|&(wire, bytes)| {
            let (_, starts) = chunk.locate(wire, shards.clone());
            if starts.step == bytes as isize { starts.len } else { 1 }
        });
        adjacent.fold(self.stack, usize::min)
    }

    /// A later shard of the largest operand. It lies past the next chunk's first shard, since that
    /// chunk's exchanges often read their neighbours.
    fn upcoming<'a>(&self, chunk: &Chunk<'a>, shard: usize) -> &'a [u8] {
        let later = shard + chunk.shards.len().min(FURTHEST_PREFETCH) + 1;
        match self.operands.iter().max_by_key(|(_, bytes)| bytes) {
            Some(&(wire @ Wire::ExternalInput(_), _)) if later < self.tiles.len() => {
                chunk.shard(wire, later)
            }
            _ => &[],
        }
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
            Callee::Vertex(call) => {
                call.run(position, inputs, outputs.iter_mut().map(|output| &mut **output), scratch)
            }
        }
    }
}

/// The buffers are recycled, and user code must never see what they held.
///
/// Zeroing only writes to memory and a vertex's first pass only reads it, so `upcoming` is fetched
/// meanwhile.
fn start_outputs(call: &VertexCall, inputs: &[&[u8]], outputs: &mut [&mut [u8]], upcoming: &[u8]) {
    let mut upcoming = upcoming.as_chunks::<ZEROED_AT_ONCE>().0.iter();
    for (index, output) in outputs.iter_mut().enumerate() {
        if let Some(operand) = call.starts_as(index) {
            output.copy_from_slice(inputs[operand]);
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
