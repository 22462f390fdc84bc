//! `tilery devices`.

use serde_json::{Value, json};
use tilery::{Result, Spec};
use tilery_compare::Table;

use crate::Outcome;

pub(crate) struct Presets(Vec<Spec>);

impl Presets {
    pub fn all() -> Result<Self> {
        Spec::PRESETS.iter().map(|name| Spec::preset(name)).collect::<Result<_>>().map(Self)
    }
}

impl Outcome for Presets {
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
        let device = |spec: &Spec| {
            json!({
                "name": spec.name(),
                "tiles": spec.num_tiles(),
                "tile_bytes": spec.tile_bytes(),
                "workers": spec.workers(),
                "clock_hz": spec.rates().clock_hz,
            })
        };
        json!({ "devices": self.0.iter().map(device).collect::<Value>() })
    }
}
