//! The comparison of one array with its reference.

use std::sync::OnceLock;

use tilery_tensor::{Number, Result, Tensor, Tuple, ensure};

use crate::moments::Moments;
use crate::quantile::{Population, quantiles};
use crate::series::Series;
use crate::stats::Census;
use crate::tally::Tally;
use crate::text::printable;
use crate::{Errors, Measure, Statistic, Stats, Tolerance, coordinates};

/// One side of a comparison: data, and perhaps where it was on a device.
#[derive(Clone, Debug)]
pub struct Side {
    pub(crate) tensor: Tensor,
    tiles: Option<Vec<usize>>,
}

impl From<Tensor> for Side {
    fn from(tensor: Tensor) -> Self {
        Self { tensor, tiles: None }
    }
}

impl Side {
    /// Fails unless there is a tile for each entry of axis 0.
    pub fn on_tiles(tensor: Tensor, tiles: Vec<usize>) -> Result<Self> {
        ensure!(tensor.shape().first() == Some(&tiles.len()), Tiles,
            "shape {} has no axis 0 for {} tiles", Tuple(tensor.shape()), tiles.len();
            "give one tile for each entry of axis 0");
        Ok(Self { tensor, tiles: Some(tiles) })
    }

    /// The data.
    pub fn into_tensor(self) -> Tensor {
        self.tensor
    }
}

/// An element that is not equal to its reference.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// Its coordinates.
    pub index: Vec<usize>,
    /// Its tile, if a side is a tile array.
    pub tile: Option<usize>,
    /// Its value.
    pub actual: Number,
    /// The value that it should have.
    pub reference: Number,
    /// The absolute error.
    pub abs: f64,
    /// The relative error.
    pub rel: f64,
}

/// A tile that holds mismatches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WrongTile {
    /// The tile's number.
    pub tile: usize,
    /// The mismatches in all its shards.
    pub mismatches: usize,
}

/// How an array differs from its reference. `Display` prints the whole report.
///
/// The verdict is known at once. Statistics are computed when they are first asked for.
#[derive(Clone)]
#[must_use = "a comparison that fails is not an error: ask whether it passed"]
pub struct Comparison {
    pub(crate) output: Option<String>,
    pub(crate) names: [String; 2],
    pub(crate) sides: [Option<Side>; 2],
    tolerance: Tolerance,
    /// `None` if a side is missing or the shapes differ.
    pub(crate) measured: Option<Measured>,
    side_stats: [OnceLock<Stats>; 2],
    error_stats: [OnceLock<Stats>; 2],
}

#[derive(Clone)]
pub(crate) struct Measured {
    errors: Errors,
    pub tally: Tally,
    /// The statistic of the absolute and of the relative error, unless it is `Elemwise`.
    pub summary: Option<[f64; 2]>,
}

const MEASURES: [Measure; 2] = [Measure::Absolute, Measure::Relative];

impl Comparison {
    /// Fails if the tolerance is negative or NaN, or its quantile is not from 0 to 1.
    #[doc(hidden)]
    pub fn new(actual: Side, reference: Side, tolerance: Tolerance) -> Result<Self> {
        tolerance.check()?;
        Ok(Self::between(None, [Some(actual), Some(reference)], tolerance))
    }

    pub(crate) fn between(
        output: Option<String>,
        sides: [Option<Side>; 2],
        tolerance: Tolerance,
    ) -> Self {
        let (side_stats, error_stats) = Default::default();
        let names = ["actual", "reference"].map(String::from);
        let mut this =
            Self { output, names, sides, tolerance, measured: None, side_stats, error_stats };
        if let [Some(actual), Some(reference)] = &this.sides
            && let Some(errors) =
                Errors::between(&actual.tensor, &reference.tensor, tolerance.equal_nan)
        {
            let tally = Tally::of(&errors, &tolerance, this.tiles());
            let summary = summarise(&errors, &tally, tolerance.statistic);
            this.measured = Some(Measured { errors, tally, summary });
        }
        this
    }

    /// Labels the two sides in the report and the pictures.
    pub fn with_names(mut self, actual: &str, reference: &str) -> Self {
        self.names = [actual, reference].map(printable);
        self
    }

    /// The labels of the two sides.
    pub fn names(&self) -> [&str; 2] {
        self.names.each_ref().map(String::as_str)
    }

    /// The output's name, if this is one of several.
    pub fn output(&self) -> Option<&str> {
        self.output.as_deref()
    }

    /// The tolerance that was applied.
    pub fn tolerance(&self) -> Tolerance {
        self.tolerance
    }

    /// Whether the shapes agree and the errors are within the tolerance.
    pub fn passed(&self) -> bool {
        let Tolerance { atol, rtol, .. } = self.tolerance;
        self.smallest_tolerances().is_some_and(|(abs, rel)| abs <= atol || rel <= rtol)
    }

    /// The elements that exceed both bounds, or have a NaN or an infinity without a match.
    ///
    /// If the shapes differ or a side is missing, that is all of the larger side.
    pub fn mismatches(&self) -> usize {
        let sizes = self.sides.iter().flatten().map(|side| side.tensor.ty().size());
        self.tally().map_or_else(|| sizes.fold(0, usize::max), |tally| tally.mismatches)
    }

    /// The greatest absolute error. It is NaN if a NaN has no match, or if the shapes differ.
    pub fn max_abs(&self) -> f64 {
        self.greatest_errors()[0]
    }

    /// The greatest relative error, with NaN as in [`max_abs`](Self::max_abs).
    pub fn max_rel(&self) -> f64 {
        self.greatest_errors()[1]
    }

    fn greatest_errors(&self) -> [f64; 2] {
        match self.tally() {
            Some(Tally { nan: 0, infinite: 0, max, .. }) => *max,
            Some(Tally { nan: 0, .. }) => [f64::INFINITY; 2],
            _ => [f64::NAN; 2],
        }
    }

    /// The least `atol` that passes with the present `rtol`, and the least `rtol` that passes with
    /// the present `atol`. `None` if no tolerance would.
    pub fn smallest_tolerances(&self) -> Option<(f64, f64)> {
        let Measured { tally, summary, .. } = self.measured.as_ref()?;
        let Tolerance { atol, rtol, .. } = self.tolerance;
        let needed = summary.map_or(tally.needed, |[abs, rel]| {
            [if rel > rtol { abs } else { 0.0 }, if abs > atol { rel } else { 0.0 }]
        });
        (tally.nan + tally.infinite == 0).then_some(needed.into())
    }

    /// Up to ten unequal elements: mismatches first, and then by absolute error.
    pub fn worst(&self) -> Vec<Difference> {
        let Some(Measured { errors, tally, .. }) = &self.measured else { return Vec::new() };
        let differences = tally.worst.iter().map(|&(position, error)| {
            let index = coordinates(position, errors.shape());
            let tile = self.tiles().map(|tiles| tiles[index[0]]);
            let [actual, reference] = errors.numbers(position);
            Difference { index, tile, actual, reference, abs: error.abs, rel: error.rel() }
        });
        differences.collect()
    }

    /// The tiles that hold mismatches, in ascending order. Empty unless a side is a tile array.
    ///
    /// If both sides are, these are the tiles of the actual one.
    pub fn wrong_tiles(&self) -> Vec<WrongTile> {
        let counts = self.tally().into_iter().flat_map(|tally| &tally.by_tile);
        counts.map(|(&tile, &mismatches)| WrongTile { tile, mismatches }).collect()
    }

    /// The statistics of the actual and the reference array, where that side exists.
    pub fn side_stats(&self) -> [Option<&Stats>; 2] {
        [0, 1].map(|i| {
            let side = self.sides[i].as_ref()?;
            Some(self.side_stats[i].get_or_init(|| Stats::of(side.tensor.clone())))
        })
    }

    /// The statistics of the absolute and the relative error, if the shapes agree.
    pub fn error_stats(&self) -> Option<[&Stats; 2]> {
        let errors = self.errors()?;
        let describe = |measure| Stats::describe(Series::Errors(errors.clone(), measure));
        Some([0, 1].map(|i| self.error_stats[i].get_or_init(|| describe(MEASURES[i]))))
    }

    /// The errors themselves, if the shapes agree.
    #[doc(hidden)]
    pub fn errors(&self) -> Option<&Errors> {
        self.measured.as_ref().map(|measured| &measured.errors)
    }

    /// The tile of each entry of axis 0.
    pub(crate) fn tiles(&self) -> Option<&[usize]> {
        self.sides.iter().flatten().find_map(|side| side.tiles.as_deref())
    }

    fn tally(&self) -> Option<&Tally> {
        self.measured.as_ref().map(|measured| &measured.tally)
    }
}

/// The statistic of each error. A zero reference's infinite relative error takes part.
fn summarise(errors: &Errors, tally: &Tally, statistic: Statistic) -> Option<[f64; 2]> {
    let quantile = match statistic {
        Statistic::Elemwise => return None,
        Statistic::Max => return Some(tally.max),
        _ if tally.max == [0.0; 2] => return Some(tally.max),
        Statistic::Mean => None,
        Statistic::Median => Some(0.5),
        Statistic::Quantile(quantile) => Some(quantile),
    };
    Some(MEASURES.map(|measure| {
        let series = Series::Errors(errors.clone(), measure);
        let census = Census::of(&series);
        let population = Population { infinite: census.infinite, ..census.population() };
        match quantile {
            Some(quantile) => quantiles(&series, population, [quantile])[0],
            None if census.infinite > 0 => f64::INFINITY,
            None => Moments::of(&series, population).mean,
        }
    }))
}
