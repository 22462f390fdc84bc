//! The mean and the spread of the finite values, in one pass.

use crate::quantile::Population;
use crate::series::Series;

pub(crate) struct Moments {
    pub mean: f64,
    pub std: f64,
    pub var: f64,
    pub avg_magnitude: f64,
}

impl Moments {
    pub fn of(series: &Series, Population { min, max, .. }: Population) -> Self {
        // A power of two near the largest magnitude. In this unit, no sum or square overflows.
        const EXPONENT: u64 = 0x7ff << 52;
        let largest = max.max(-min).max(f64::MIN_POSITIVE);
        let unit = f64::from_bits(largest.to_bits() & EXPONENT);

        let add = |sums: &mut Sums, _, block: &[f64]| *sums = sums.merge(Sums::of(block, unit));
        let sums = series.fold(add).into_iter().fold(Sums::default(), Sums::merge);
        // Rounding must not give a constant array a spread, or a mean that is not its value.
        let spread = if min == max { 0.0 } else { sums.squares / sums.count };
        let mean = (sums.values / sums.count * unit).max(min).min(max);
        let one_sign = min >= 0.0 || max <= 0.0;
        let avg_magnitude = if one_sign { mean.abs() } else { sums.magnitudes / sums.count * unit };
        Self { mean, std: spread.sqrt() * unit, var: spread * unit * unit, avg_magnitude }
    }
}

#[derive(Clone, Copy, Default)]
struct Sums {
    count: f64,
    values: f64,
    magnitudes: f64,
    /// Of the distances from these values' own mean.
    squares: f64,
}

impl Sums {
    fn of(block: &[f64], unit: f64) -> Self {
        let scale = unit.recip();
        let magnitudes = sum(block, |value| value.abs() * scale);
        if !magnitudes.is_finite() {
            let finite: Vec<_> = block.iter().copied().filter(|value| value.is_finite()).collect();
            return Self::of(&finite, unit);
        }
        let (count, values) = (block.len() as f64, sum(block, |value| value * scale));
        let mean = values / count;
        let squares = sum(block, |value| (value * scale - mean).powi(2));
        Self { count, values, magnitudes, squares }
    }

    /// The pairwise update of Chan, Golub and LeVeque.
    fn merge(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let count = self.count + other.count;
        let gap = other.values / other.count - self.values / self.count;
        Self {
            count,
            values: self.values + other.values,
            magnitudes: self.magnitudes + other.magnitudes,
            squares: self.squares + other.squares + gap * gap * self.count * other.count / count,
        }
    }
}

/// Separate sums vectorise, and lose less to rounding than one would.
fn sum(block: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let mut lanes = [0.0; 8];
    let (groups, rest) = block.as_chunks::<8>();
    for group in groups {
        lanes.iter_mut().zip(group).for_each(|(lane, &value)| *lane += term(value));
    }
    lanes.into_iter().chain(rest.iter().copied().map(term)).fold(0.0, |total, part| total + part)
}
