//! Writing a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;
use std::sync::mpsc;

use super::stream::BYTES_AT_ONCE;
use super::{Interruptible, file_error, in_file};
use crate::{Result, wait_for};

/// Lets `write` fill a temporary file, which takes the place of `path` only if all went well.
///
/// A file that is replaced keeps its permissions, and a link to it stays a link. A device or a
/// pipe can't be replaced, so it is written directly.
#[doc(hidden)]
pub fn write_whole(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut Writer) -> io::Result<()>,
) -> Result<()> {
    let path = path.as_ref();
    replace(path, Box::new(write)).map_err(|cause| {
        let error = match cause.kind() {
            io::ErrorKind::NotFound => file_error(cause).with_remedy("create its folder first"),
            _ => file_error(cause),
        };
        in_file("write", path, error)
    })
}

type Writer = BufWriter<Interruptible<File>>;
type Writing<'a> = Box<dyn FnOnce(&mut Writer) -> io::Result<()> + 'a>;

fn replace(path: &Path, write: Writing) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        return fill(File::create(path)?, write).map(drop);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    // `create_new` gives the usual permissions, where `tempfile` would give private ones.
    let draft = tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?;
    let (file, draft) = draft.into_parts();
    if let Some(existing) = existing {
        file.set_permissions(existing.permissions())?;
    }
    sync(fill(file, write)?)?;
    Ok(draft.persist(&target)?)
}

fn fill(file: File, write: Writing) -> io::Result<File> {
    let mut writer = BufWriter::new(Interruptible(file));
    write(&mut writer)?;
    Ok(writer.into_inner()?.0)
}

/// Waits until the disk has the file. Nothing stops that call, so a long one is left to a thread.
fn sync(file: File) -> io::Result<()> {
    if file.metadata()?.len() <= BYTES_AT_ONCE as u64 {
        return file.sync_all();
    }
    let (sender, outcome) = mpsc::channel();
    let copy = file.try_clone()?;
    if std::thread::Builder::new().spawn(move || sender.send(Ok(copy.sync_all()))).is_err() {
        return file.sync_all();
    }
    wait_for(&outcome).map_err(io::Error::other)?
}
