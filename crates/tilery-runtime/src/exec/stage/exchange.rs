//! The copies of a general exchange.

use std::iter::once;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use smallvec::SmallVec;
use tilery_ir::{NestAxis, Piece, Run, Stride};
use tilery_kernels::{CopyAxis, Gather, copy_strided, fill};
use tilery_tensor::{Number, Result, Tensor};

use super::copy_plan::{CopyPlan, Gaps, Transfer};
use super::moves::Moves;
use super::wiring::{Arrangement, Chunk, Wire, Wiring};
use crate::exec::action::{Item, Key};

/// Reading less than this in one place wastes most of the trip to memory.
const WORTHWHILE_READ: usize = 384;

/// With a gap in fewer bytes than this, it is quicker to fill the whole shard first.
const WORTHWHILE_GAP: usize = 512;

pub(super) struct ExchangeKernel {
    pub copy_plan: CopyPlan,
    fill: Tensor,
    /// For each route.
    sources: Vec<Wire>,
    /// Whether the result holds the operand already, and lacks only its padding.
    is_in_place: bool,
    /// For each batch, what takes the fill.
    gaps: Vec<Gaps>,
    /// The elements in a shard of the result, and of the first operand.
    sizes: [usize; 2],
    /// Set if it is worth listing. The list is made on the second run, so an eager call has none.
    moves: Option<OnceLock<Option<Moves>>>,
    shards_made: AtomicUsize,
}

impl ExchangeKernel {
    pub fn new(item: &Item, pieces: &[Piece], fill: Number, wiring: &mut Wiring) -> Result<Self> {
        let copy_plan = CopyPlan::new(&item.operation, pieces)?;
        let sources = copy_plan.routes.iter().map(|route| {
            let ty = item.operation.operands[route.operand];
            let wire = wiring.read(item.operands[route.operand], ty);
            if route.axes.iter().any(|axis| axis.from.shard != 0) {
                wiring.require(wire, Arrangement::EvenlySpaced);
            }
            wire
        });
        let fill = fill.to_tensor(item.operation.results[0].dtype())?;
        let (sources, size) = (sources.collect(), item.operation.results[0].shard().size());
        let only = match item.operation.operands[..] {
            [only] if only.whole().size() < Gather::FILLED as usize => Some(only.shard().size()),
            _ => None,
        };
        let gaps = copy_plan.gaps(size, false).into_iter().map(|gaps| match gaps.len() {
            count if count * WORTHWHILE_GAP <= size * fill.dtype().width() || count < 2 => gaps,
            _ => once(0..size).collect(),
        });
        Ok(Self {
            sources,
            is_in_place: false,
            gaps: gaps.collect(),
            sizes: [size, only.unwrap_or(0)],
            moves: only.filter(|_| Moves::suit(&copy_plan, size)).map(|_| OnceLock::new()),
            shards_made: AtomicUsize::new(0),
            copy_plan,
            fill,
        })
    }

    /// For an exchange that only sets padding: takes over the operand's local, if nothing else will
    /// read that.
    pub fn pad_in_place(
        &mut self,
        wiring: &Wiring,
        is_spent: impl Fn(Key) -> bool,
    ) -> Option<usize> {
        let local = wiring.spent_local(*self.sources.first()?, is_spent)?;
        (self.is_in_place, self.moves) = (true, None);
        self.gaps = self.copy_plan.gaps(self.sizes[0], true);
        Some(local)
    }

    /// The shards to make together. It is several if they are dealt scraps of the same cache lines.
    pub fn preferred_chunk(&self) -> usize {
        let steps = self.copy_plan.batches.iter().flat_map(|batch| &batch.transfers).map(|it| it.1);
        let scraps = steps.filter(|step| step.shard == 0 && step.element != 0);
        let narrowest = scraps.map(|step| step.element.unsigned_abs()).min();
        narrowest.map_or(1, |elements| WORTHWHILE_READ.div_ceil(elements * self.width()))
    }

    pub fn run(&self, chunk: &Chunk, result: &mut [u8]) {
        let (wanted, batches) = (&chunk.shards, &self.copy_plan.batches);
        if let Some(moves) = self.listed(wanted.len())
            && let Some((source, first)) = chunk.dense(self.sources[0])
        {
            return moves.run(
                wanted,
                (source, first * self.sizes[1]),
                self.fill.as_bytes(),
                result,
            );
        }
        let bytes = self.sizes[0] * self.width();
        let first = batches.partition_point(|batch| batch.shards.end <= wanted.start);
        let batches = batches[first..].iter().take_while(|batch| batch.shards.start < wanted.end);
        for (batch, gaps) in batches.zip(&self.gaps[first..]) {
            let shards = batch.shards.start.max(wanted.start)..batch.shards.end.min(wanted.end);
            let target = &mut result[(shards.start - wanted.start) * bytes..];
            let target = &mut target[..shards.len() * bytes];
            self.fill_in(gaps, target);
            let members = shards.start - batch.shards.start..shards.end - batch.shards.start;
            for &(transfer, step) in batch.transfers.iter().filter(|_| !self.is_in_place) {
                self.fetch(chunk, transfer, step, members.clone(), target);
            }
        }
    }

    /// The list of moves, once it has made as many shards as there are. It is about to make `more`.
    fn listed(&self, more: usize) -> Option<&Moves> {
        let (moves, [size, source_size]) = (self.moves.as_ref()?, self.sizes);
        let is_rerun = || self.shards_made.fetch_add(more, Relaxed) >= self.copy_plan.shard_count();
        let list = || moves.get_or_init(|| Moves::new(&self.copy_plan, size, source_size));
        moves.get().or_else(|| is_rerun().then(list))?.as_ref()
    }

    fn fill_in(&self, gaps: &[Range<usize>], shards: &mut [u8]) {
        let (element, width) = (self.fill.as_bytes(), self.width());
        match gaps {
            [] => {}
            [all] if all.len() == self.sizes[0] => fill(shards, element),
            _ => shards.chunks_exact_mut(self.sizes[0] * width).for_each(|shard| {
                gaps.iter()
                    .for_each(|gap| fill(&mut shard[gap.start * width..gap.end * width], element));
            }),
        }
    }

    /// Copies one transfer to each of some `members` of a batch, whose shards are `target`.
    fn fetch(
        &self,
        chunk: &Chunk,
        transfer: Transfer,
        step: Stride,
        members: Range<usize>,
        target: &mut [u8],
    ) {
        let (source, width) = (self.sources[transfer.route], self.width());
        let (size, in_elements) = (self.sizes[0], |bytes: isize| bytes >> width.trailing_zeros());
        let spacing = in_elements(chunk.spacing(source).unwrap_or(0));
        let within = self.copy_plan.routes[transfer.route].axes.iter();
        let within = within.map(|&NestAxis { len, from, to }| CopyAxis {
            len,
            from: from.shard * spacing + from.element,
            to: to.element,
        });

        let mut axes = SmallVec::<[_; 6]>::new();
        axes.push(CopyAxis { len: 1, from: 0, to: 0 });
        within.for_each(|axis| axes.push(axis));
        let mut done = 0;
        while done < members.len() {
            let from = transfer.from + step * (members.start + done);
            let len = members.len() - done;
            let (buffer, starts) =
                chunk.locate(source, Run { first: from.shard as usize, step: step.shard, len });
            let across = CopyAxis {
                len: starts.len,
                from: in_elements(starts.step) + step.element,
                to: size as isize,
            };
            axes[0] = across;
            let first = (in_elements(starts.first as isize) + from.element) as usize;
            copy_strided(width, &axes, buffer, first, target, done * size + transfer.to as usize);
            done += starts.len;
        }
    }

    fn width(&self) -> usize {
        self.fill.dtype().width()
    }
}
