//! A general exchange, turned round: what each shard of the result must fetch.

use std::collections::HashMap;
use std::ops::Range;

use smallvec::SmallVec;
use tilery_ir::{Nest, NestAxis, Piece, Runs, Stride};
use tilery_machine::Operation;
use tilery_tensor::{Result, check_host_memory, stop_point};

pub(super) struct CopyPlan {
    pub routes: Vec<Route>,
    /// They cover the shards to be made, in order.
    pub batches: Vec<TransferBatch>,
    /// For a multicast, which makes each distinct shard once: the one that each receiver gets.
    pub copies: Option<Runs>,
}

/// The loops of a piece that stay within one shard of the result.
pub(super) struct Route {
    pub operand: usize,
    pub axes: SmallVec<[NestAxis; 4]>,
}

/// One run of a route.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Transfer {
    pub route: usize,
    pub from: Stride,
    /// The first element that it writes in its shard.
    pub to: isize,
}

/// Neighbouring shards that fetch alike, so that one copy serves them all.
pub(super) struct TransferBatch {
    pub shards: Range<usize>,
    /// The first shard's transfers in order, and how far each one's source moves for the next
    /// shard.
    pub transfers: SmallVec<[(Transfer, Stride); 1]>,
    /// Whether the transfers leave nothing for the fill.
    pub is_covered: bool,
}

/// Whether an exchange delivers most of its elements to more than one shard.
pub(crate) fn is_multicast(operation: &Operation, pieces: &[Piece]) -> bool {
    let (mut delivered, mut distinct) = (0.0, 0.0);
    for (_, Nest { axes, .. }) in nests(operation, pieces) {
        let repeats = |axis: &&NestAxis| axis.to.shard != 0 && axis.from == Stride::default();
        let trips = |axis: &NestAxis| axis.len as f64;
        delivered += axes.iter().map(trips).product::<f64>();
        distinct += axes.iter().filter(|axis| !repeats(axis)).map(trips).product::<f64>();
    }
    delivered > 1.5 * distinct
}

fn nests(operation: &Operation, pieces: &[Piece]) -> impl Iterator<Item = (usize, Nest)> {
    pieces.iter().filter_map(|piece| {
        Some((piece.operand, piece.nest(operation.operands[piece.operand], operation.results[0])?))
    })
}

impl CopyPlan {
    pub fn new(operation: &Operation, pieces: &[Piece]) -> Result<Self> {
        let mut copy_plan = Self { routes: Vec::new(), batches: Vec::new(), copies: None };
        let mut addressed = Vec::new();
        for (operand, nest) in nests(operation, pieces) {
            copy_plan.add_route(operand, nest, &mut addressed)?;
        }
        addressed.sort_by_key(|&(shard, _)| shard);
        let (addresses, transfers): (Vec<_>, Vec<_>) = addressed.into_iter().unzip();

        let (result, mut next) = (operation.results[0], 0);
        let size = result.shard().size();
        let by_shard = (0..result.shard_count() as isize).map(|shard| {
            let first = next;
            next += addresses[first..].iter().take_while(|&&to| to == shard).count();
            &transfers[first..next]
        });
        if is_multicast(operation, pieces) {
            let mut seen = HashMap::new();
            let copies = by_shard.map(|transfers| {
                *seen.entry(transfers).or_insert_with(|| copy_plan.add_shard(transfers, size))
            });
            copy_plan.copies = Some(copies.collect());
        } else {
            by_shard.for_each(|transfers| _ = copy_plan.add_shard(transfers, size));
        }
        Ok(copy_plan)
    }

    pub fn shard_count(&self) -> usize {
        self.batches.last().map_or(0, |batch| batch.shards.end)
    }

    /// Also lists its transfers, each with the shard that it goes to.
    fn add_route(
        &mut self,
        operand: usize,
        Nest { from, to, axes }: Nest,
        transfers: &mut Vec<(isize, Transfer)>,
    ) -> Result<()> {
        let (across, within): (SmallVec<[NestAxis; 4]>, _) =
            axes.into_iter().partition(|axis| axis.to.shard != 0);
        let count: usize = across.iter().map(|axis| axis.len).product();
        // Memory is asked for as the list grows, and not for each of a million small pieces.
        let len = transfers.len() + count;
        if len > transfers.capacity() {
            check_host_memory(len * 3 * size_of::<TransferBatch>())?;
        }

        let first = transfers.len();
        transfers.push((to.shard, Transfer { route: self.routes.len(), from, to: to.element }));
        for axis in across.iter().rev() {
            let inner = transfers.len() - first;
            for earlier in first..first + inner * (axis.len - 1) {
                stop_point(1);
                let (shard, Transfer { route, from, to }) = transfers[earlier];
                let transfer = Transfer { route, from: from + axis.from, to: to + axis.to.element };
                transfers.push((shard + axis.to.shard, transfer));
            }
        }
        self.routes.push(Route { operand, axes: within });
        Ok(())
    }

    /// Appends a shard of `size` elements, and returns its number.
    fn add_shard(&mut self, transfers: &[Transfer], size: usize) -> usize {
        stop_point(1 + transfers.len());
        let shard = self.shard_count();
        if !self.batches.last_mut().is_some_and(|batch| batch.extend(transfers)) {
            // A piece never writes an element twice, so counting shows whether it fills a shard.
            let is_covered = transfers.chunk_by(|a, b| a.route == b.route).any(|piece| {
                let axes = self.routes[piece[0].route].axes.iter();
                piece.len() * axes.map(|axis| axis.len).product::<usize>() == size
            });
            let transfers =
                transfers.iter().map(|&transfer| (transfer, Stride::default())).collect();
            self.batches.push(TransferBatch { shards: shard..shard + 1, transfers, is_covered });
        }
        shard
    }
}

impl TransferBatch {
    /// Takes in the next shard, if its transfers continue the pattern.
    fn extend(&mut self, next: &[Transfer]) -> bool {
        let len = self.shards.len();
        let continues = |(&(first, step), next): (&(Transfer, Stride), &Transfer)| {
            (first.route, first.to) == (next.route, next.to)
                && (len == 1 || first.from + step * len == next.from)
        };
        if self.transfers.len() != next.len() || !self.transfers.iter().zip(next).all(continues) {
            return false;
        }
        if len == 1 {
            for ((first, step), next) in self.transfers.iter_mut().zip(next) {
                *step = next.from - first.from;
            }
        }
        self.shards.end += 1;
        true
    }
}
