//! `tilery compare`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use serde_json::{Value, json};
use tilery::{
    Comparison, Comparisons, Difference, Result, Statistic, Tensor, Tolerance, Tolerances,
    compare_outputs, load_tensors,
};
use tilery_compare::{ImageFormat, Pictures, Scale};

use crate::progress::Progress;
use crate::{Outcome, json};

#[derive(Args)]
pub(crate) struct Compare {
    /// The result: a .npy, .npz or .safetensors file
    actual: PathBuf,
    /// What it should be
    reference: PathBuf,
    #[command(flatten)]
    tolerances: ToleranceFlags,
    /// Print only the verdicts, without the statistics
    #[arg(long)]
    brief: bool,
    /// Write heatmaps of both errors into this folder
    #[arg(long, value_name = "FOLDER", help_heading = "Pictures")]
    heatmaps: Option<PathBuf>,
    /// Give the heatmaps a logarithmic colour scale
    #[arg(long, requires = "heatmaps", help_heading = "Pictures")]
    log: bool,
    /// The heatmaps' format: png or svg
    #[arg(long, requires = "heatmaps", default_value = "png", help_heading = "Pictures")]
    format: ImageFormat,
    /// Plot both errors against the reference's magnitude, as .png or .svg
    #[arg(long, value_name = "FILE", help_heading = "Pictures")]
    error_plot: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Tolerances (repeat a flag with NAME= for single outputs)")]
struct ToleranceFlags {
    /// The bound on |actual - reference| [default: 1e-5]
    #[arg(long, value_name = "[NAME=]BOUND", allow_hyphen_values = true)]
    atol: Vec<Setting<f64>>,
    /// The bound on that over |reference|; only exceeding both fails [default: 1e-5]
    #[arg(long, value_name = "[NAME=]BOUND", allow_hyphen_values = true)]
    rtol: Vec<Setting<f64>>,
    /// What is bounded: elemwise, max, mean, median or quantile [default: elemwise]
    #[arg(long, value_name = "[NAME=]STATISTIC")]
    statistic: Vec<Setting<String>>,
    /// Which quantile, from 0 to 1 [default: 0.99]
    #[arg(long, value_name = "[NAME=]FRACTION", allow_hyphen_values = true)]
    quantile: Vec<Setting<f64>>,
    /// Let NaN match NaN
    #[arg(long)]
    equal_nan: bool,
}

/// A value for one output, or for all the others.
#[derive(Clone)]
struct Setting<T> {
    output: Option<String>,
    value: T,
}

impl<T: FromStr> FromStr for Setting<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        let (output, value) = text.rsplit_once('=').map_or((None, text), |(o, v)| (Some(o), v));
        Ok(Self { output: output.map(Into::into), value: value.parse()? })
    }
}

/// The last setting for this output, or else the last one for all.
fn chosen<'a, T>(settings: &'a [Setting<T>], output: Option<&str>) -> Option<&'a T> {
    let last = |output| settings.iter().rfind(|setting| setting.output.as_deref() == output);
    last(output).or_else(|| last(None)).map(|setting| &setting.value)
}

impl ToleranceFlags {
    fn tolerances(&self) -> Result<Tolerances> {
        let numbers = [&self.atol, &self.rtol, &self.quantile].into_iter().flatten();
        let outputs = numbers.map(|s| &s.output).chain(self.statistic.iter().map(|s| &s.output));
        outputs.flatten().try_fold(self.tolerance(None)?.into(), |all: Tolerances, output| {
            Ok(all.with(output, self.tolerance(Some(output))?))
        })
    }

    fn tolerance(&self, output: Option<&str>) -> Result<Tolerance> {
        let usual = Tolerance::default();
        let number = |settings, usual| chosen(settings, output).copied().unwrap_or(usual);
        let statistic = chosen(&self.statistic, output).map_or("elemwise", String::as_str);
        Ok(Tolerance::new(number(&self.atol, usual.atol), number(&self.rtol, usual.rtol))
            .with_statistic(Statistic::named(statistic, number(&self.quantile, 0.99))?)
            .with_equal_nan(self.equal_nan))
    }
}

pub(crate) struct Compared {
    outputs: Comparisons,
    pictures: Vec<PathBuf>,
    brief: bool,
}

impl Compare {
    pub fn run(self, progress: &Progress) -> Result<Compared> {
        let tolerances = self.tolerances.tolerances()?;
        self.error_plot.as_deref().map(ImageFormat::of_path).transpose()?;
        progress.step("Reading");
        let [actual, reference] =
            paired([load_tensors(&self.actual)?, load_tensors(&self.reference)?]);
        progress.step("Comparing");
        let outputs = compare_outputs(actual, reference, tolerances)?;

        let mut pictures = Vec::new();
        // If no shapes agree, the report says so, and that is a failure rather than an error.
        if outputs.iter().any(|output| output.errors().is_some()) {
            progress.step("Drawing");
            if let Some(folder) = &self.heatmaps {
                let scale = if self.log { Scale::Log } else { Scale::Linear };
                pictures = outputs.save_heatmaps(folder, scale, self.format)?;
            }
            if let Some(path) = self.error_plot {
                outputs.save_error_plot(&path)?;
                pictures.push(path);
            }
        }
        Ok(Compared { outputs, pictures, brief: self.brief })
    }
}

/// A lone tensor that was saved without a name takes that of the other file's lone tensor.
fn paired(mut files: [Vec<(String, Tensor)>; 2]) -> [Vec<(String, Tensor)>; 2] {
    if let [[(a, _)], [(b, _)]] = files.each_mut().map(Vec::as_mut_slice) {
        match (a.as_str(), b.as_str()) {
            ("arr_0", _) => a.clone_from(b),
            (_, "arr_0") => b.clone_from(a),
            _ => {}
        }
    }
    files
}

impl Outcome for Compared {
    fn text(&self) -> String {
        let report = match &*self.outputs {
            [only] if self.brief => only.verdict(),
            [only] => format!("{only}\n\n{}", only.verdict()),
            _ if self.brief => self.outputs.verdict(),
            _ => self.outputs.to_string(),
        };
        self.pictures
            .iter()
            .fold(report, |text, path| text + &format!("\nWrote {}", path.display()))
    }

    fn json(&self) -> Value {
        let paths = self.pictures.iter().map(PathBuf::as_path).map(Path::to_string_lossy);
        json!({
            "passed": self.passed(),
            "outputs": self.outputs.iter().map(|output| self.output_json(output)).collect::<Value>(),
            "pictures": paths.collect::<Value>(),
        })
    }

    fn passed(&self) -> bool {
        self.outputs.passed()
    }
}

impl Compared {
    /// Only the verdicts.
    pub fn brief(outputs: Comparisons) -> Self {
        Self { outputs, pictures: Vec::new(), brief: true }
    }

    fn output_json(&self, output: &Comparison) -> Value {
        let bounds = |(atol, rtol)| json!({ "atol": json::float(atol), "rtol": json::float(rtol) });
        let Tolerance { atol, rtol, statistic, equal_nan, .. } = output.tolerance();
        let mut tolerance = bounds((atol, rtol));
        tolerance["statistic"] = statistic.name().into();
        tolerance["equal_nan"] = equal_nan.into();
        if let Statistic::Quantile(quantile) = statistic {
            tolerance["quantile"] = quantile.into();
        }
        let mut fields = json!({
            "name": output.output(),
            "passed": output.passed(),
            "verdict": output.verdict(),
            "mismatches": output.mismatches(),
            "max_abs": json::float(output.max_abs()),
            "max_rel": json::float(output.max_rel()),
            "tolerance": tolerance,
            "smallest_tolerances": output.smallest_tolerances().map(bounds),
            "worst": output.worst().iter().map(difference_json).collect::<Value>(),
        });
        if !self.brief {
            let errors = output.error_stats().map_or([None; 2], |both| both.map(Some));
            let stats = output.side_stats().into_iter().chain(errors);
            for (key, stats) in ["actual", "reference", "abs_error", "rel_error"].iter().zip(stats)
            {
                fields[key] = stats.map(json::stats).into();
            }
        }
        fields
    }
}

fn difference_json(difference: &Difference) -> Value {
    json!({
        "index": difference.index,
        "actual": json::number(difference.actual),
        "reference": json::number(difference.reference),
        "abs": json::float(difference.abs),
        "rel": json::float(difference.rel),
    })
}
