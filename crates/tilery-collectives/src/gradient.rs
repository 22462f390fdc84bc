//! The collectives whose derivative is another collective, and sums of the copies of a shard.
//!
//! The others are only gathers and exchanges, whose own derivatives run them backwards.

use tilery_ir::op::Op;
use tilery_runtime::{TileShardedArray, with_pullback};
use tilery_tensor::Result;

use crate::reduction::narrow;
use crate::{Along, Reduction, all_reduce};

type Array = TileShardedArray;

/// Runs `work`, and has it differentiated by `pullback`, which is given `x` and the cotangent.
pub(crate) fn differentiable(
    operation: &str,
    x: &Array,
    work: impl FnOnce(&Array) -> Result<Array>,
    pullback: impl Fn(&Array, &Array) -> Result<Array> + Send + Sync + 'static,
) -> Result<Array> {
    let mut results = with_pullback(
        operation,
        vec![x.as_value().clone()],
        |mut operands| Ok(vec![work(&Array::from_value(operands.remove(0)))?.as_value().clone()]),
        move |operands, _, mut cotangents| {
            let x = Array::from_value(operands[0].clone());
            let pulled = cotangents.remove(0).map(|g| pullback(&x, &Array::from_value(g)));
            Ok(vec![pulled.transpose()?.map(|it| it.as_value().clone())])
        },
    )?;
    Ok(Array::from_value(results.remove(0)))
}

/// Like [`differentiable`], for a collective that combines shards. `spread` gives each shard of `x`
/// the cotangents of the results that it took part in.
pub(crate) fn reducing(
    operation: &str,
    (x, op, along): (&Array, Reduction, &Along),
    work: impl FnOnce(&Array) -> Result<Array>,
    spread: impl Fn(&Array, &Array, &Along) -> Result<Array> + Send + Sync + 'static,
) -> Result<Array> {
    if op == Reduction::Prod {
        // Following the multiplications back needs no division, so it is right at zeros.
        return work(x);
    }
    let along = along.clone();
    differentiable(operation, x, work, move |x, g| {
        let spread = spread(x, g, &along)?;
        if op == Reduction::Sum {
            return Ok(spread);
        }
        let extreme = all_reduce(x, op, along.clone())?;
        let wins = x.device().tile_map(Op::Eq, (x, extreme))?.astype(x.dtype())?;
        let ties = all_reduce(&wins, Reduction::Sum, along.clone())?;
        spread * (wins / ties)?
    })
}

/// The sum of each team of shards, on the tile of its first.
pub fn sum_teams(x: &Array, teams: Vec<Vec<usize>>) -> Result<Array> {
    narrow(crate::reduce::fold(x, Reduction::Sum, teams)?, x.dtype())
}
