//! Version 1 of the saved form of a profile, which `docs/report.md` describes.
//!
//! Files in this form must load for ever. Nothing here refers to another type of Tilery, and a key
//! may only be added if it has a default.

use serde::{Deserialize, Serialize};

pub const FORMAT: &str = "tilery-profile";
pub const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub struct Document {
    pub format: String,
    pub version: u64,
    pub device: Device,
    /// For other readers. Tilery takes it from the tiles.
    pub cycles: u64,
    pub device_cycles: u64,
    pub supersteps: u64,
    /// In `f16`, and in any other dtype.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub flops: [u64; 2],
    #[serde(default, skip_serializing_if = "is_zero")]
    pub copy_cycles: u64,
    pub assumptions: Vec<String>,
    pub tiles: Tiles,
    pub ops: Vec<Op>,
    pub timeline: Vec<Event>,
    pub routes: Vec<Option<Routes>>,
    pub memory: Memory,
    pub values: Option<Values>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub networks: Vec<Network>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Source>,
    /// Each call on the path: its position in `ops`, its cycles there, and its tiles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub critical_path: Vec<(usize, u64, usize)>,
}

#[derive(Serialize, Deserialize)]
pub struct Network {
    pub chip: Option<usize>,
    pub nodes: usize,
    pub columns: usize,
    /// From, to, and the bytes.
    pub links: Vec<(usize, usize, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Source {
    pub file: String,
    pub lines: Vec<(u32, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    pub tiles: usize,
    pub chips: usize,
    pub tile_bytes: u64,
    pub clock_hz: f64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub peak_flops: [u64; 2],
    #[serde(default, skip_serializing_if = "is_zero")]
    pub sync_cycles: u64,
}

/// A number for each tile.
pub type Series = Vec<Entry>;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number, or a pair of a number and a count")]
pub enum Entry {
    One(u64),
    /// The number, and how many tiles in a row have it.
    Many(u64, usize),
}

#[derive(Serialize, Deserialize)]
pub struct Tiles {
    pub cycles: Series,
    pub compute_cycles: Series,
    pub exchange_cycles: Series,
    pub host_cycles: Series,
    pub sent_bytes: Series,
    pub received_bytes: Series,
    pub peak_bytes: Series,
}

#[derive(Serialize, Deserialize)]
pub struct Op {
    pub operation: String,
    pub scope: Option<String>,
    pub file: String,
    pub line: u32,
    pub calls: u64,
    pub cycles: u64,
    pub guessed: bool,
    pub exchange_bytes: u64,
    pub host_bytes: u64,
    pub copied_bytes: u64,
    pub forced_bytes: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub link_bytes: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub software_cycles: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub flops: [u64; 2],
    #[serde(default, skip_serializing_if = "is_zero")]
    pub sent_bytes: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub host_cycles: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub link_cycles: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub forced_cycles: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub launch_cycles: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub padding_cycles: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub repeated_cycles: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parts: Option<CycleParts>,
}

/// Parts of an op's cycles. They are left out when they are those that are implied.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct CycleParts {
    pub measured: u64,
    pub assumed: u64,
    pub exchange: u64,
    pub lacks_estimate: bool,
}

impl CycleParts {
    /// An early file only knows of guesses, and counts a call's copies with its exchanges.
    pub fn implied(cycles: u64, guessed: bool, exchange_bytes: u64) -> Self {
        Self {
            measured: 0,
            assumed: if guessed { cycles } else { 0 },
            exchange: if exchange_bytes > 0 { cycles } else { 0 },
            lacks_estimate: guessed,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Event {
    Compute(Phase),
    Copy(Phase),
    Barrier(Phase),
    Exchange(Phase),
    Host(Phase),
    Stretch(Stretch),
}

#[derive(Serialize, Deserialize)]
pub struct Phase {
    pub superstep: u64,
    pub parts: Vec<Part>,
    /// The first tile, the tile after the last, and the cycles: ready, start and end.
    pub spans: Vec<(usize, usize, u64, u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Part {
    pub op: usize,
    pub bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routes: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Stretch {
    pub supersteps: [u64; 2],
    /// Events, and times.
    pub repeats: Option<(usize, u64)>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub scope: String,
    /// The first tile, the tile after the last, start, end, compute, exchange and host.
    pub spans: Vec<(usize, usize, u64, u64, u64, u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub struct Routes {
    pub band: usize,
    /// The first sender and receiver, their steps, the count of pairs, and the bytes of each.
    pub links: Vec<(usize, usize, i64, i64, usize, u64)>,
    /// For the bytes sent and for those received: the first tile, the tile after the last, and each one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ports: Option<[Vec<(usize, usize, u64)>; 2]>,
}

#[derive(Serialize, Deserialize)]
pub struct Memory {
    pub moments: u64,
    pub complete_until: u64,
    pub stride: u64,
    pub live_bytes: Vec<u64>,
    pub peak_tile: usize,
    pub peak_moment: u64,
    pub arrays: Vec<ArrayName>,
    pub layouts: Vec<Vec<Block>>,
    pub tile_layouts: Series,
}

/// The array, the moments of its birth and its death, the bytes, and the offset.
pub type Block = (usize, u64, u64, u64, Option<u64>);

#[derive(Serialize, Deserialize)]
pub struct ArrayName {
    #[serde(rename = "type")]
    pub ty: String,
    pub label: String,
    pub source: String,
}

#[derive(Serialize, Deserialize)]
pub struct Values {
    pub tiles: Vec<usize>,
    pub arrays: Vec<ArrayValues>,
    pub steps: Vec<Step>,
    pub truncated: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ArrayValues {
    pub dtype: String,
    pub shape: Vec<usize>,
    pub shards: Vec<(Option<usize>, Vec<String>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub superstep: u64,
    pub label: String,
    pub source: String,
    pub operands: Vec<usize>,
    pub results: Vec<usize>,
    /// The operand, the tile that it leaves and the tile that it reaches.
    pub moves: Vec<(usize, Option<usize>, Option<usize>)>,
    /// For each move, which shard on its tile it leaves and reaches. Left out if all are the first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<[usize; 2]>,
}

/// A field that early files lack is left out when it is zero, so those files are saved as they
/// came.
fn is_zero<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
