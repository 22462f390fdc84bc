//! The description of a device: its tiles, its memory and the rates of its cost model.

mod basis;
mod file;
mod key;
mod network;

pub use basis::{Ground, Subsystem};
pub use network::{Grid, GridAxis, squarest_width};
use network::{Topology, Wiring};
use tilery_tensor::{Result, ensure, error};

/// The most tiles that a device may have, and the most shards in an array.
pub const MAX_TILES: usize = 1 << 24;

/// The largest memory that a tile may have.
pub const MAX_TILE_BYTES: u64 = 1 << 40;

/// The most routers within chips, since each of their links has a clock.
const MAX_ROUTERS: usize = 1 << 22;

pub(crate) const WORKERS: usize = 6;

/// What a device is made of. Start from a preset; every spec is valid by construction.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    name: String,
    tiles_per_chip: usize,
    chips: usize,
    tile_bytes: u64,
    flush_denormals: bool,
    rates: Rates,
    among_tiles: Wiring,
    among_chips: Wiring,
    assumed: Vec<Subsystem>,
}

/// The physical parameters of the cost model. `docs/cost-model.md` gives the formulas.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rates {
    /// Cycles a second.
    pub clock_hz: f64,
    /// The matrix unit's f16 multiply-adds a cycle on one tile.
    pub matrix_f16: u64,
    /// The matrix unit's f32 multiply-adds a cycle on one tile.
    pub matrix_f32: u64,
    /// The bytes a cycle that a tile copies within its own memory.
    pub copy_bytes: u64,
    /// The cycles that starting a custom vertex or a copy takes.
    pub launch_cycles: u64,
    /// The cycles that reading the cycle counter takes.
    pub clock_read_cycles: u64,
    /// The bytes a cycle that a tile sends on each network, and receives at the same time.
    pub exchange_bytes: u64,
    /// The bytes a cycle that a link between two tiles carries each way. A crossbar has no links.
    pub tile_link_bytes: u64,
    /// The cycles that each hop between tiles adds to an exchange.
    pub tile_hop_cycles: u64,
    /// The cycles that a sync takes.
    pub sync_cycles: u64,
    /// The seconds that each hop between chips adds to an exchange.
    pub hop_seconds: f64,
    /// The seconds that leaving the chip adds to an exchange, before the first hop.
    pub link_seconds: f64,
    /// The bytes a second that a link between two chips carries each way.
    pub link_bytes_per_second: f64,
    /// How many links' worth of its own data a chip sends at once, and receives.
    pub chip_ports: u64,
    /// The seconds that the smallest transfer to or from the host takes.
    pub host_seconds: f64,
    /// The bytes a second between the host and the device.
    pub host_bytes_per_second: f64,
}

impl Spec {
    /// The names that [`preset`](Self::preset) knows.
    pub const PRESETS: &[&str] = &["mk1", "mk2", "bow", "c600"];

    /// The Mk1 (GC2): 1,216 tiles of 256 KiB at 1.6 GHz.
    pub fn mk1() -> Self {
        let mut spec = Self::mk2().clocked("mk1", 1.6e9);
        spec.tiles_per_chip = 1216;
        spec.tile_bytes = 256 << 10;
        spec.rates = Rates { matrix_f16: 32, matrix_f32: 8, sync_cycles: 212, ..spec.rates };
        spec
    }

    /// The Mk2 (GC200): 1,472 tiles of 624 KiB at 1.325 GHz.
    pub fn mk2() -> Self {
        Self {
            name: "mk2".into(),
            tiles_per_chip: 1472,
            chips: 1,
            tile_bytes: 624 << 10,
            flush_denormals: false,
            rates: Rates {
                clock_hz: 1.325e9,
                matrix_f16: 64,
                matrix_f32: 16,
                copy_bytes: 8,
                launch_cycles: 122,
                clock_read_cycles: 45,
                exchange_bytes: 4,
                tile_link_bytes: 4,
                tile_hop_cycles: 1,
                sync_cycles: 253,
                hop_seconds: 0.16e-6,
                link_seconds: 0.23e-6,
                link_bytes_per_second: 64e9,
                chip_ports: 1,
                host_seconds: 8.8e-6,
                host_bytes_per_second: 5.5e9,
            },
            among_tiles: Wiring::of(Topology::Switch),
            among_chips: Wiring::of(Topology::Line),
            assumed: Vec::new(),
        }
    }

    /// Bow: an Mk2 at 1.85 GHz.
    pub fn bow() -> Self {
        Self::mk2().clocked("bow", 1.85e9)
    }

    /// The C600: an Mk2 at 1.5 GHz.
    pub fn c600() -> Self {
        Self::mk2().clocked("c600", 1.5e9)
    }

    /// The preset of this name, in upper or lower case. Fails if there is none.
    pub fn preset(name: &str) -> Result<Self> {
        let presets = [Self::mk1(), Self::mk2(), Self::bow(), Self::c600()];
        presets.into_iter().find(|spec| spec.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            error!(Argument, "there is no device preset {name:?}";
                "choose one of {}", Self::PRESETS.join(", "))
        })
    }

    fn clocked(self, name: &str, clock_hz: f64) -> Self {
        Self { name: name.into(), rates: Rates { clock_hz, ..self.rates }, ..self }
    }

    /// Sets the tiles on each chip. Fails unless the device then has 1 to 2^24 tiles.
    pub fn with_tiles(self, tiles_per_chip: usize) -> Result<Self> {
        Self { tiles_per_chip, ..self }.checked()
    }

    /// Sets the number of chips. Fails unless the device then has 1 to 2^24 tiles.
    pub fn with_chips(self, chips: usize) -> Result<Self> {
        Self { chips, ..self }.checked()
    }

    /// Sets each tile's memory. Fails unless it is 1 to 2^40 bytes.
    pub fn with_tile_bytes(self, tile_bytes: u64) -> Result<Self> {
        Self { tile_bytes, ..self }.checked()
    }

    /// Sets whether built-in ops flush subnormal results to zero.
    #[must_use]
    pub fn with_flush_denormals(self, flush_denormals: bool) -> Self {
        Self { flush_denormals, ..self }
    }

    fn checked(self) -> Result<Self> {
        let Self { tiles_per_chip, chips, tile_bytes, .. } = self;
        ensure!((1..=MAX_TILES).contains(&tiles_per_chip.saturating_mul(chips)), Limit,
            "a device has 1 to {MAX_TILES} tiles, not {chips} x {tiles_per_chip}";
            "choose a number of tiles and chips within the limit");
        ensure!((1..=MAX_TILE_BYTES).contains(&tile_bytes), Limit,
            "a tile has 1 to {MAX_TILE_BYTES} bytes, not {tile_bytes}";
            "choose a tile size within the limit");
        let routers = self.num_tiles() * self.tile_grids().count();
        ensure!(routers <= MAX_ROUTERS, Limit,
            "the networks within chips have {routers} routers, and the limit is {MAX_ROUTERS}";
            "choose fewer tiles or networks, or a crossbar");
        Ok(self)
    }

    /// The name from its file, or that of the preset that it started from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The tiles on all chips, numbered from 0.
    pub fn num_tiles(&self) -> usize {
        self.tiles_per_chip * self.chips
    }

    /// The tiles on one chip.
    pub fn tiles_per_chip(&self) -> usize {
        self.tiles_per_chip
    }

    /// The number of chips.
    pub fn chips(&self) -> usize {
        self.chips
    }

    /// The capacity of each tile's memory.
    pub fn tile_bytes(&self) -> u64 {
        self.tile_bytes
    }

    /// Every shard starts at a multiple of this many bytes.
    pub fn alignment(&self) -> u64 {
        8
    }

    /// The workers that take turns on each tile.
    pub fn workers(&self) -> usize {
        WORKERS
    }

    /// Whether built-in ops flush subnormal results to zero.
    pub fn flush_denormals(&self) -> bool {
        self.flush_denormals
    }

    /// The parameters of the cost model.
    pub fn rates(&self) -> &Rates {
        &self.rates
    }
}

/// What the model and the planners ask of a spec.
#[doc(hidden)]
impl Spec {
    /// The networks that run side by side within a chip. Each carries an even share of a message.
    pub fn tile_networks(&self) -> u64 {
        self.among_tiles.routings.len() as u64
    }

    /// Those networks, unless they are crossbars.
    pub fn tile_grids(&self) -> impl Iterator<Item = Grid> {
        self.among_tiles.grids(self.tiles_per_chip)
    }

    /// The network between chips, unless it is a switch.
    pub fn chip_grid(&self) -> Option<Grid> {
        self.among_chips.grids(self.chips).next()
    }

    /// What a cost rests on here, given what it rests on for an IPU.
    pub fn ground(&self, subsystem: Subsystem, on_an_ipu: Ground) -> Ground {
        if self.assumed.contains(&subsystem) { on_an_ipu.min(Ground::Assumed) } else { on_an_ipu }
    }

    /// The cycles of a vertex whose `workers` share `instructions` evenly.
    pub fn vertex_cycles(&self, instructions: u64, workers: usize) -> u64 {
        let each = instructions.div_ceil(workers as u64);
        each.saturating_mul(WORKERS as u64).saturating_add(self.rates.launch_cycles)
    }
}
