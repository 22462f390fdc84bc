//! How close is close enough.

use std::collections::BTreeMap;

use tilery_tensor::{DType, Result, ensure, error};

use crate::ElementError;

/// What is held against the tolerances.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Statistic {
    /// Each element's own errors.
    #[default]
    Elemwise,
    /// The greatest absolute error, and the greatest relative error.
    Max,
    /// The mean of each error.
    Mean,
    /// The median of each error.
    Median,
    /// A quantile of each error, from 0 to 1, interpolated linearly.
    Quantile(f64),
}

impl Statistic {
    /// The statistic of this [`name`](Self::name). Fails if there is none.
    #[doc(hidden)]
    pub fn named(name: &str, quantile: f64) -> Result<Self> {
        check_quantile(quantile)?;
        let all = [Self::Elemwise, Self::Max, Self::Mean, Self::Median, Self::Quantile(quantile)];
        all.into_iter().find(|statistic| statistic.name() == name).ok_or_else(|| {
            error!(Argument, "there is no statistic {name:?}";
                "choose one of {}", all.map(Self::name).join(", "))
        })
    }

    /// The name in Python and on the command line, such as `elemwise`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Elemwise => "elemwise",
            Self::Max => "max",
            Self::Mean => "mean",
            Self::Median => "median",
            Self::Quantile(_) => "quantile",
        }
    }
}

fn check_quantile(quantile: f64) -> Result<()> {
    ensure!((0.0..=1.0).contains(&quantile), Argument,
        "a quantile is from 0 to 1, not {quantile:?}"; "write the 99th percentile as 0.99");
    Ok(())
}

/// When a comparison passes. It fails only where **both** `atol` and `rtol` are exceeded.
///
/// The default is `1e-5` for each, element by element, with NaN equal to nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tolerance {
    /// The bound on `|actual - reference|`.
    pub atol: f64,
    /// The bound on `|actual - reference| / |reference|`.
    pub rtol: f64,
    /// What is held against the bounds.
    pub statistic: Statistic,
    /// Whether NaN matches NaN.
    pub equal_nan: bool,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self::new(1e-5, 1e-5)
    }
}

impl Tolerance {
    /// Only equal values pass.
    pub const EXACT: Self = Self::new(0.0, 0.0);

    /// Bounds on each element's absolute and relative error.
    pub const fn new(atol: f64, rtol: f64) -> Self {
        Self { atol, rtol, statistic: Statistic::Elemwise, equal_nan: false }
    }

    /// What a check of a whole program allows, where the two sides sum in different orders.
    #[doc(hidden)]
    pub const fn for_reordered(dtype: DType) -> Self {
        let bound = match dtype {
            DType::F64 => 1e-10,
            DType::F32 => 1e-4,
            DType::F16 => 1e-2,
            DType::BF16 => 5e-2,
            _ => 0.0,
        };
        Self::new(bound, bound).with_equal_nan(true)
    }

    /// Sets what is held against the bounds.
    #[must_use]
    pub const fn with_statistic(self, statistic: Statistic) -> Self {
        Self { statistic, ..self }
    }

    /// Sets whether NaN matches NaN.
    #[must_use]
    pub const fn with_equal_nan(self, equal_nan: bool) -> Self {
        Self { equal_nan, ..self }
    }

    /// Whether an element counts as a mismatch.
    #[inline]
    pub(crate) fn rejects(&self, error: ElementError) -> bool {
        !error.abs.is_finite() || (error.abs > self.atol && error.rel() > self.rtol)
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (name, bound) in [("atol", self.atol), ("rtol", self.rtol)] {
            ensure!(bound >= 0.0, Argument, "{name} is {bound:?}";
                "a tolerance is zero or more");
        }
        match self.statistic {
            Statistic::Quantile(quantile) => check_quantile(quantile),
            _ => Ok(()),
        }
    }
}

/// A [`Tolerance`] for each named output. Make one from the tolerance that the others get.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tolerances {
    others: Tolerance,
    named: BTreeMap<String, Tolerance>,
}

impl From<Tolerance> for Tolerances {
    fn from(others: Tolerance) -> Self {
        Self { others, named: BTreeMap::new() }
    }
}

impl Tolerances {
    /// Gives one output a tolerance of its own.
    #[must_use]
    pub fn with(mut self, output: impl Into<String>, tolerance: Tolerance) -> Self {
        self.named.insert(output.into(), tolerance);
        self
    }

    /// The tolerance that an output gets.
    pub fn get(&self, output: &str) -> Tolerance {
        self.named.get(output).copied().unwrap_or(self.others)
    }

    /// Fails if a tolerance is invalid, or is for none of `outputs`, which is likely a typo.
    pub(crate) fn check(&self, outputs: &[&str]) -> Result<()> {
        const LISTED: usize = 8;
        self.others.check()?;
        for (name, tolerance) in &self.named {
            ensure!(outputs.contains(&name.as_str()), Argument,
                "there is a tolerance for {name:?}, but no such output";
                "the outputs {} {:?}",
                if outputs.len() > LISTED { "include" } else { "are" },
                &outputs[..outputs.len().min(LISTED)]);
            tolerance.check().map_err(|error| error.context(format_args!("output {name:?}")))?;
        }
        Ok(())
    }
}
