//! Memory over a recording, in bounded space.
//!
//! Every array is logged until the budget is used up. After that an array is forgotten when it is
//! freed, unless it was alive at the highest peak so far.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use tilery_ir::{Spec, Tiles};

use super::history::{ArrayName, Block, Memory};
use crate::memory::{Accounts, Allocation, AllocationId, Change};
use crate::plan::{Footprint, classes};

const MOST_ARRAYS: usize = 4000;
/// In the entries of tile lists that the logged arrays keep alive.
const MOST_WEIGHT: usize = 1 << 20;
const MOST_POINTS: usize = 2048;
/// In all layouts together.
const MOST_BLOCKS: usize = 40_000;

#[derive(Clone)]
pub(crate) struct MemoryLog {
    now: u64,
    /// When the budget ran out.
    cut_off: Option<u64>,
    logged: usize,
    weight: usize,
    eager: BTreeMap<AllocationId, EagerArray>,
    /// Freed arrays that are in `eager` only because of the peak.
    kept_for_peak: Vec<AllocationId>,
    /// Shards that the last program took over, and that its caller has yet to release.
    donated: Vec<(AllocationId, Tiles)>,
    /// Each with the moment at which it starts.
    programs: Vec<(u64, Arc<Footprint>)>,
    peak: Peak,
    curve: Curve,
}

#[derive(Clone)]
struct EagerArray {
    allocation: Allocation,
    born: u64,
    frees: Vec<(u64, Tiles)>,
    shards_left: usize,
}

#[derive(Clone, Default)]
struct Peak {
    bytes: u64,
    tile: usize,
    moment: u64,
    /// The program that reached it, if that isn't among the logged ones.
    program: Option<(u64, Arc<Footprint>)>,
}

/// The highest value in each stretch of `2^doublings` moments.
#[derive(Clone, Default)]
struct Curve {
    points: Vec<u64>,
    doublings: u32,
}

impl Curve {
    fn add(&mut self, moment: u64, bytes: u64) {
        if moment >> self.doublings == MOST_POINTS as u64 {
            self.points = self.points.chunks(2).map(|pair| pair[0].max(pair[1])).collect();
            self.doublings += 1;
        }
        match self.points.get_mut((moment >> self.doublings) as usize) {
            Some(point) => *point = bytes.max(*point),
            None => self.points.push(bytes),
        }
    }
}

/// The bytes on the fullest tile, and the lowest such tile.
fn fullest(used: &[u64]) -> (u64, usize) {
    let most = used.iter().copied().max().unwrap_or(0);
    (most, used.iter().position(|&bytes| bytes == most).unwrap_or(0))
}

impl MemoryLog {
    pub fn new(accounts: &Accounts) -> Self {
        let (eager, kept_for_peak, donated, programs, peak, curve) = Default::default();
        let (now, cut_off, logged, weight) = Default::default();
        let mut log = Self {
            now,
            cut_off,
            logged,
            weight,
            eager,
            kept_for_peak,
            donated,
            programs,
            peak,
            curve,
        };
        accounts.ref_counts.live().for_each(|(id, it)| log.note(&Change::Taken(id, it)));
        log.reach(accounts.used());
        log
    }

    /// A change that takes effect at the next moment.
    pub fn note(&mut self, change: &Change) {
        match change {
            Change::Taken(id, allocation) => {
                self.spend([&allocation.tiles]);
                let (allocation, shards_left) = (allocation.clone(), allocation.tiles.len());
                let array =
                    EagerArray { allocation, born: self.now, frees: Vec::new(), shards_left };
                self.eager.insert(*id, array);
            }
            Change::Freed(id, Allocation { tiles, .. }) => {
                let is_it = |it: &(_, Tiles)| it.0 == *id && it.1.spans() == tiles.spans();
                match self.donated.iter().position(is_it) {
                    Some(position) => drop(self.donated.swap_remove(position)),
                    None => self.free(*id, tiles.clone()),
                }
            }
        }
    }

    /// Frees shards early, because the next program counts them as its own.
    pub fn donate(&mut self, shards: &[(AllocationId, Tiles)]) {
        self.donated = shards.to_vec();
        shards.iter().for_each(|(id, tiles)| self.free(*id, tiles.clone()));
    }

    /// Ends a moment at which arrays were allocated.
    pub fn reach(&mut self, used: &[u64]) {
        let (bytes, tile) = fullest(used);
        self.try_peak(Peak { bytes, tile, moment: self.now, program: None });
        self.tick(bytes);
    }

    /// Ends a moment at which arrays were freed, or a program handed over its outputs.
    pub fn rest(&mut self, used: &[u64]) {
        self.tick(used.iter().copied().max().unwrap_or(0));
    }

    /// Goes through the moments of a program, which takes each tile up to `peak`.
    pub fn enter(&mut self, spec: &Spec, footprint: &Arc<Footprint>, peak: &[u64]) {
        let ((bytes, tile), start) = (fullest(peak), self.now);
        let below = bytes - footprint.bytes_on(tile);
        let live = footprint.live_bytes(spec, tile);
        let moment = start + fullest(&live).1 as u64;

        let mut program = Some((start, footprint.clone()));
        if !footprint.blocks.is_empty()
            && self.spend(footprint.blocks.iter().map(|block| &block.allocation.tiles))
        {
            self.programs.extend(program.take());
        }
        self.try_peak(Peak { bytes, tile, moment, program });
        live.into_iter().for_each(|live| self.tick(below.saturating_add(live)));
    }

    fn tick(&mut self, bytes: u64) {
        self.curve.add(self.now, bytes);
        self.now += 1;
    }

    /// Whether there is room for arrays on these lists of tiles.
    fn spend<'a>(&mut self, lists: impl IntoIterator<Item = &'a Tiles>) -> bool {
        if self.cut_off.is_some() {
            return false;
        }
        for tiles in lists {
            self.logged += 1;
            self.weight += tiles.spans().len() + tiles.runs().runs().len();
        }
        if self.logged > MOST_ARRAYS || self.weight > MOST_WEIGHT {
            self.cut_off = Some(self.now);
        }
        self.cut_off.is_none()
    }

    fn free(&mut self, id: AllocationId, tiles: Tiles) {
        let Some(array) = self.eager.get_mut(&id) else { return };
        array.shards_left = array.shards_left.saturating_sub(tiles.len());
        array.frees.push((self.now, tiles));
        if array.shards_left == 0 && self.cut_off.is_some_and(|moment| array.born >= moment) {
            match array.born <= self.peak.moment {
                true => self.kept_for_peak.push(id),
                false => drop(self.eager.remove(&id)),
            }
        }
    }

    fn try_peak(&mut self, peak: Peak) {
        if (peak.bytes, Reverse(peak.tile)) > (self.peak.bytes, Reverse(self.peak.tile)) {
            self.peak = peak;
            self.kept_for_peak.drain(..).for_each(|id| drop(self.eager.remove(&id)));
        }
    }

    pub fn finish(mut self, spec: &Spec) -> Memory {
        self.take_in_the_peak(spec);
        let eager = self.eager.values().flat_map(|array| {
            array.frees.iter().map(|(_, tiles)| tiles).chain([&array.allocation.tiles])
        });
        let planned = self.programs.iter().flat_map(|(_, it)| &it.blocks);
        let lists: HashSet<_> =
            eager.chain(planned.map(|it| &it.allocation.tiles)).map(Tiles::runs).collect();
        let lists: Vec<Tiles> = lists.into_iter().map(|runs| runs.clone().into()).collect();
        let mut classes = classes(lists.iter());
        classes.resize(spec.num_tiles(), 0);

        let (mut names, mut layouts, mut numbers) = (HashMap::new(), Vec::new(), HashMap::new());
        let mut blocks = 0;
        for tile in [self.peak.tile].into_iter().chain(0..classes.len()) {
            if blocks < MOST_BLOCKS && !numbers.contains_key(&classes[tile]) {
                let layout = self.layout(spec, tile, &mut names);
                blocks += layout.len() + 1;
                layouts.push(layout);
                numbers.insert(classes[tile], layouts.len() as u64);
            }
        }
        let mut arrays: Vec<_> = names.into_iter().collect();
        arrays.sort_by_key(|&(_, position)| position);
        Memory {
            moments: self.now,
            complete_until: self.cut_off.unwrap_or(self.now),
            stride: 1 << self.curve.doublings,
            live_bytes: self.curve.points,
            peak: (self.peak.tile, self.peak.moment),
            arrays: arrays.into_iter().map(|(name, _)| name).collect(),
            layouts,
            tile_layouts: classes.iter().map(|it| numbers.get(it).copied().unwrap_or(0)).collect(),
        }
    }

    /// Logs the program that reached the peak. If that is what used up the budget, the log is
    /// complete for as much of it as one tile's blocks have room for.
    fn take_in_the_peak(&mut self, spec: &Spec) {
        let Some((start, footprint)) = self.peak.program.take() else { return };
        if self.cut_off == Some(start) {
            let blocks = footprint.blocks.iter();
            let mut here =
                blocks.clone().filter(|it| it.allocation.bytes_on(spec, self.peak.tile) > 0);
            let first_left_out = here.nth(MOST_BLOCKS / 4 * 3).map(|it| it.life.start);
            let end = first_left_out.or(blocks.map(|it| it.life.end).max()).unwrap_or(0);
            self.cut_off = Some(start + end as u64);
        }
        self.programs.push((start, footprint));
    }

    fn layout(
        &self,
        spec: &Spec,
        tile: usize,
        names: &mut HashMap<ArrayName, usize>,
    ) -> Vec<Block> {
        let mut found = Vec::new();
        for EagerArray { allocation, born, frees, .. } in self.eager.values() {
            let mut left = allocation.tiles.shards_on(tile);
            for (end, tiles) in
                frees.iter().map(|(at, it)| (*at, it)).chain([(self.now, &allocation.tiles)])
            {
                let shards = tiles.shards_on(tile).min(left);
                left -= shards;
                found.push((allocation, *born..end, shards * allocation.shard_bytes(spec), None));
            }
        }
        for (start, footprint) in &self.programs {
            found.extend(footprint.layout(spec, tile).into_iter().map(|it| {
                let life = start + it.block.life.start as u64..start + it.block.life.end as u64;
                (&it.block.allocation, life, it.bytes, Some(it.address))
            }));
        }
        let is_complete = |born: u64| self.cut_off.is_none_or(|moment| born < moment);
        found.retain(|(_, life, bytes, _)| {
            *bytes > 0
                && !life.is_empty()
                && (is_complete(life.start) || life.contains(&self.peak.moment))
        });
        let blocks =
            found.into_iter().take(MOST_BLOCKS).map(|(allocation, life, bytes, offset)| {
                let Allocation { origin, role, shard, .. } = allocation;
                let label = format!("{role}{}", origin.label());
                let name =
                    ArrayName { ty: shard.to_string(), label, source: origin.line.to_string() };
                let next = names.len();
                Block { array: *names.entry(name).or_insert(next), life, bytes, offset }
            });
        blocks.collect()
    }
}
