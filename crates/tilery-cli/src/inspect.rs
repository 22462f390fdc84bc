//! `tilery inspect`.

use clap::Args;
use serde_json::{Value, json};
use tilery::{Assumptions, Profile, Result};

use crate::model::{ModelArguments, Needs, Opened};
use crate::progress::Progress;
use crate::{Outcome, json};

#[derive(Args)]
pub(crate) struct Inspect {
    #[command(flatten)]
    source: ModelArguments,
    /// Print the supersteps in order, and the addresses on the fullest tile
    #[arg(long)]
    schedule: bool,
    /// Print the graph, one node a line
    #[arg(long)]
    lowered: bool,
    /// Print each op's layout and the reason, and each reshard's bytes and cause
    #[arg(long)]
    explain: bool,
}

pub(crate) struct Inspected {
    model: Opened,
    estimate: Profile,
    schedule: Option<String>,
    lowered: Option<String>,
    explanation: Option<String>,
}

impl Inspect {
    pub fn run(self, progress: &Progress) -> Result<Inspected> {
        let model = self.source.open(Needs::Nothing, progress)?;
        progress.step("Estimating");
        let compiled = model.program.compiled.clone();
        Ok(Inspected {
            model,
            estimate: compiled.estimate(&Assumptions::new())?,
            schedule: self.schedule.then(|| compiled.schedule()),
            lowered: self.lowered.then(|| compiled.lowered()),
            explanation: self.explain.then(|| compiled.explain()).transpose()?,
        })
    }
}

impl Outcome for Inspected {
    fn text(&self) -> String {
        let parts = [self.model.text(), self.estimate.summary()];
        let parts =
            parts.iter().chain(&self.schedule).chain(&self.lowered).chain(&self.explanation);
        parts.map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n")
    }

    fn json(&self) -> Value {
        let mut fields = self.model.json();
        fields["totals"] = json::totals(&self.estimate);
        fields["assumptions"] = json!(self.estimate.assumptions());
        fields["schedule"] = json!(self.schedule);
        fields["lowered"] = json!(self.lowered);
        fields["explanation"] = json!(self.explanation);
        fields
    }
}
