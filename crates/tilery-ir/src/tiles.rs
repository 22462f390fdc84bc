//! Tile lists, and the integer lists that users give for them.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use tilery_tensor::{Error, Result, ensure, error, stop_point};

use crate::{MAX_TILES, Run, Runs, Spec};

/// The tile of each shard of an array. Tiles may come in any order, and may repeat.
///
/// Clones are cheap.
#[derive(Clone)]
pub struct Tiles(Arc<List>);

struct List {
    runs: Runs,
    spans: OnceLock<Vec<Span>>,
}

/// Neighbouring tiles that each hold the same number of an array's shards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The tiles.
    pub tiles: Range<usize>,
    /// The shards on each.
    pub shards: u64,
}

impl Tiles {
    /// The number of shards.
    pub fn len(&self) -> usize {
        self.runs().len()
    }

    /// Whether there are no shards.
    pub fn is_empty(&self) -> bool {
        self.runs().is_empty()
    }

    /// The tile of a shard, if there is such a shard.
    pub fn get(&self, shard: usize) -> Option<usize> {
        (shard < self.len()).then(|| self.runs().at(shard))
    }

    /// The tile of each shard.
    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone {
        self.runs().iter()
    }

    /// The tile of each shard, as a vector.
    pub fn to_vec(&self) -> Vec<usize> {
        self.iter().collect()
    }

    #[doc(hidden)]
    pub fn runs(&self) -> &Runs {
        &self.0.runs
    }

    /// The tiles in use, ascending, with the shards on each.
    #[doc(hidden)]
    pub fn spans(&self) -> &[Span] {
        self.0.spans.get_or_init(|| spans(self.runs().runs()))
    }

    /// The number of shards on `tile`.
    #[doc(hidden)]
    pub fn shards_on(&self, tile: usize) -> u64 {
        let spans = self.spans();
        let span = spans.get(spans.partition_point(|span| span.tiles.end <= tile));
        span.filter(|span| span.tiles.contains(&tile)).map_or(0, |span| span.shards)
    }

    /// The tiles of the given shards, which must exist.
    #[doc(hidden)]
    #[must_use]
    pub fn select(&self, shards: &Runs) -> Self {
        self.runs().select(shards).into()
    }

    /// Every tile of any of the lists, once each and ascending.
    #[doc(hidden)]
    pub fn union<'a>(lists: impl IntoIterator<Item = &'a Self>) -> Self {
        let spans = lists.into_iter().flat_map(Self::spans);
        let all = spans.map(|span| Run::from(span.tiles.clone()));
        self::spans(all).into_iter().map(|span| Run::from(span.tiles)).collect::<Runs>().into()
    }

    /// Fails if a tile isn't on the device.
    pub(crate) fn check(&self, spec: &Spec) -> Result<()> {
        let (end, count) = (self.runs().end(), spec.num_tiles());
        ensure!(end <= count, Tiles, "there is no tile {}: the device has {count} tiles", end - 1;
            "use tiles 0 to {}, or make a larger device", count - 1);
        Ok(())
    }
}

/// Sweeps over the tiles at which the number of shards changes.
fn spans(runs: impl Iterator<Item = Run>) -> Vec<Span> {
    // Adding up as it goes keeps the list near the number of tiles, however many runs cover each.
    let (mut changes, mut crowded) = (Vec::new(), 1 << 20);
    let mut cover = |tiles: Range<usize>, shards: i64| {
        changes.extend([(tiles.start, shards), (tiles.end, -shards)]);
        if changes.len() >= crowded {
            add_up(&mut changes);
            crowded = crowded.max(2 * changes.len());
        }
    };
    for run in runs.filter(|run| run.len > 0) {
        match run.step {
            0 => cover(run.bounds(), run.len as i64),
            1 | -1 => cover(run.bounds(), 1),
            _ => run.iter().for_each(|tile| cover(tile..tile + 1, 1)),
        }
    }
    add_up(&mut changes);

    let mut spans = Vec::new();
    let (mut start, mut shards) = (0, 0);
    for (tile, change) in changes {
        if shards > 0 {
            spans.push(Span { tiles: start..tile, shards: shards as u64 });
        }
        (start, shards) = (tile, shards + change);
    }
    spans
}

/// Leaves one change for each tile that has any, in order.
fn add_up(changes: &mut Vec<(usize, i64)>) {
    stop_point(changes.len());
    changes.sort_unstable_by_key(|&(tile, _)| tile);
    changes.dedup_by(|next, kept| {
        kept.1 += if next.0 == kept.0 { next.1 } else { 0 };
        next.0 == kept.0
    });
    changes.retain(|&(_, change)| change != 0);
}

#[doc(hidden)]
impl From<Runs> for Tiles {
    fn from(runs: Runs) -> Self {
        Self(Arc::new(List { runs, spans: OnceLock::new() }))
    }
}

impl PartialEq for Tiles {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.runs() == other.runs()
    }
}

impl Eq for Tiles {}

impl<const N: usize> PartialEq<[usize; N]> for Tiles {
    fn eq(&self, other: &[usize; N]) -> bool {
        self.iter().eq(other.iter().copied())
    }
}

impl Hash for Tiles {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.runs().hash(state);
    }
}

/// Prints ranges as ranges, so a whole chip is `[0..1472]`.
impl fmt::Display for Tiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.runs().fmt(f)
    }
}

impl fmt::Debug for Tiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// A primitive integer, or a reference to one.
pub trait Integer: Copy {
    #[doc(hidden)]
    fn widen(self) -> i128;
}

macro_rules! integers {
    ($($rust:ty),*) => {
        $(impl Integer for $rust {
            fn widen(self) -> i128 {
                self as i128
            }
        })*
    };
}

integers!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, usize);

impl<I: Integer> Integer for &I {
    fn widen(self) -> i128 {
        (*self).widen()
    }
}

/// A list of tiles: an array, a slice, a vector, a range or any iterator of integers, or [`Tiles`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of tiles",
    note = "pass integers, as in `[0, 2, 5]` or `0..4`, or the `tiles()` of an array",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait IntoTiles {
    /// Fails if a tile is negative or absurdly large, or if there are more than 2^24.
    fn into_tiles(self) -> Result<Tiles>;
}

impl IntoTiles for Tiles {
    fn into_tiles(self) -> Result<Tiles> {
        Ok(self)
    }
}

impl IntoTiles for &Tiles {
    fn into_tiles(self) -> Result<Tiles> {
        Ok(self.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<L: IntoIterator<Item: Integer>> IntoTiles for L {
    fn into_tiles(self) -> Result<Tiles> {
        let no_such_tile = |tile| {
            error!(Tiles, "there is no tile {tile}";
                "tiles are numbered from 0 up to the device's number of tiles")
        };
        list_below(self, MAX_TILES, no_such_tile).map(Tiles::from)
    }
}

/// Collects one integer for each shard, all in `0..end`, stopping early if the list is too long.
pub(crate) fn list_below(
    list: impl IntoIterator<Item: Integer>,
    end: usize,
    out_of_range: impl Fn(i128) -> Error,
) -> Result<Runs> {
    let list = list.into_iter();
    check_shard_count(list.size_hint().0)?;
    let checked = list.take(MAX_TILES + 1).map(|value| {
        let value = value.widen();
        usize::try_from(value).ok().filter(|&value| value < end).ok_or_else(|| out_of_range(value))
    });
    let runs: Runs = checked.collect::<Result<_>>()?;
    check_shard_count(runs.len())?;
    Ok(runs)
}

pub(crate) fn check_shard_count(count: usize) -> Result<()> {
    ensure!(count <= MAX_TILES, Limit, "{count} shards are more than the limit of {MAX_TILES}";
        "use fewer, larger shards");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_count_the_shards_on_each_tile() {
        let list = [9, 8, 7, 7, 7, 0, 2, 4, 6, 1, 12];
        let tiles = list.into_tiles().unwrap();
        for tile in 0..14 {
            let expected = list.iter().filter(|&&t| t == tile).count() as u64;
            assert_eq!(tiles.shards_on(tile), expected, "tile {tile}");
        }
        assert_eq!(
            Tiles::union([&tiles, &(3..5).into_tiles().unwrap()]).to_string(),
            "[0..5, 6..10, 12]"
        );
    }
}
