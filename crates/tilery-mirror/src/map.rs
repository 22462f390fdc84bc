//! Maps: the same work on each shard in turn.

use tilery_ir::op::{Op, default_seeds};
use tilery_ir::{Code, Map, Position, ValueType, VertexCall};
use tilery_tensor::{
    Buffer, Error, ErrorKind, Result, Tensor, TensorType, check_interrupt, stoppable,
};

use crate::arrays::copy;
use crate::{Mirror, ops};

impl Mirror {
    /// If shards fail, the error is that of the lowest tile.
    pub(crate) fn map(
        &self,
        map: &Map,
        types: &[&ValueType],
        operands: &[Tensor],
        results: &[ValueType],
    ) -> Result<Vec<Tensor>> {
        if let Some(body) = map.code.body() {
            return self.run(body, operands.to_vec());
        }
        let shard_types: Vec<_> = results.iter().map(|ty| ty.shard().clone()).collect();
        let tiles = map.placement(types).map_or(vec![0], |tiles| tiles.to_vec());
        let stacked = results.iter().map(|ty| Buffer::stale(ty.whole().nbytes()));
        let mut stacked = stacked.collect::<Result<Vec<_>>>()?;
        let mut failure = None::<(Position, Error)>;
        for (shard, &tile) in tiles.iter().enumerate() {
            check_interrupt()?;
            let position = Position::new(tile, shard);
            if failure.as_ref().is_some_and(|(lowest, _)| *lowest < position) {
                continue;
            }
            let inputs = operands.iter().zip(types).map(|(whole, ty)| shard_of(whole, ty, shard));
            let inputs = stoppable(|| inputs.collect::<Result<Vec<_>>>())?;
            let outputs = match &map.code {
                Code::Op(op) => stoppable(|| self.op(op, tile, &inputs, &shard_types))
                    .map_err(|e| position.locate(e)),
                Code::Fused(_) | Code::Traced(_) => unreachable!("its ops have run one by one"),
                Code::Vertex(call) => vertex(call, position, &inputs),
            };
            match outputs {
                Ok(outputs) => {
                    for (all, output) in stacked.iter_mut().zip(outputs) {
                        copy(output.as_bytes(), &mut all[shard * output.ty().nbytes()..])?;
                    }
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::HostMemory) =>
                {
                    return Err(error);
                }
                Err(error) => failure = Some((position, error)),
            }
        }
        if let Some((_, error)) = failure {
            return Err(error);
        }
        let whole =
            |(ty, all): (&ValueType, Buffer)| Tensor::from_buffer(ty.whole().clone(), all.into());
        Ok(results.iter().zip(stacked).map(whole).collect())
    }

    fn op(
        &self,
        op: &Op,
        tile: usize,
        inputs: &[Tensor],
        results: &[TensorType],
    ) -> Result<Vec<Tensor>> {
        if !op.uses_generator() {
            return ops::evaluate(op, inputs, results, self.flush_denormals, None);
        }
        let mut generators = self.generators();
        let seeds = generators.entry(tile).or_insert_with(|| default_seeds(tile));
        ops::evaluate(op, inputs, results, self.flush_denormals, Some(seeds))
    }
}

/// A scalar that every tile knows is its own shard.
fn shard_of(whole: &Tensor, ty: &ValueType, shard: usize) -> Result<Tensor> {
    let bytes = ty.shard().nbytes();
    match ty.tiles() {
        Some(tiles) if tiles.len() == 1 => whole.reshape(ty.shard().shape()),
        Some(_) => {
            Tensor::from_bytes(ty.shard().clone(), &whole.as_bytes()[shard * bytes..][..bytes])
        }
        None => Ok(whole.clone()),
    }
}

fn vertex(call: &VertexCall, position: Position, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
    let mut outputs = Vec::new();
    for (output, ty) in call.outputs().enumerate() {
        let mut buffer = Buffer::zeroed(ty.nbytes())?;
        if let Some(operand) = call.starts_as(output) {
            buffer.copy_from_slice(inputs[operand].as_bytes());
        }
        outputs.push(buffer);
    }
    let inputs: Vec<_> = inputs.iter().map(Tensor::as_bytes).collect();
    let mut scratch = Buffer::zeroed(call.scratch_bytes())?;
    call.run(position, &inputs, outputs.iter_mut().map(|output| &mut output[..]), &mut scratch)?;
    Ok(call
        .outputs()
        .zip(outputs)
        .map(|(ty, data)| Tensor::from_buffer(ty.clone(), data.into()))
        .collect())
}
