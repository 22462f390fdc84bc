//! `tilery stats`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tilery::{Histogram, Result, Stats, load_tensors, stats};

use crate::progress::Progress;
use crate::{Outcome, json};

#[derive(Args)]
pub(crate) struct Describe {
    /// A .npy, .npz or .safetensors file
    file: PathBuf,
    /// The ends of the histogram [default: the least and the greatest value]
    #[arg(long, num_args = 2, value_names = ["LOW", "HIGH"], allow_hyphen_values = true)]
    #[arg(action = clap::ArgAction::Set)]
    range: Option<Vec<f64>>,
}

pub(crate) struct Described(Vec<(String, Stats, Histogram)>);

impl Describe {
    pub fn run(self, progress: &Progress) -> Result<Described> {
        progress.step("Reading");
        let tensors = load_tensors(&self.file)?;
        let range = self.range.map(|ends| (ends[0], ends[1]));
        let total = tensors.len();
        let described = tensors.into_iter().zip(1..).map(|((name, tensor), number)| {
            progress.step(&format!("Describing tensor {number} of {total}"));
            let stats = stats(tensor)?;
            let histogram = stats.histogram(range)?;
            Ok((name, stats, histogram))
        });
        described.collect::<Result<_>>().map(Described)
    }
}

impl Outcome for Described {
    fn text(&self) -> String {
        let reports =
            self.0.iter().map(|(name, stats, bins)| format!("{name:?}\n{}", stats.report(bins)));
        let reports: Vec<_> = reports.collect();
        if reports.is_empty() { "The file holds no tensor".into() } else { reports.join("\n\n") }
    }

    fn json(&self) -> Value {
        let tensors = self.0.iter().map(|(name, stats, histogram)| {
            let mut tensor = json::stats(stats);
            tensor["name"] = name.as_str().into();
            tensor["histogram"] = json::histogram(histogram);
            tensor
        });
        json!({ "tensors": tensors.collect::<Value>() })
    }
}
