//! The ring all-reduce.

use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Result, ensure};

use crate::Reduction;
use crate::groups::{Groups, Team};
use crate::reduction::narrow;
use crate::shards::{restore, select, send};

/// The ring is unrolled, so its program grows with it.
pub(super) const MAX_SHARDS: usize = 8192;

/// The ring visits each chip once. Every chunk goes round it to be reduced, and again to be shared.
pub(super) fn all_reduce(
    x: &TileShardedArray,
    op: Reduction,
    groups: &Groups,
    chips: &[Vec<Team>],
) -> Result<TileShardedArray> {
    let (device, n, size) = (x.device(), groups.size(), x.tile_aval().size());
    ensure!(n <= MAX_SHARDS, Limit, "a ring has at most {MAX_SHARDS} shards, not {n}";
        "use the tree or scatter_gather algorithm");
    let order = chips.concat().concat();
    let mut own = select(x, order.iter().copied())?.tile_reshape([size])?;
    let (tiles, chunk) = (own.tiles().clone(), size.div_ceil(n));
    if n * chunk > size {
        let padding_config = vec![(0, (n * chunk - size) as isize, 0)];
        own = device.tile_map(Op::Pad { padding_config }, (own, 0))?;
    }

    // Row `s` of the result is chunk `position - lag - s`, where a negative one counts from the
    // end.
    let turn = |chunks: TileShardedArray, lag: i32| {
        let positions: Vec<_> = (0..order.len()).map(|shard| (shard % n) as i32 - lag).collect();
        let steps = device.tile_map(Op::Iota { dtype: DType::I32, size: n }.on(&tiles), ())?;
        let rows = (device.tile_constant_sharded(positions, &tiles)? - steps)?;
        device.tile_map(Op::Take { axis: 0 }, (chunks.tile_reshape([n, chunk])?, rows))
    };
    let pass_on = |chunk: &TileShardedArray| {
        let previous = |shard: usize| shard - shard % n + (shard + n - 1) % n;
        send(chunk, (0..order.len()).map(previous), &tiles)
    };

    let turned = op.widen(turn(own, 1)?)?;
    let row = |step: usize| turned.slice([(..).into(), (step as isize).into()]);
    let reduced =
        (1..n).try_fold(row(0)?, |so_far, step| op.merge(pass_on(&so_far)?, &row(step)?))?;
    drop(turned);

    let mut chunks = vec![narrow(reduced, x.dtype())?];
    for step in 1..n {
        chunks.push(pass_on(&chunks[step - 1])?);
    }
    let whole = turn(device.tile_map(Op::Concatenate { dimension: 0 }, chunks)?, 0)?;
    let unpadded = whole.tile_reshape([n * chunk])?.slice([(..).into(), (..size).into()])?;
    restore(&unpadded.tile_reshape(x.tile_shape())?, order)
}
