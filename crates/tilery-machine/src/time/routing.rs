//! Routes messages over a grid of routers, and adds up the bytes on each link.
//!
//! A message runs along its source's row, and then along each column that has a receiver. So a row
//! or a column is a problem in one dimension, which takes a step for each of its sources and
//! receivers, and not for each pair of them. A multicast crosses each link once.

use std::collections::BTreeMap;

use tilery_ir::{Grid, GridAxis};
use tilery_tensor::stop_point;

use super::Load;
use super::multicasts::{Audience, Counted, Multicasts, audience};

/// Amounts for numbered things, kept as the change from each to the next.
#[derive(Default)]
pub(super) struct Sums(BTreeMap<usize, i128>);

impl Sums {
    /// Adds `amount` to thing `first` and to every later one.
    fn add_from(&mut self, first: usize, amount: i128) {
        if amount != 0 {
            *self.0.entry(first).or_default() += amount;
        }
    }

    pub fn add(&mut self, thing: usize, amount: i128) {
        self.add_from(thing, amount);
        self.add_from(thing + 1, -amount);
    }

    pub fn into_load(self) -> Load {
        let changes: Vec<_> = self.0.into_iter().filter(|&(_, change)| change != 0).collect();
        let mut sum = 0;
        let runs = changes.array_windows().map(|&[(start, change), (end, _)]| {
            sum += change;
            (start..end, sum.try_into().unwrap_or(u64::MAX))
        });
        runs.filter(|&(_, amount)| amount > 0).collect()
    }
}

/// The bytes on the links of some grids, and the longest route so far.
#[derive(Default)]
pub(crate) struct Router {
    pub(super) links: Sums,
    pub hops: usize,
}

impl Router {
    /// The numbers that the links of a grid take: one for each router, axis and direction.
    pub fn link_count(grid: &Grid) -> usize {
        4 * grid.axes[0].len * grid.axes[1].len
    }

    /// The routers at the start and the end of a link.
    pub fn ends(grid: &Grid, link: usize) -> [usize; 2] {
        let half = Self::link_count(grid) / 2;
        let (axis, len) = (link / half, grid.axes[link / half].len);
        let (line, step) = (link % half / (2 * len), link % half % (2 * len));
        let from = if step < len { step } else { 2 * len - 1 - step };
        let to = if step < len { from + 1 } else { from + len - 1 } % len;
        [from, to].map(|at| grid.node(if axis == 0 { [at, line] } else { [line, at] }))
    }

    /// Sends messages of `bytes` over a grid whose links are numbered from `first_link`.
    pub(super) fn route(
        &mut self,
        grid: &Grid,
        first_link: usize,
        messages: &Multicasts,
        bytes: u64,
    ) {
        let [along, across] = grid.axes;
        let project = |axis: usize| move |node: usize| [0, grid.place(node)[axis]];
        let rows = messages.sources_by(|node| [1, 0].map(|axis| grid.place(node)[axis]));
        let columns = messages.audiences_by(|node| grid.place(node));

        for (_, turnings) in messages.audiences_by(project(0)) {
            for (row, sources) in &rows {
                let first = first_link + 2 * along.len * row;
                self.load_both_ways(along, first, sources, &turnings, bytes);
            }
        }
        for (_, entries) in messages.sources_by(project(1)) {
            for (column, audiences) in &columns {
                let first = first_link + Self::link_count(grid) / 2 + 2 * across.len * column;
                self.load_both_ways(across, first, &entries, audiences, bytes);
            }
        }

        let ends =
            |audiences: &Counted<Audience>| audience(audiences.iter().flat_map(|it| it.0.clone()));
        let columns: Vec<_> = columns.iter().map(|(column, it)| (*column, ends(it))).collect();
        for (row, sources) in &rows {
            stop_point(columns.len());
            let starts: Audience = sources.iter().map(|&(position, _)| position).collect();
            for (column, ends) in &columns {
                let hops =
                    farthest(along.reversed(), *column, &starts) + farthest(across, *row, ends);
                self.hops = self.hops.max(hops);
            }
        }
    }

    /// Backward traffic is forward traffic on the axis seen in a mirror.
    fn load_both_ways(
        &mut self,
        axis: GridAxis,
        first_link: usize,
        sources: &[(usize, u64)],
        audiences: &[(Audience, u64)],
        bytes: u64,
    ) {
        stop_point(sources.len() + audiences.len());
        self.load_forward(axis, first_link, sources, audiences, bytes);
        let mirror = |position: &usize| axis.len - 1 - position;
        let sources: Counted<_> = sources.iter().rev().map(|(it, n)| (mirror(it), *n)).collect();
        let audiences = audiences.iter().map(|(it, n)| (it.iter().rev().map(mirror).collect(), *n));
        let audiences: Counted<_> = audiences.collect();
        self.load_forward(axis.reversed(), first_link + axis.len, &sources, &audiences, bytes);
    }

    /// A message loads the links from its source to the last of its receivers that lies ahead.
    ///
    /// A ring is unrolled into two laps, so that every such run goes from lower to higher.
    fn load_forward(
        &mut self,
        axis: GridAxis,
        first_link: usize,
        sources: &[(usize, u64)],
        audiences: &[(Audience, u64)],
        bytes: u64,
    ) {
        let sources_before = |position| sources.partition_point(|&(at, _)| at < position);
        let mut sent_before = vec![0; sources.len() + 1];
        for (index, &(_, count)) in sources.iter().enumerate() {
            sent_before[index + 1] = sent_before[index] + i128::from(count);
        }
        // How many more bytes each source sends forward than the one before it does.
        let mut changes = vec![0; sources.len() + 1];
        for (receivers, count) in audiences {
            let each = i128::from(*count) * i128::from(bytes);
            let second_lap = receivers.iter().filter(|_| axis.wraps).map(|it| it + axis.len);
            let mut stops = receivers.iter().copied().chain(second_lap).peekable();
            while let Some(stop) = stops.next() {
                // The runs that end here are from sources that reach this stop, and not the next.
                let limit = stops.peek().map_or(stop, |it| it.saturating_sub(axis.ahead).min(stop));
                let (first, end) =
                    (sources_before(stop.saturating_sub(axis.ahead)), sources_before(limit));
                if first < end {
                    changes[first] += each;
                    changes[end] -= each;
                    self.end_runs(
                        axis,
                        first_link,
                        stop,
                        each * (sent_before[end] - sent_before[first]),
                    );
                }
            }
        }
        let mut leaving = 0;
        for (&(position, count), change) in sources.iter().zip(changes) {
            leaving += change;
            self.links.add_from(first_link + position, leaving * i128::from(count));
        }
    }

    fn end_runs(&mut self, axis: GridAxis, first_link: usize, stop: usize, bytes: i128) {
        if stop >= axis.len {
            self.links.add_from(first_link + axis.len, -bytes);
            self.links.add_from(first_link, bytes);
        }
        self.links.add_from(first_link + stop % axis.len, -bytes);
    }
}

/// The most hops from `start` to any of `ends`, which ascend.
///
/// That end is the first or the last, or else it is beside the point where routes change direction.
fn farthest(axis: GridAxis, start: usize, ends: &[usize]) -> usize {
    let turn = ends.partition_point(|&end| end <= (start + axis.ahead) % axis.len);
    let candidates = [0, ends.len() - 1, turn.saturating_sub(1), turn].map(|it| ends.get(it));
    candidates.into_iter().flatten().map(|&end| axis.hops(start, end)).max().unwrap_or(0)
}
