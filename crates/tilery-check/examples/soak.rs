//! Checks random programs by the million, and prints any that fails, shrunk, as Rust.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use tilery_check::{RandomGlobalProgram, RandomProgram};

const PROGRAMS_BETWEEN_REPORTS: u64 = 10_000;
const ONE_MALFORMED_IN: u64 = 10;

/// Checks random programs on the mirror, eagerly and compiled.
#[derive(Parser)]
struct Options {
    /// How many programs to check.
    #[arg(long, default_value_t = 1_000_000)]
    programs: u64,
    /// The seed of the first.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Draw programs on global arrays, in place of tile programs.
    #[arg(long)]
    global: bool,
}

fn main() -> ExitCode {
    let (options, start) = (Options::parse(), Instant::now());
    let mut failures = 0;
    for count in 1..=options.programs {
        let seed = options.seed.wrapping_add(count - 1);
        if let Some(report) = if options.global { global_failure(seed) } else { tile_failure(seed) }
        {
            failures += 1;
            println!("seed {seed}: {report}");
        }
        if count % PROGRAMS_BETWEEN_REPORTS == 0 || count == options.programs {
            println!("{count} programs, {failures} failures, {:.0?}", start.elapsed());
        }
    }
    if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn tile_failure(seed: u64) -> Option<String> {
    let program = match seed % ONE_MALFORMED_IN {
        0 => RandomProgram::malformed(seed),
        _ => RandomProgram::new(seed),
    };
    let error = program.check().err()?;
    let program = program.shrink(|simpler| simpler.check().is_err());
    Some(format!("{}\n{program}", program.check().err().unwrap_or(error)))
}

fn global_failure(seed: u64) -> Option<String> {
    let program = RandomGlobalProgram::new(seed);
    let error = program.check().err()?;
    let program = program.shrink(|simpler| simpler.check().is_err());
    Some(format!("{}\n{program}", program.check().err().unwrap_or(error)))
}
