//! `tilery compile`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tilery::Result;

use crate::model::{ModelArguments, Needs, Opened};
use crate::progress::Progress;
use crate::{Outcome, spare_the_inputs};

#[derive(Args)]
pub(crate) struct Compile {
    #[command(flatten)]
    source: ModelArguments,
    /// The .tilery file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub(crate) struct Saved {
    model: Opened,
    path: String,
}

impl Compile {
    pub fn run(self, progress: &Progress) -> Result<Saved> {
        spare_the_inputs(&self.source.files(), [&self.output], "file")?;
        let model = self.source.open(Needs::Sizes, progress)?;
        progress.step("Writing");
        model.program.save(&self.output)?;
        Ok(Saved { model, path: self.output.display().to_string() })
    }
}

impl Outcome for Saved {
    fn text(&self) -> String {
        format!("{}\n\nWrote {}", self.model.text(), self.path)
    }

    fn json(&self) -> Value {
        let mut fields = self.model.json();
        fields["written"] = json!([self.path]);
        fields
    }
}
