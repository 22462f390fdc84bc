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
    let (ring, order) = (Ring(groups.size()), chips.concat().concat());
    let mut chunks = vec![narrow(ring.reduce_scatter(x, op, &order)?, x.dtype())?];
    for step in 1..groups.size() {
        chunks.push(ring.pass_on(&chunks[step - 1])?);
    }
    let whole = ring.turn(x.device().tile_map(Op::Concatenate { dimension: 0 }, chunks)?, 0)?;
    let whole = whole.tile_reshape([whole.tile_aval().size()])?;
    let unpadded = whole.slice([(..).into(), (..x.tile_aval().size()).into()])?;
    restore(&unpadded.tile_reshape(x.tile_shape())?, order)
}

/// Rings of this many shards, which lie one after another in an array.
#[derive(Clone, Copy)]
pub(super) struct Ring(pub usize);

impl Ring {
    /// For the shards in `order`: the one at position `p` of its ring gets chunk `p` of the ring's
    /// reduction, widened if there is anything to merge.
    pub fn reduce_scatter(
        self,
        x: &TileShardedArray,
        op: Reduction,
        order: &[usize],
    ) -> Result<TileShardedArray> {
        let (Self(n), size) = (self, x.tile_aval().size());
        ensure!(n <= MAX_SHARDS, Limit, "a ring has at most {MAX_SHARDS} shards, not {n}";
            "use the tree or scatter_gather algorithm");
        let mut own = select(x, order.iter().copied())?.tile_reshape([size])?;
        if !size.is_multiple_of(n) {
            let padding_config = vec![(0, (n - size % n) as isize, 0)];
            own = x.device().tile_map(Op::Pad { padding_config }, (own, 0))?;
        }
        let turned = op.widen(self.turn(own, 1)?)?;
        let row = |step: usize| turned.slice([(..).into(), (step as isize).into()]);
        (1..n).try_fold(row(0)?, |so_far, step| op.merge(self.pass_on(&so_far)?, &row(step)?))
    }

    /// Row `s` of the result is chunk `position - lag - s`, where a negative one counts from the
    /// end.
    fn turn(self, chunks: TileShardedArray, lag: i32) -> Result<TileShardedArray> {
        let (Self(n), device, tiles) = (self, chunks.device().clone(), chunks.tiles().clone());
        let positions: Vec<_> = (0..tiles.len()).map(|shard| (shard % n) as i32 - lag).collect();
        let steps = device.tile_map(Op::Iota { dtype: DType::I32, size: n }.on(&tiles), ())?;
        let rows = (device.tile_constant_sharded(positions, &tiles)? - steps)?;
        let chunks = chunks.tile_reshape([n, chunks.tile_aval().size() / n])?;
        device.tile_map(Op::Take { axis: 0 }, (chunks, rows))
    }

    fn pass_on(self, chunk: &TileShardedArray) -> Result<TileShardedArray> {
        let Self(n) = self;
        let previous = |shard: usize| shard - shard % n + (shard + n - 1) % n;
        send(chunk, (0..chunk.num_tiles()).map(previous), chunk.tiles())
    }
}
