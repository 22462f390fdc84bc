//! Where an eager op puts its result, so that the device's memory fills evenly.
//!
//! Only the tiles change. The op is split as before, so its bits don't depend on what else is
//! alive.

use tilery_ir::global::{GlobalNode, Reason};
use tilery_planner::emptiest_window;

use crate::Device;

/// Arrays of one shape meet often, so this many share their tiles before the next goes elsewhere.
const NEIGHBOURS: u64 = 4;

/// A first tile from which the op's results would have clearly more room, if there is one.
pub(crate) fn roomier_start(device: &Device, node: &GlobalNode) -> Option<usize> {
    let decision = node.decision.as_ref().filter(|it| it.is_movable)?;
    if device.is_host() || device.is_tracing() {
        return None;
    }
    let (capacity, size, tiles) =
        (device.spec().tile_bytes(), device.spec().tiles_per_chip(), &decision.tiles);
    let block = node.results.first()?.carrier().shard().nbytes() as u64;
    // Leaving an operand's tiles costs an exchange, so that takes a better reason.
    let margin = match decision.reason {
        Reason::Inherited => capacity / 2,
        _ => block.saturating_mul(NEIGHBOURS).clamp(capacity / 64, capacity / 8),
    };
    let state = device.0.locks.state();
    let used = state.machine.memory_used();
    let here = tiles.spans().iter().flat_map(|it| &used[it.tiles.clone()]).sum::<u64>()
        / tiles.len() as u64;
    if here <= margin {
        return None;
    }
    let emptiest_on = |chip: usize| {
        let (first, mean) = emptiest_window(&used[chip * size..][..size], tiles.len());
        (mean, chip * size + first)
    };
    // Another chip is far away, so it only takes what this one has no room for.
    let is_crowded = |mean: u64| mean.saturating_add(block) > capacity / 4 * 3;
    let mut best = emptiest_on(tiles.get(0)? / size);
    if is_crowded(best.0) {
        let each = (0..device.spec().chips()).map(emptiest_on);
        best = each.clone().find(|it| !is_crowded(it.0)).or(each.min())?;
    }
    (best.0 + margin < here || (is_crowded(here) && best.0 + block <= here)).then_some(best.1)
}
