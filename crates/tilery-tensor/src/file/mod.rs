//! Tensor files: `.npy`, `.npz` and `.safetensors`.
//!
//! A file is read as what its first bytes say it is, and written as what its extension says.
//! Every size in a header is checked against the file's length before anything is allocated.

mod elements;
mod npy;
mod npy_header;
mod npz;
mod safetensors;
mod stream;
mod whole;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use crate::{Error, IntoTensor, Result, Tensor, ensure, error, try_with_capacity};

use stream::file_error;
pub use stream::{Interruptible, io_error};
pub use whole::write_whole;

/// What NumPy calls the first array that it is given no name for.
const UNNAMED: &str = "arr_0";

type Named = (String, Stored);

/// A tensor as a file has it. If it is complex, `tensor` has a last axis for the two parts.
#[derive(Clone, Debug)]
pub struct Stored {
    /// The elements.
    pub tensor: Tensor,
    /// Whether they are pairs of a real and an imaginary part, of `f32` or `f64`.
    pub is_complex: bool,
}

impl Stored {
    /// Reads a file that holds one tensor.
    pub fn load(path: &Path) -> Result<Self> {
        read(path).and_then(the_only).map_err(|error| in_file("read", path, error))
    }

    /// Like [`load_tensors`], for complex tensors too.
    pub fn load_all(path: &Path) -> Result<Vec<Named>> {
        read(path).map_err(|error| in_file("read", path, error))
    }

    /// Like [`Tensor::save`].
    pub fn save(self, path: &Path) -> Result<()> {
        write(path, &[(UNNAMED.into(), self)])
    }

    /// Like [`save_tensors`].
    pub fn save_all(path: &Path, named: &[Named]) -> Result<()> {
        write(path, named)
    }

    /// The shape that the file states.
    fn shape(&self) -> &[usize] {
        let shape = self.tensor.shape();
        &shape[..shape.len().saturating_sub(self.is_complex.into())]
    }

    fn into_real(self) -> Result<Tensor> {
        ensure!(!self.is_complex, File, "it holds complex numbers, and real ones are needed here";
            "load it as a complex array, or save a.real and a.imag as two arrays");
        Ok(self.tensor)
    }
}

impl From<Tensor> for Stored {
    fn from(tensor: Tensor) -> Self {
        Self { tensor, is_complex: false }
    }
}

impl Tensor {
    /// Reads a `.npy` file, or a `.npz` or `.safetensors` file that holds one tensor.
    ///
    /// Fails as [`load_tensors`] does, and if the file holds no tensor or several.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Stored::load(path)?.into_real().map_err(|error| in_file("read", path, error))
    }

    /// Writes a `.npy`, `.npz` or `.safetensors` file. The last two name the tensor `arr_0`.
    ///
    /// Fails as [`save_tensors`] does.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save_tensors(path, [(UNNAMED, self)])
    }
}

/// Reads every tensor of a `.npy`, `.npz` or `.safetensors` file, in the file's order.
///
/// The tensor of a `.npy` file is named `arr_0`. NumPy has no code for `bf16` and stores it as
/// two raw bytes (`V2`), so arrays of that type are read as `bf16`.
///
/// Fails if the file can't be read, is damaged or of another kind, holds a dtype that Tilery
/// lacks, or doesn't fit the host's memory. Pickles are never run.
pub fn load_tensors(path: impl AsRef<Path>) -> Result<Vec<(String, Tensor)>> {
    let path = path.as_ref();
    let real = |(name, stored): Named| match stored.into_real() {
        Ok(tensor) => Ok((name, tensor)),
        Err(error) => Err(in_file("read", path, error.context(format_args!("tensor {name:?}")))),
    };
    Stored::load_all(path)?.into_iter().map(real).collect()
}

/// Writes named tensors in the format that the extension names, in upper or lower case.
///
/// The file is written whole or not at all. A `.npy` file takes exactly one tensor and drops its
/// name. A `.safetensors` file stores wider dtypes first, which keeps each tensor aligned.
///
/// Fails if the extension is not `.npy`, `.npz` or `.safetensors`, if a name repeats, if a name
/// in a `.npz` file is a path that leads out of the archive, or if the file can't be written.
///
/// ```
/// # use tilery_tensor::{load_tensors, save_tensors};
/// # let folder = tempfile::tempdir().unwrap();
/// let path = folder.path().join("line.npz");
/// save_tensors(&path, [("x", [1f32, 2.]), ("y", [3., 5.])])?;
/// let (name, y) = &load_tensors(&path)?[1];
/// assert_eq!((name.as_str(), y.as_slice::<f32>()?), ("y", &[3., 5.][..]));
/// # Ok::<(), tilery_tensor::Error>(())
/// ```
pub fn save_tensors(
    path: impl AsRef<Path>,
    named: impl IntoIterator<Item = (impl Into<String>, impl IntoTensor)>,
) -> Result<()> {
    let named = named.into_iter().map(|(name, data)| Ok((name.into(), data.into_tensor()?.into())));
    write(path.as_ref(), &named.collect::<Result<Vec<_>>>()?)
}

#[derive(Clone, Copy)]
enum Format {
    Npy,
    Npz,
    Safetensors,
}

impl Format {
    /// How many bytes tell the formats apart.
    const SIGNATURE: u64 = 9;

    fn of_contents(signature: &[u8]) -> Result<Self> {
        match signature {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Self::Npy),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Self::Npz),
            [_, _, _, _, 0, 0, 0, 0, b'{'] => Ok(Self::Safetensors),
            [0x80, 2..=5, ..] => {
                Err(error!(File, "it is a Python pickle, which Tilery never runs";
                "load it in Python, and save its arrays with numpy.save or numpy.savez"))
            }
            [] => Err(error!(File, "it is empty")),
            _ => Err(error!(File, "it is not a .npy, .npz or .safetensors file";
                "convert it first, for example with numpy.save")),
        }
    }

    /// The format that `path` names, if it can hold these tensors.
    fn for_saving(path: &Path, named: &[Named]) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let format = match extension.to_str() {
            Some("npy") => Self::Npy,
            Some("npz") => Self::Npz,
            Some("safetensors") => Self::Safetensors,
            _ => {
                return Err(error!(File, "its extension names no tensor format";
                    "end the name with .npy, .npz or .safetensors"));
            }
        };
        check_distinct(named)?;
        match format {
            Self::Npy => {
                ensure!(named.len() == 1, File, "a .npy file holds one tensor, not {}", named.len();
                    "use .npz or .safetensors");
            }
            Self::Npz => npz::check_names(named)?,
            Self::Safetensors => safetensors::check(named)?,
        }
        Ok(format)
    }
}

fn read(path: &Path) -> Result<Vec<Named>> {
    // Asked before opening, because opening a pipe waits for its writer.
    let metadata = fs::metadata(path).map_err(file_error)?;
    ensure!(!metadata.is_dir(), File, "it is a folder"; "name one of the files in it");
    ensure!(metadata.is_file(), File, "it is a pipe or a device"; "save the data to a file first");

    let mut file = BufReader::new(Interruptible(File::open(path).map_err(file_error)?));
    let mut signature = Vec::new();
    file.by_ref().take(Format::SIGNATURE).read_to_end(&mut signature).map_err(file_error)?;
    file.rewind().map_err(file_error)?;
    match Format::of_contents(&signature)? {
        Format::Npy => Ok(vec![(UNNAMED.to_owned(), npy::read(&mut file, metadata.len())?)]),
        Format::Npz => npz::read(file, metadata.len()),
        Format::Safetensors => safetensors::read(&mut file, metadata.len()),
    }
}

fn write(path: &Path, named: &[Named]) -> Result<()> {
    let format = Format::for_saving(path, named).map_err(|error| in_file("write", path, error))?;
    write_whole(path, |file| match format {
        Format::Npy => npy::write(file, &named[0].1),
        Format::Npz => npz::write(file, named),
        Format::Safetensors => safetensors::write(file, named),
    })
}

fn the_only(mut named: Vec<Named>) -> Result<Stored> {
    const LISTED: usize = 8;
    ensure!(!named.is_empty(), File, "it holds no tensor");
    if named.len() > 1 {
        let names: Vec<_> =
            named.iter().take(LISTED).map(|(name, _)| format!("{name:?}")).collect();
        let more = if named.len() > LISTED { ", ..." } else { "" };
        return Err(error!(File,
            "it holds {} tensors ({}{more}), not one", named.len(), names.join(", ");
            "read them all with load_tensors, or save the one you want by itself"));
    }
    Ok(named.remove(0).1)
}

fn check_distinct(named: &[Named]) -> Result<()> {
    let mut seen = HashSet::new();
    for (name, _) in named {
        ensure!(seen.insert(name), File, "two tensors are named {name:?}"; "rename one of them");
    }
    Ok(())
}

/// Reads a header that says it takes `len` bytes.
fn header_bytes(reader: &mut io::Take<&mut dyn Read>, len: u64, limit: u64) -> Result<Vec<u8>> {
    check_present("its header", len, reader.limit())?;
    ensure!(len <= limit, File, "its header takes {len} bytes, and the limit is {limit}");
    let mut header = try_with_capacity(len as usize)?;
    header.resize(len as usize, 0);
    reader.read_exact(&mut header).map_err(file_error)?;
    Ok(header)
}

/// Fails if a header promises more bytes for `what` than are left.
fn check_present(what: impl std::fmt::Display, promised: u64, left: u64) -> Result<()> {
    ensure!(promised <= left, File,
        "it is cut short: {what} takes {promised} bytes, and only {left} are there";
        "copy or save the file again");
    Ok(())
}

fn in_file(verb: &str, path: &Path, error: Error) -> Error {
    error.context(format_args!("can't {verb} {}", path.display()))
}
