//! Who sends to whom, for each distinct exchange of a recording.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use super::history::{Links, Routes};
use crate::time::{Flow, Load, Message, Traffic, total};

/// In the list entries that a recording's exchanges keep alive. Later ones are summed into bands at
/// once.
const MOST_WEIGHT: usize = 1 << 20;
/// An exchange with more pairs of tiles is summed into a grid of bands.
const MOST_PAIRS: usize = 1 << 14;
const BANDS: usize = 64;
/// For all the exchanges of a recording. Bands are made wider until each keeps to its share.
const MOST_LINKS: usize = 40_000;
const MOST_PORTS: usize = 60_000;
const MOST_TILE_VISITS: usize = 1 << 26;
/// How many times an even share of what is left one exchange may take, since most need far less.
const GENEROSITY: usize = 3;
const LINKS_AT_ONCE: usize = 64;

#[derive(Clone, Default)]
pub(super) struct RouteLog {
    patterns: Vec<Pattern>,
    /// By the hash of a pattern's messages.
    positions: HashMap<u64, usize>,
    weight: usize,
    visits: usize,
}

#[derive(Clone)]
enum Pattern {
    /// Its routes are only worked out if a report asks.
    Kept(Arc<(Vec<Message>, Flow)>),
    Summed(Arc<Routes>),
}

impl RouteLog {
    /// The position of the exchange's pattern.
    pub fn add(&mut self, Traffic { messages, tiles, .. }: &Traffic) -> usize {
        let hash = self.positions.hasher().hash_one(messages);
        *self.positions.entry(hash).or_insert_with(|| {
            let Flow { sent, received } = &tiles.ports;
            let weight =
                sent.len() + received.len() + messages.iter().map(Message::weight).sum::<usize>();
            self.patterns.push(if self.weight + weight <= MOST_WEIGHT {
                self.weight += weight;
                Pattern::Kept((messages.clone(), tiles.ports.clone()).into())
            } else {
                Pattern::Summed(routes(messages, received, LINKS_AT_ONCE, &mut self.visits).into())
            });
            self.patterns.len() - 1
        })
    }

    pub fn finish(self) -> Vec<Option<Routes>> {
        let (mut links_left, mut ports_left, mut visits) = (MOST_LINKS, MOST_PORTS, 0);
        let each = self.patterns.iter().zip((1..=self.patterns.len()).rev());
        let finished = each.map(|(pattern, count_left)| {
            let share = links_left.min(GENEROSITY * links_left / count_left);
            let routes = match pattern {
                Pattern::Summed(routes) => widened(Routes::clone(routes), share),
                Pattern::Kept(kept) => {
                    let (messages, Flow { sent, received }) = &**kept;
                    let room = ports_left.checked_sub(sent.len() + received.len());
                    ports_left = room.unwrap_or(ports_left);
                    let ports = room.map(|_| [sent.clone(), received.clone()]);
                    Routes { ports, ..routes(messages, received, share, &mut visits) }
                }
            };
            links_left = links_left.saturating_sub(routes.links.len());
            Some(routes)
        });
        finished.collect()
    }
}

fn sum(messages: &[Message], figure: impl Fn([usize; 3]) -> usize) -> usize {
    messages.iter().map(|message| figure(message.size())).fold(0, usize::saturating_add)
}

/// In at most `most_links`, or else in one. `visits` counts the work on a recording so far.
fn routes(messages: &[Message], received: &Load, most_links: usize, visits: &mut usize) -> Routes {
    let pairs = sum(messages, |size| size.into_iter().fold(1, usize::saturating_mul));
    let end = messages.iter().map(|it| it.from.runs().end().max(it.to.runs().end())).max();
    *visits =
        visits.saturating_add(sum(messages, |[trips, from, to]| trips.saturating_mul(from + to)));
    if *visits > MOST_TILE_VISITS {
        return of_cells(end.unwrap_or(1), [([0, 0], total(received))].into());
    }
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

    widened(of_cells(band, cells), most_links)
}

fn of_cells(band: usize, cells: HashMap<[usize; 2], u64>) -> Routes {
    let mut cells: Vec<_> = cells.into_iter().filter(|&(_, bytes)| bytes > 0).collect();
    cells.sort_unstable();
    let by_sender = progressions(&cells);
    cells.sort_by_key(|&([from, to], _)| to as i64 - from as i64);
    Routes {
        band,
        links: std::cmp::min_by_key(by_sender, progressions(&cells), Vec::len),
        ports: None,
    }
}

/// Joins neighbouring bands until there are at most `most_links`, or only one.
fn widened(mut routes: Routes, most_links: usize) -> Routes {
    while routes.links.len() > most_links.max(1) {
        let mut cells = HashMap::<_, u64>::new();
        for Links { first, step, count, bytes } in routes.links {
            for at in 0..count as i64 {
                let cell = cells
                    .entry([0, 1].map(|end| (first[end] as i64 + at * step[end]) as usize / 2))
                    .or_default();
                *cell = cell.saturating_add(bytes);
            }
        }
        routes = of_cells(2 * routes.band, cells);
    }
    routes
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
