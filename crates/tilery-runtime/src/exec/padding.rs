//! An exchange that moves nothing, and only sets the padding of each shard.
//!
//! A sum needs zeros beyond the end of its array, and they are often there already. The result can
//! then share its operand's buffer.

use std::ops::Range;

use tilery_ir::{Exchange, Nest, NodeKind};
use tilery_tensor::{Result, Tensor};

use super::Runtime;
use super::action::{Action, Item, Key, Slots};
use super::stage::{CopyPlan, Gaps, nests};

pub(crate) struct Padding {
    operand: Key,
    result: Key,
    fill: Tensor,
    /// Some shards, and the elements of each that no piece writes.
    gaps: Vec<(Range<usize>, Gaps)>,
    usual: Action,
}

impl Padding {
    /// Whether the node is such an exchange.
    pub fn describes(Item { operation, .. }: &Item) -> bool {
        let (NodeKind::Exchange(Exchange::Pieces { pieces, result, .. }), [source]) =
            (operation.kind, &operation.operands[..])
        else {
            return false;
        };
        let stays = |Nest { from, to, axes }| from == to && axes.iter().all(|it| it.from == it.to);
        source.shard_count() == result.shard_count()
            && source.shard().size() == result.shard().size()
            && nests(operation, pieces).all(|(_, nest)| stays(nest))
    }

    /// Wraps the `usual` action of a node, if it is such an exchange.
    pub fn around(usual: Action, item: &Item) -> Result<Action> {
        let (true, NodeKind::Exchange(Exchange::Pieces { pieces, fill, result })) =
            (Self::describes(item), item.operation.kind)
        else {
            return Ok(usual);
        };
        let plan = CopyPlan::new(&item.operation, pieces)?;
        let shards = plan.batches.iter().map(|batch| batch.shards.clone());
        let gaps = shards.zip(plan.gaps(result.shard().size(), true));
        Ok(Action::Padding(Box::new(Self {
            operand: item.operands[0],
            result: item.results[0],
            fill: fill.to_tensor(result.dtype())?,
            gaps: gaps.filter(|(_, gaps)| !gaps.is_empty()).collect(),
            usual,
        })))
    }

    pub(super) fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        let (source, fill) = (slots.get(self.operand), self.fill.as_bytes());
        // It repeats its first element if it equals itself one element further on.
        let is_filled = |gap: &[u8]| {
            gap.starts_with(fill) && gap[fill.len()..] == gap[..gap.len() - fill.len()]
        };
        let is_padded = self.gaps.iter().all(|(shards, gaps)| {
            let mut shards = shards.clone().map(|shard| source.shard(shard));
            shards.all(|shard| {
                gaps.iter()
                    .all(|gap| is_filled(&shard[gap.start * fill.len()..gap.end * fill.len()]))
            })
        });
        if !is_padded {
            return self.usual.run(runtime, slots);
        }
        slots.set(self.result, source.clone());
        Ok(())
    }
}
