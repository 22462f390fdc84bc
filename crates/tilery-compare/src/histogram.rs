//! Ten-bin histograms.

use std::{array, fmt};

use tilery_tensor::{Result, ensure};

use crate::Table;
use crate::quantile::interpolate;
use crate::series::Series;
use crate::text::significant;

const BINS: usize = 10;
const LONGEST_BAR: usize = 40;

/// How many finite values fall in each of ten equal bins. `Display` draws it as text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Histogram {
    /// Bin `i` holds `edges[i] <= value < edges[i + 1]`. The last bin holds its upper edge too.
    pub edges: [f64; BINS + 1],
    /// The values in each bin.
    pub counts: [usize; BINS],
    /// The finite values that are in no bin.
    pub outside: usize,
}

impl Histogram {
    pub(crate) fn check((low, high): (f64, f64)) -> Result<()> {
        ensure!(low.is_finite() && high.is_finite() && low <= high, Argument,
            "a histogram can't range from {low:?} to {high:?}";
            "give two finite numbers, the lower one first");
        Ok(())
    }

    /// `range` is NaN if the series has no finite value.
    pub(crate) fn new(series: &Series, finite: usize, range: (f64, f64)) -> Self {
        let edges = edges(range);
        let mut bounds = edges;
        bounds[BINS] = bounds[BINS].next_up();
        let chunks = series.fold(|reached: &mut [usize; BINS + 1], _, block| {
            for (reached, &bound) in reached.iter_mut().zip(&bounds) {
                *reached += block.iter().filter(|&&value| value >= bound).count();
            }
        });
        let counts: [usize; BINS] =
            array::from_fn(|bin| chunks.iter().map(|chunk| chunk[bin] - chunk[bin + 1]).sum());
        Self { edges, counts, outside: finite - counts.iter().sum::<usize>() }
    }

    /// The edges, with just enough digits to be right to a twentieth of a bin.
    fn labels(&self) -> [String; BINS + 1] {
        let slack = (self.edges[1] - self.edges[0]) / 20.0;
        // An edge that should be zero may be rounding noise instead.
        let edges = self.edges.map(|edge| if edge.abs() < slack * 1e-9 { 0.0 } else { edge });
        let close = |digits, edge: f64| {
            significant(edge, digits).parse().is_ok_and(|shown: f64| (shown - edge).abs() <= slack)
        };
        let digits = (3..17).find(|&digits| edges.iter().all(|&edge| close(digits, edge)));
        edges.map(|edge| significant(edge, digits.unwrap_or(17)))
    }
}

/// A range that is too narrow for ten bins is widened, and a single value by a half each way.
fn edges((low, high): (f64, f64)) -> [f64; BINS + 1] {
    let spread = |low: f64, high: f64| -> [f64; BINS + 1] {
        let step = (high - low) / BINS as f64;
        array::from_fn(|i| match i {
            BINS => high,
            // NumPy's formula, so that a value on an edge lands in the same bin.
            _ if step.is_finite() => low + i as f64 * step,
            _ => interpolate(low, high, i as f64 / BINS as f64),
        })
    };
    let edges = if low.is_nan() { spread(0.0, 1.0) } else { spread(low, high) };
    if edges.is_sorted_by(|a, b| a < b) {
        return edges;
    }
    let least = if low == high { 0.5 } else { f64::MIN_POSITIVE };
    let margin = (low.abs() * 1e-14).max(least);
    spread((low - margin).max(f64::MIN), (high + margin).min(f64::MAX))
}

impl fmt::Display for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.labels();
        let fullest = self.counts.into_iter().fold(1, usize::max);
        let label_width = labels.iter().map(String::len).fold(0, usize::max);
        let count_width = fullest.to_string().len();
        let mut table = Table::default();
        for (ends, count) in labels.windows(2).zip(self.counts) {
            table.row([
                format!("{:>label_width$} to {}", ends[0], ends[1]),
                format!("{count:>count_width$}"),
                // Rounded up, so that one outlier shows.
                "#".repeat((count * LONGEST_BAR).div_ceil(fullest)),
            ]);
        }
        write!(f, "{table}")?;
        if self.outside > 0 {
            write!(f, "\n  and {} outside this range", self.outside)?;
        }
        Ok(())
    }
}
