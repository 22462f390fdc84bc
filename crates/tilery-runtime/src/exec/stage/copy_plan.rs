//! A general exchange, turned round: what each shard of the result must fetch.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::{Nest, NestAxis, Piece, Runs, Stride};
use tilery_kernels::{CopyAxis, Gather, copy_strided};
use tilery_machine::Operation;
use tilery_tensor::{Result, check_host_memory, stop_point};

pub(crate) struct CopyPlan {
    pub routes: Vec<Route>,
    /// They cover the shards to be made, in order.
    pub batches: Vec<TransferBatch>,
    /// For a multicast, which makes each distinct shard once: the one that each receiver gets.
    pub copies: Option<Runs>,
}

/// The loops of a piece that stay within one shard of the result.
pub(crate) struct Route {
    pub operand: usize,
    pub axes: SmallVec<[NestAxis; 4]>,
}

/// One run of a route.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Transfer {
    pub route: usize,
    pub from: Stride,
    /// The first element that it writes in its shard.
    pub to: isize,
}

/// Neighbouring shards that fetch alike, so that one copy serves them all.
pub(crate) struct TransferBatch {
    pub shards: Range<usize>,
    /// The first shard's transfers in order, and how far each one's source moves for the next
    /// shard.
    pub transfers: SmallVec<[(Transfer, Stride); 1]>,
    /// Whether one piece leaves nothing for the fill.
    is_covered: bool,
}

/// Stretches of the elements of a shard.
pub(crate) type Gaps = Arc<[Range<usize>]>;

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

/// The loops of each piece that copies anything, with the operand that it reads.
pub(crate) fn nests(
    operation: &Operation,
    pieces: &[Piece],
) -> impl Iterator<Item = (usize, Nest)> {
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

    /// For each batch, the elements of a shard of `size` that no transfer writes.
    ///
    /// A batch that writes less than half of them gets all, unless `exactly`.
    pub fn gaps(&self, size: usize, exactly: bool) -> Vec<Gaps> {
        let [none, all] = [None, Some(0..size)].map(Gaps::from_iter);
        let mut known = HashMap::<Vec<_>, Gaps>::new();
        let of_batch = |batch: &TransferBatch| {
            let transfers =
                batch.transfers.iter().map(|(transfer, _)| (transfer.route, transfer.to));
            match batch.is_covered {
                true => none.clone(),
                false if !exactly && self.copied(batch) < size / 2 => all.clone(),
                false => known
                    .entry(transfers.collect())
                    .or_insert_with_key(|it| self.unwritten(it, size))
                    .clone(),
            }
        };
        self.batches.iter().map(of_batch).collect()
    }

    /// The elements that a batch copies to each of its shards.
    fn copied(&self, batch: &TransferBatch) -> usize {
        batch.transfers.iter().map(|(transfer, _)| self.routes[transfer.route].size()).sum()
    }

    /// What some transfers, each a route and its first element, leave of a shard.
    fn unwritten(&self, transfers: &[(usize, isize)], size: usize) -> Gaps {
        stop_point(size);
        let mut is_written = vec![0; size];
        for &(route, to) in transfers {
            let axes = self.routes[route].axes.iter();
            let axes = axes.map(|axis| CopyAxis { len: axis.len, from: 0, to: axis.to.element });
            copy_strided(
                1,
                &axes.collect::<SmallVec<[_; 6]>>(),
                &[1],
                0,
                &mut is_written,
                to as usize,
            );
        }
        let mut end = 0;
        let stretches = is_written.chunk_by(u8::eq).map(|stretch| {
            end += stretch.len();
            (stretch[0], end - stretch.len()..end)
        });
        stretches.filter(|stretch| stretch.0 == 0).map(|stretch| stretch.1).collect()
    }

    /// Writes where each element of a batch's `member` comes from, in a source whose shards of
    /// `size` elements lie end to end. The fill's elements get [`Gather::FILLED`].
    pub fn trace_origins(
        &self,
        batch: &TransferBatch,
        member: usize,
        size: usize,
        origins: &mut [u32],
    ) {
        fn trace(axes: &[NestAxis], from: Stride, to: isize, size: usize, origins: &mut [u32]) {
            match axes {
                [] => origins[to as usize] = from.flattened(size) as u32,
                [axis, inner @ ..] => (0..axis.len).for_each(|trip| {
                    trace(
                        inner,
                        from + axis.from * trip,
                        to + axis.to.element * trip as isize,
                        size,
                        origins,
                    );
                }),
            }
        }
        origins.fill(Gather::FILLED);
        for &(Transfer { route, from, to }, step) in &batch.transfers {
            trace(&self.routes[route].axes, from + step * member, to, size, origins);
        }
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
            let mut pieces = transfers.chunk_by(|a, b| a.route == b.route);
            let is_covered = pieces.any(|it| it.len() * self.routes[it[0].route].size() == size);
            let transfers =
                transfers.iter().map(|&transfer| (transfer, Stride::default())).collect();
            self.batches.push(TransferBatch { shards: shard..shard + 1, transfers, is_covered });
        }
        shard
    }
}

impl Route {
    /// The elements that it copies.
    fn size(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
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
