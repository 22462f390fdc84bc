//! What is done with a program once it is compiled: saving it, feeding it jobs and timing it.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod benchmark;
mod file;
mod portable;
mod runner;

use std::path::Path;

pub use benchmark::{Benchmark, BenchmarkOptions};
pub use file::{Loader, is_saved_program, saved_spec};
pub use portable::{Port, Portable};
pub use runner::{Delivery, Job, Runner, RunnerBuilder, TensorBuffer, TensorInfo, Worker};
use tilery_global::GlobalArray;
use tilery_runtime::{Arrays, Program, on_behalf_of};
use tilery_tensor::{Result, SourceLine};

/// Saves and times a [`Program`].
pub trait Deploy: sealed::Sealed {
    /// Writes one self-contained `.tilery` file, whole or not at all.
    ///
    /// Custom vertices are saved by name and parameters. Fails if the file can't be written.
    fn save(&self, path: impl AsRef<Path>) -> Result<()>;

    /// Warms up, and then times `iterations` runs on seeded random inputs.
    ///
    /// Fails if `iterations` is 0, or if a run fails.
    #[track_caller]
    fn benchmark(&self, iterations: usize) -> Result<Benchmark> {
        self.benchmark_with(BenchmarkOptions::new(iterations))
    }

    /// [`benchmark`](Self::benchmark), with other options.
    fn benchmark_with(&self, options: BenchmarkOptions) -> Result<Benchmark>;
}

impl<R: Arrays> Deploy for Program<R> {
    #[track_caller]
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        on_behalf_of("save", SourceLine::caller(), || Portable::of(self).save(path.as_ref()))
    }

    #[track_caller]
    fn benchmark_with(&self, options: BenchmarkOptions) -> Result<Benchmark> {
        on_behalf_of("benchmark", SourceLine::caller(), || Portable::of(self).benchmark(options))
    }
}

/// Loads a saved [`Program`].
pub trait Load: Sized + sealed::Sealed {
    /// Loads a file onto a new device of the spec that it was saved with. [`Loader`] has options.
    ///
    /// The program takes an array of any kind for each input, and gives a global array for each
    /// output. Fails if the file is unreadable, damaged or newer, or if it uses a custom vertex.
    fn load(path: impl AsRef<Path>) -> Result<Self>;
}

impl Load for Program<Vec<GlobalArray>> {
    #[track_caller]
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        Loader::new().load(path)
    }
}

mod sealed {
    pub trait Sealed {}

    impl<R> Sealed for super::Program<R> {}
}
