//! `.tilery` files: a header, a description in JSON, the tensors' elements, and a checksum.

mod loader;
mod read;
mod schema;
mod write;

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

pub use loader::Loader;
use tilery_ir::Spec;
use tilery_tensor::{
    Error, Interruptible, Result, check_host_memory, check_interrupt, ensure, error, io_error,
    try_with_capacity, write_whole,
};

use crate::Portable;

/// The first byte and the last catch transfers that treat the file as text.
const MAGIC: &[u8; 8] = b"\x89TILERY\n";
/// Each version only adds to the one before, so one reader serves them all.
const VERSION: u32 = 2;
/// The magic number, the version, and the lengths of the description and of the elements.
const HEADER: usize = 8 + 4 + 8 + 8;
const CHECKSUM: usize = 4;
/// The bytes that are summed or parsed between two chances to interrupt.
const BLOCK: usize = 4 << 20;

const _: () = assert!(cfg!(target_endian = "little"), "elements are stored as the host has them");

impl Portable {
    /// Writes the file, whole or not at all.
    pub fn save(&self, path: &Path) -> Result<()> {
        let (start, tensors) = self.encoded()?;
        write_whole(path, |file| write_summed(&start, &tensors, file))
    }

    /// What [`save`](Self::save) would write.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (start, tensors) = self.encoded()?;
        let elements: usize = tensors.iter().map(|it| it.as_bytes().len()).sum();
        let mut bytes = try_with_capacity(start.len() + elements + CHECKSUM)?;
        write_summed(&start, &tensors, &mut bytes).expect("the room is there");
        Ok(bytes)
    }

    /// The header with the description, and the tensors that follow.
    fn encoded(&self) -> Result<(Vec<u8>, Vec<tilery_tensor::Tensor>)> {
        let (description, tensors) = write::describe(self)?;
        let description = to_json(&description)?;
        let elements: usize = tensors.iter().map(|tensor| tensor.as_bytes().len()).sum();
        let lengths = [description.len(), elements].map(|len| (len as u64).to_le_bytes());
        Ok((
            [MAGIC, &VERSION.to_le_bytes()[..], lengths.as_flattened(), &description].concat(),
            tensors,
        ))
    }
}

fn write_summed(
    start: &[u8],
    tensors: &[tilery_tensor::Tensor],
    file: &mut dyn Write,
) -> io::Result<()> {
    let mut checksum = crc32fast::Hasher::new();
    for part in [start].into_iter().chain(tensors.iter().map(|tensor| tensor.as_bytes())) {
        for block in part.chunks(BLOCK) {
            checksum.update(block);
            file.write_all(block)?;
        }
    }
    file.write_all(&checksum.finalize().to_le_bytes())
}

/// Whether the file starts as a saved program does.
pub fn is_saved_program(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    let is_read =
        path.is_file() && File::open(path).and_then(|mut it| it.read_exact(&mut start)).is_ok();
    is_read && start == *MAGIC
}

/// The spec that a program was saved with. Fails if the file is unreadable or damaged.
pub fn saved_spec(path: &Path) -> Result<Spec> {
    Contents::read(path).and_then(|it| it.spec()).map_err(|error| error.context(path.display()))
}

/// A file whose header and checksum are in order.
struct Contents {
    description: schema::Description,
    elements: Vec<u8>,
}

impl Contents {
    fn spec(&self) -> Result<Spec> {
        Spec::from_toml(&self.description.spec).map_err(|error| malformed(error.message()))
    }

    fn read(path: &Path) -> Result<Self> {
        let metadata = path.metadata().map_err(unreadable)?;
        ensure!(metadata.is_file(), File, "it is not a file"; "give the path of a .tilery file");
        Self::parse(Interruptible(File::open(path).map_err(unreadable)?), metadata.len())
    }

    fn parse(mut file: impl Read, len: u64) -> Result<Self> {
        let mut next = |len: usize| {
            let mut bytes = try_with_capacity(len)?;
            (&mut file).take(len as u64).read_to_end(&mut bytes).map_err(unreadable)?;
            Ok::<_, Error>(bytes)
        };

        let header = next(HEADER)?;
        let [described, stored] = lengths(&header)?;
        let expected = described as u128 + stored as u128 + (HEADER + CHECKSUM) as u128;
        ensure!(expected == u128::from(len), File,
            "it is truncated or altered: it has {len} bytes, and its header says {expected}"; "{SAVE_AGAIN}");
        let (description, elements) = (next(described as usize)?, next(stored as usize)?);
        let mut checksum = crc32fast::Hasher::new();
        for block in [&header, &description, &elements].into_iter().flat_map(|it| it.chunks(BLOCK))
        {
            check_interrupt()?;
            checksum.update(block);
        }
        ensure!(next(CHECKSUM)? == checksum.finalize().to_le_bytes(), File,
            "it is damaged: its checksum doesn't match its contents"; "{SAVE_AGAIN}");
        Ok(Self { description: from_json(&description)?, elements })
    }
}

fn to_json(description: &schema::Description) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    let mut writer = BufWriter::new(Interruptible(&mut json));
    let written = serde_json::to_writer(&mut writer, description).map_err(io::Error::from);
    written.and_then(|()| writer.flush()).map_err(|cause| {
        io_error(cause, |cause| error!(File, "the program can't be described: {cause}"))
    })?;
    drop(writer);
    Ok(json)
}

fn from_json(json: &[u8]) -> Result<schema::Description> {
    // The parser aborts without memory, and a number takes several times the room of its digits.
    check_host_memory(json.len().saturating_mul(8))?;
    // A slice is quicker to parse, and a reader can be interrupted.
    let parsed = match json.len() <= BLOCK {
        true => serde_json::from_slice(json),
        false => serde_json::from_reader(BufReader::new(Interruptible(json))),
    };
    parsed.map_err(|cause| if cause.is_io() { unreadable(cause.into()) } else { malformed(cause) })
}

const SAVE_AGAIN: &str = "copy the file again, or save the program again";

/// The lengths of the description and of the elements.
fn lengths(header: &[u8]) -> Result<[u64; 2]> {
    ensure!(!header.is_empty() && header.iter().zip(MAGIC).all(|(a, b)| a == b), File,
        "it is not a saved Tilery program"; "give a file that Program.save or tilery compile wrote");
    ensure!(header.len() == HEADER, File, "it is truncated within its header"; "{SAVE_AGAIN}");
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
    let version = number(&header[8..12]);
    ensure!((1..=u64::from(VERSION)).contains(&version), File,
        "it has format version {version}, and this Tilery reads versions 1 to {VERSION}"; "upgrade Tilery");
    Ok([number(&header[12..20]), number(&header[20..])])
}

fn unreadable(cause: io::Error) -> Error {
    io_error(cause, |cause| error!(File, "{cause}"; "check the path"))
}

fn malformed(reason: impl std::fmt::Display) -> Error {
    error!(File, "it doesn't describe a valid program: {reason}"; "{SAVE_AGAIN}")
}
