//! The `tilery` command as a function, which the binary and the Python package both call.
//!
//! This crate's library is internal to Tilery. `docs/cli.md` describes the command.

#![forbid(unsafe_code)]

mod compare;
mod devices;
mod json;
mod progress;
mod report;
mod stats;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{Parser, Subcommand};
use tilery::{Error, ErrorKind, Result};

const SUCCESS: u8 = 0;
const FAILED: u8 = 1;
const ERROR: u8 = 2;

/// Tile-sharded arrays on a simulated IPU-style many-core device.
#[derive(Parser)]
#[command(name = "tilery", version)]
#[command(after_help = "Exit status: 0 for success, 1 for a failed comparison, 2 for an error.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Compare two tensor files
    Compare(compare::Compare),
    /// Describe the tensors in a file
    Stats(stats::Describe),
    /// Draw a saved profile, or its difference from another
    Report(report::Draw),
    /// List the device presets
    Devices,
}

/// What a command has found, in both forms that it can be printed in.
trait Outcome {
    fn text(&self) -> String;

    fn json(&self) -> serde_json::Value;

    fn passed(&self) -> bool {
        true
    }
}

/// Runs the command with the arguments that follow its name, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item: Into<OsString>>) -> u8 {
    let arguments = ["tilery".into()].into_iter().chain(arguments.into_iter().map(Into::into));
    // If a message can't be printed, the status is all that is left to give.
    match Arguments::try_parse_from(arguments).map(execute) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            writeln!(io::stderr(), "error: {error}").ok();
            ERROR
        }
        Err(usage) => {
            usage.print().ok();
            if usage.use_stderr() { ERROR } else { SUCCESS }
        }
    }
}

fn execute(Arguments { command, json }: Arguments) -> Result<u8> {
    let progress = progress::Progress::new();
    let outcome: Box<dyn Outcome> = match command {
        Command::Compare(compare) => Box::new(compare.run(&progress)?),
        Command::Stats(describe) => Box::new(describe.run(&progress)?),
        Command::Report(draw) => Box::new(draw.run(&progress)?),
        Command::Devices => Box::new(devices::Presets::all()?),
    };
    progress.step("Writing the report");
    let text = if json { format!("{:#}", outcome.json()) } else { outcome.text() };
    drop(progress);
    print(&text)?;
    Ok(if outcome.passed() { SUCCESS } else { FAILED })
}

/// A reader that has seen enough, as `head` has, is no error.
fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::File, format!("can't write the output: {cause}")))
        }
        _ => Ok(()),
    }
}
