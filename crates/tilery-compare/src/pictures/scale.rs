//! From values to places along an axis or a colour bar.

/// How values are spread along an axis or over colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// Evenly from zero.
    #[default]
    Linear,
    /// Evenly for each power of ten. Zero is shown apart.
    Log,
}

/// The least and the greatest of some values that are positive and finite.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    least: f64,
    greatest: f64,
}

impl Default for Extent {
    fn default() -> Self {
        Self { least: f64::INFINITY, greatest: 0.0 }
    }
}

impl Extent {
    #[inline]
    pub fn with(self, value: f64) -> Self {
        let counts = value > 0.0 && value.is_finite();
        if counts { self.union(Self { least: value, greatest: value }) } else { self }
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }
}

/// A scale with its ends, which are exponents if it is logarithmic.
#[derive(Clone, Copy)]
pub(crate) struct Ruler {
    pub scale: Scale,
    low: f64,
    high: f64,
}

impl Ruler {
    pub fn new(scale: Scale, extent: Extent) -> Self {
        let extent = if extent.greatest > 0.0 { extent } else { extent.with(1.0) };
        let (low, high) = match scale {
            Scale::Linear => (0.0, extent.greatest),
            Scale::Log => {
                let high = extent.greatest.log10().ceil();
                (extent.least.log10().floor().min(high - 1.0), high)
            }
        };
        Self { scale, low, high }
    }

    /// Where a value is, from 0 to 1. `None` if the scale has no place for it.
    #[inline]
    pub fn place(&self, value: f64) -> Option<f64> {
        let value = if self.scale == Scale::Log { value.log10() } else { value };
        let place = (value - self.low) / (self.high - self.low);
        (0.0..=1.0).contains(&place).then_some(place)
    }

    /// Up to about `count` round values, as places and labels.
    pub fn ticks(&self, count: usize) -> Vec<(f64, String)> {
        let span = self.high - self.low;
        let step = round_step(span / count as f64);
        let step = if self.scale == Scale::Log { step.max(1.0) } else { step };
        let first = (self.low / step).ceil();
        let marks = (0..=count).map(|i| (first + i as f64) * step + 0.0);
        let label = |mark: f64| match self.scale {
            Scale::Linear => format!("{:.3}", crate::Figure(mark)),
            Scale::Log if mark.abs() <= 2.0 => format!("{}", 10f64.powf(mark)),
            Scale::Log => format!("1e{mark}"),
        };
        let placed = marks.map(|mark| ((mark - self.low) / span, mark));
        placed
            .filter(|&(place, _)| place < 1.0 + 1e-9)
            .map(|(at, mark)| (at, label(mark)))
            .collect()
    }
}

/// The least of 1, 2 or 5 times a power of ten that reaches `step`.
pub(crate) fn round_step(step: f64) -> f64 {
    let power = 10f64.powf(step.max(f64::MIN_POSITIVE).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|m| m * power)
        .into_iter()
        .find(|&round| round >= step)
        .unwrap_or(10.0 * power)
}
