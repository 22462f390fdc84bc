//! The comparison of several named outputs.

use std::collections::HashMap;
use std::fmt;
use std::ops::Deref;

use tilery_tensor::{Result, ensure};

use crate::text::counted;
use crate::{Comparison, Side, Tolerances};

/// A [`Comparison`] for each named output, as a slice. `Display` prints all their reports.
///
/// The actual side's outputs come first, in their order, and then those that it lacks.
#[derive(Clone)]
#[must_use = "a comparison that fails is not an error: ask whether it passed"]
pub struct Comparisons(Vec<Comparison>);

impl Comparisons {
    /// Fails if a side repeats a name, or a tolerance is invalid or names no output.
    #[doc(hidden)]
    pub fn new(
        actual: Vec<(String, Side)>,
        reference: Vec<(String, Side)>,
        tolerances: &Tolerances,
    ) -> Result<Self> {
        let mut outputs: Vec<(String, [Option<Side>; 2])> = Vec::new();
        let mut places = HashMap::new();
        for (which, named) in [actual, reference].into_iter().enumerate() {
            for (name, side) in named {
                let place = *places.entry(name.clone()).or_insert_with(|| {
                    outputs.push((name.clone(), [None, None]));
                    outputs.len() - 1
                });
                ensure!(outputs[place].1[which].replace(side).is_none(), Argument,
                    "two outputs on one side are named {name:?}"; "rename one of them");
            }
        }
        tolerances.check(&outputs.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>())?;
        let compared = outputs.into_iter().map(|(name, sides)| {
            let tolerance = tolerances.get(&name);
            Comparison::between(Some(name), sides, tolerance)
        });
        Ok(Self(compared.collect()))
    }

    /// Labels the two sides in the reports and the pictures.
    pub fn with_names(self, actual: &str, reference: &str) -> Self {
        Self(self.0.into_iter().map(|output| output.with_names(actual, reference)).collect())
    }

    /// Whether every output is on both sides and passed.
    pub fn passed(&self) -> bool {
        self.iter().all(Comparison::passed)
    }

    /// The mismatches of all outputs.
    pub fn mismatches(&self) -> usize {
        self.iter().map(Comparison::mismatches).sum()
    }

    /// The greatest [`Comparison::max_abs`], or NaN if any is.
    pub fn max_abs(&self) -> f64 {
        self.iter().map(Comparison::max_abs).max_by(f64::total_cmp).unwrap_or(0.0)
    }

    /// The greatest [`Comparison::max_rel`], or NaN if any is.
    pub fn max_rel(&self) -> f64 {
        self.iter().map(Comparison::max_rel).max_by(f64::total_cmp).unwrap_or(0.0)
    }

    /// The comparison of the output of this name.
    pub fn output(&self, name: &str) -> Option<&Comparison> {
        self.iter().find(|comparison| comparison.output() == Some(name))
    }

    /// A line for each output, and one for them all.
    pub fn verdict(&self) -> String {
        let lines: String = self.iter().map(|output| output.verdict() + "\n").collect();
        let outputs = counted(self.len(), "output");
        match self.iter().filter(|output| !output.passed()).count() {
            0 => format!("{lines}PASSED: {outputs} compared"),
            failed => format!("{lines}FAILED: {failed} of {outputs} failed"),
        }
    }
}

impl Deref for Comparisons {
    type Target = [Comparison];

    fn deref(&self) -> &[Comparison] {
        &self.0
    }
}

/// The verdicts come last, where a terminal leaves them in view.
impl fmt::Display for Comparisons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|output| write!(f, "{output}\n\n"))?;
        f.write_str(&self.verdict())
    }
}

impl fmt::Debug for Comparisons {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
