//! Adds up the bytes that each tile sends and receives, without listing the messages.
//!
//! An all-to-all over `n` tiles has `n * n` messages, but is counted here in about `2 * n` steps.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;

use tilery_ir::{Nest, NestAxis, Run, Runs, Tiles};
use tilery_tensor::stop_point;

use super::{Load, compress};

const REMEMBERED: usize = 16;
const HEAVIEST_REMEMBERED: usize = 1 << 13;

/// Some messages, the size of a group, and what was counted for them.
type Counted = (Vec<Message>, usize, (Flow, Load));

thread_local! {
    /// The latest counts, since an eager or unrolled loop asks for the same ones on every trip.
    static RECENT: RefCell<VecDeque<Counted>> = RefCell::default();
}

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

    /// Calls `visit` with the sources and the receivers of each paired trip, after `rename`.
    fn trips(
        &self,
        message: &Message,
        rename: impl Fn(usize) -> usize,
        mut visit: impl FnMut(&[usize], &[usize]),
    ) {
        let (source, target) = self.first_shards;
        let starts = offsets(source, self.paired.iter().map(|&(len, from, _)| (len, from)));
        let targets = offsets(target, self.paired.iter().map(|&(len, _, to)| (len, to)));
        let [gathered, dealt, multicast] = [&self.gathered, &self.dealt, &self.multicast]
            .map(|steps| offsets(0, steps.iter().copied()));
        let name = |tiles: &Tiles, shard: isize| rename(tiles.runs().at(shard as usize));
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
            Pattern::Fan(fan) => {
                fan.trips(self, |tile| tile, |from, to| visit(from, to, fan.bytes_received))
            }
        }
    }

    /// How often [`deliveries`](Self::deliveries) calls, and the lengths of the two lists.
    pub fn size(&self) -> [usize; 3] {
        match &self.pattern {
            Pattern::Rows { rows, .. } => [rows.len(), 1, 1],
            Pattern::Fan(fan) => [
                fan.paired.iter().map(|&(len, ..)| len).product(),
                trip_count(&fan.gathered),
                trip_count(&fan.dealt) * trip_count(&fan.multicast),
            ],
        }
    }

    /// Roughly how many list entries it keeps in the host's memory.
    pub fn weight(&self) -> usize {
        let rows = match &self.pattern {
            Pattern::Rows { rows, .. } => rows.runs().len(),
            Pattern::Fan(_) => 0,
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
    /// The flow between groups of `size` neighbouring tiles, and the bytes that stay in each.
    pub(super) fn between_groups(messages: &[Message], size: usize) -> (Self, Load) {
        if messages.iter().map(Message::weight).sum::<usize>() > HEAVIEST_REMEMBERED {
            return Self::count(messages, size);
        }
        let known = RECENT.with_borrow(|recent| {
            recent.iter().find(|it| it.0 == messages && it.1 == size).map(|it| it.2.clone())
        });
        known.unwrap_or_else(|| {
            let counted = Self::count(messages, size);
            RECENT.with_borrow_mut(|recent| {
                recent.truncate(REMEMBERED - 1);
                recent.push_front((messages.to_vec(), size, counted.clone()));
            });
            counted
        })
    }

    fn count(messages: &[Message], size: usize) -> (Self, Load) {
        let ends = messages.iter().flat_map(|message| [&message.from, &message.to]);
        let bounds = ends.flat_map(|tiles| tiles.runs().runs().map(Run::bounds));
        let tiles = bounds.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        let mut tally = Tally::new(tiles, size);
        for message in messages {
            stop_point(message.to.len());
            match &message.pattern {
                Pattern::Rows { rows, bytes } => {
                    tally.rows(&message.from, rows, &message.to, *bytes)
                }
                Pattern::Fan(fan) => tally.fan(message, fan),
            }
        }
        let load = |dense: &[u64]| compress(tally.first, dense);
        (Self { sent: load(&tally.sent), received: load(&tally.received) }, load(&tally.kept))
    }
}

/// Dense counters for the groups from `first` on.
struct Tally {
    first: usize,
    size: usize,
    sent: Vec<u64>,
    received: Vec<u64>,
    kept: Vec<u64>,
    /// Two counts for each group, which are zero between uses.
    senders: Vec<u64>,
    sole_receivers: Vec<u64>,
}

impl Tally {
    fn new(tiles: Range<usize>, size: usize) -> Self {
        let first = tiles.start / size;
        let zeros = || vec![0; tiles.end.div_ceil(size) - first];
        let (senders, sole_receivers) = Default::default();
        Self {
            first,
            size,
            sent: zeros(),
            received: zeros(),
            kept: zeros(),
            senders,
            sole_receivers,
        }
    }

    fn grouping(&self) -> impl Fn(usize) -> usize + use<> {
        let Self { size, first, .. } = *self;
        move |tile| (if size == 1 { tile } else { tile / size }) - first
    }

    fn rows(&mut self, from: &Tiles, rows: &Runs, to: &Tiles, bytes: u64) {
        let mut has_left = vec![false; from.len()];
        let (sources, group) = (from.select(rows), self.grouping());
        for (row, (source, target)) in rows.iter().zip(sources.iter().zip(to.iter())) {
            let (source, target) = (group(source), group(target));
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

    fn fan(&mut self, message: &Message, fan: &Fan) {
        self.senders.resize(self.sent.len(), 0);
        self.sole_receivers.resize(self.sent.len(), 0);
        let (fan_out, bytes) = (trip_count(&fan.multicast), (fan.bytes_sent, fan.bytes_received));
        fan.trips(message, self.grouping(), |from, to| self.all_pairs(from, to, fan_out, bytes));
    }

    /// Every source sends one message to each chunk of `fan_out` receivers.
    fn all_pairs(
        &mut self,
        sources: &[usize],
        receivers: &[usize],
        fan_out: usize,
        bytes: (u64, u64),
    ) {
        sources.iter().for_each(|&source| self.senders[source] += 1);
        for audience in receivers.chunks(fan_out) {
            if audience.iter().all(|&receiver| receiver == audience[0]) {
                self.sole_receivers[audience[0]] += 1;
            }
        }

        let add = |total: &mut u64, messages: u64, bytes: u64| {
            *total = total.saturating_add(messages * bytes);
        };
        for &source in sources {
            let leaving = (receivers.len() / fan_out) as u64 - self.sole_receivers[source];
            add(&mut self.sent[source], leaving, bytes.0);
        }
        for &receiver in receivers {
            let local = self.senders[receiver];
            add(&mut self.kept[receiver], local, bytes.1);
            add(&mut self.received[receiver], sources.len() as u64 - local, bytes.1);
        }

        sources.iter().for_each(|&source| self.senders[source] = 0);
        receivers.iter().for_each(|&receiver| self.sole_receivers[receiver] = 0);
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
