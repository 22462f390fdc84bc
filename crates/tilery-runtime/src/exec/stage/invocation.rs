//! A kernel or a custom vertex, called once for each shard.

use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::{Code, Map, Origin, Position, Spec, Tiles, VertexCall, shard_types};
use tilery_kernels::Kernel;
use tilery_tensor::{ErrorKind, Result};

use super::failures::Verdict;
use super::wiring::{Chunk, Wire, Wiring};
use crate::exec::Runtime;
use crate::exec::action::Item;

pub(super) struct Invocation {
    callee: Callee,
    origin: Arc<Origin>,
    tiles: Tiles,
    operands: SmallVec<[Wire; 4]>,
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
            Code::Op(op) => {
                let (operands, results) =
                    (shard_types(&operation.operands), shard_types(&operation.results));
                let kernel = Kernel::new(op, &operands, &results, spec.flush_denormals());
                Callee::Kernel { kernel: Box::new(kernel), draws: op.uses_generator() }
            }
        };
        let operands = item.operands.iter().zip(&operation.operands);
        Self {
            callee,
            origin: operation.origin.clone(),
            tiles: map
                .placement(&operation.operands)
                .expect("only element-wise ops lack tiles")
                .clone(),
            operands: operands.map(|(&key, ty)| wiring.read(key, ty)).collect(),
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
        verdict: Verdict,
        chunk: &Chunk,
        results: &mut [&mut [u8]],
        workspace: &mut [u8],
    ) -> Result<()> {
        let scratch = &mut workspace[..self.workspace_bytes()];
        for shard in chunk.shards.clone() {
            runtime.crew.check()?;
            let position = Position::new(self.tiles.runs().at(shard), shard);
            if verdict.is_moot(position) {
                continue;
            }
            let inputs: SmallVec<[_; 8]> =
                self.operands.iter().map(|&wire| chunk.shard(wire, shard)).collect();
            let outputs = results.iter_mut().map(|result| {
                let part = chunk.part(result, shard);
                &mut result[part]
            });
            match self.call(runtime, position, &inputs, outputs.collect(), scratch) {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => verdict.fail(position, self.origin.blame(error)),
            }
        }
        Ok(())
    }

    fn call(
        &self,
        runtime: &Runtime,
        position: Position,
        inputs: &[&[u8]],
        mut outputs: SmallVec<[&mut [u8]; 4]>,
        scratch: &mut [u8],
    ) -> Result<()> {
        match &self.callee {
            Callee::Kernel { kernel, draws } => {
                let mut run =
                    |seeds: Option<&mut _>| kernel.run(inputs, &mut outputs, scratch, seeds);
                let outcome = match draws {
                    true => runtime.generators.with(position.tile, |seeds| run(Some(seeds))),
                    false => run(None),
                };
                outcome.map_err(|error| position.locate(error))
            }
            Callee::Vertex(call) => {
                // The buffers are recycled, and user code must never see what they held.
                scratch.fill(0);
                for (index, output) in outputs.iter_mut().enumerate() {
                    match call.starts_as(index) {
                        Some(operand) => output.copy_from_slice(inputs[operand]),
                        None => output.fill(0),
                    }
                }
                call.run(position, inputs, outputs.iter_mut().map(|output| &mut **output), scratch)
            }
        }
    }
}
