//! Reads the files that a profile's calls came from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tilery_machine::Profile;
use tilery_machine::history::Source;

/// A saved program can name any path, and only source code belongs in a report.
const EXTENSIONS: [&str; 2] = ["py", "rs"];
const LARGEST_FILE: u64 = 4 << 20;
/// Of a longer file, only the lines near a call are kept.
const LONGEST_WHOLE_FILE: usize = 1000;
const CONTEXT: u32 = 4;
const LONGEST_LINE: usize = 240;
/// For all the files, of which the costliest come first.
const MOST_BYTES: usize = 256 << 10;

/// Files that can't be read are left out.
pub(crate) fn read(profile: &Profile) -> Vec<Source> {
    let mut calls = BTreeMap::<_, BTreeSet<_>>::new();
    for line in profile.ops().iter().map(|op| op.source_line()) {
        calls.entry(line.file()).or_default().insert(line.line());
    }
    let mut room = MOST_BYTES;
    let files = profile.totals_by(|op| op.source_line().file().into()).into_iter();
    let sources = files.filter_map(|(file, _)| {
        let (text, calls) = (text_of(Path::new(&file))?, &calls[file.as_str()]);
        let is_short = text.lines().count() <= LONGEST_WHOLE_FILE;
        let is_kept = |line: u32| {
            is_short || calls.range(line.saturating_sub(CONTEXT)..=line + CONTEXT).next().is_some()
        };
        let kept =
            (1..).zip(text.lines()).filter(|&(line, _)| is_kept(line)).map_while(|(line, text)| {
                let text = &text[..text.floor_char_boundary(LONGEST_LINE)];
                room = room.checked_sub(text.len() + size_of::<u64>())?;
                Some((line, text.to_owned()))
            });
        Some(Source { lines: kept.collect(), file }).filter(|source| !source.lines.is_empty())
    });
    sources.collect()
}

fn text_of(path: &Path) -> Option<String> {
    path.extension().filter(|own| EXTENSIONS.iter().any(|it| own == it))?;
    // Rust names a file from the root of its workspace, and runs tests in a folder below that.
    let here = std::env::current_dir().unwrap_or_default();
    let path = here.ancestors().map(|folder| folder.join(path)).find(|path| path.is_file())?;
    let bytes = (path.metadata().ok()?.len() <= LARGEST_FILE).then(|| std::fs::read(path))?.ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}
