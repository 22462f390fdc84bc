//! The `tilery` command as a function, which the binary and the Python package both call.
//!
//! This crate's library is internal to Tilery. `docs/cli.md` describes the command.

#![forbid(unsafe_code)]

mod bench;
mod compare;
mod compile;
mod devices;
mod emit;
mod inspect;
mod json;
mod model;
mod progress;
mod report;
mod run;
mod stats;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use tilery::{Error, ErrorKind, Result};

const SUCCESS: u8 = 0;
const FAILED: u8 = 1;
const ERROR: u8 = 2;

/// Tile-sharded arrays on a simulated IPU-style many-core device.
#[derive(Parser)]
#[command(name = "tilery", version)]
#[command(
    after_help = "Exit status: 0 for success, 1 for a failed comparison or check, 2 for an error."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run an ONNX model or a saved program
    Run(run::Run),
    /// Plan an ONNX model once, and save the program
    Compile(compile::Compile),
    /// Show a model's inputs, outputs, memory and estimated cycles
    Inspect(inspect::Inspect),
    /// Time a model on the host, beside its simulated time
    Bench(bench::Bench),
    /// Compare two tensor files
    Compare(compare::Compare),
    /// Describe the tensors in a file
    Stats(stats::Describe),
    /// Draw a saved profile, or its difference from another
    Report(report::Draw),
    /// List the device presets, or the device of a saved program
    Devices(devices::List),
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
            writeln!(io::stderr(), "error: {}", without_source_line(&error)).ok();
            ERROR
        }
        Err(usage) => {
            usage.print().ok();
            if usage.use_stderr() { ERROR } else { SUCCESS }
        }
    }
}

/// A line of Tilery's own means nothing to the command's user.
fn without_source_line(error: &Error) -> String {
    let own = error.source_line().filter(|line| {
        line.line() == 0 || line.file().ends_with(".rs") && line.file().contains("tilery-")
    });
    own.map_or(error.to_string(), |line| error.to_string().replace(&format!("\n  at {line}"), ""))
}

fn execute(Arguments { command, json }: Arguments) -> Result<u8> {
    let progress = progress::Progress::new();
    let outcome: Box<dyn Outcome> = match command {
        Command::Run(run) => Box::new(run.run(&progress)?),
        Command::Compile(compile) => Box::new(compile.run(&progress)?),
        Command::Inspect(inspect) => Box::new(inspect.run(&progress)?),
        Command::Bench(bench) => Box::new(bench.run(&progress)?),
        Command::Compare(compare) => Box::new(compare.run(&progress)?),
        Command::Stats(describe) => Box::new(describe.run(&progress)?),
        Command::Report(draw) => Box::new(draw.run(&progress)?),
        Command::Devices(list) => Box::new(list.run()?),
    };
    progress.step("Writing the report");
    let text = if json { format!("{:#}", outcome.json()) } else { outcome.text() };
    drop(progress);
    print(&text)?;
    Ok(if outcome.passed() { SUCCESS } else { FAILED })
}

/// Fails if a file that the command would write is one that it reads.
fn spare_the_inputs<'a>(
    read: impl IntoIterator<Item = &'a PathBuf>,
    written: impl IntoIterator<Item = &'a PathBuf>,
    what: &str,
) -> Result<()> {
    let read: Vec<_> = read.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_read = |path: &&PathBuf| path.canonicalize().is_ok_and(|it| read.contains(&it));
    let Some(path) = written.into_iter().find(is_read) else { return Ok(()) };
    let message = format!("{} is a {what} that this command reads", path.display());
    Err(Error::new(ErrorKind::File, message).with_remedy("write to another file"))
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
