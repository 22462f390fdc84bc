//! The `tilery` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    tilery_cli::run(std::env::args_os().skip(1)).into()
}
