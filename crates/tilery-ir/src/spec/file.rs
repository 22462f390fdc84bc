//! Specs as TOML. `docs/cost-model.md` lists the keys.

use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use tilery_tensor::{Error, Result, ensure, error};
use toml::{Table, Value};

use super::{MAX_TILE_BYTES, MAX_TILES, Spec};

const VERSION: i64 = 1;
const LARGEST_FILE: u64 = 1 << 20;

/// One key of the file: where its value is in a spec, and what that may be.
enum Field<'a> {
    Text(&'a mut String),
    Flag(&'a mut bool),
    Count(&'a mut usize),
    Whole(&'a mut u64, RangeInclusive<u64>),
    Real(&'a mut f64, RangeInclusive<f64>),
}

impl Spec {
    /// Reads a spec from a TOML file. Fails as [`from_toml`](Self::from_toml) does, naming the file.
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

    /// Starts from the preset that the key `preset` names, or from `mk2`, and applies the other keys.
    ///
    /// Fails, naming the key, if one is unknown or has a value of the wrong kind or out of range.
    pub fn from_toml(text: &str) -> Result<Self> {
        let mut table: Table = text
            .parse()
            .map_err(|cause: toml::de::Error| error!(File, "{}", cause.to_string().trim_end()))?;
        if let Some(version) = table.remove("version") {
            ensure!(version == Value::Integer(VERSION), File,
                "`version` is {version}, and this Tilery reads version {VERSION}";
                "write it as a plain number, or upgrade Tilery if the file is newer");
        }
        let mut preset = "mk2".to_owned();
        if let Some(value) = table.remove("preset") {
            Field::Text(&mut preset).set("preset", &value)?;
        }
        let mut spec = Self::preset(&preset).map_err(|error| error.context("`preset`"))?;

        let mut fields = spec.fields();
        for (key, value) in &table {
            match fields.iter_mut().find(|(known, _)| known == key) {
                Some((_, field)) => field.set(key, value)?,
                None => return Err(unknown_key(key, &fields)),
            }
        }
        spec.checked().map_err(|error| error.context("`tiles` and `chips`"))
    }

    /// Every key, as text that [`from_toml`](Self::from_toml) reads back.
    pub fn to_toml(&self) -> String {
        let lines =
            self.clone().fields().map(|(key, field)| format!("{key} = {}\n", field.value()));
        format!("version = {VERSION}\n{}", lines.concat())
    }

    /// The bounds keep every cost finite, and every divisor above zero.
    fn fields(&mut self) -> [(&'static str, Field<'_>); 18] {
        use Field::{Count, Flag, Real, Text, Whole};
        let (rate, cycles) = (|| 1..=1 << 20, || 0..=1 << 32);
        let (seconds, per_second) = (|| 0.0..=1.0, || 1e3..=1e15);
        let rates = &mut self.rates;
        [
            ("name", Text(&mut self.name)),
            ("tiles", Count(&mut self.tiles_per_chip)),
            ("chips", Count(&mut self.chips)),
            ("tile_bytes", Whole(&mut self.tile_bytes, 1..=MAX_TILE_BYTES)),
            ("flush_denormals", Flag(&mut self.flush_denormals)),
            ("clock_hz", Real(&mut rates.clock_hz, per_second())),
            ("matrix_f16", Whole(&mut rates.matrix_f16, rate())),
            ("matrix_f32", Whole(&mut rates.matrix_f32, rate())),
            ("copy_bytes", Whole(&mut rates.copy_bytes, rate())),
            ("launch_cycles", Whole(&mut rates.launch_cycles, cycles())),
            ("clock_read_cycles", Whole(&mut rates.clock_read_cycles, cycles())),
            ("exchange_bytes", Whole(&mut rates.exchange_bytes, rate())),
            ("sync_cycles", Whole(&mut rates.sync_cycles, cycles())),
            ("hop_seconds", Real(&mut rates.hop_seconds, seconds())),
            ("link_seconds", Real(&mut rates.link_seconds, seconds())),
            ("link_bytes_per_second", Real(&mut rates.link_bytes_per_second, per_second())),
            ("host_seconds", Real(&mut rates.host_seconds, seconds())),
            ("host_bytes_per_second", Real(&mut rates.host_bytes_per_second, per_second())),
        ]
    }
}

impl Field<'_> {
    fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
        let whole = |range: &RangeInclusive<u64>| {
            number
                .filter(|it| it.fract() == 0.0 && *it >= 0.0)
                .map(|it| it as u64)
                .filter(|it| range.contains(it))
        };
        let stored = match self {
            Self::Text(text) => value.as_str().map(|it| it.clone_into(text)),
            Self::Flag(flag) => value.as_bool().map(|it| **flag = it),
            Self::Count(count) => whole(&(1..=MAX_TILES as u64)).map(|it| **count = it as usize),
            Self::Whole(field, range) => whole(range).map(|it| **field = it),
            Self::Real(field, range) => {
                number.filter(|it| range.contains(it)).map(|it| **field = it)
            }
        };
        stored.ok_or_else(|| error!(File, "`{key}` is {value}"; "it must be {}", self.expected()))
    }

    fn expected(&self) -> String {
        match self {
            Self::Text(_) => "text in quotes".into(),
            Self::Flag(_) => "true or false".into(),
            Self::Count(_) => format!("a whole number from 1 to {MAX_TILES}"),
            Self::Whole(_, range) => {
                format!("a whole number from {} to {}", range.start(), range.end())
            }
            Self::Real(_, range) => {
                format!("a number from {:e} to {:e}", range.start(), range.end())
            }
        }
    }

    fn value(&self) -> Value {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Flag(flag) => (**flag).into(),
            Self::Count(count) => (**count as i64).into(),
            Self::Whole(whole, _) => (**whole as i64).into(),
            Self::Real(real, _) => (**real).into(),
        }
    }
}

fn unknown_key(key: &str, fields: &[(&str, Field)]) -> Error {
    let known: Vec<_> = fields.iter().map(|(known, _)| *known).collect();
    error!(File, "there is no key `{key}`"; "the keys are preset, {}, all at the top level", known.join(", "))
}
