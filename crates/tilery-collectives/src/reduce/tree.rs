//! Reduction by pairs.

use tilery_runtime::TileShardedArray;
use tilery_tensor::Result;

use crate::Reduction;
use crate::groups::Team;
use crate::reduction::narrow;
use crate::shards::{select, send};

/// One shard for each group, on its leader's tile. Each chip finishes before any data leaves it.
pub(super) fn reduce(
    x: &TileShardedArray,
    op: Reduction,
    chips: &[Vec<Team>],
) -> Result<TileShardedArray> {
    let on_each_chip = fold(x, op, chips.concat())?;
    let mut leaders = 0..;
    let teams = chips.iter().map(|teams| leaders.by_ref().take(teams.len()).collect());
    narrow(fold(&on_each_chip, op, teams.collect())?, x.dtype())
}

/// One shard for each team, on its leader's tile. Every round halves each team.
///
/// The result is widened if there is anything to merge.
pub(crate) fn fold(
    x: &TileShardedArray,
    op: Reduction,
    mut teams: Vec<Team>,
) -> Result<TileShardedArray> {
    let mut x = x.clone();
    while teams.iter().any(|team| team.len() > 1) {
        x = op.widen(x)?;
        let pairs = teams.iter().flat_map(|team| team.chunks_exact(2));
        let (keepers, givers): (Vec<_>, Vec<_>) = pairs.map(|pair| (pair[0], pair[1])).unzip();
        let unpaired = teams.iter().flat_map(|team| team.chunks_exact(2).remainder());

        let own = select(&x, keepers)?;
        let merged = op.merge(send(&x, givers, own.tiles())?, &own)?;
        x = TileShardedArray::concatenate([&merged, &select(&x, unpaired.copied())?])?;

        let (mut merged, mut waiting) = (0.., merged.num_tiles()..);
        for team in &mut teams {
            let survivors = merged.by_ref().take(team.len() / 2);
            *team = survivors.chain(waiting.by_ref().take(team.len() % 2)).collect();
        }
    }
    select(&x, teams.iter().map(|team| team[0]))
}
