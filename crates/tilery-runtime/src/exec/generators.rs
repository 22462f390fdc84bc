//! The state of the tiles' random generators.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tilery_ir::op::{Seeds, default_seeds};

/// Only the tiles that have drawn or been seeded take any room.
#[derive(Default)]
pub(crate) struct Generators(Mutex<HashMap<usize, Seeds>>);

impl Generators {
    /// Lends out one tile's state. Other tiles can draw meanwhile.
    pub fn with<T>(&self, tile: usize, draw: impl FnOnce(&mut Seeds) -> T) -> T {
        let mut seeds = self.lock().get(&tile).copied().unwrap_or_else(|| default_seeds(tile));
        let drawn = draw(&mut seeds);
        self.lock().insert(tile, seeds);
        drawn
    }

    pub fn lock(&self) -> MutexGuard<'_, HashMap<usize, Seeds>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
