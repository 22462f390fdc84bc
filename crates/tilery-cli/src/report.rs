//! `tilery report`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tilery::{Profile, ProfileDiff, Report, Result};

use crate::progress::Progress;
use crate::{Outcome, json, spare_the_inputs};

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
    /// Leave the text of the source files out of the page
    #[arg(long)]
    no_source: bool,
}

pub(crate) struct Drawn {
    profile: Profile,
    diff: Option<ProfileDiff>,
    written: Vec<String>,
}

impl Draw {
    pub fn run(self, progress: &Progress) -> Result<Drawn> {
        // A trace is a .json file too, so one slip could replace a profile with it.
        let read = self.against.iter().chain([&self.profile]);
        spare_the_inputs(read, self.output.iter().chain(&self.trace), "profile")?;
        progress.step("Reading");
        let profile = Profile::load(&self.profile)?;
        let profile = if self.no_source { profile.without_source() } else { profile };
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
        let findings = self.profile.findings().into_iter();
        json!({
            "totals": json::totals(&self.profile),
            "baseline": self.diff.as_ref().map(|diff| json::side_totals(diff, 0)),
            "guessed": self.profile.ops().iter().any(|op| op.guessed),
            "assumed_share": self.profile.basis().assumed,
            "findings": findings.map(|it| json!({ "topic": it.topic, "text": it.text, "remedy": it.remedy, "cycles": it.cycles })).collect::<Value>(),
            "written": self.written,
        })
    }
}
