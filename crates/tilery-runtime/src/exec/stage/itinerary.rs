//! A general exchange, turned round: what each shard of the result must fetch.

use std::collections::HashMap;
use std::ops::Range;

use smallvec::SmallVec;
use tilery_ir::{Nest, NestAxis, Piece, Runs, Stride};
use tilery_machine::Operation;
use tilery_tensor::{Result, check_host_memory, stop_point};

pub(super) struct Itinerary {
    pub routes: Vec<Route>,
    /// They cover the shards to be made, in order.
    pub bands: Vec<Band>,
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
pub(super) struct Parcel {
    pub route: usize,
    pub from: Stride,
    /// The first element that it writes in its shard.
    pub to: isize,
}

/// Neighbouring shards that fetch alike, so that one copy serves them all.
pub(super) struct Band {
    pub shards: Range<usize>,
    /// The first shard's parcels in order, and how far each one's source moves for the next shard.
    pub parcels: SmallVec<[(Parcel, Stride); 1]>,
    /// Whether the parcels leave nothing for the fill.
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

impl Itinerary {
    pub fn new(operation: &Operation, pieces: &[Piece]) -> Result<Self> {
        let mut itinerary = Self { routes: Vec::new(), bands: Vec::new(), copies: None };
        let mut addressed = Vec::new();
        for (operand, nest) in nests(operation, pieces) {
            itinerary.add_route(operand, nest, &mut addressed)?;
        }
        addressed.sort_by_key(|&(shard, _)| shard);
        let (addresses, parcels): (Vec<_>, Vec<_>) = addressed.into_iter().unzip();

        let (result, mut next) = (operation.results[0], 0);
        let size = result.shard().size();
        let by_shard = (0..result.shard_count() as isize).map(|shard| {
            let first = next;
            next += addresses[first..].iter().take_while(|&&to| to == shard).count();
            &parcels[first..next]
        });
        if is_multicast(operation, pieces) {
            let mut seen = HashMap::new();
            let copies = by_shard.map(|parcels| {
                *seen.entry(parcels).or_insert_with(|| itinerary.add_shard(parcels, size))
            });
            itinerary.copies = Some(copies.collect());
        } else {
            by_shard.for_each(|parcels| _ = itinerary.add_shard(parcels, size));
        }
        Ok(itinerary)
    }

    pub fn shard_count(&self) -> usize {
        self.bands.last().map_or(0, |band| band.shards.end)
    }

    /// Also lists its parcels, each with the shard that it goes to.
    fn add_route(
        &mut self,
        operand: usize,
        Nest { from, to, axes }: Nest,
        parcels: &mut Vec<(isize, Parcel)>,
    ) -> Result<()> {
        let (across, within): (SmallVec<[NestAxis; 4]>, _) =
            axes.into_iter().partition(|axis| axis.to.shard != 0);
        let count: usize = across.iter().map(|axis| axis.len).product();
        // Memory is asked for as the list grows, and not for each of a million small pieces.
        let len = parcels.len() + count;
        if len > parcels.capacity() {
            check_host_memory(len * 3 * size_of::<Band>())?;
        }

        let first = parcels.len();
        parcels.push((to.shard, Parcel { route: self.routes.len(), from, to: to.element }));
        for axis in across.iter().rev() {
            let inner = parcels.len() - first;
            for earlier in first..first + inner * (axis.len - 1) {
                stop_point(1);
                let (shard, Parcel { route, from, to }) = parcels[earlier];
                let parcel = Parcel { route, from: from + axis.from, to: to + axis.to.element };
                parcels.push((shard + axis.to.shard, parcel));
            }
        }
        self.routes.push(Route { operand, axes: within });
        Ok(())
    }

    /// Appends a shard of `size` elements, and returns its number.
    fn add_shard(&mut self, parcels: &[Parcel], size: usize) -> usize {
        stop_point(1 + parcels.len());
        let shard = self.shard_count();
        if !self.bands.last_mut().is_some_and(|band| band.extend(parcels)) {
            // A piece never writes an element twice, so counting shows whether it fills a shard.
            let is_covered = parcels.chunk_by(|a, b| a.route == b.route).any(|piece| {
                let axes = self.routes[piece[0].route].axes.iter();
                piece.len() * axes.map(|axis| axis.len).product::<usize>() == size
            });
            let parcels = parcels.iter().map(|&parcel| (parcel, Stride::default())).collect();
            self.bands.push(Band { shards: shard..shard + 1, parcels, is_covered });
        }
        shard
    }
}

impl Band {
    /// Takes in the next shard, if its parcels continue the pattern.
    fn extend(&mut self, next: &[Parcel]) -> bool {
        let len = self.shards.len();
        let continues = |(&(first, step), next): (&(Parcel, Stride), &Parcel)| {
            (first.route, first.to) == (next.route, next.to)
                && (len == 1 || first.from + step * len == next.from)
        };
        if self.parcels.len() != next.len() || !self.parcels.iter().zip(next).all(continues) {
            return false;
        }
        if len == 1 {
            for ((first, step), next) in self.parcels.iter_mut().zip(next) {
                *step = next.from - first.from;
            }
        }
        self.shards.end += 1;
        true
    }
}
