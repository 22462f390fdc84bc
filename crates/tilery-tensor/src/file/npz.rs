//! NumPy's `.npz`: a zip archive with one `.npy` member for each array.

use std::io::{self, Read, Seek, Write};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Named, check_distinct, check_present, io_error, npy};
use crate::{Error, Result, Tensor, ensure, error};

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
) -> Result<Tensor> {
    let mut member = archive.by_index(index).map_err(zip_error)?;
    let packed = member.compressed_size();
    check_present("the member", packed, *unclaimed)?;
    *unclaimed -= packed;
    let inflation =
        if member.compression() == CompressionMethod::Stored { 1 } else { MAX_INFLATION };
    let len = member.size().min(packed.saturating_mul(inflation));
    let tensor = npy::read(&mut member, len)?;
    // The checksum is compared at the member's end.
    io::copy(&mut member, &mut io::sink()).map_err(io_error)?;
    Ok(tensor)
}

pub(super) fn check_names(named: &[Named]) -> Result<()> {
    for (name, _) in named {
        ensure!(name.len() <= MAX_NAME_BYTES, File,
            "a name takes {} bytes, and the limit in a .npz file is {MAX_NAME_BYTES}", name.len();
            "shorten it");
        ensure!(!name.contains('\0'), File, "a .npz file can't hold the name {name:?}";
            "remove the NUL character");
    }
    Ok(())
}

/// Writes as `numpy.savez` does: uncompressed, with 64-bit sizes and no time stamps.
pub(super) fn write(file: impl Write + Seek, named: &[Named]) -> io::Result<()> {
    let options =
        SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    let mut archive = ZipWriter::new(file);
    for (name, tensor) in named {
        archive.start_file(format!("{name}{SUFFIX}"), options)?;
        npy::write(&mut archive, tensor)?;
    }
    archive.finish()?;
    Ok(())
}

fn zip_error(cause: ZipError) -> Error {
    match cause {
        ZipError::Io(cause) => io_error(cause),
        ZipError::InvalidArchive(_) => {
            error!(File, "it is cut short or damaged ({cause})"; "copy or save the file again")
        }
        _ => error!(File, "{cause}"; "save it with numpy.savez or numpy.savez_compressed"),
    }
}
