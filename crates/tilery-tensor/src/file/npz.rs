//! NumPy's `.npz`: a zip archive with one `.npy` member for each array.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom, Write};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::stream::BYTES_AT_ONCE;
use super::{Named, Stored, check_distinct, check_present, file_error, npy};
use crate::{Error, Result, ensure, error};

const SUFFIX: &str = ".npy";
/// Deflate can't shrink data by more than this factor.
const MAX_INFLATION: u64 = 1032;
const MAX_NAME_BYTES: usize = u16::MAX as usize - SUFFIX.len();

pub(super) fn read(file: impl Read + Seek, len: u64) -> Result<Vec<Named>> {
    let mut archive = ZipArchive::new(file).map_err(zip_error)?;
    ensure!(!archive.has_duplicate_names(), File, "two of its members have the same name");
    let mut named = Vec::new();
    // Shrinks with each member, so members that overlap can't multiply a small file.
    let mut unclaimed = len;
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(zip_error)?;
        if entry.is_dir() {
            continue;
        }
        let member = entry.name().map_err(zip_error)?.into_owned();
        let tensor = read_member(&mut archive, index, &mut unclaimed)
            .map_err(|error| error.context(format_args!("member {member:?}")))?;
        named.push((member.strip_suffix(SUFFIX).unwrap_or(&member).to_owned(), tensor));
    }
    check_distinct(&named)?;
    Ok(named)
}

fn read_member(
    archive: &mut ZipArchive<impl Read + Seek>,
    index: usize,
    unclaimed: &mut u64,
) -> Result<Stored> {
    let mut member = archive.by_index(index).map_err(zip_error)?;
    let packed = member.compressed_size();
    check_present("the member", packed, *unclaimed)?;
    *unclaimed -= packed;
    let inflation =
        if member.compression() == CompressionMethod::Stored { 1 } else { MAX_INFLATION };
    let len = member.size().min(packed.saturating_mul(inflation));
    let tensor = npy::read(&mut member, len)?;
    // The checksum is compared at the member's end.
    io::copy(&mut member, &mut io::sink()).map_err(file_error)?;
    Ok(tensor)
}

pub(super) fn check_names(named: &[Named]) -> Result<()> {
    for (name, _) in named {
        ensure!(name.len() <= MAX_NAME_BYTES, File,
            "a name takes {} bytes, and the limit in a .npz file is {MAX_NAME_BYTES}", name.len();
            "shorten it");
        ensure!(!name.contains('\0'), File, "a .npz file can't hold the name {name:?}";
            "remove the NUL character");
        ensure!(!leads_outside(name), File,
            "the name {name:?} is a path that leads out of the archive when it is unpacked";
            "give a name with no leading slash, drive or `..` folder, or use .safetensors");
    }
    Ok(())
}

/// On any system, since the archive may be unpacked on another.
fn leads_outside(name: &str) -> bool {
    let Some((folders, _)) = name.rsplit_once(['/', '\\']) else { return false };
    let mut folders = folders.split(['/', '\\']).peekable();
    let is_root =
        |first: &&str| matches!(first.as_bytes(), [] | [b'A'..=b'Z' | b'a'..=b'z', b':', ..]);
    folders.peek().is_some_and(is_root) || folders.any(|folder| folder.trim_end() == "..")
}

/// Writes as `numpy.savez` does: uncompressed, with 64-bit sizes and no time stamps.
pub(super) fn write(file: impl Write + Seek, named: &[Named]) -> io::Result<()> {
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let failure = Cell::new(None);
    let check = || failure.take().map_or(Ok(()), Err);
    let mut archive =
        ZipWriter::new(Unfailing { file: Some(file), failure: &failure, position: 0, len: 0 });
    for (name, stored) in named {
        archive.start_file(format!("{name}{SUFFIX}"), options)?;
        npy::write_header(&mut archive, stored)?;
        for part in stored.tensor.as_bytes().chunks(BYTES_AT_ONCE) {
            check()?;
            archive.write_all(part)?;
        }
    }
    archive.finish()?;
    check()
}

/// Sets a file's first failure aside, and from then on only pretends to write.
///
/// A `ZipWriter` finishes its archive when it is dropped, and prints to standard error if it can't.
struct Unfailing<'a, F> {
    file: Option<F>,
    failure: &'a Cell<Option<io::Error>>,
    position: u64,
    len: u64,
}

impl<F> Unfailing<'_, F> {
    fn attempt(&mut self, action: impl FnOnce(&mut F) -> io::Result<()>) {
        if let Some(Err(cause)) = self.file.as_mut().map(action) {
            self.failure.set(Some(cause));
            self.file = None;
        }
    }
}

impl<F: Write> Write for Unfailing<'_, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|file| file.write_all(bytes));
        self.position += bytes.len() as u64;
        self.len = self.len.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(F::flush);
        Ok(())
    }
}

impl<F: Seek> Seek for Unfailing<'_, F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
            SeekFrom::End(offset) => self.len.saturating_add_signed(offset),
        };
        if std::mem::replace(&mut self.position, position) != position {
            self.attempt(|file| file.seek(SeekFrom::Start(position)).map(drop));
        }
        Ok(position)
    }
}

fn zip_error(cause: ZipError) -> Error {
    match cause {
        ZipError::Io(cause) => file_error(cause),
        ZipError::InvalidArchive(_) => {
            error!(File, "it is cut short or damaged ({cause})"; "copy or save the file again")
        }
        _ => error!(File, "{cause}"; "save it with numpy.savez or numpy.savez_compressed"),
    }
}
