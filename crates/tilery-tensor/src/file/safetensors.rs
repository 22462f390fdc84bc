//! `.safetensors`: the length of a JSON header, the header, then little-endian tensors end to end.
//!
//! The crate parses and validates the header. Its whole-file calls would hold a second copy of
//! the data, so the elements are streamed here.

use std::cmp::Reverse;
use std::io::{self, Read, Write};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{Named, Stored, check_present, elements, file_error, header_bytes};
use crate::{DType, Result, Tensor, ensure, error};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const RESERVED_NAME: &str = "__metadata__";

pub(super) fn read(file: &mut dyn Read, len: u64) -> Result<Vec<Named>> {
    let mut file = file.take(len);
    let header = read_header(&mut file)?;
    let (promised, left) = (header.data_len() as u64, file.limit());
    check_present("its data", promised, left)?;
    ensure!(promised == left, File,
        "its header describes {promised} bytes of data, and {left} are there";
        "copy or save the file again");

    let mut entries: Vec<_> = header.tensors().into_iter().collect();
    // Empty tensors can share their offsets.
    entries.sort_by(|(a, a_info), (b, b_info)| {
        (a_info.data_offsets, a).cmp(&(b_info.data_offsets, b))
    });
    let named = entries.into_iter().map(|(name, info)| match read_tensor(&mut file, info) {
        Ok(tensor) => Ok((name, tensor)),
        Err(error) => Err(error.context(format_args!("tensor {name:?}"))),
    });
    named.collect()
}

fn read_header(file: &mut io::Take<&mut dyn Read>) -> Result<Metadata> {
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(file_error)?;
    let json = header_bytes(file, u64::from_le_bytes(length), MAX_HEADER_BYTES)?;
    serde_json::from_slice(&json).map_err(|cause| {
        error!(File, "its .safetensors header is damaged ({cause})"; "copy or save the file again")
            .caused_by(cause)
    })
}

fn read_tensor(file: &mut io::Take<&mut dyn Read>, info: &TensorInfo) -> Result<Stored> {
    let is_complex = info.dtype == Dtype::C64;
    let part = if is_complex { Dtype::F32 } else { info.dtype };
    let dtype = DType::ALL.iter().find(|&&dtype| code(dtype) == part).ok_or_else(|| {
        error!(File, "it holds elements of dtype {}, which Tilery lacks", info.dtype;
            "convert it to bool, an integer, f16, bf16, f32 or f64")
    })?;
    let (left, ty) = (file.limit(), elements::stated_type(*dtype, &info.shape, is_complex)?);
    Ok(Stored { tensor: elements::read(file, left, ty, false)?, is_complex })
}

pub(super) fn check(named: &[Named]) -> Result<()> {
    ensure!(named.iter().all(|(_, it)| !it.is_complex || it.tensor.dtype() == DType::F32), File,
        "a .safetensors file can't hold complex128"; "convert it to complex64, or use .npz");
    ensure!(named.iter().all(|(name, _)| name != RESERVED_NAME), File,
        "the name {RESERVED_NAME} is reserved in a .safetensors file"; "rename the tensor");
    Ok(())
}

pub(super) fn write(file: &mut dyn Write, named: &[Named]) -> io::Result<()> {
    // Widest first, after a padded header, leaves each tensor aligned for readers that map it.
    let mut named: Vec<_> = named.iter().collect();
    named.sort_by_key(|(_, it)| Reverse(it.tensor.dtype().width() << u8::from(it.is_complex)));
    let mut end = 0;
    let entries = named.iter().map(|(name, stored)| {
        let start = end;
        end += stored.tensor.ty().nbytes();
        let dtype = if stored.is_complex { Dtype::C64 } else { code(stored.tensor.dtype()) };
        let shape = stored.shape().to_vec();
        (name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) })
    });
    let header = Metadata::new(None, entries.collect()).map_err(io::Error::other)?;
    let mut json = serde_json::to_vec(&header)?;
    json.resize(json.len().next_multiple_of(8), b' ');

    file.write_all(&(json.len() as u64).to_le_bytes())?;
    file.write_all(&json)?;
    named.iter().try_for_each(|(_, stored)| write_little_endian(file, &stored.tensor))
}

fn write_little_endian(file: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    if cfg!(target_endian = "little") {
        return file.write_all(tensor.as_bytes());
    }
    let mut bytes = tensor.as_bytes().to_vec();
    elements::swap_bytes(&mut bytes, tensor.dtype());
    file.write_all(&bytes)
}

fn code(dtype: DType) -> Dtype {
    match dtype {
        DType::Bool => Dtype::BOOL,
        DType::I8 => Dtype::I8,
        DType::I16 => Dtype::I16,
        DType::I32 => Dtype::I32,
        DType::I64 => Dtype::I64,
        DType::U8 => Dtype::U8,
        DType::U16 => Dtype::U16,
        DType::U32 => Dtype::U32,
        DType::U64 => Dtype::U64,
        DType::F16 => Dtype::F16,
        DType::BF16 => Dtype::BF16,
        DType::F32 => Dtype::F32,
        DType::F64 => Dtype::F64,
    }
}
