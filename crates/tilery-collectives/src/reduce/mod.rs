//! The collectives that combine shards.

mod choice;
mod ring;
mod row_column;
mod scatter;
mod tree;

use std::str::FromStr;

use tilery_runtime::{TileShardedArray, library, scope};
use tilery_tensor::{Error, Result, error};

pub(crate) use self::tree::fold;
use crate::gradient::reducing;
use crate::groups::Groups;
use crate::transfer::spread_over_chips;
use crate::{Along, Reduction, all_gather};

/// How an all-reduce is done. `docs/collectives.md` has the cost of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// Chunks travel twice around a ring of at most 8,192 shards, one neighbour a superstep.
    Ring,
    /// Pairs merge until one shard is left, which is multicast.
    Tree,
    /// Each tile reduces one chunk of all the shards, and then multicasts it.
    ScatterGather,
    /// Each row of the network reduces in chunks, each column all-reduces one, and the rows share
    /// them.
    RowColumn,
}

impl Algorithm {
    fn name(self) -> &'static str {
        match self {
            Self::Ring => "ring",
            Self::Tree => "tree",
            Self::ScatterGather => "scatter_gather",
            Self::RowColumn => "row_column",
        }
    }
}

/// Takes `ring`, `tree`, `scatter_gather` or `row_column`.
impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = [Self::Ring, Self::Tree, Self::ScatterGather, Self::RowColumn];
        all.into_iter().find(|algorithm| algorithm.name() == name).ok_or_else(|| {
            error!(Argument, "there is no algorithm {name:?}";
                "choose \"ring\", \"tree\", \"scatter_gather\" or \"row_column\"")
        })
    }
}

/// Gives each shard the reduction of its group, by the cheapest [`Algorithm`] that fits a tile.
///
/// All the shards of a group get the same bits. Fails for the sum or product of bools.
#[track_caller]
pub fn all_reduce(
    x: &TileShardedArray,
    op: Reduction,
    along: impl Into<Along>,
) -> Result<TileShardedArray> {
    library("all_reduce", || Task { op, along: along.into(), root: None }.start(x, None))
}

/// [`all_reduce`] by a given algorithm.
#[track_caller]
pub fn all_reduce_with(
    x: &TileShardedArray,
    op: Reduction,
    along: impl Into<Along>,
    algorithm: Algorithm,
) -> Result<TileShardedArray> {
    library("all_reduce", || Task { op, along: along.into(), root: None }.start(x, Some(algorithm)))
}

/// The reduction of each group, as one shard on the tile at position `root` of that group.
///
/// Fails if there is no such position, and as [`all_reduce`] does.
#[track_caller]
pub fn reduce(
    x: &TileShardedArray,
    op: Reduction,
    root: usize,
    along: impl Into<Along>,
) -> Result<TileShardedArray> {
    library("reduce", || Task { op, along: along.into(), root: Some(root) }.start(x, None))
}

/// Shard `i` of the result is row `i` of the reduction of its group.
///
/// Fails unless each shard has one row for each shard of its group, and as [`all_reduce`] does.
#[track_caller]
pub fn reduce_scatter(
    x: &TileShardedArray,
    op: Reduction,
    along: impl Into<Along>,
) -> Result<TileShardedArray> {
    library("reduce_scatter", || {
        let along = along.into();
        let groups = Groups::of(x, &along)?;
        op.check(x)?;
        groups.check_rows(x)?;
        let work = |x: &_| scatter::rows(x, op, &groups);
        reducing("reduce_scatter", (x, op, &along), work, |_, g, along| {
            all_gather(g, along.clone())
        })
    })
}

/// An algorithm, with the choice that is left within it.
#[derive(Clone, Copy)]
struct Method {
    algorithm: Algorithm,
    rows_are_rings: bool,
}

impl From<Algorithm> for Method {
    fn from(algorithm: Algorithm) -> Self {
        Self { algorithm, rows_are_rings: false }
    }
}

/// An all-reduce, or a reduction to a root.
#[derive(Clone, PartialEq)]
struct Task {
    op: Reduction,
    along: Along,
    root: Option<usize>,
}

impl Task {
    /// Runs it, with the rule for its derivative.
    fn start(
        &self,
        x: &TileShardedArray,
        algorithm: Option<Algorithm>,
    ) -> Result<TileShardedArray> {
        let (what, work) = ((x, self.op, &self.along), |x: &_| self.run(x, algorithm));
        match self.root {
            None => reducing("all_reduce", what, work, move |_, g, along| {
                let sum = Self { op: Reduction::Sum, along: along.clone(), root: None };
                library("all_reduce", || sum.start(g, algorithm))
            }),
            Some(root) => reducing("reduce", what, work, move |x, g, along| {
                let groups = Groups::of(x, along)?;
                library("broadcast", || spread_over_chips(g, &groups, &groups.by_chip(root)))
            }),
        }
    }

    fn run(&self, x: &TileShardedArray, algorithm: Option<Algorithm>) -> Result<TileShardedArray> {
        let groups = Groups::of(x, &self.along)?;
        self.op.check(x)?;
        groups.check_root(self.root.unwrap_or(0))?;
        let method = match algorithm {
            _ if groups.size() == 1 || x.size() == 0 => Algorithm::Tree.into(),
            None | Some(Algorithm::RowColumn) => choice::cheapest(self, x, &groups, algorithm)?,
            Some(algorithm) => algorithm.into(),
        };
        self.run_by(x, &groups, method)
    }

    fn run_by(
        &self,
        x: &TileShardedArray,
        groups: &Groups,
        method: Method,
    ) -> Result<TileShardedArray> {
        let (op, Method { algorithm, rows_are_rings }) = (self.op, method);
        let chips = groups.by_chip(self.root.unwrap_or(0));
        scope(algorithm.name(), || match (algorithm, self.root) {
            (Algorithm::Ring, _) => ring::all_reduce(x, op, groups, &chips),
            (Algorithm::RowColumn, _) => row_column::all_reduce(x, op, groups, rows_are_rings),
            (Algorithm::Tree, Some(_)) => tree::reduce(x, op, &chips),
            (Algorithm::Tree, None) => {
                spread_over_chips(&tree::reduce(x, op, &chips)?, groups, &chips)
            }
            (Algorithm::ScatterGather, Some(_)) => scatter::reduce(x, op, groups, &chips),
            (Algorithm::ScatterGather, None) => scatter::all_reduce(x, op, groups, &chips),
        })
    }
}
