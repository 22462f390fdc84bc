//! A comparison as text.

use std::collections::HashSet;
use std::fmt;

use tilery_tensor::Tuple;

use crate::comparison::Measured;
use crate::text::{at_least, counted, element, exact, values};
use crate::{Comparison, Figure, Statistic, Stats, Table, Tolerance, WrongTile};

const ERRORS: [&str; 2] = ["abs error", "rel error"];
/// The most runs of wrong tiles that the report lists.
const LISTED_RUNS: usize = 32;

impl Comparison {
    /// The first line of the report: whether it passed, and why.
    pub fn verdict(&self) -> String {
        let outcome = if self.passed() { "PASSED" } else { "FAILED" };
        let output = self.output().map(|name| format!(" {name:?}")).unwrap_or_default();
        let [actual, reference] = self.names();
        let reason = match (&self.measured, &self.sides) {
            (Some(measured), _) => self.reason(measured),
            (_, [Some(a), Some(b)]) => format!(
                "{actual} has shape {}, and {reference} has shape {}",
                Tuple(a.tensor.shape()),
                Tuple(b.tensor.shape())
            ),
            (_, [Some(_), None]) => format!("it is in {actual}, and missing from {reference}"),
            (_, [None, _]) => format!("it is in {reference}, and missing from {actual}"),
        };
        format!("{outcome}{output}: {reason}")
    }

    fn reason(&self, Measured { tally, summary, .. }: &Measured) -> String {
        let Tolerance { atol, rtol, statistic, .. } = self.tolerance();
        let (atol, rtol) = (exact(atol), exact(rtol));
        let size = self.sides[0].as_ref().map_or(0, |side| side.tensor.ty().size());
        let elements = counted(size, "element");
        let unmatched = [(tally.nan, "NaN"), (tally.infinite, "an infinity")]
            .map(|(count, what)| (count > 0).then(|| format!("{count} with {what}")));
        let unmatched = unmatched.into_iter().flatten().collect::<Vec<_>>().join(", ");
        match summary {
            Some([abs, rel]) if unmatched.is_empty() => {
                let statistic = match statistic {
                    Statistic::Quantile(quantile) => format!("{quantile} quantile of the"),
                    other => other.name().to_owned(),
                };
                let (abs, rel) = (Figure(*abs), Figure(*rel));
                format!("{statistic} abs error {abs} (atol={atol}), rel error {rel} (rtol={rtol})")
            }
            Some(_) => format!("of {elements}, some have no match ({unmatched})"),
            _ if tally.mismatches == 0 => format!("{elements} within atol={atol} or rtol={rtol}"),
            _ => {
                let count = tally.mismatches;
                let note = if unmatched.is_empty() { unmatched } else { format!(" ({unmatched})") };
                format!("{count} of {elements} beyond both atol={atol} and rtol={rtol}{note}")
            }
        }
    }

    fn write_tiles(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wrong = self.wrong_tiles();
        let Some(tiles) = self.tiles().filter(|_| !wrong.is_empty()) else { return Ok(()) };
        let run = |run: &[WrongTile]| match run {
            [first, _, .., last] => format!("{} to {}", first.tile, last.tile),
            _ => run.iter().map(|wrong| wrong.tile.to_string()).collect::<Vec<_>>().join(", "),
        };
        let mut runs = wrong.chunk_by(|a, b| a.tile + 1 == b.tile).map(run);
        let listed = runs.by_ref().take(LISTED_RUNS).collect::<Vec<_>>().join(", ");
        let more = if runs.next().is_some() { ", ..." } else { "" };
        let total = tiles.iter().collect::<HashSet<_>>().len();
        write!(f, "\nWrong tiles ({} of {total}): {listed}{more}", wrong.len())
    }

    fn write_tolerances(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.smallest_tolerances() {
            None if self.measured.is_none() => Ok(()),
            None => f.write_str("\nNo tolerance passes a NaN or an infinity without a match"),
            Some((atol, rtol)) => {
                write!(f, "\nSmallest tolerance that passes: atol={}", at_least(atol))?;
                if rtol.is_finite() {
                    write!(f, " with this rtol, or rtol={} with this atol", at_least(rtol))
                } else {
                    f.write_str(" (no rtol helps where the reference is zero)")
                }
            }
        }
    }

    fn write_worst(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(measured) = self.measured.as_ref().filter(|m| !m.tally.worst.is_empty()) else {
            return Ok(());
        };
        let mut table = Table::default();
        let tile = self.tiles().map(|_| "tile");
        table.row(["index"].into_iter().chain(tile).chain(self.names()).chain(ERRORS));
        for (worst, &(position, _)) in self.worst().iter().zip(&measured.tally.worst) {
            let mut cells = vec![format!("{:?}", worst.index)];
            cells.extend(worst.tile.map(|tile| tile.to_string()));
            cells.extend(self.sides.iter().flatten().map(|side| element(&side.tensor, position)));
            cells.extend([worst.abs, worst.rel].map(|error| Figure(error).to_string()));
            table.row(cells);
        }
        write!(f, "\n\nWorst elements\n{table}")
    }

    fn write_statistics(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sides = self.names().into_iter().zip(self.side_stats());
        let sides: Vec<_> = sides.filter_map(|(name, stats)| Some((name, stats?))).collect();
        let errors: Vec<_> =
            ERRORS.into_iter().zip(self.error_stats().into_iter().flatten()).collect();

        let typed = sides.iter().map(|&(name, stats)| (format!("{name}: {}", stats.ty()), stats));
        let plain = errors.iter().map(|&(name, stats)| (name.to_owned(), stats));
        write!(f, "\n\nStatistics\n{}", Stats::table(&typed.chain(plain).collect::<Vec<_>>()))?;

        let shared = sides.iter().fold((f64::NAN, f64::NAN), |(low, high), (_, stats)| {
            (low.min(stats.min), high.max(stats.max))
        });
        let of_sides = sides.iter().map(|&(name, stats)| (name, stats, shared));
        let of_errors = errors.iter().filter(|(_, stats)| stats.max > 0.0);
        let of_errors = of_errors.map(|&(name, stats)| (name, stats, (stats.min, stats.max)));
        for (name, stats, range) in of_sides.chain(of_errors) {
            if stats.finite_count() > 0 {
                write!(f, "\n\nHistogram of {name}\n{}", stats.histogram_over(range))?;
            }
        }
        for (name, stats) in sides {
            if let Some(tensor) = stats.printed_values() {
                write!(f, "\n\nValues of {name}\n{}", values(tensor))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.verdict())?;
        self.write_tiles(f)?;
        self.write_tolerances(f)?;
        self.write_worst(f)?;
        self.write_statistics(f)
    }
}

impl fmt::Debug for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
