//! Limits on what some work may cost.

use tilery_machine::{OpCost, Profile};
use tilery_runtime::Device;
use tilery_tensor::{Result, ensure};

/// Limits on a [`Profile`]. A figure that isn't given has no limit.
///
/// ```
/// # use tilery::prelude::*;
/// # use tilery_check::Budget;
/// let device = Device::new(Spec::mk2());
/// let x = device.tile_put_sharded(array![1, 2, 3], 0..3)?;
/// let rotate = || device.tile_gather(&x, [2, 0, 1], 0..3);
/// Budget::new().exchange_bytes(12).supersteps(1).run(&device, rotate)?;
/// assert!(Budget::new().exchange_bytes(11).run(&device, rotate).is_err());
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Budget {
    tile_bytes: Option<u64>,
    exchange_bytes: Option<u64>,
    link_bytes: Option<u64>,
    host_bytes: Option<u64>,
    supersteps: Option<u64>,
    cycles: Option<u64>,
}

impl Budget {
    /// No limits yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// No byte may leave or reach any tile.
    pub fn no_movement() -> Self {
        Self::new().exchange_bytes(0).host_bytes(0)
    }

    /// Limits the peak memory of each tile, arrays from before the work included.
    pub fn tile_bytes(self, most: u64) -> Self {
        Self { tile_bytes: Some(most), ..self }
    }

    /// Limits the bytes delivered from tile to tile.
    pub fn exchange_bytes(self, most: u64) -> Self {
        Self { exchange_bytes: Some(most), ..self }
    }

    /// Limits the bytes that cross between chips.
    pub fn link_bytes(self, most: u64) -> Self {
        Self { link_bytes: Some(most), ..self }
    }

    /// Limits the bytes to and from the host.
    pub fn host_bytes(self, most: u64) -> Self {
        Self { host_bytes: Some(most), ..self }
    }

    /// Limits the supersteps.
    pub fn supersteps(self, most: u64) -> Self {
        Self { supersteps: Some(most), ..self }
    }

    /// Limits the cycles until the last tile finishes.
    pub fn cycles(self, most: u64) -> Self {
        Self { cycles: Some(most), ..self }
    }

    /// Runs `work`, and fails if it does or if it goes over a limit.
    ///
    /// Fails too on the mirror and in a function that is being compiled, where nothing has a cost
    /// and any budget would hold. For a program, [`check`](Self::check) its estimate.
    pub fn run<T>(&self, device: &Device, work: impl FnOnce() -> Result<T>) -> Result<T> {
        ensure!(!device.is_host() && !device.is_tracing(), Argument,
            "nothing has a cost on the mirror or in a trace, so any budget would hold";
            "run the work eagerly on a device, or check the estimate of its program");
        let (result, profile) = device.profile(work)?;
        self.check(&profile).map(|()| result)
    }

    /// Fails if the profile goes over a limit, and names the calls that cost the most.
    pub fn check(&self, profile: &Profile) -> Result<()> {
        let (tile, peak) = profile.fullest_tile();
        let on_tile = format!("bytes on tile {tile}");
        let figures: [(_, _, &str, Share); 6] = [
            (self.tile_bytes, peak, &on_tile, |_| 0),
            (self.exchange_bytes, profile.exchange_bytes(), "bytes exchanged", |op| {
                op.exchange_bytes
            }),
            (self.link_bytes, profile.link_bytes(), "bytes between chips", |_| 0),
            (self.host_bytes, profile.host_bytes(), "bytes over the host link", |op| op.host_bytes),
            (self.supersteps, profile.supersteps(), "supersteps", |_| 0),
            (self.cycles, profile.cycles(), "cycles", |op| op.cycles),
        ];
        for (limit, spent, what, share) in figures {
            let limit = limit.unwrap_or(u64::MAX);
            ensure!(
                spent <= limit,
                Check,
                "over budget: {spent} {what}, and the limit is {limit}{}\n{profile}",
                largest_share(profile, share)
            );
        }
        Ok(())
    }
}

/// One call's part of a figure.
type Share = fn(&OpCost) -> u64;

fn largest_share(profile: &Profile, share: Share) -> String {
    let largest = profile.ops().iter().filter(|op| share(op) > 0).max_by_key(|op| share(op));
    largest.map_or_else(String::new, |op| {
        format!("; {} at {} takes {}", op.operation(), op.source_line(), share(op))
    })
}

/// Runs `work`, and returns its result.
///
/// # Panics
/// If it fails, or if any byte leaves or reaches a tile. See [`Budget::run`].
#[track_caller]
pub fn assert_moves_nothing<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> T {
    match Budget::no_movement().run(device, work) {
        Ok(result) => result,
        Err(error) => panic!("{error}"),
    }
}
