//! Who sends to whom, for each distinct exchange of a recording.

use std::collections::HashMap;
use std::sync::Arc;

use super::history::{Links, Routes};
use crate::time::{Load, Message, Traffic};

/// In the list entries that a recording's exchanges keep alive.
const MOST_WEIGHT: usize = 1 << 20;
/// An exchange with more pairs of tiles is summed into a grid of bands.
const MOST_PAIRS: usize = 1 << 14;
const BANDS: usize = 64;
/// For all the exchanges of a recording.
const MOST_LINKS: usize = 40_000;
const MOST_TILE_VISITS: usize = 1 << 25;

#[derive(Clone, Default)]
pub(super) struct RouteLog {
    /// The position of each pattern, and what it delivers to each tile.
    patterns: HashMap<Arc<[Message]>, (usize, Arc<Load>)>,
    weight: usize,
}

impl RouteLog {
    /// The position of the exchange's pattern, unless there is no room for it.
    pub fn add(&mut self, traffic: &Traffic) -> Option<usize> {
        if let Some((position, _)) = self.patterns.get(&traffic.messages[..]) {
            return Some(*position);
        }
        let (position, received) = (self.patterns.len(), &traffic.tiles.ports.received);
        let weight = received.len() + traffic.messages.iter().map(Message::weight).sum::<usize>();
        (self.weight + weight <= MOST_WEIGHT).then(|| {
            self.weight += weight;
            self.patterns.insert(traffic.messages[..].into(), (position, received.clone().into()));
            position
        })
    }

    pub fn finish(self) -> Vec<Option<Routes>> {
        let mut patterns: Vec<_> = self.patterns.into_iter().collect();
        patterns.sort_by_key(|(_, (position, _))| *position);
        let (mut links_left, mut visits_left) = (MOST_LINKS, MOST_TILE_VISITS);
        let routes = patterns.iter().map(|(messages, (_, received))| {
            let visits = sum(messages, |[trips, from, to]| trips.saturating_mul(from + to));
            visits_left = visits_left.checked_sub(visits).filter(|_| links_left > 0)?;
            let routes = routes(messages, received);
            links_left = links_left.saturating_sub(routes.links.len());
            Some(routes)
        });
        routes.collect()
    }
}

fn sum(messages: &[Message], figure: impl Fn([usize; 3]) -> usize) -> usize {
    messages.iter().map(|message| figure(message.size())).fold(0, usize::saturating_add)
}

fn routes(messages: &[Message], received: &Load) -> Routes {
    let pairs = sum(messages, |size| size.into_iter().fold(1, usize::saturating_mul));
    let end = messages.iter().map(|it| it.from.runs().end().max(it.to.runs().end())).max();
    let band = if pairs <= MOST_PAIRS { 1 } else { end.unwrap_or(1).div_ceil(BANDS) };

    let mut cells = HashMap::<[usize; 2], u64>::new();
    let (mut sources, mut targets) = (Vec::new(), Vec::new());
    for message in messages {
        message.deliveries(|from, to, bytes| {
            count_by_band(from, band, &mut sources);
            count_by_band(to, band, &mut targets);
            for &(source, senders) in &sources {
                for &(target, receivers) in targets.iter().filter(|it| it.0 != source) {
                    let cell = cells.entry([source, target]).or_default();
                    *cell = cell.saturating_add(bytes.saturating_mul(senders * receivers));
                }
            }
        });
    }
    if band > 1 {
        // What a band receives from no other band, it receives from its own tiles.
        let mut within = [0u64; BANDS];
        for (tile, bytes) in
            received.iter().flat_map(|(it, bytes)| it.clone().map(|at| (at, *bytes)))
        {
            within[tile / band] = within[tile / band].saturating_add(bytes);
        }
        cells.iter().for_each(|(&[_, to], &bytes)| within[to] = within[to].saturating_sub(bytes));
        cells.extend((0..BANDS).map(|at| ([at, at], within[at])));
    }

    let mut cells: Vec<_> = cells.into_iter().filter(|&(_, bytes)| bytes > 0).collect();
    cells.sort_unstable();
    let by_sender = progressions(&cells);
    cells.sort_by_key(|&([from, to], _)| to as i64 - from as i64);
    Routes { band, links: std::cmp::min_by_key(by_sender, progressions(&cells), Vec::len) }
}

/// Sets `counts` to each band that has some of the tiles, and how many.
fn count_by_band(tiles: &[usize], band: usize, counts: &mut Vec<(usize, u64)>) {
    counts.clear();
    counts.extend(tiles.iter().map(|tile| (tile / band, 1)));
    counts.sort_unstable();
    counts.dedup_by(|next, kept| {
        kept.1 += u64::from(next.0 == kept.0);
        next.0 == kept.0
    });
}

fn progressions(cells: &[([usize; 2], u64)]) -> Vec<Links> {
    let mut all: Vec<Links> = Vec::new();
    let mut previous = [0; 2];
    for &(pair, bytes) in cells {
        let step = [0, 1].map(|end| pair[end] as i64 - previous[end] as i64);
        match all.last_mut() {
            Some(last) if last.bytes == bytes && (last.count == 1 || last.step == step) => {
                (last.step, last.count) = (step, last.count + 1);
            }
            _ => all.push(Links { first: pair, step: [0; 2], count: 1, bytes }),
        }
        previous = pair;
    }
    all
}
