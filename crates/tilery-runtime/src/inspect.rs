//! Looking at a device: its memories and its profile.

use std::fmt;

use tilery_machine::{Profile, RecordingId, Resident};
use tilery_tensor::{Result, Tensor, ensure, error};

use crate::value::Contents;
use crate::{Device, Value};

impl Device {
    /// The bytes that live arrays take on each tile, padding included.
    pub fn memory_used(&self) -> Vec<u64> {
        self.0.locks.state().machine.memory_used().to_vec()
    }

    /// How far the fullest tile is beyond its capacity now, which takes `allow_overflow`.
    pub fn excess_bytes(&self) -> u64 {
        let fullest = self.memory_used().into_iter().max().unwrap_or(0);
        fullest.saturating_sub(self.spec().tile_bytes())
    }

    /// One tile, to look into. Fails if there is no such tile.
    pub fn tile(&self, tile: usize) -> Result<Tile> {
        let count = self.num_tiles();
        ensure!(tile < count, Tiles, "there is no tile {tile}: the device has {count} tiles";
            "use tiles 0 to {}", count - 1);
        Ok(Tile { device: self.clone(), index: tile })
    }

    /// Runs `work`, and also returns the profile of all that the device did meanwhile.
    pub fn profile<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Profile)> {
        let recording = self.record();
        Ok((work()?, recording.profile()))
    }

    /// Starts a profile, for work that doesn't suit one closure. Recordings may overlap.
    pub fn record(&self) -> Recording {
        self.start_recording(false)
    }

    /// Like [`record`](Self::record), but also keeps values, for the report's step-through.
    ///
    /// It keeps the first 1,000 operations, on the first 16 tiles that they use. Meanwhile programs
    /// run one op at a time, which changes no result and no figure.
    pub fn record_values(&self) -> Recording {
        self.start_recording(true)
    }

    fn start_recording(&self, with_values: bool) -> Recording {
        let id = self.0.locks.state().machine.start_recording(with_values);
        Recording { device: self.clone(), id }
    }

    /// Fails in a process that was forked while another thread was changing the device.
    #[doc(hidden)]
    pub fn check_process(&self) -> Result<()> {
        self.0.locks.try_state().map(drop)
    }
}

/// A profile that is being recorded, until this is dropped.
#[must_use]
pub struct Recording {
    device: Device,
    id: RecordingId,
}

impl Recording {
    /// The profile so far.
    pub fn profile(&self) -> Profile {
        self.device.0.locks.state().machine.profile(self.id)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Ok(mut state) = self.device.0.locks.try_state() {
            state.machine.stop_recording(self.id);
        }
    }
}

/// One tile of a device.
#[derive(Clone, Debug)]
pub struct Tile {
    device: Device,
    index: usize,
}

impl Tile {
    /// The shards in its memory now. They are packed from address 0, oldest first.
    pub fn allocations(&self) -> Vec<Allocation> {
        let residents = self.device.0.locks.state().machine.residents(self.index);
        residents
            .into_iter()
            .map(|resident| Allocation { device: self.device.clone(), resident })
            .collect()
    }
}

/// One shard in a tile's memory. Holding this doesn't keep the shard alive.
#[derive(Clone)]
pub struct Allocation {
    device: Device,
    resident: Resident,
}

impl Allocation {
    /// The shard's type, and the call that made it.
    pub fn name(&self) -> &str {
        &self.resident.name
    }

    /// Its first byte.
    pub fn address(&self) -> u64 {
        self.resident.address
    }

    /// Its size, rounded up to the alignment.
    pub fn bytes(&self) -> u64 {
        self.resident.bytes
    }

    /// Its contents, as the largest live array in it sees them. Nothing is charged.
    ///
    /// Fails if the shard has been freed since.
    pub fn read(&self) -> Result<Tensor> {
        let arrays: Vec<_> =
            self.device.0.locks.state().arrays.values().filter_map(|it| it.upgrade()).collect();
        let viewers = arrays.iter().filter_map(|array: &Value| match array.contents() {
            Contents::Resident(_, claim) => {
                Some((array.ty().shard(), claim.find(&self.resident)?, array))
            }
            _ => None,
        });
        let fullest = viewers.max_by_key(|&(ty, ..)| (ty.nbytes(), *ty == self.resident.ty));
        let (ty, shard, array) = fullest.ok_or_else(
            || error!(Argument, "{} has been freed", self.name(); "keep an array that lies in it"),
        )?;
        Tensor::from_bytes(ty.clone(), array.shards()?.shard(shard))
    }
}

impl fmt::Debug for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes at {}: {}", self.bytes(), self.address(), self.name())
    }
}
