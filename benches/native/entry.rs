//! What the contenders in Rust have in common.

use tilery::prelude::*;

pub const TILES: usize = 1472;
pub const STEPS: usize = 100;

/// A workload that is ready to be timed.
pub trait Entry {
    fn run(&mut self) -> Result<()>;

    /// Runs it once more, and gives the result's elements in row-major order.
    fn result(&mut self) -> Result<Tensor>;
}
