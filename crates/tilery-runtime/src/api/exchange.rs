//! The general exchange.

use std::ops::Range;

use tilery_ir::{Coord, IntoTiles, Piece, Tiles};
use tilery_tensor::{Number, Result};

use super::{HostArray, Source, TileShardedArray};
use crate::{Device, Sendable, Value};

impl Device {
    /// Builds an array from regular pieces of others. See [`Exchange`].
    ///
    /// Fails if a coordinate leaves its axis, if one piece writes an element twice, if the sources
    /// differ in dtype, or if a tile is out of memory.
    #[track_caller]
    pub fn tile_exchange<R>(&self, exchange: Exchange<'_, R>) -> Result<R> {
        let Exchange { tiles, shape, pieces, fill, wrap } = exchange;
        let result = self.call("tile_exchange", |call| {
            let pieces = pieces.into_iter().map(|(source, piece)| Ok((source(self)?, piece)));
            call.pieces(tiles.transpose()?, &shape, pieces.collect::<Result<_>>()?, fill)
        });
        result.map(wrap)
    }
}

type LazySource<'a> = Box<dyn FnOnce(&Device) -> Result<Value> + 'a>;

/// The description of an exchange whose result is an `R`.
///
/// Each piece is a loop nest that copies one element at each point, between coordinates that are
/// affine in the loop variables. So a pattern takes the same room on any number of tiles. Elements
/// that no piece writes get the fill value, and where pieces overlap the later one wins.
#[must_use]
pub struct Exchange<'a, R = TileShardedArray> {
    tiles: Option<Result<Tiles>>,
    shape: Vec<usize>,
    pieces: Vec<(LazySource<'a>, Piece)>,
    fill: Number,
    wrap: fn(Value) -> R,
}

impl Exchange<'_> {
    /// An exchange that makes one shard of `tile_shape` on each of `tiles`.
    pub fn onto(tiles: impl IntoTiles, tile_shape: impl AsRef<[usize]>) -> Self {
        Self::new(Some(tiles.into_tiles()), tile_shape.as_ref(), TileShardedArray)
    }
}

impl Exchange<'_, HostArray> {
    /// An exchange that makes an array of `shape` on the host.
    pub fn to_host(shape: impl AsRef<[usize]>) -> Self {
        Self::new(None, shape.as_ref(), HostArray)
    }
}

impl<'a, R> Exchange<'a, R> {
    fn new(tiles: Option<Result<Tiles>>, shape: &[usize], wrap: fn(Value) -> R) -> Self {
        Self { tiles, shape: shape.to_vec(), pieces: Vec::new(), fill: Number::Int(0), wrap }
    }

    /// Adds a piece: `route` is given one variable for each of `ranges`, and says where each element
    /// of `source` goes.
    pub fn piece<const N: usize>(
        mut self,
        source: impl Source + 'a,
        ranges: impl Ranges<N>,
        route: impl FnOnce([Coord; N]) -> Route,
    ) -> Self {
        let ranges = ranges.into_array();
        let Route { from, to } = route(Coord::over(&ranges));
        let [from, to] =
            [from, to].map(|coordinates| coordinates.into_iter().map(Into::into).collect());
        let piece = Piece { operand: 0, extents: ranges.map(|range| range.len()).into(), from, to };
        self.pieces.push((Box::new(|device| source.open(device)?.to_value()), piece));
        self
    }

    /// Sets the value of the elements that no piece writes. The default is 0.
    pub fn fill(self, fill: impl Into<Number>) -> Self {
        Self { fill: fill.into(), ..self }
    }
}

/// What the variables of a piece run over: one range, or an array of up to 12.
pub trait Ranges<const N: usize> {
    #[doc(hidden)]
    fn into_array(self) -> [Range<usize>; N];
}

impl Ranges<1> for Range<usize> {
    fn into_array(self) -> [Self; 1] {
        [self]
    }
}

impl<const N: usize> Ranges<N> for [Range<usize>; N] {
    fn into_array(self) -> Self {
        self
    }
}

/// Where one element comes from and goes to. [`route!`](crate::route) writes one.
///
/// Coordinates index whole arrays, so the first one of a tile array selects the shard. Trailing
/// axes that are left out at both ends are copied whole.
#[derive(Clone, Debug)]
pub struct Route {
    /// In the source.
    pub from: Vec<Coord>,
    /// In the result.
    pub to: Vec<Coord>,
}

/// Writes a [`Route`]: `route!([j, i] => [i, j])` copies `source[j, i]` to `result[i, j]`.
#[macro_export]
macro_rules! route {
    ([$($from:expr),* $(,)?] => [$($to:expr),* $(,)?]) => {
        $crate::Route { from: vec![$($from.into()),*], to: vec![$($to.into()),*] }
    };
}
