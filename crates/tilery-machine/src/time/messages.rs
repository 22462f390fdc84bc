//! Adds up the bytes that each tile sends and receives, without listing the messages.
//!
//! An all-to-all over `n` tiles has `n * n` messages, but is counted here in about `2 * n` steps.

use std::ops::Range;

use tilery_ir::{Nest, NestAxis, Run, Runs, Tiles};
use tilery_tensor::stop_point;

use super::listed::Listed;
use super::{Load, compress};

/// A regular family of messages, from the shards of one operand on `from` to a result on `to`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Message {
    pub operand: usize,
    pub from: Tiles,
    pub to: Tiles,
    pub(super) pattern: Pattern,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Pattern {
    /// Shard `rows[i]` goes to shard `i`.
    Rows {
        rows: Runs,
        bytes: u64,
    },
    Fan(Fan),
    Listed(Listed),
}

/// The loops of a nest that move between shards, as a length and a step in shards.
type Steps = Vec<(usize, isize)>;

/// A nest as the tiles see it.
///
/// Each loop moves both ends, only the source, only the target, or neither. For one trip of the
/// first kind, every source talks to every target, so the two sides can be counted apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Fan {
    first_shards: (isize, isize),
    paired: Vec<(usize, isize, isize)>,
    gathered: Steps,
    dealt: Steps,
    multicast: Steps,
    bytes_sent: u64,
    bytes_received: u64,
}

impl Fan {
    pub fn new(nest: &Nest, width: u64) -> Self {
        let mut fan = Self {
            first_shards: (nest.from.shard, nest.to.shard),
            bytes_sent: width,
            bytes_received: width,
            ..Self::default()
        };
        for &NestAxis { len, from, to } in &nest.axes {
            match (from.shard, to.shard, from.element) {
                (0, 0, 0) => fan.bytes_received *= len as u64,
                (0, 0, _) => {
                    fan.bytes_sent *= len as u64;
                    fan.bytes_received *= len as u64;
                }
                (step, 0, _) => fan.gathered.push((len, step)),
                (0, step, 0) => fan.multicast.push((len, step)),
                (0, step, _) => fan.dealt.push((len, step)),
                (from, to, _) => fan.paired.push((len, from, to)),
            }
        }
        fan
    }

    /// Calls `visit` with the sources and the receivers of each paired trip.
    fn trips(&self, message: &Message, mut visit: impl FnMut(&[usize], &[usize])) {
        let (source, target) = self.first_shards;
        let starts = offsets(source, self.paired.iter().map(|&(len, from, _)| (len, from)));
        let targets = offsets(target, self.paired.iter().map(|&(len, _, to)| (len, to)));
        let [gathered, dealt, multicast] = [&self.gathered, &self.dealt, &self.multicast]
            .map(|steps| offsets(0, steps.iter().copied()));
        let name = |tiles: &Tiles, shard: isize| tiles.runs().at(shard as usize);
        let (mut sources, mut receivers) = (Vec::new(), Vec::new());
        for (start, target) in starts.into_iter().zip(targets) {
            stop_point(gathered.len() + dealt.len() * multicast.len());
            sources.clear();
            sources.extend(gathered.iter().map(|offset| name(&message.from, start + offset)));
            receivers.clear();
            for deal in &dealt {
                receivers.extend(multicast.iter().map(|at| name(&message.to, target + deal + at)));
            }
            visit(&sources, &receivers);
        }
    }
}

fn trip_count(steps: &Steps) -> usize {
    steps.iter().map(|&(len, _)| len).product()
}

impl Message {
    /// Calls `visit` with lists of tiles, each source of which sends `bytes` to each receiver.
    pub fn deliveries(&self, mut visit: impl FnMut(&[usize], &[usize], u64)) {
        match &self.pattern {
            Pattern::Rows { rows, bytes } => {
                let sources = self.from.select(rows);
                sources.iter().zip(self.to.iter()).for_each(|(a, b)| visit(&[a], &[b], *bytes));
            }
            Pattern::Fan(fan) => fan.trips(self, |from, to| visit(from, to, fan.bytes_received)),
            Pattern::Listed(listed) => {
                listed.multicasts(&self.from, &self.to, |from, to, bytes| visit(&[from], to, bytes))
            }
        }
    }

    /// Calls `visit` with sources, receivers, a fan-out and some bytes. Each source multicasts
    /// those bytes to each chunk of that many receivers.
    pub(super) fn multicasts(&self, mut visit: impl FnMut(&[usize], &[usize], usize, u64)) {
        match &self.pattern {
            Pattern::Rows { rows, bytes } => {
                let sources = self.from.select(rows);
                let mut wanted: Vec<_> =
                    rows.iter().zip(sources.iter().zip(self.to.iter())).collect();
                wanted.sort_by_key(|&(row, _)| row);
                let mut receivers = Vec::new();
                for of_a_row in wanted.chunk_by(|a, b| a.0 == b.0) {
                    stop_point(of_a_row.len());
                    receivers.clear();
                    receivers.extend(of_a_row.iter().map(|&(_, (_, receiver))| receiver));
                    let (_, (source, _)) = of_a_row[0];
                    visit(&[source], &receivers, receivers.len(), *bytes);
                }
            }
            Pattern::Fan(fan) => {
                let fan_out = trip_count(&fan.multicast);
                fan.trips(self, |from, to| visit(from, to, fan_out, fan.bytes_sent));
            }
            Pattern::Listed(listed) => {
                listed.multicasts(&self.from, &self.to, |from, to, bytes| {
                    visit(&[from], to, to.len(), bytes)
                })
            }
        }
    }

    /// The same, as if each shard at either end lay on the tile of its own number.
    pub fn between_shards(&self) -> Self {
        let [from, to] = [&self.from, &self.to].map(|tiles| Runs::from(0..tiles.len()).into());
        Self { from, to, ..self.clone() }
    }

    /// How often [`deliveries`](Self::deliveries) calls, and the lengths of the two lists.
    pub fn size(&self) -> [usize; 3] {
        match &self.pattern {
            Pattern::Rows { rows, .. } => [rows.len(), 1, 1],
            Pattern::Listed(listed) => [listed.table.origins().len(), 1, 1],
            Pattern::Fan(fan) => [
                fan.paired.iter().map(|&(len, ..)| len).product(),
                trip_count(&fan.gathered),
                trip_count(&fan.dealt) * trip_count(&fan.multicast),
            ],
        }
    }

    /// Roughly how many list entries it keeps in the host's memory.
    pub fn weight(&self) -> usize {
        const ENTRY_BYTES: usize = 64;
        let rows = match &self.pattern {
            Pattern::Rows { rows, .. } => rows.runs().len(),
            Pattern::Fan(_) => 0,
            Pattern::Listed(listed) => listed.table.tensor().ty().nbytes() / ENTRY_BYTES,
        };
        let tiles = [&self.from, &self.to].map(|it| it.spans().len() + it.runs().runs().len());
        rows + tiles[0] + tiles[1] + 8
    }
}

/// The bytes that leave and reach each tile, or each chip. A multicast leaves once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flow {
    pub sent: Load,
    pub received: Load,
}

impl Flow {
    /// The flow between tiles, and the bytes that stay on each.
    pub(super) fn between_tiles(messages: &[Message]) -> (Self, Load) {
        let ends = messages.iter().flat_map(|message| [&message.from, &message.to]);
        let bounds = ends.flat_map(|tiles| tiles.runs().runs().map(Run::bounds));
        let tiles = bounds.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        let mut tally = Tally::new(tiles);
        for message in messages {
            stop_point(message.to.len());
            match &message.pattern {
                Pattern::Rows { rows, bytes } => {
                    tally.rows(&message.from, rows, &message.to, *bytes)
                }
                Pattern::Fan(fan) => tally.fan(message, fan),
                Pattern::Listed(listed) => tally.listed(message, listed),
            }
        }
        let load = |dense: &[u64]| compress(tally.first, dense);
        (Self { sent: load(&tally.sent), received: load(&tally.received) }, load(&tally.kept))
    }
}

/// Dense counters for the tiles from `first` on.
struct Tally {
    first: usize,
    sent: Vec<u64>,
    received: Vec<u64>,
    kept: Vec<u64>,
    /// Two counts for each tile, which are zero between uses.
    senders: Vec<u64>,
    sole_receivers: Vec<u64>,
}

impl Tally {
    fn new(tiles: Range<usize>) -> Self {
        let [sent, received, kept] = [(); 3].map(|()| vec![0; tiles.len()]);
        let (senders, sole_receivers) = Default::default();
        Self { first: tiles.start, sent, received, kept, senders, sole_receivers }
    }

    fn rows(&mut self, from: &Tiles, rows: &Runs, to: &Tiles, bytes: u64) {
        let (mut has_left, sources) = (vec![false; from.len()], from.select(rows));
        for (row, (source, target)) in rows.iter().zip(sources.iter().zip(to.iter())) {
            let (source, target) = (source - self.first, target - self.first);
            if source == target {
                self.kept[target] += bytes;
            } else {
                self.received[target] += bytes;
                if !std::mem::replace(&mut has_left[row], true) {
                    self.sent[source] += bytes;
                }
            }
        }
    }

    /// A row reaches a tile once. The tile copies it for every further use, as it does its own.
    fn listed(&mut self, Message { from, to, .. }: &Message, listed: &Listed) {
        let first = self.first;
        listed.written(to).for_each(|(tile, bytes)| self.kept[tile - first] += bytes);
        listed.multicasts(from, to, |sender, receivers, bytes| {
            if receivers != [sender] {
                self.sent[sender - first] += bytes;
            }
            for receiver in receivers.iter().filter(|&&receiver| receiver != sender) {
                self.received[receiver - first] += bytes;
                self.kept[receiver - first] -= bytes;
            }
        });
    }

    fn fan(&mut self, message: &Message, fan: &Fan) {
        self.senders.resize(self.sent.len(), 0);
        self.sole_receivers.resize(self.sent.len(), 0);
        let (fan_out, bytes) = (trip_count(&fan.multicast), (fan.bytes_sent, fan.bytes_received));
        fan.trips(message, |from, to| self.all_pairs(from, to, fan_out, bytes));
    }

    /// Every source sends one message to each chunk of `fan_out` receivers.
    fn all_pairs(
        &mut self,
        sources: &[usize],
        receivers: &[usize],
        fan_out: usize,
        bytes: (u64, u64),
    ) {
        let first = self.first;
        let sources = sources.iter().map(|tile| tile - first);
        sources.clone().for_each(|source| self.senders[source] += 1);
        for audience in receivers.chunks(fan_out) {
            if audience.iter().all(|&receiver| receiver == audience[0]) {
                self.sole_receivers[audience[0] - first] += 1;
            }
        }

        let add = |total: &mut u64, messages: u64, bytes: u64| {
            *total = total.saturating_add(messages * bytes);
        };
        let receivers = receivers.iter().map(|tile| tile - first);
        for source in sources.clone() {
            let leaving = (receivers.len() / fan_out) as u64 - self.sole_receivers[source];
            add(&mut self.sent[source], leaving, bytes.0);
        }
        for receiver in receivers.clone() {
            let local = self.senders[receiver];
            add(&mut self.kept[receiver], local, bytes.1);
            add(&mut self.received[receiver], sources.len() as u64 - local, bytes.1);
        }

        sources.for_each(|source| self.senders[source] = 0);
        receivers.for_each(|receiver| self.sole_receivers[receiver] = 0);
    }
}

/// `start` plus every combination of the steps.
fn offsets(start: isize, steps: impl IntoIterator<Item = (usize, isize)>) -> Vec<isize> {
    steps.into_iter().fold(vec![start], |outer, (len, step)| {
        let inner = |offset: isize| (0..len as isize).map(move |trip| offset + trip * step);
        outer.into_iter().flat_map(inner).collect()
    })
}

/// The shards that loops with these lengths and steps visit, starting from `start`.
pub(super) fn reached_shards(start: isize, steps: impl Iterator<Item = (usize, isize)>) -> Runs {
    let shards = offsets(start, steps.filter(|&(_, step)| step != 0));
    stop_point(shards.len());
    shards.into_iter().map(|shard| shard as usize).collect()
}
