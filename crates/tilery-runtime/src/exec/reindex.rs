//! Nodes that the host can do by indexing a buffer anew: constants, views and whole-shard moves.

use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::{Constant, Exchange, NodeKind, Origin, Run, Runs, ValueType, View};
use tilery_tensor::{Result, row_major_strides};

use super::Shards;
use super::action::{Item, Key, Slots};
use super::stage::Window;

pub(crate) struct Reindex {
    kind: NodeKind,
    origin: Arc<Origin>,
    operands: SmallVec<[(Key, ValueType); 1]>,
    result: (Key, ValueType),
}

impl Reindex {
    pub(super) fn new(item: &Item) -> Option<Self> {
        let Item { operation, operands, results, .. } = item;
        matches!(operation.kind, NodeKind::Constant(_) | NodeKind::View(_) | NodeKind::Exchange(_))
            .then(|| Self {
                kind: operation.kind.clone(),
                origin: operation.origin.clone(),
                operands: operands
                    .iter()
                    .copied()
                    .zip(operation.operands.iter().copied().cloned())
                    .collect(),
                result: (results[0], operation.results[0].clone()),
            })
    }

    pub(super) fn run(&self, slots: &mut Slots) -> Result<()> {
        let result = self.result(slots).map_err(|error| self.origin.blame(error))?;
        slots.set(self.result.0, result);
        Ok(())
    }

    fn result(&self, slots: &Slots) -> Result<Shards> {
        let count = self.result.1.shard_count();
        let source = || slots.get(self.operands[0].0);

        Ok(match &self.kind {
            NodeKind::Constant(data) => constant(data, count),
            NodeKind::View(View::Reshape(_)) => source().clone(),
            NodeKind::View(view @ View::Slice { shards, .. }) => {
                let Window { offset, bytes } = window(view, &self.operands[0].1, &self.result.1);
                source().select(&(*shards).into()).window(offset, bytes)
            }
            NodeKind::View(View::Concatenate) => Shards::concatenated(
                &self.operands.iter().map(|(key, _)| slots.get(*key)).collect::<Vec<_>>(),
            )?,
            NodeKind::Exchange(Exchange::Gather { rows, .. }) => self.gather(source(), rows)?,
            NodeKind::Exchange(Exchange::Replicate(_)) => replicas(&source().regrouped(1)?, count),
            kind => {
                let types: Vec<_> = self.operands.iter().map(|(_, ty)| ty).collect();
                let rows =
                    kind.picked_rows(&types, |at| slots.number(self.operands[at].0, types[at]))?;
                self.gather(source(), &rows.expect("every other reindexing node is a pick"))?
            }
        })
    }

    fn gather(&self, source: &Shards, rows: &Runs) -> Result<Shards> {
        let ty = &self.operands[0].1;
        Ok(match ty.tiles() {
            Some(_) => source.select(rows),
            None => source.regrouped(ty.whole().shape()[0])?.select(rows),
        })
    }
}

pub(super) fn constant(constant: &Constant, count: usize) -> Shards {
    match constant {
        Constant::Host(data) | Constant::Everywhere(data) => Shards::whole(data),
        Constant::Sharded(data, _) => Shards::dense(data.buffer().clone(), count),
        Constant::Replicated(data, _) => replicas(&Shards::whole(data), count),
    }
}

fn replicas(whole: &Shards, count: usize) -> Shards {
    whole.select(&Run::repeat(0, count).into())
}

/// What a slice or a reshape keeps of each shard of `source`.
pub(super) fn window(view: &View, source: &ValueType, result: &ValueType) -> Window {
    let (shard, bytes) = (source.shard(), result.shard().nbytes());
    let first = match view {
        View::Slice { window, .. } if bytes > 0 => {
            let starts = window.iter().zip(row_major_strides(shard.shape()));
            starts.map(|(range, stride)| range.start * stride).sum()
        }
        _ => 0,
    };
    Window { offset: first * shard.dtype().width(), bytes }
}
