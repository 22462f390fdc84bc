//! Specs as TOML. `docs/cost-model.md` lists the keys.

use std::io::Read;
use std::path::Path;

use tilery_tensor::{Error, ErrorKind, Number, Result, ensure, error};
use toml::{Table, Value};

use super::key::{Choice, Choices, Field, Real, Whole};
use super::network::{Routing, Topology, Way};
use super::{MAX_TILE_BYTES, MAX_TILES, Spec, Subsystem};
use crate::{Param, Params};

const VERSION: i64 = 1;
const LARGEST_FILE: u64 = 1 << 20;
const MOST_NETWORKS: usize = 8;

impl Spec {
    /// Reads a spec from a TOML file. Fails as [`from_toml`](Self::from_toml) does, naming the
    /// file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        let spec = read.map_err(|cause| error!(File, "{cause}").caused_by(cause)).and_then(|len| {
            ensure!(len as u64 <= LARGEST_FILE, File, "it is too large to be a spec");
            let text = str::from_utf8(&bytes)
                .map_err(|_| error!(File, "it isn't UTF-8 text"; "save it as UTF-8"))?;
            ensure!(!text.trim().is_empty(), File, "it is empty";
                "give at least one key, such as `preset = \"mk2\"`");
            Self::from_toml(text)
        });
        spec.map_err(|error| error.context(path.display()))
    }

    /// Starts from the preset that the key `preset` names, or from `mk2`, and applies the other
    /// keys.
    ///
    /// Fails, naming the key, if one is unknown or has a value of the wrong kind or out of range.
    pub fn from_toml(text: &str) -> Result<Self> {
        let table: Table = text
            .parse()
            .map_err(|cause: toml::de::Error| error!(File, "{}", cause.to_string().trim_end()))?;
        Self::mk2().with_table(table, ErrorKind::File)
    }

    /// Applies some keys of a file to this spec. An unknown one is a `Type` error.
    #[doc(hidden)]
    pub fn with_keys(self, keys: &Params) -> Result<Self> {
        let entries = keys.iter().map(|(key, given)| (key.clone(), toml_value(given)));
        self.with_table(entries.collect(), ErrorKind::Type)
    }

    fn with_table(mut self, mut table: Table, when_unknown: ErrorKind) -> Result<Self> {
        if let Some(version) = table.remove("version") {
            ensure!(version == Value::Integer(VERSION), File,
                "`version` is {version}, and this Tilery reads version {VERSION}";
                "write it as a plain number, or upgrade Tilery if the file is newer");
        }
        if let Some(value) = table.remove("preset") {
            let mut preset = String::new();
            (&mut preset).set("preset", &value)?;
            self = Self::preset(&preset).map_err(|error| error.context("`preset`"))?;
        }

        let mut fields = self.fields();
        for (key, value) in &table {
            let Some((_, field)) = fields.iter_mut().find(|(known, _)| known == key) else {
                let known: Vec<_> = fields.iter().map(|(known, _)| *known).collect();
                let remedy =
                    format!("the keys are preset, {}, all at the top level", known.join(", "));
                return Err(Error::new(when_unknown, format!("there is no key `{key}`"))
                    .with_remedy(remedy));
            };
            field.set(key, value)?;
        }
        drop(fields);
        self.check_routings()?;
        self.checked().map_err(|error| error.context("`tiles` and `chips`"))
    }

    fn check_routings(&self) -> Result<()> {
        let (topology, routings) = (self.among_tiles.topology, &self.among_tiles.routings);
        ensure!((1..=MOST_NETWORKS).contains(&routings.len()), File,
            "`tile_networks` lists {} networks", routings.len();
            "list 1 to {MOST_NETWORKS}, such as [\"xy\"]");
        ensure!(topology.wraps() || routings.iter().all(|it| it.way == Way::Shortest), File,
            "`tile_networks` has a one-way network, which needs links that wrap round";
            "set `tile_topology` to \"torus\" or \"ring\", or route by \"xy\" or \"yx\"");
        Ok(())
    }

    /// Every key, as text that [`from_toml`](Self::from_toml) reads back.
    pub fn to_toml(&self) -> String {
        let lines =
            self.clone().fields().map(|(key, field)| format!("{key} = {}\n", field.value()));
        format!("version = {VERSION}\n{}", lines.concat())
    }

    /// The bounds keep every cost finite, and every divisor above zero.
    fn fields(&mut self) -> [(&'static str, Box<dyn Field + '_>); 27] {
        let (rate, cycles) = (|| 1..=1 << 20, || 0..=1 << 32);
        let (seconds, per_second) = (|| 0.0..=1.0, || 1e3..=1e15);
        let (count, columns) = (|| 1..=MAX_TILES as u64, || 0..=MAX_TILES as u64);
        let Self { rates, among_tiles, among_chips, .. } = self;
        [
            ("name", Box::new(&mut self.name)),
            ("tiles", Box::new(Whole(&mut self.tiles_per_chip, count()))),
            ("chips", Box::new(Whole(&mut self.chips, count()))),
            ("tile_bytes", Box::new(Whole(&mut self.tile_bytes, 1..=MAX_TILE_BYTES))),
            ("flush_denormals", Box::new(&mut self.flush_denormals)),
            ("clock_hz", Box::new(Real(&mut rates.clock_hz, per_second()))),
            ("matrix_f16", Box::new(Whole(&mut rates.matrix_f16, rate()))),
            ("matrix_f32", Box::new(Whole(&mut rates.matrix_f32, rate()))),
            ("copy_bytes", Box::new(Whole(&mut rates.copy_bytes, rate()))),
            ("launch_cycles", Box::new(Whole(&mut rates.launch_cycles, cycles()))),
            ("clock_read_cycles", Box::new(Whole(&mut rates.clock_read_cycles, cycles()))),
            ("exchange_bytes", Box::new(Whole(&mut rates.exchange_bytes, rate()))),
            ("sync_cycles", Box::new(Whole(&mut rates.sync_cycles, cycles()))),
            ("hop_seconds", Box::new(Real(&mut rates.hop_seconds, seconds()))),
            ("link_seconds", Box::new(Real(&mut rates.link_seconds, seconds()))),
            (
                "link_bytes_per_second",
                Box::new(Real(&mut rates.link_bytes_per_second, per_second())),
            ),
            ("host_seconds", Box::new(Real(&mut rates.host_seconds, seconds()))),
            (
                "host_bytes_per_second",
                Box::new(Real(&mut rates.host_bytes_per_second, per_second())),
            ),
            ("tile_topology", Box::new(Choice(&mut among_tiles.topology, Topology::AMONG_TILES))),
            ("tile_columns", Box::new(Whole(&mut among_tiles.columns, columns()))),
            ("tile_networks", Box::new(Choices(&mut among_tiles.routings, Routing::ALL))),
            ("tile_link_bytes", Box::new(Whole(&mut rates.tile_link_bytes, rate()))),
            ("tile_hop_cycles", Box::new(Whole(&mut rates.tile_hop_cycles, cycles()))),
            ("chip_topology", Box::new(Choice(&mut among_chips.topology, Topology::AMONG_CHIPS))),
            ("chip_columns", Box::new(Whole(&mut among_chips.columns, columns()))),
            ("chip_ports", Box::new(Whole(&mut rates.chip_ports, rate()))),
            ("assumed", Box::new(Choices(&mut self.assumed, Subsystem::ALL))),
        ]
    }
}

/// What TOML has no form for becomes text, which the key then refuses or takes.
fn toml_value(given: &Param) -> Value {
    match given {
        &Param::Number(Number::Bool(flag)) => flag.into(),
        &Param::Number(Number::Int(whole)) if let Ok(whole) = i64::try_from(whole) => whole.into(),
        Param::Number(number) => number.to_f64().into(),
        Param::Text(text) => text.as_str().into(),
        Param::List(items) => Value::Array(items.iter().map(toml_value).collect()),
        Param::None | Param::DType(_) => given.to_string().into(),
    }
}
