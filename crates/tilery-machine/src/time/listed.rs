//! The messages of an exchange by a table, which have no pattern and so are listed.

use std::sync::Arc;

use tilery_ir::{Table, Tiles};
use tilery_tensor::stop_point;

/// A row of the source is one message, to all the tiles that want it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Listed {
    pub table: Arc<Table>,
    /// The rows in a shard of the source.
    pub rows_each: usize,
    /// In one row.
    pub bytes: u64,
}

impl Listed {
    /// Calls `visit` with a sender, its distinct receivers in order, and the bytes that they get.
    ///
    /// All the rows that one shard sends to one tile alone come as one message.
    pub fn multicasts(
        &self,
        from: &Tiles,
        to: &Tiles,
        mut visit: impl FnMut(usize, &[usize], u64),
    ) {
        let (mut receivers, mut sole_receivers) = (Vec::new(), Vec::new());
        for (sender, mut wishes) in from.iter().zip(self.wishes(from.len(), to)) {
            stop_point(wishes.len());
            wishes.sort_unstable();
            wishes.dedup();
            for of_a_row in wishes.chunk_by(|a, b| a.row() == b.row()) {
                if let [only] = of_a_row {
                    sole_receivers.push(only.tile());
                    continue;
                }
                receivers.clear();
                receivers.extend(of_a_row.iter().map(Wish::tile));
                visit(sender, &receivers, self.bytes);
            }
            sole_receivers.sort_unstable();
            for to_a_tile in sole_receivers.chunk_by(PartialEq::eq) {
                visit(sender, &to_a_tile[..1], self.bytes * to_a_tile.len() as u64);
            }
            sole_receivers.clear();
        }
    }

    /// Each shard's tile, with the bytes of the shard that the table writes.
    pub fn written<'a>(&'a self, to: &'a Tiles) -> impl Iterator<Item = (usize, u64)> {
        let bytes = |origins: &[u32]| {
            origins.iter().filter(|&&origin| origin != Table::FILLED).count() as u64 * self.bytes
        };
        self.shards(to).map(move |(tile, origins)| (tile, bytes(origins)))
    }

    fn shards<'a>(&'a self, to: &'a Tiles) -> impl Iterator<Item = (usize, &'a [u32])> {
        let origins = self.table.origins();
        to.iter().zip(origins.chunks(origins.len() / to.len()))
    }

    /// What is wanted of each shard of the source.
    fn wishes(&self, sources: usize, to: &Tiles) -> Vec<Vec<Wish>> {
        let mut wishes = vec![Vec::new(); sources];
        for (tile, origins) in self.shards(to) {
            stop_point(origins.len());
            for &origin in origins.iter().filter(|&&origin| origin != Table::FILLED) {
                wishes[origin as usize / self.rows_each].push(Wish::new(origin, tile));
            }
        }
        wishes
    }
}

/// A row and a tile that wants it, in one word so that they sort quickly.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Wish(u64);

impl Wish {
    fn new(row: u32, tile: usize) -> Self {
        Self(u64::from(row) << 32 | tile as u64)
    }

    fn row(&self) -> u64 {
        self.0 >> 32
    }

    fn tile(&self) -> usize {
        self.0 as u32 as usize
    }
}

/// How many different rows the table reads.
pub(super) fn distinct_rows(table: &Table) -> usize {
    let mut seen = vec![0u64; table.end().div_ceil(64)];
    for &origin in table.origins().iter().filter(|&&origin| origin != Table::FILLED) {
        seen[origin as usize / 64] |= 1 << (origin % 64);
    }
    seen.iter().map(|word| word.count_ones() as usize).sum()
}
