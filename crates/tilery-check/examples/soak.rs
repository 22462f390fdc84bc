//! Checks random programs by the million, and prints any that fails, shrunk, as Rust.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tilery_check::RandomProgram;

const PROGRAMS_BETWEEN_REPORTS: u64 = 10_000;
const ONE_MALFORMED_IN: u64 = 10;

/// Checks random tile programs on the mirror, eagerly and compiled.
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
        let program = match seed % ONE_MALFORMED_IN {
            0 => RandomProgram::malformed(seed),
            _ => RandomProgram::new(seed),
        };
        if let Err(error) = program.check() {
            failures += 1;
            let program = program.shrink(|simpler| simpler.check().is_err());
            println!("seed {seed}: {}\n{program}", program.check().err().unwrap_or(error));
        }
        if count % PROGRAMS_BETWEEN_REPORTS == 0 || count == options.programs {
            println!("{count} programs, {failures} failures, {:.0?}", start.elapsed());
        }
    }
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
