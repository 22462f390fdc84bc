//! `tilery devices`.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Value, json};
use tilery::{Result, Spec};
use tilery_compare::Table;
use tilery_programs::saved_spec;

use crate::Outcome;

#[derive(Args)]
pub(crate) struct List {
    /// A .tilery file
    program: Option<PathBuf>,
}

pub(crate) struct Specs(Vec<Spec>);

impl List {
    pub fn run(self) -> Result<Specs> {
        match self.program {
            Some(path) => Ok(Specs(vec![saved_spec(&path)?])),
            None => {
                Spec::PRESETS.iter().map(|it| Spec::preset(it)).collect::<Result<_>>().map(Specs)
            }
        }
    }
}

pub(crate) fn spec_json(spec: &Spec) -> Value {
    json!({
        "name": spec.name(),
        "tiles": spec.num_tiles(),
        "tile_bytes": spec.tile_bytes(),
        "workers": spec.workers(),
        "clock_hz": spec.rates().clock_hz,
    })
}

impl Outcome for Specs {
    fn text(&self) -> String {
        let mut table = Table::default();
        table.row(["name", "tiles", "tile memory", "chip memory", "clock"]);
        for spec in &self.0 {
            table.row([
                spec.name().to_owned(),
                spec.num_tiles().to_string(),
                format!("{} KiB", spec.tile_bytes() >> 10),
                format!("{} MiB", (spec.tile_bytes() * spec.num_tiles() as u64) >> 20),
                format!("{} GHz", spec.rates().clock_hz / 1e9),
            ]);
        }
        table.to_string()
    }

    fn json(&self) -> Value {
        json!({ "devices": self.0.iter().map(spec_json).collect::<Value>() })
    }
}
