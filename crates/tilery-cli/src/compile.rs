//! `tilery compile`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tilery::Result;

use crate::emit::Function;
use crate::model::{ModelArguments, Needs, Opened};
use crate::progress::Progress;
use crate::{Outcome, spare_the_inputs};

#[derive(Args)]
pub(crate) struct Compile {
    #[command(flatten)]
    source: ModelArguments,
    /// The .tilery file to write, or the folder for C
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Write source code that embeds the program
    #[arg(long, value_name = "LANGUAGE", value_parser = ["c"], requires = "function")]
    emit: Option<String>,
    /// The name of the C function, and of its two files
    #[arg(long, value_name = "NAME", requires = "emit")]
    function: Option<Function>,
}

pub(crate) struct Saved {
    model: Opened,
    written: Vec<String>,
}

impl Compile {
    pub fn run(self, progress: &Progress) -> Result<Saved> {
        let files = self
            .function
            .as_ref()
            .map_or(vec![self.output.clone()], |it| it.files(&self.output).into());
        spare_the_inputs(&self.source.files(), &files, "file")?;
        let model = self.source.open(Needs::Sizes, progress)?;
        progress.step("Writing");
        match &self.function {
            Some(function) => function.emit(&model.program, &self.output)?,
            None => model.program.save(&self.output)?,
        }
        Ok(Saved { model, written: files.iter().map(|it| it.display().to_string()).collect() })
    }
}

impl Outcome for Saved {
    fn text(&self) -> String {
        format!("{}\n\nWrote {}", self.model.text(), self.written.join(" and "))
    }

    fn json(&self) -> Value {
        let mut fields = self.model.json();
        fields["written"] = json!(self.written);
        fields
    }
}
