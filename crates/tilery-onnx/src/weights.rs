//! A model's constants, which the planner of the program then loads onto the tiles.

use std::cell::Cell;

use tilery_global::{GlobalArray, IntoGlobal};
use tilery_runtime::Device;
use tilery_tensor::{Result, Shortfall, error};

use crate::item::Item;

/// Keeps count of the weights, so that a model that is too large is refused with its size.
pub(crate) struct Weights<'a> {
    pub device: &'a Device,
    bytes: Cell<u64>,
}

impl<'a> Weights<'a> {
    pub fn new(device: &'a Device) -> Self {
        Self { device, bytes: Cell::new(0) }
    }

    /// The item as an array of the traced program.
    pub fn traced(&self, item: &Item) -> Result<GlobalArray> {
        match (item.traced.get(), &item.known) {
            (None, Some(known)) => {
                self.place(known).map(|it| item.traced.get_or_init(|| it).clone())
            }
            (traced, _) => Ok(traced.expect("it is one or the other").clone()),
        }
    }

    pub fn place(&self, known: &GlobalArray) -> Result<GlobalArray> {
        if !self.device.is_tracing() {
            // In stages, a weight is sent to the node that reads it, and doesn't stay.
            return known.to_tensor()?.into_global(self.device);
        }
        self.bytes.set(self.bytes.get().saturating_add(known.aval().nbytes() as u64));
        if self.device.enforces_capacity() && self.bytes.get() > self.capacity() {
            // The total is still wanted, so the walk goes on with a stand-in that takes no memory.
            return GlobalArray::full(self.device, [], 0, known.dtype())?
                .broadcast_to(known.shape());
        }
        known.to_tensor()?.into_global(self.device)
    }

    fn capacity(&self) -> u64 {
        self.device.spec().tile_bytes().saturating_mul(self.device.num_tiles() as u64)
    }

    /// Fails if the weights so far are more than the tiles hold.
    pub fn check(&self) -> Result<()> {
        let (spec, bytes, capacity) = (self.device.spec(), self.bytes.get(), self.capacity());
        if bytes <= capacity || !self.device.enforces_capacity() {
            return Ok(());
        }
        let requested = bytes.div_ceil(spec.num_tiles() as u64);
        let chips = bytes.div_ceil(capacity / spec.chips() as u64);
        let error = error!(TileMemory,
            "the model doesn't fit: its weights need {bytes} bytes, which is {requested} on each \
             of {} tiles of {} bytes", spec.num_tiles(), spec.tile_bytes();
            "the weights alone need {chips} chips; about {} leave room to compute", 2 * chips);
        Err(error.with_shortfall(Shortfall { tile: 0, requested, available: spec.tile_bytes() }))
    }
}
