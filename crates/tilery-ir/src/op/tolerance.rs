//! How near the device's results must be to the mirror's.

use std::fmt;

use tilery_tensor::DType;

use super::Op;

/// A bound on the difference between the device and the mirror, for each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// The op does no arithmetic, and every bit is kept.
    Moved,
    /// The same bits.
    Exact,
    /// This many units in the last place of the mirror's result.
    Ulps(u32),
    /// As `Ulps`, but a result below 1 counts as 1: the function cancels near its roots.
    UlpsAboveOne(u32),
    /// What reordering a sum can change: for `n` terms, `n` times the accumulator's epsilon times
    /// the sum of their magnitudes, plus one unit in the last place.
    Sum,
}

/// The terms behind one element, which [`Tolerance::Sum`] is relative to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// How many there are, or more.
    pub count: usize,
    /// The sum of their magnitudes: the same op on the operands' absolute values gives it.
    pub magnitude: f64,
}

impl Op {
    /// How near the device is to the mirror in a result of `dtype`.
    #[doc(hidden)]
    pub fn tolerance(&self, dtype: DType) -> Tolerance {
        match self.info().tolerance {
            _ if !dtype.is_float() => Tolerance::Exact,
            Tolerance::Moved => Tolerance::Exact,
            Tolerance::Ulps(_) | Tolerance::UlpsAboveOne(_) if dtype.width() == 2 => {
                Tolerance::Ulps(1)
            }
            stated => stated,
        }
    }
}

impl Tolerance {
    /// Whether `actual` is near enough to `expected`, both being floats of `dtype`.
    ///
    /// NaN matches only NaN. Only [`Sum`](Self::Sum) looks at `terms`.
    pub fn allows(self, dtype: DType, actual: f64, expected: f64, terms: Terms) -> bool {
        if actual.is_nan() || expected.is_nan() {
            return actual.is_nan() && expected.is_nan();
        }
        let format = Format::of(dtype);
        let identical = actual.to_bits() == expected.to_bits();
        // Infinity is one step beyond the largest number, so a result may just overflow.
        let [actual, expected] = [actual, expected].map(|x| x.clamp(-format.limit, format.limit));
        let bound = match self {
            Self::Moved | Self::Exact => return identical,
            Self::Ulps(ulps) => f64::from(ulps) * format.ulp(expected),
            Self::UlpsAboveOne(ulps) => f64::from(ulps) * format.ulp(expected.abs().max(1.0)),
            Self::Sum => {
                let accumulator = Format::of(dtype.max(DType::F32));
                let each = accumulator.epsilon * terms.magnitude + accumulator.ulp(0.0);
                terms.count as f64 * each + format.ulp(expected)
            }
        };
        identical || (actual - expected).abs() <= bound
    }
}

struct Format {
    epsilon: f64,
    smallest_normal: f64,
    limit: f64,
}

impl Format {
    fn of(dtype: DType) -> Self {
        let (fraction_bits, max_exponent) = match dtype {
            DType::F16 => (10, 15),
            DType::BF16 => (7, 127),
            DType::F32 => (23, 127),
            _ => (52, 1023),
        };
        Self {
            epsilon: 0.5f64.powi(fraction_bits),
            smallest_normal: 0.5f64.powi(max_exponent - 1),
            limit: 2f64.powi(max_exponent + 1).min(f64::MAX),
        }
    }

    fn ulp(&self, value: f64) -> f64 {
        let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
        binade.max(self.smallest_normal) * self.epsilon
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Moved => f.write_str("moves bits"),
            Self::Exact => f.write_str("exact"),
            Self::Ulps(ulps) => write!(f, "{ulps} ULP"),
            Self::UlpsAboveOne(ulps) => write!(f, "{ulps} ULP of max(result, 1)"),
            Self::Sum => f.write_str("reordered sum"),
        }
    }
}
