//! `tilery report`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tilery::{Error, ErrorKind, Profile, ProfileDiff, Report, Result};

use crate::Outcome;
use crate::progress::Progress;

#[derive(Args)]
pub(crate) struct Draw {
    /// A profile that was saved as .json
    profile: PathBuf,
    /// Write the page to this .html file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show what has changed since this other profile
    #[arg(long, value_name = "BASELINE")]
    against: Option<PathBuf>,
    /// Write a trace that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub(crate) struct Drawn {
    profile: Profile,
    diff: Option<ProfileDiff>,
    written: Vec<String>,
}

impl Draw {
    pub fn run(self, progress: &Progress) -> Result<Drawn> {
        self.spare_the_inputs()?;
        progress.step("Reading");
        let profile = Profile::load(&self.profile)?;
        let diff = self.against.map(Profile::load).transpose()?.map(|it| profile.diff(&it));
        progress.step("Drawing");
        if let Some(path) = &self.output {
            diff.as_ref().map_or_else(|| profile.save(path), |diff| diff.save(path))?;
        }
        if let Some(path) = &self.trace {
            profile.save_trace(path)?;
        }
        let written = self.output.iter().chain(&self.trace).map(|it| it.display().to_string());
        Ok(Drawn { profile, diff, written: written.collect() })
    }

    /// A trace is a .json file too, so one slip could replace a profile with it.
    fn spare_the_inputs(&self) -> Result<()> {
        let inputs = self.against.iter().chain([&self.profile]);
        let inputs: Vec<_> = inputs.filter_map(|path| path.canonicalize().ok()).collect();
        let is_input = |path: &&PathBuf| path.canonicalize().is_ok_and(|it| inputs.contains(&it));
        let Some(path) = self.output.iter().chain(&self.trace).find(is_input) else {
            return Ok(());
        };
        let message = format!("{} is a profile that this command reads", path.display());
        Err(Error::new(ErrorKind::File, message).with_remedy("write to another file"))
    }
}

impl Outcome for Drawn {
    fn text(&self) -> String {
        let text = self.diff.as_ref().map_or_else(|| self.profile.summary(), ToString::to_string);
        match self.written.is_empty() {
            true => text,
            false => format!("{text}\n\nWrote {}", self.written.join(" and ")),
        }
    }

    fn json(&self) -> Value {
        let totals = |diff: &ProfileDiff, side: usize| {
            diff.totals().into_iter().map(|(name, values)| (name, values[side])).collect::<Value>()
        };
        let findings = self.profile.findings().into_iter();
        json!({
            "totals": totals(&self.profile.diff(&self.profile), 1),
            "baseline": self.diff.as_ref().map(|diff| totals(diff, 0)),
            "guessed": self.profile.ops().iter().any(|op| op.guessed),
            "findings": findings.map(|it| json!({ "topic": it.topic, "text": it.text })).collect::<Value>(),
            "written": self.written,
        })
    }
}
