//! The chain of work that decides when a run ends.
//!
//! Each tile and link remembers its last piece of work, and each piece remembers the one that it
//! waited for: the one before it on its tile or, at a sync, that of whoever came last. The pieces
//! form a tree, and the path leads from the tile that finishes last to the root.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tilery_ir::{Origin, Spec};
use tilery_tensor::stop_point;

use super::history::Wait;
use super::{OpCost, Profile};
use crate::time::{Charge, ChargeKind, Clocks, Group, HostLink, Superstep, total};

/// The trips of a loop that are followed one by one. The rest divide their cycles as the last does.
const TRIPS_FOLLOWED: u64 = 3;
/// The tree is pruned when it has doubled, and grown by this much.
const SPARE_PIECES: usize = 1 << 14;
const ROOT: usize = 0;

/// A call that a run had to wait for. See [`Profile::critical_path`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CriticalOp {
    /// The call, with all its cycles.
    pub op: OpCost,
    /// Its cycles on the critical path.
    pub cycles: u64,
    /// The tiles that it ran on there, on average over those cycles.
    pub tiles: usize,
    /// Its place in [`Profile::ops`].
    #[doc(hidden)]
    pub position: usize,
}

impl Profile {
    /// The calls on the *critical path*, the chain of work that the end of the run waited for. Those
    /// with the most cycles come first. Making any other call faster gains nothing.
    ///
    /// Their cycles add up to [`cycles`](Self::cycles). A profile that was saved before Tilery
    /// recorded the path has none.
    pub fn critical_path(&self) -> Vec<CriticalOp> {
        let each = self.history().critical_path.iter().map(|&Wait { op, cycles, tiles }| {
            CriticalOp { op: self.ops()[op].clone(), cycles, tiles, position: op }
        });
        let mut path: Vec<_> = each.collect();
        path.sort_by_key(|it| Reverse(it.cycles));
        path
    }
}

/// A call's work, from the end of the piece that it waited for until its own `end`.
#[derive(Clone, Copy, Default)]
struct Piece {
    waited_for: usize,
    end: u64,
    op: usize,
    tiles: f64,
}

/// One call's part in some cycles.
#[derive(Clone, Copy)]
struct Share {
    op: usize,
    weight: u64,
    tiles: f64,
}

/// The position of each call in the profile's ops.
pub(super) type Rows = HashMap<Arc<Origin>, usize>;

pub(super) struct PathLog {
    tree: Tree,
    /// The last piece of each tile, then of each channel, then of the link to the host.
    heads: Vec<usize>,
    pruned_len: usize,
}

impl PathLog {
    pub fn new(spec: &Spec) -> Self {
        let heads = vec![ROOT; Clocks::new(spec, HostLink::Timed).all_mut().count()];
        Self { tree: Tree::new(), heads, pruned_len: 0 }
    }

    pub fn add(&mut self, spec: &Spec, rows: &Rows, charges: &[Charge]) {
        for charge in charges {
            self.follow(spec, rows, charge);
            if self.tree.0.len() > 2 * self.pruned_len + SPARE_PIECES {
                self.tree = self.tree.pruned(&mut self.heads);
                self.pruned_len = self.tree.0.len();
            }
        }
    }

    pub fn path(&self, spec: &Spec) -> Vec<Wait> {
        let last = self.tree.latest(&self.heads[..spec.num_tiles()]);
        let shares = self.tree.shares(last, |_| true).into_iter();
        let wait = |it: Share| Wait { op: it.op, cycles: it.weight, tiles: it.tiles.round() as _ };
        shares.map(wait).collect()
    }

    fn follow(&mut self, spec: &Spec, rows: &Rows, Charge(work): &Charge) {
        stop_point(spec.num_tiles());
        match work {
            ChargeKind::Compute { origin, .. } | ChargeKind::Copy { origin, .. } => {
                let mut share = Share { op: rows[origin], weight: 1, tiles: 0.0 };
                work.local_cycles(spec, |tiles, _| share.tiles += tiles.len() as f64);
                work.local_cycles(spec, |tiles, cycles| {
                    for alike in self.heads[tiles.clone()].chunk_by_mut(PartialEq::eq) {
                        alike.fill(self.tree.extend(alike[0], cycles, &[share]));
                    }
                });
            }
            ChargeKind::Superstep(superstep) => self.superstep(spec, rows, superstep),
            ChargeKind::Repeat { body, trips } => self.repeat(spec, rows, body, *trips),
        }
    }

    /// Exchanges that go together divide their cycles by their bytes.
    fn superstep(&mut self, spec: &Spec, rows: &Rows, superstep: &Superstep) {
        let Superstep { host, groups, calls, exchanges } = superstep;
        if let Some(group) = host {
            let uploads = exchanges.iter().filter(|it| it.host_bytes > 0);
            let uploads = uploads.map(|it| (rows[&it.origin], it.host_bytes));
            self.sync(spec, group, true, uploads);
        }
        let members = exchanges.iter().filter_map(|it| {
            let (receivers, _) = it.tiles.ports.received.first()?;
            Some((receivers.start, (rows[&it.origin], total(&it.tiles.ports.received))))
        });
        let members: Vec<_> = members.collect();
        let barrier = exchanges.is_empty().then(|| (rows[&calls[0].origin], 1));
        for group in groups {
            let own = members.iter().filter(|(tile, _)| group.tiles.shards_on(*tile) > 0);
            self.sync(spec, group, false, own.map(|&(_, call)| call).chain(barrier));
        }
    }

    fn sync(
        &mut self,
        spec: &Spec,
        Group { tiles, cycles, channels }: &Group,
        uses_host: bool,
        calls: impl Iterator<Item = (usize, u64)>,
    ) {
        let tiles = tiles.spans().iter().map(|span| span.tiles.clone());
        let width = tiles.clone().map(|it| it.len()).sum::<usize>() as f64;
        let shares: Vec<_> = calls.map(|(op, weight)| Share { op, weight, tiles: width }).collect();

        let first_channel = spec.num_tiles();
        let channels = channels.iter().map(|it| first_channel + it.start..first_channel + it.end);
        let host = uses_host.then(|| self.heads.len() - 1..self.heads.len());
        let members = tiles.chain(channels).chain(host);
        let latest = members.clone().map(|it| self.tree.latest(&self.heads[it]));
        let latest = latest.max_by_key(|&piece| self.tree.0[piece].end).unwrap_or(ROOT);
        let head = self.tree.extend(latest, *cycles, &shares);
        members.for_each(|it| self.heads[it].fill(head));
    }

    fn repeat(&mut self, spec: &Spec, rows: &Rows, body: &Arc<[Charge]>, trips: u64) {
        let mut last_trip = 0;
        for _ in 0..trips.min(TRIPS_FOLLOWED) {
            last_trip = self.tree.0.len();
            body.iter().for_each(|charge| self.follow(spec, rows, charge));
        }
        if trips <= TRIPS_FOLLOWED {
            return;
        }
        let mut clocks = Clocks::new(spec, HostLink::Timed);
        clocks.all_mut().zip(&self.heads).for_each(|(clock, &head)| *clock = self.tree.0[head].end);
        clocks.apply(spec, &[Charge::repeat(body, trips - TRIPS_FOLLOWED)]);
        let mut extended = HashMap::new();
        for (head, &mut end) in self.heads.iter_mut().zip(clocks.all_mut()) {
            *head = *extended.entry((*head, end)).or_insert_with(|| {
                let trip = self.tree.shares(*head, |piece| piece >= last_trip);
                self.tree.extend(*head, end.saturating_sub(self.tree.0[*head].end), &trip)
            });
        }
    }
}

/// A piece comes after the one that it waited for.
struct Tree(Vec<Piece>);

impl Tree {
    fn new() -> Self {
        Self(vec![Piece::default()])
    }

    fn latest(&self, heads: &[usize]) -> usize {
        let distinct = heads.chunk_by(PartialEq::eq).map(|alike| alike[0]);
        distinct.max_by_key(|&piece| self.0[piece].end).unwrap_or(ROOT)
    }

    /// Adds `cycles` after `head`, divided by weight with none lost to rounding. Gives the new head.
    fn extend(&mut self, mut head: usize, mut cycles: u64, shares: &[Share]) -> usize {
        let mut weight_left: u128 = shares.iter().map(|it| u128::from(it.weight)).sum();
        for &Share { op, weight, tiles } in shares.iter().filter(|it| it.weight > 0) {
            let own = (u128::from(cycles) * u128::from(weight) / weight_left) as u64;
            (cycles, weight_left) = (cycles - own, weight_left - u128::from(weight));
            let end = self.0[head].end.saturating_add(own);
            self.0.push(Piece { waited_for: head, end, op, tiles });
            head = self.0.len() - 1;
        }
        head
    }

    /// The pieces from `head` back to the root, which is left out.
    fn chain(&self, head: usize) -> impl Iterator<Item = usize> {
        let back = std::iter::successors(Some(head), |&piece| Some(self.0[piece].waited_for));
        back.take_while(|&piece| piece != ROOT)
    }

    /// The cycles of each call from `head` back, for as long as the pieces are `wanted`.
    fn shares(&self, head: usize, wanted: impl Fn(usize) -> bool) -> Vec<Share> {
        let mut sums = BTreeMap::<usize, (u64, f64)>::new();
        for piece in self.chain(head).take_while(|&piece| wanted(piece)) {
            let Piece { waited_for, end, op, tiles } = self.0[piece];
            let cycles = end - self.0[waited_for].end;
            let sum = sums.entry(op).or_default();
            *sum = (sum.0 + cycles, sum.1 + tiles * cycles as f64);
        }
        let sums = sums.into_iter().filter(|(_, (cycles, _))| *cycles > 0);
        sums.map(|(op, (weight, area))| Share { op, weight, tiles: area / weight as f64 }).collect()
    }

    /// Only what `heads` lead back to, with a piece for each call between one fork and the next.
    fn pruned(&self, heads: &mut [usize]) -> Self {
        let mut followers = vec![0u8; self.0.len()];
        const FORK: u8 = 2;
        heads.iter().for_each(|&head| followers[head] = FORK);
        for piece in (1..self.0.len()).rev() {
            if followers[piece] > 0 {
                let earlier = &mut followers[self.0[piece].waited_for];
                *earlier = FORK.min(*earlier + 1);
            }
        }
        let (mut pruned, mut moved) = (Self::new(), HashMap::from([(ROOT, ROOT)]));
        for fork in (1..self.0.len()).filter(|&piece| followers[piece] == FORK) {
            let is_own = |piece: usize| piece == fork || followers[piece] < FORK;
            let earlier = self.chain(fork).find(|&piece| !is_own(piece)).unwrap_or(ROOT);
            let cycles = self.0[fork].end - self.0[earlier].end;
            moved.insert(fork, pruned.extend(moved[&earlier], cycles, &self.shares(fork, is_own)));
        }
        heads.iter_mut().for_each(|head| *head = moved[head]);
        pruned
    }
}
