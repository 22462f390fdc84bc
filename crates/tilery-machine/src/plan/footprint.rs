//! The memory that a program needs on each tile.
//!
//! Tiles that hold the same blocks form a class, and share one set of addresses. A program that
//! treats the whole chip alike is laid out once.

use std::collections::HashMap;
use std::ops::Range;

use tilery_ir::{Runs, Span, Spec, Tiles};
use tilery_tensor::{Error, Result, ensure, stop_point};

use super::addresses::{Request, assign, span};
use super::lifetimes::Moment;
use crate::memory::{Allocation, out_of_memory};

/// Shards that are taken together and freed together. Those on one tile lie side by side.
pub(crate) struct Region {
    pub allocation: Allocation,
    pub life: Range<Moment>,
}

pub(crate) struct Footprint {
    /// In order of birth.
    pub blocks: Vec<Region>,
    /// The bytes that the addresses span, for each tile up to the last that is used.
    bytes: Vec<u64>,
}

impl Footprint {
    pub fn new(spec: &Spec, blocks: Vec<Region>) -> Self {
        let mut lists = HashMap::<&Runs, Vec<&Region>>::new();
        for block in &blocks {
            lists.entry(block.allocation.tiles.runs()).or_default().push(block);
        }
        let classes = classes(lists.values().map(|blocks| &blocks[0].allocation.tiles));

        let mut requests = HashMap::<usize, Vec<Request>>::new();
        for blocks in lists.values() {
            stop_point(classes.len());
            let mut members = HashMap::new();
            for Span { tiles, shards } in blocks[0].allocation.tiles.spans() {
                members.extend(
                    classes[tiles.clone()].chunk_by(PartialEq::eq).map(|it| (it[0], *shards)),
                );
            }
            for (class, shards) in members {
                stop_point(blocks.len());
                let each = blocks.iter().map(|block| block.request(spec, shards));
                requests.entry(class).or_default().extend(each);
            }
        }
        let spans = requests.into_iter().map(|(class, mut requests)| {
            requests.sort_by_key(|request| (request.life.start, request.life.end, request.bytes));
            (class, span(&requests, &assign(&requests)))
        });
        let spans: HashMap<_, _> = spans.collect();
        let bytes = classes.chunk_by(PartialEq::eq).flat_map(|equal| {
            std::iter::repeat_n(spans.get(&equal[0]).copied().unwrap_or(0), equal.len())
        });
        Self { bytes: bytes.collect(), blocks }
    }

    pub fn add_to(&self, totals: &mut [u64]) {
        totals
            .iter_mut()
            .zip(&self.bytes)
            .for_each(|(total, &bytes)| *total = total.saturating_add(bytes));
    }

    /// The bytes that the addresses span on a tile.
    pub fn bytes_on(&self, tile: usize) -> u64 {
        self.bytes.get(tile).copied().unwrap_or(0)
    }

    /// The bytes alive on a tile at each moment. There is at least one.
    pub fn live_bytes(&self, spec: &Spec, tile: usize) -> Vec<u64> {
        let moments = self.blocks.iter().map(|block| block.life.end).max().unwrap_or(1);
        let mut changes = vec![0i128; moments + 1];
        for Region { allocation, life } in &self.blocks {
            let bytes = i128::from(allocation.bytes_on(spec, tile));
            changes[life.start] += bytes;
            changes[life.end] -= bytes;
        }
        let sums = changes[..moments].iter().scan(0, |sum, change| {
            *sum += change;
            Some(u64::try_from(*sum).unwrap_or(u64::MAX))
        });
        sums.collect()
    }

    /// The lowest tile that can't hold the program on top of the bytes `below` it.
    pub fn overflowing_tile(&self, spec: &Spec, below: &[u64]) -> Option<usize> {
        let need = |tile: usize| below[tile].saturating_add(self.bytes_on(tile));
        (0..below.len()).find(|&tile| need(tile) > spec.tile_bytes())
    }

    /// The error for an overflowing tile, which blames the first block that is too many.
    pub fn shortage(
        &self,
        spec: &Spec,
        tile: usize,
        below: u64,
        mut others: Vec<(String, u64)>,
    ) -> Error {
        let placed = self.layout(spec, tile);
        let alive_with = |last: usize| {
            let born = placed[last].block.life.start;
            placed[..last].iter().filter(move |earlier| earlier.block.life.end > born)
        };
        let room = spec.tile_bytes().saturating_sub(below);
        let culprit = first_too_many(&placed, room)
            .or_else(|| placed.iter().position(|it| it.address.saturating_add(it.bytes) > room));
        let Some(culprit) = culprit else {
            // The arguments alone are too large.
            let requested = others.pop().map_or(0, |(_, bytes)| bytes);
            return out_of_memory(spec, tile, requested, others);
        };
        others.extend(alive_with(culprit).map(|it| (it.block.allocation.name(), it.bytes)));
        let Placed { block, bytes, .. } = placed[culprit];
        block.allocation.origin.blame(out_of_memory(spec, tile, bytes, others))
    }

    /// Lays out each tile by itself, and compares every pair of its blocks.
    pub fn verify(&self, spec: &Spec) -> Result<()> {
        let end = |it: &Placed| it.address + it.bytes;
        let name = |it: &Placed| it.block.allocation.name();
        for tile in 0..spec.num_tiles() {
            let placed = self.layout(spec, tile);
            let reach = placed.iter().map(end).max().unwrap_or(0);
            let figure = self.bytes_on(tile);
            ensure!(reach == figure, Check, "tile {tile} takes {reach} bytes, not {figure}");
            for (position, later) in placed.iter().enumerate() {
                let is_alive = |it: &&Placed| it.block.life.end > later.block.life.start;
                for earlier in placed[..position].iter().filter(is_alive) {
                    let is_apart = end(earlier) <= later.address || end(later) <= earlier.address;
                    ensure!(is_apart, Check, "{} overlaps {}", name(later), name(earlier));
                }
            }
        }
        Ok(())
    }

    /// The blocks on one tile, in order of birth.
    pub fn layout(&self, spec: &Spec, tile: usize) -> Vec<Placed<'_>> {
        let requests = self
            .blocks
            .iter()
            .map(|it| (it, it.request(spec, it.allocation.tiles.shards_on(tile))));
        let mut here: Vec<_> = requests.filter(|(_, request)| request.bytes > 0).collect();
        here.sort_by_key(|(_, request)| (request.life.start, request.life.end, request.bytes));
        let (blocks, requests): (Vec<_>, Vec<_>) = here.into_iter().unzip();
        let placed = blocks.into_iter().zip(&requests).zip(assign(&requests));
        placed
            .map(|((block, request), address)| Placed { block, address, bytes: request.bytes })
            .collect()
    }
}

/// A block on one tile. Its address is relative to the top of the eager arrays.
#[derive(Clone, Copy)]
pub(crate) struct Placed<'a> {
    pub block: &'a Region,
    pub address: u64,
    pub bytes: u64,
}

impl Region {
    fn request(&self, spec: &Spec, shards: u64) -> Request {
        Request { bytes: self.allocation.shard_bytes(spec) * shards, life: self.life.clone() }
    }
}

/// The first block whose birth takes the live bytes beyond `room`.
fn first_too_many(placed: &[Placed], room: u64) -> Option<usize> {
    let mut deaths: Vec<_> = placed.iter().map(|it| (it.block.life.end, it.bytes)).collect();
    deaths.sort_unstable();
    let mut deaths = deaths.into_iter().peekable();
    let mut alive = 0;
    placed.iter().position(|Placed { block, bytes, .. }| {
        while let Some((_, freed)) = deaths.next_if(|&(end, _)| end <= block.life.start) {
            alive -= freed;
        }
        alive += bytes;
        alive > room
    })
}

/// Numbers the tiles so that two share a number only if each list has as many shards on both.
pub(crate) fn classes<'a>(lists: impl Iterator<Item = &'a Tiles> + Clone) -> Vec<usize> {
    let mut classes = vec![0; lists.clone().map(|tiles| tiles.runs().end()).max().unwrap_or(0)];
    let mut count = 0;
    for tiles in lists {
        stop_point(classes.len());
        let mut refined = HashMap::new();
        for Span { tiles, shards } in tiles.spans() {
            for equal in classes[tiles.clone()].chunk_by_mut(|a, b| a == b) {
                equal.fill(*refined.entry((equal[0], *shards)).or_insert_with(|| {
                    count += 1;
                    count
                }));
            }
        }
    }
    classes
}
