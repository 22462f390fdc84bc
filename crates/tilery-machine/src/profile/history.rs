//! What a profile keeps beyond its totals, for reports. Every part has a bounded size.
//!
//! An `op` is a position in the profile's ops.

use std::ops::Range;

/// An amount for each tile that has one, as ranges of equal amounts.
pub type Load = Vec<(Range<usize>, u64)>;

/// The course of a run.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// In the order of the program. On each tile they follow each other without gaps.
    pub events: Vec<Event>,
    /// The distinct patterns of its exchanges, or `None` for one that there was no room for.
    pub routes: Vec<Option<Routes>>,
    /// What was in the tiles' memories.
    pub memory: Memory,
    /// The values, if they were recorded.
    pub values: Option<Values>,
    /// The networks whose links carried something.
    pub networks: Vec<Network>,
    /// The calls that the end of the run waited for.
    pub critical_path: Vec<Wait>,
    /// The user's files, once they have been read. A loaded profile never reads any.
    pub sources: Option<Vec<Source>>,
}

/// One call's part of the critical path.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// The call.
    pub op: usize,
    /// How long the run waited for it.
    pub cycles: u64,
    /// The tiles that it ran on meanwhile, on average.
    pub tiles: usize,
}

/// The links of one network, with all that they carried.
#[derive(Clone, Debug)]
pub struct Network {
    /// The chip whose tiles it joins, or `None` if it joins the chips.
    pub chip: Option<usize>,
    /// How many tiles or chips it joins.
    pub nodes: usize,
    /// The routers in a row. A switch has 0, and is the node after the last.
    pub columns: usize,
    /// The heaviest first.
    pub links: Vec<Link>,
}

/// One direction of a link.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The routers that it goes from and to.
    pub ends: [usize; 2],
    /// What it carried.
    pub bytes: u64,
}

/// All or part of a file that made calls.
#[derive(Clone, Debug)]
pub struct Source {
    /// As the calls name it.
    pub file: String,
    /// Each with its number, from 1.
    pub lines: Vec<(u32, String)>,
}

/// A part of the timeline.
#[derive(Clone, Debug)]
pub enum Event {
    /// One piece of work, exactly.
    Phase(Phase),
    /// Many, of which only the sums are kept.
    Stretch(Stretch),
}

/// What tiles do in a phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// An op or a vertex.
    Compute,
    /// A copy within each tile.
    Copy,
    /// A sync with no exchange.
    Barrier,
    /// A sync, and exchanges between tiles.
    Exchange,
    /// Transfers to or from the host.
    Host,
}

/// One op's computing, or one group's share of a superstep.
#[derive(Clone, Debug)]
pub struct Phase {
    /// What the tiles do.
    pub activity: Activity,
    /// Counts from 1.
    pub superstep: u64,
    /// The calls that it serves. Only exchanges and transfers can have several.
    pub parts: Vec<Part>,
    /// When each tile does it.
    pub spans: Vec<(Range<usize>, Times)>,
}

/// One call's share of a phase.
#[derive(Clone, Debug)]
pub struct Part {
    /// The call.
    pub op: usize,
    /// What it moves or copies.
    pub bytes: u64,
    /// A position in [`History::routes`].
    pub routes: Option<usize>,
}

/// A tile's cycles in a phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    /// When it starts to wait for the others.
    pub ready: u64,
    /// When it starts to work.
    pub start: u64,
    /// When it is done.
    pub end: u64,
}

/// Supersteps that are only summed up.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// The supersteps that had begun before it, and by its end.
    pub supersteps: [u64; 2],
    /// If it only repeats the events just before it: how many events, and how often.
    pub repeats: Option<(usize, u64)>,
    /// The innermost scope that holds all its work, or nothing.
    pub scope: String,
    /// On a large device, neighbouring tiles are averaged.
    pub spans: Vec<(Range<usize>, Sums)>,
}

/// A tile's cycles in a stretch. The rest of the time it waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sums {
    /// Its clock before.
    pub start: u64,
    /// Its clock after.
    pub end: u64,
    /// The cycles of computing, of exchanges and of transfers with the host.
    pub busy: [u64; 3],
}

/// Who sends to whom in one exchange.
#[derive(Clone, Debug)]
pub struct Routes {
    /// Senders and receivers are bands of this many tiles, counted from tile 0.
    pub band: usize,
    /// No pair appears twice.
    pub links: Vec<Links>,
    /// The bytes that leave and that reach each tile that has some, if there was room for them.
    pub ports: Option<[Load; 2]>,
}

/// Pairs of a sender and a receiver, in arithmetic progression.
#[derive(Clone, Copy, Debug)]
pub struct Links {
    /// The first pair.
    pub first: [usize; 2],
    /// From one pair to the next.
    pub step: [i64; 2],
    /// The number of pairs.
    pub count: usize,
    /// What each delivers.
    pub bytes: u64,
}

/// Memory over the program, which is measured in moments: allocations and frees, in order.
///
/// A compiled loop takes the moments of one trip.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// How many there are.
    pub moments: u64,
    /// The layouts are complete before this moment. From then on they hold only the peak.
    pub complete_until: u64,
    /// The moments that an entry of `live_bytes` covers.
    pub stride: u64,
    /// The most live bytes on any tile. Within a program, those on the program's fullest tile.
    pub live_bytes: Vec<u64>,
    /// The tile and the moment of the peak.
    pub peak: (usize, u64),
    /// What the blocks belong to.
    pub arrays: Vec<ArrayName>,
    /// The distinct contents of tiles.
    pub layouts: Vec<Vec<Block>>,
    /// For each tile, 1 + the position of its layout, or 0 if there was no room for it.
    pub tile_layouts: Vec<u64>,
}

/// An allocation, as a person would know it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayName {
    /// The type of a shard.
    pub ty: String,
    /// The call that made it, with its scope.
    pub label: String,
    /// That call's file and line.
    pub source: String,
}

/// An array's bytes on one tile.
#[derive(Clone, Debug)]
pub struct Block {
    /// A position in [`Memory::arrays`].
    pub array: usize,
    /// The moments at which it is alive.
    pub life: Range<u64>,
    /// With padding.
    pub bytes: u64,
    /// Where a program puts it, above the eager arrays. Those are packed in order, and have none.
    pub offset: Option<u64>,
}

/// The first operations of a run, with their data on a few tiles.
#[derive(Clone, Debug, Default)]
pub struct Values {
    /// The tiles that are shown, in ascending order.
    pub tiles: Vec<usize>,
    /// What the steps read and write.
    pub arrays: Vec<ArrayValues>,
    /// In the order in which they ran.
    pub steps: Vec<ValueStep>,
    /// Whether there were more steps than there was room for.
    pub truncated: bool,
}

/// The start of each shown shard of an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayValues {
    /// The dtype's name.
    pub dtype: String,
    /// Of one shard.
    pub shape: Vec<usize>,
    /// Each shard's tile, or `None` off the tiles, and its first elements in row-major order.
    pub shards: Vec<(Option<usize>, Vec<String>)>,
}

/// One operation. Its operands and results are positions in [`Values::arrays`].
#[derive(Clone, Debug)]
pub struct ValueStep {
    /// Counts from 1. It is 0 before any time has passed.
    pub superstep: u64,
    /// The call, with its scope.
    pub label: String,
    /// Its file and line.
    pub source: String,
    /// What it read.
    pub operands: Vec<usize>,
    /// What it made.
    pub results: Vec<usize>,
    /// For an exchange, what goes into the result.
    pub moves: Vec<Move>,
}

/// Data that goes from one place to another. `None` is the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    /// A position in the step's operands.
    pub operand: usize,
    /// Where it leaves.
    pub from: Option<usize>,
    /// Where it arrives.
    pub to: Option<usize>,
    /// Which of the shards on its tile it leaves, and which it reaches.
    pub shards: [usize; 2],
}
