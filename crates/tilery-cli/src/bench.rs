//! `tilery bench`.

use clap::Args;
use serde_json::{Value, json};
use tilery::{Benchmark, BenchmarkOptions, Result};

use crate::Outcome;
use crate::model::{ModelArguments, Needs, Opened};
use crate::progress::Progress;

#[derive(Args)]
pub(crate) struct Bench {
    #[command(flatten)]
    source: ModelArguments,
    /// The runs to time, after one to warm up
    #[arg(short = 'n', long, default_value_t = 5)]
    iterations: usize,
    /// Overwrite the host's caches before each run, outside the timed part
    #[arg(long)]
    evict_caches: bool,
    /// The seed of the random inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub(crate) struct Timed {
    model: Opened,
    times: Benchmark,
}

impl Bench {
    pub fn run(self, progress: &Progress) -> Result<Timed> {
        let model = self.source.open(Needs::Nothing, progress)?;
        progress.step("Running");
        let options = BenchmarkOptions::new(self.iterations).evict_caches(self.evict_caches);
        Ok(Timed { times: model.program.benchmark(options.seed(self.seed))?, model })
    }
}

impl Outcome for Timed {
    fn text(&self) -> String {
        format!("{}\n\n{}", self.model.text(), self.times)
    }

    fn json(&self) -> Value {
        let Benchmark { iterations, min, median, mean, cycles, simulated_seconds, .. } = self.times;
        let [min, median, mean] = [min, median, mean].map(|time| time.as_secs_f64());
        let mut fields = self.model.json();
        fields["iterations"] = iterations.into();
        fields["host_seconds"] = json!({ "min": min, "median": median, "mean": mean });
        fields["cycles"] = cycles.into();
        fields["simulated_seconds"] = simulated_seconds.into();
        fields
    }
}
