//! Adds up the bytes that each tile sends and receives, without listing the messages.
//!
//! An all-to-all over `n` tiles has `n * n` messages, but is counted here in about `2 * n` steps.

use std::ops::Range;

use tilery_ir::{Nest, NestAxis, Run, Runs, Tiles};

use super::{Load, compress};

/// A regular family of messages between tiles.
pub(super) enum Message<'a> {
    /// Shard `rows[i]` of an array on `from` goes to `to[i]`.
    Rows {
        from: &'a Tiles,
        rows: &'a Runs,
        to: &'a Tiles,
        bytes: usize,
    },
    Nest {
        from: &'a Tiles,
        to: &'a Tiles,
        nest: Nest,
        width: usize,
    },
}

/// The bytes that leave and reach each tile, or each chip. A multicast leaves once.
#[derive(Clone, Debug, Default)]
pub(super) struct Flow {
    pub sent: Load,
    pub received: Load,
}

impl Flow {
    /// The flow between groups of `size` neighbouring tiles, and the bytes that stay in each.
    pub fn between_groups(messages: &[Message], size: usize) -> (Self, Load) {
        let ends = messages.iter().flat_map(|message| match message {
            Message::Rows { from, to, .. } | Message::Nest { from, to, .. } => [from, to],
        });
        let bounds = ends.flat_map(|tiles| tiles.runs().runs().map(Run::bounds));
        let tiles = bounds.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        let mut tally = Tally::new(tiles, size);
        for message in messages {
            match message {
                Message::Rows { from, rows, to, bytes } => {
                    tally.rows(from, rows, to, *bytes as u64)
                }
                Message::Nest { from, to, nest, width } => {
                    tally.nest(from, to, nest, *width as u64)
                }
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

/// The loops of a nest that move between shards, as a length and a step in shards.
type Steps = Vec<(usize, isize)>;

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

    fn group(&self, tile: usize) -> usize {
        (if self.size == 1 { tile } else { tile / self.size }) - self.first
    }

    fn rows(&mut self, from: &Tiles, rows: &Runs, to: &Tiles, bytes: u64) {
        let mut has_left = vec![false; from.len()];
        let sources = from.select(rows);
        for (row, (source, target)) in rows.iter().zip(sources.iter().zip(to.iter())) {
            let (source, target) = (self.group(source), self.group(target));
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

    /// Each loop moves both ends, only the source, only the target, or neither. For one trip of
    /// the first kind, every source talks to every target, so the two sides can be counted apart.
    fn nest(&mut self, from: &Tiles, to: &Tiles, nest: &Nest, width: u64) {
        let (mut paired, mut gathered, mut dealt, mut multicast): (Vec<_>, Steps, Steps, Steps) =
            Default::default();
        let (mut bytes_sent, mut bytes_received) = (width, width);
        for &NestAxis { len, from, to } in &nest.axes {
            match (from.shard, to.shard, from.element) {
                (0, 0, 0) => bytes_received *= len as u64,
                (0, 0, _) => {
                    (bytes_sent, bytes_received) =
                        (bytes_sent * len as u64, bytes_received * len as u64)
                }
                (step, 0, _) => gathered.push((len, step)),
                (0, step, 0) => multicast.push((len, step)),
                (0, step, _) => dealt.push((len, step)),
                (from, to, _) => paired.push((len, from, to)),
            }
        }
        self.senders.resize(self.sent.len(), 0);
        self.sole_receivers.resize(self.sent.len(), 0);

        let starts = offsets(nest.from.shard, paired.iter().map(|&(len, from, _)| (len, from)));
        let targets = offsets(nest.to.shard, paired.iter().map(|&(len, _, to)| (len, to)));
        let [gathered, dealt, multicast] =
            [gathered, dealt, multicast].map(|steps| offsets(0, steps));
        let (mut sources, mut receivers) = (Vec::new(), Vec::new());
        for (start, target) in starts.into_iter().zip(targets) {
            let group = |tiles: &Tiles, shard: isize| self.group(tiles.runs().at(shard as usize));
            sources.clear();
            sources.extend(gathered.iter().map(|offset| group(from, start + offset)));
            receivers.clear();
            for deal in &dealt {
                receivers.extend(multicast.iter().map(|offset| group(to, target + deal + offset)));
            }
            self.all_pairs(&sources, &receivers, multicast.len(), (bytes_sent, bytes_received));
        }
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
    offsets(start, steps.filter(|&(_, step)| step != 0))
        .into_iter()
        .map(|shard| shard as usize)
        .collect()
}
