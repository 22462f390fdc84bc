//! Groups of messages in which every source sends to every audience, counted rather than listed.

use smallvec::SmallVec;

/// Distinct items in ascending order, each with how often it occurs.
pub(super) type Counted<T> = SmallVec<[(T, u64); 1]>;

/// The distinct nodes that one message reaches, in ascending order.
pub(super) type Audience = SmallVec<[usize; 2]>;

/// Each source sends one message to each audience. The nodes are tiles or chips.
#[derive(Default, PartialEq)]
pub(super) struct Multicasts {
    pub sources: Counted<usize>,
    pub audiences: Counted<Audience>,
}

impl Multicasts {
    /// Each chunk of `fan_out` receivers is an audience, and `node` gives the node of a tile.
    pub fn new(
        sources: &[usize],
        receivers: &[usize],
        fan_out: usize,
        node: impl Fn(usize) -> usize,
    ) -> Self {
        let audiences =
            receivers.chunks(fan_out).map(|tiles| (audience(tiles.iter().map(|&it| node(it))), 1));
        Self {
            sources: counted(sources.iter().map(|&tile| (node(tile), 1))),
            audiences: counted(audiences),
        }
    }

    /// The sources in groups. `place` gives a node's group, and its number within that.
    pub fn sources_by(&self, place: impl Fn(usize) -> [usize; 2]) -> Groups<usize> {
        grouped(self.sources.iter().map(|&(node, count)| (place(node).into(), count)))
    }

    /// The part of each audience that lies in each group.
    pub fn audiences_by(&self, place: impl Fn(usize) -> [usize; 2]) -> Groups<Audience> {
        let mut parts = Counted::new();
        for (nodes, count) in &self.audiences {
            let mut places: SmallVec<[_; 2]> = nodes.iter().map(|&node| place(node)).collect();
            places.sort_unstable();
            for part in places.chunk_by(|a, b| a[0] == b[0]) {
                parts.push(((part[0][0], audience(part.iter().map(|it| it[1]))), *count));
            }
        }
        grouped(parts.into_iter())
    }
}

/// The number of each group that has items, in ascending order, with those items.
pub(super) type Groups<T> = SmallVec<[(usize, Counted<T>); 1]>;

fn grouped<T: Ord>(items: impl Iterator<Item = ((usize, T), u64)>) -> Groups<T> {
    let mut groups = Groups::new();
    for ((group, item), count) in counted(items) {
        match groups.last_mut() {
            Some((last, items)) if *last == group => items.push((item, count)),
            _ => groups.push((group, [(item, count)].into())),
        }
    }
    groups
}

pub(super) fn audience(nodes: impl Iterator<Item = usize>) -> Audience {
    counted(nodes.map(|node| (node, 1))).into_iter().map(|(node, _)| node).collect()
}

/// Regular patterns repeat an item many times in a row, so few are left to sort.
pub(super) fn counted<T: Ord>(items: impl Iterator<Item = (T, u64)>) -> Counted<T> {
    let mut runs = merged(items);
    if runs.is_sorted_by(|a, b| a.0 < b.0) {
        return runs;
    }
    runs.sort_unstable();
    merged(runs.into_iter())
}

fn merged<T: PartialEq>(items: impl Iterator<Item = (T, u64)>) -> Counted<T> {
    let mut runs = Counted::new();
    for (item, count) in items {
        match runs.last_mut() {
            Some((last, total)) if *last == item => *total += count,
            _ => runs.push((item, count)),
        }
    }
    runs
}
