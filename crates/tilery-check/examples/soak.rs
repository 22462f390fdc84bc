//! Checks random programs by the million, and prints any that fails, shrunk, as Rust.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tilery_check::Failure;

const PROGRAMS_BETWEEN_REPORTS: u64 = 10_000;

/// Checks random tile and global programs on the mirror, eagerly and compiled.
#[derive(Parser)]
struct Options {
    /// How many programs to check.
    #[arg(long, default_value_t = 1_000_000)]
    programs: u64,
    /// The seed of the first.
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn main() -> ExitCode {
    let (options, start) = (Options::parse(), Instant::now());
    let mut failures = 0;
    for count in 1..=options.programs {
        let seed = options.seed.wrapping_add(count - 1);
        if let Some(failure) = Failure::of_seed(seed) {
            failures += 1;
            println!("{failure}");
        }
        if count % PROGRAMS_BETWEEN_REPORTS == 0 || count == options.programs {
            println!("{count} programs, {failures} failures, {:.0?}", start.elapsed());
        }
    }
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
