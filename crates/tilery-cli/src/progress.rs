//! A line on the terminal that says what a long command is doing.

use std::io::{self, IsTerminal, Write};

/// Shows nothing unless standard error is a terminal, and erases its line when it is dropped.
pub(crate) struct Progress {
    visible: bool,
}

impl Progress {
    pub fn new() -> Self {
        let dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        Self { visible: io::stderr().is_terminal() && !dumb }
    }

    pub fn step(&self, doing: &str) {
        self.show(&format!("{doing}..."));
    }

    fn show(&self, line: &str) {
        if self.visible {
            write!(io::stderr(), "\r\x1b[K{line}").ok();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}
