//! Summary statistics.

use std::fmt;

use tilery_tensor::{DType, Result, Tensor, TensorType};

use crate::moments::Moments;
use crate::quantile::{Population, quantiles};
use crate::series::Series;
use crate::{Figure, Histogram, Table, coordinates};

/// Arrays of up to this many elements print their values.
const PRINTED: usize = 100;

/// What an array's values are like. `Display` prints the figures and a histogram.
///
/// NaN and infinities are counted, and everything else describes the finite values, in `f64`. If
/// there are none, the figures are NaN and the coordinates `None`.
#[derive(Clone)]
pub struct Stats {
    /// The arithmetic mean.
    pub mean: f64,
    /// The population standard deviation.
    pub std: f64,
    /// The population variance.
    pub var: f64,
    /// The median.
    pub median: f64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The coordinates of the first least value.
    pub argmin: Option<Vec<usize>>,
    /// The coordinates of the first greatest value.
    pub argmax: Option<Vec<usize>>,
    /// The mean of the absolute values.
    pub avg_magnitude: f64,
    /// The 90th percentile, interpolated linearly. `None` for `bool`.
    pub p90: Option<f64>,
    /// The 95th percentile. `None` for `bool`.
    pub p95: Option<f64>,
    /// The 99th percentile. `None` for `bool`.
    pub p99: Option<f64>,
    /// How many elements are NaN.
    pub nan_count: usize,
    /// How many elements are infinite.
    pub inf_count: usize,
    series: Series,
}

impl Stats {
    #[doc(hidden)]
    pub fn of(tensor: Tensor) -> Self {
        Self::describe(Series::Values(tensor))
    }

    pub(crate) fn describe(series: Series) -> Self {
        let census = Census::of(&series);
        let population = census.population();
        let Population { min, max, finite, .. } = population;

        let Moments { mean, std, var, avg_magnitude } = Moments::of(&series, population);
        let [median, p90, p95, p99] = quantiles(&series, population, [0.5, 0.9, 0.95, 0.99]);
        let is_bool = matches!(&series, Series::Values(tensor) if tensor.dtype() == DType::Bool);
        let [p90, p95, p99] = [p90, p95, p99].map(|value| (!is_bool).then_some(value));
        let [argmin, argmax] = [census.min, census.max]
            .map(|(_, position)| (finite > 0).then(|| coordinates(position, series.shape())));
        Self {
            mean,
            std,
            var,
            median,
            min,
            max,
            argmin,
            argmax,
            avg_magnitude,
            p90,
            p95,
            p99,
            nan_count: census.nan,
            inf_count: census.infinite,
            series,
        }
    }

    /// The dtype and the shape of the array. Errors are `f64`.
    pub fn ty(&self) -> TensorType {
        match &self.series {
            Series::Values(tensor) => tensor.ty().clone(),
            Series::Errors(errors, _) => {
                TensorType::new(DType::F64, errors.shape()).expect("it is a tensor's shape")
            }
        }
    }

    /// Counts the finite values in ten equal bins, over `range` or from `min` to `max`.
    ///
    /// Fails unless the range's ends are finite and in order.
    pub fn histogram(&self, range: Option<(f64, f64)>) -> Result<Histogram> {
        range.map(Histogram::check).transpose()?;
        Ok(self.histogram_over(range.unwrap_or((self.min, self.max))))
    }

    pub(crate) fn histogram_over(&self, range: (f64, f64)) -> Histogram {
        Histogram::new(&self.series, self.finite_count(), range)
    }

    pub(crate) fn finite_count(&self) -> usize {
        self.series.len() - self.nan_count - self.inf_count
    }

    /// The array itself, if it is small enough to print.
    pub(crate) fn printed_values(&self) -> Option<&Tensor> {
        match &self.series {
            Series::Values(tensor) if (1..=PRINTED).contains(&tensor.ty().size()) => Some(tensor),
            _ => None,
        }
    }

    /// The figures of each array in a column under its heading.
    pub(crate) fn table(columns: &[(String, &Self)]) -> Table {
        type Cell = fn(&Stats) -> Option<String>;
        fn figure(value: f64) -> Option<String> {
            (!value.is_nan()).then(|| Figure(value).to_string())
        }
        fn located(value: f64, at: &Option<Vec<usize>>) -> Option<String> {
            at.as_ref().map(|at| format!("{} at {at:?}", Figure(value)))
        }
        let rows: [(&str, Cell); _] = [
            ("mean", |stats| figure(stats.mean)),
            ("std", |stats| figure(stats.std)),
            ("var", |stats| figure(stats.var)),
            ("median", |stats| figure(stats.median)),
            ("min", |stats| located(stats.min, &stats.argmin)),
            ("max", |stats| located(stats.max, &stats.argmax)),
            ("avg magnitude", |stats| figure(stats.avg_magnitude)),
            ("p90", |stats| figure(stats.p90?)),
            ("p95", |stats| figure(stats.p95?)),
            ("p99", |stats| figure(stats.p99?)),
            ("NaN", |stats| Some(stats.nan_count.to_string())),
            ("infinite", |stats| Some(stats.inf_count.to_string())),
        ];
        let mut table = Table::default();
        table.row([""].into_iter().chain(columns.iter().map(|(heading, _)| heading.as_str())));
        for (label, cell) in rows {
            let cells: Vec<_> = columns.iter().map(|(_, stats)| cell(stats)).collect();
            if cells.iter().any(Option::is_some) {
                let cells = cells.iter().map(|cell| cell.as_deref().unwrap_or("-"));
                table.row([label].into_iter().chain(cells));
            }
        }
        table
    }

    /// What `Display` prints, with a histogram of the caller's choice.
    #[doc(hidden)]
    pub fn report(&self, histogram: &Histogram) -> String {
        let mut text = Self::table(&[(self.ty().to_string(), self)]).to_string();
        if self.finite_count() > 0 {
            text += &format!("\n\n{histogram}");
        }
        if let Some(values) = self.printed_values() {
            text += &format!("\n\n{}", crate::text::values(values));
        }
        text
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report(&self.histogram_over((self.min, self.max))))
    }
}

impl fmt::Debug for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// The counts of a series, and its finite extremes with their first positions.
#[derive(Clone, Copy)]
pub(crate) struct Census {
    min: (f64, usize),
    max: (f64, usize),
    len: usize,
    nan: usize,
    pub infinite: usize,
}

impl Default for Census {
    fn default() -> Self {
        Self { min: (f64::INFINITY, 0), max: (f64::NEG_INFINITY, 0), len: 0, nan: 0, infinite: 0 }
    }
}

impl Census {
    pub fn of(series: &Series) -> Self {
        series.fold(Self::add).into_iter().fold(Self::default(), |earlier, later| Self {
            min: if later.min.0 < earlier.min.0 { later.min } else { earlier.min },
            max: if later.max.0 > earlier.max.0 { later.max } else { earlier.max },
            len: earlier.len + later.len,
            nan: earlier.nan + later.nan,
            infinite: earlier.infinite + later.infinite,
        })
    }

    fn add(&mut self, start: usize, block: &[f64]) {
        self.len += block.len();
        let (min, max) = (self.min.0, self.max.0);
        // Without short cuts, so that it vectorises. Few blocks hold anything new.
        if block.iter().fold(true, |known, &value| known & (min <= value) & (value <= max)) {
            return;
        }
        for (position, &value) in (start..).zip(block) {
            if value.is_nan() {
                self.nan += 1;
            } else if value.is_infinite() {
                self.infinite += 1;
            } else {
                if value < self.min.0 {
                    self.min = (value, position);
                }
                if value > self.max.0 {
                    self.max = (value, position);
                }
            }
        }
    }

    /// The finite values.
    pub fn population(&self) -> Population {
        let finite = self.len - self.nan - self.infinite;
        let (min, max) = if finite > 0 { (self.min.0, self.max.0) } else { (f64::NAN, f64::NAN) };
        Population { min, max, finite, infinite: 0 }
    }
}
