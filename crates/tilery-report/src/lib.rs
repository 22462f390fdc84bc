//! A profile as a page, as JSON and as a trace.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod diff;
mod json;
mod page;
mod source;
mod trace;

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

pub use diff::ProfileDiff;
pub use page::inline_frame;
use tilery_machine::Profile;
use tilery_machine::history::History;
use tilery_tensor::{Interruptible, Result, ensure, error, io_error, write_whole};

const LARGEST_FILE: u64 = 1 << 30;

/// Saves, loads and compares a [`Profile`].
///
/// Files are written whole or not at all. `docs/report.md` describes the page and the formats.
pub trait Report: Sized + sealed::Sealed {
    /// Writes the page to a `.html` file, or the form that loads back to a `.json` file.
    ///
    /// Fails for any other extension, or if the file can't be written.
    fn save(&self, path: impl AsRef<Path>) -> Result<()>;

    /// Writes the timeline in the JSON trace format that Perfetto opens.
    fn save_trace(&self, path: impl AsRef<Path>) -> Result<()>;

    /// Reads a `.json` file that this or any earlier Tilery saved.
    ///
    /// Fails if the file can't be read, is over 1 GiB, is damaged or is of a later version.
    fn load(path: impl AsRef<Path>) -> Result<Self>;

    /// One self-contained page with every view, which works offline.
    fn to_html(&self) -> String;

    /// The text of a `.json` file.
    fn to_json(&self) -> String;

    /// Reads such text. Fails if it is damaged or of a later version.
    fn from_json(json: &str) -> Result<Self>;

    /// The same profile, whose page and JSON leave out the text of your source files.
    #[must_use]
    fn without_source(&self) -> Self;

    /// What has changed since `baseline`, in total and call by call.
    fn diff(&self, baseline: &Self) -> ProfileDiff;

    /// Shows the page in a notebook with the evcxr kernel.
    #[doc(hidden)]
    fn evcxr_display(&self) {
        println!(
            "EVCXR_BEGIN_CONTENT text/html\n{}\nEVCXR_END_CONTENT",
            inline_frame(&self.to_html())
        );
    }
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for tilery_machine::Profile {}
}

impl Report for Profile {
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if extension(path) == "json" {
            return write(path, &self.to_json());
        }
        ensure!(names_page(path), File, "can't write {}: its extension names no report format", path.display();
            "end the name with .html or .json");
        write(path, &self.to_html())
    }

    fn save_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        write_whole(path, |file| trace::write(self, file))
    }

    fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let profile = read(path).and_then(|bytes| json::parse(&bytes));
        profile.map_err(|error| error.context(format!("can't read {}", path.display())))
    }

    fn to_html(&self) -> String {
        page::html(self, None)
    }

    fn to_json(&self) -> String {
        json::text(&json::document(self)) + "\n"
    }

    fn from_json(json: &str) -> Result<Self> {
        json::parse(json.as_bytes()).map_err(|error| error.context("can't read the text"))
    }

    fn without_source(&self) -> Self {
        let whole = self.clone();
        Self::new(self.figures().clone(), move || History {
            sources: Some(Vec::new()),
            ..whole.history().clone()
        })
    }

    fn diff(&self, baseline: &Self) -> ProfileDiff {
        ProfileDiff::new(self, baseline)
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn names_page(path: &Path) -> bool {
    matches!(extension(path).as_str(), "html" | "htm")
}

fn write(path: &Path, text: &str) -> Result<()> {
    write_whole(path, |file| file.write_all(text.as_bytes()))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let failed = |cause: std::io::Error| io_error(cause, |cause| error!(File, "{cause}"));
    let (file, mut bytes) = (File::open(path).map_err(failed)?, Vec::new());
    let mut len = file.metadata().map_err(failed)?.len();
    if len <= LARGEST_FILE {
        // A pipe has no length until it is read.
        len = Interruptible(file).take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(failed)?
            as u64;
    }
    ensure!(len <= LARGEST_FILE, File, "it is over 1 GiB, which is too large to be a profile");
    Ok(bytes)
}
