//! What an exchange asks of the network among the tiles, and of the one among the chips.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Weak};

use tilery_ir::{Grid, Spec, Table, Tiles};

use super::Load;
use super::listed::Listed;
use super::messages::{Flow, Message, Pattern};
use super::multicasts::Multicasts;
use super::routing::{Router, Sums};

const REMEMBERED: usize = 16;
const HEAVIEST_REMEMBERED: usize = 1 << 13;

thread_local! {
    /// The latest answers, since an eager or unrolled loop asks for the same ones on every trip.
    static RECENT: RefCell<VecDeque<(Question, Usage)>> = RefCell::default();
}

#[derive(PartialEq)]
struct Question(Subject, Networks);

#[derive(PartialEq)]
enum Subject {
    Messages(Vec<Message>),
    /// The ends of a [`Listed`] message, and its rows' number and bytes.
    Table(TableId, [Tiles; 2], (usize, u64)),
}

/// Stands for a table, and doesn't keep its entries alive.
struct TableId(Weak<Table>);

impl PartialEq for TableId {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Subject {
    /// There is none for messages that are too heavy to keep.
    fn of(messages: &[Message]) -> Option<Self> {
        if let [Message { from, to, pattern: Pattern::Listed(listed), .. }] = messages {
            let Listed { table, rows_each, bytes } = listed;
            let ends = [from.clone(), to.clone()];
            return Some(Self::Table(TableId(Arc::downgrade(table)), ends, (*rows_each, *bytes)));
        }
        let weight: usize = messages.iter().map(Message::weight).sum();
        (weight <= HEAVIEST_REMEMBERED).then(|| Self::Messages(messages.into()))
    }
}

/// What some messages ask of one level of the machine.
#[derive(Clone, Debug, Default)]
pub(crate) struct Level {
    /// The bytes that leave and reach each node. A multicast leaves once.
    pub ports: Flow,
    /// The bytes on each link, as if each of several networks carried all of them.
    pub links: Load,
    /// The links on the longest route.
    pub hops: usize,
}

/// What some messages ask of the whole machine.
#[derive(Clone, Debug, Default)]
pub(crate) struct Usage {
    pub tiles: Level,
    pub chips: Level,
    /// Bytes that stay on their tile.
    pub kept: Load,
}

impl Usage {
    pub fn of(spec: &Spec, messages: &[Message]) -> Self {
        let networks = Networks::of(spec);
        let Some(subject) = Subject::of(messages) else { return networks.usage(messages) };
        let question = Question(subject, networks);
        let known = RECENT
            .with_borrow(|recent| recent.iter().find(|it| it.0 == question).map(|it| it.1.clone()));
        known.unwrap_or_else(|| {
            let usage = question.1.usage(messages);
            RECENT.with_borrow_mut(|recent| {
                recent.truncate(REMEMBERED - 1);
                recent.push_front((question, usage.clone()));
            });
            usage
        })
    }
}

/// The *channels* that an exchange uses: the links of both levels and the chips' ports, in one
/// numbering. Exchanges on different tiles can still get in each other's way there.
pub(super) fn channels<'a>(
    spec: &Spec,
    tiles: &'a Level,
    chips: &'a Level,
) -> impl Iterator<Item = Range<usize>> + use<'a> {
    let loads = [&tiles.links, &chips.ports.sent, &chips.ports.received, &chips.links];
    let firsts = channel_counts(spec)
        .into_iter()
        .scan(0, |next, count| Some(std::mem::replace(next, *next + count)));
    loads
        .into_iter()
        .zip(firsts)
        .flat_map(|(load, first)| load.iter().map(move |(it, _)| first + it.start..first + it.end))
}

/// How many [`channels`] there are of each kind.
pub(crate) fn channel_counts(spec: &Spec) -> [usize; 4] {
    let within: usize = spec.tile_grids().map(|grid| Router::link_count(&grid)).sum();
    match spec.chips() {
        1 => [within, 0, 0, 0],
        chips => {
            [within * chips, chips, chips, spec.chip_grid().map_or(0, |it| Router::link_count(&it))]
        }
    }
}

/// All of a spec that decides where messages go.
#[derive(PartialEq)]
struct Networks {
    tiles_per_chip: usize,
    chips: usize,
    among_tiles: Vec<Grid>,
    among_chips: Option<Grid>,
}

impl Networks {
    fn of(spec: &Spec) -> Self {
        Self {
            tiles_per_chip: spec.tiles_per_chip(),
            chips: spec.chips(),
            among_tiles: spec.tile_grids().collect(),
            among_chips: spec.chip_grid(),
        }
    }

    fn usage(&self, messages: &[Message]) -> Usage {
        let (ports, kept) = Flow::between_tiles(messages);
        let (links, hops) = self.within_chips(messages);
        Usage { tiles: Level { ports, links, hops }, chips: self.between_chips(messages), kept }
    }

    /// A message to another chip takes no link within either chip.
    fn within_chips(&self, messages: &[Message]) -> (Load, usize) {
        let Some(links_each) = self.among_tiles.first().map(Router::link_count) else {
            return Default::default();
        };
        let mut router = Router::default();
        let place = |tile| [tile / self.tiles_per_chip, tile % self.tiles_per_chip];
        each_distinct(
            messages,
            |tile| tile,
            |all, bytes| {
                let mut audiences = all.audiences_by(place).into_iter().peekable();
                for (chip, sources) in all.sources_by(place) {
                    while audiences.next_if(|it| it.0 < chip).is_some() {}
                    let Some((_, audiences)) = audiences.next_if(|it| it.0 == chip) else {
                        continue;
                    };
                    let local = Multicasts { sources, audiences };
                    for (grid, number) in
                        self.among_tiles.iter().zip(chip * self.among_tiles.len()..)
                    {
                        router.route(grid, number * links_each, &local, bytes);
                    }
                }
            },
        );
        (router.links.into_load(), router.hops)
    }

    fn between_chips(&self, messages: &[Message]) -> Level {
        if self.chips == 1 {
            return Level::default();
        }
        let (mut router, mut sent, mut received) = <(Router, Sums, Sums)>::default();
        each_distinct(
            messages,
            |tile| tile / self.tiles_per_chip,
            |messages, bytes| {
                load_ports(messages, bytes, &mut sent, &mut received);
                self.among_chips.iter().for_each(|grid| router.route(grid, 0, messages, bytes));
            },
        );
        let ports = Flow { sent: sent.into_load(), received: received.into_load() };
        // Through a switch, every chip is one hop from every other.
        let hops = router.hops.max(usize::from(!ports.sent.is_empty()));
        Level { ports, links: router.links.into_load(), hops }
    }
}

/// Visits the multicasts between nodes. Those that repeat in a row come once, with all their bytes.
fn each_distinct(
    messages: &[Message],
    node: impl Fn(usize) -> usize,
    mut visit: impl FnMut(&Multicasts, u64),
) {
    let (mut pending, mut pending_bytes) = (Multicasts::default(), 0u64);
    for message in messages {
        message.multicasts(|sources, receivers, fan_out, bytes| {
            let home = node(sources[0]);
            if sources.iter().chain(receivers).all(|&tile| node(tile) == home) {
                return;
            }
            let next = Multicasts::new(sources, receivers, fan_out, &node);
            if next != pending {
                visit(&std::mem::replace(&mut pending, next), std::mem::take(&mut pending_bytes));
            }
            pending_bytes = pending_bytes.saturating_add(bytes);
        });
    }
    visit(&pending, pending_bytes);
}

fn load_ports(messages: &Multicasts, bytes: u64, sent: &mut Sums, received: &mut Sums) {
    let Multicasts { sources, audiences } = messages;
    let amount = |senders: u64, audiences: u64| {
        i128::from(senders) * i128::from(audiences) * i128::from(bytes)
    };
    let all_sources: u64 = sources.iter().map(|it| it.1).sum();
    let all_audiences: u64 = audiences.iter().map(|it| it.1).sum();
    for &(node, count) in sources {
        let itself = audiences.binary_search_by(|it| it.0[..].cmp(&[node]));
        sent.add(node, amount(count, all_audiences - itself.map_or(0, |at| audiences[at].1)));
    }
    for (nodes, count) in audiences {
        for &node in nodes {
            let itself = sources.binary_search_by_key(&node, |it| it.0);
            received.add(node, amount(all_sources - itself.map_or(0, |at| sources[at].1), *count));
        }
    }
}
