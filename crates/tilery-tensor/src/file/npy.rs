//! NumPy's `.npy`: a Python dictionary that describes one array, then its elements.

use std::io::{self, Read, Write};

use npyz::{Endianness, TypeChar, WriteOptions, WriterBuilder};

use super::npy_header::Header;
use super::{Stored, elements, file_error, header_bytes};
use crate::{DType, Result, error};

/// NumPy's own limit. The header of a plain array takes a few hundred bytes.
const MAX_HEADER_BYTES: u64 = 10_000;

/// Reads one array from a reader that holds `len` bytes. Like NumPy, ignores what follows it.
pub(super) fn read(reader: &mut dyn Read, len: u64) -> Result<Stored> {
    let mut reader = reader.take(len);
    let Header { ty, is_complex, big_endian, fortran_order } = read_header(&mut reader)?;
    let left = reader.limit();
    let whole = elements::stated_type(ty.dtype(), ty.shape(), is_complex)?;
    let stored = elements::read(&mut reader, left, whole.clone(), big_endian)?;
    let tensor = match (fortran_order, is_complex) {
        (false, _) => stored,
        (true, false) => elements::from_column_major(&stored)?,
        (true, true) => {
            // The parts vary fastest, so they come out as two planes, which are then interleaved.
            let planes =
                elements::from_column_major(&stored.reshape([&[2], ty.shape()].concat())?)?;
            elements::from_column_major(&planes.reshape([ty.size(), 2])?)?.reshape(whole.shape())?
        }
    };
    Ok(Stored { tensor, is_complex })
}

pub(super) fn write(writer: &mut dyn Write, stored: &Stored) -> io::Result<()> {
    write_header(writer, stored)?;
    writer.write_all(stored.tensor.as_bytes())
}

pub(super) fn write_header(writer: &mut dyn Write, stored: &Stored) -> io::Result<()> {
    let dtype = stored.tensor.dtype();
    let (kind, width) = match stored.is_complex {
        true => (TypeChar::Complex, 2 * dtype.width()),
        false => (type_char(dtype), dtype.width()),
    };
    let byte_order =
        if dtype.width() == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    let code = format!("{}{}{width}", byte_order.to_str(), kind.to_str());
    let shape: Vec<_> = stored.shape().iter().map(|&length| length as u64).collect();
    WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(code.parse().expect("NumPy has this code")))
        .shape(&shape)
        .writer(writer)
        .write_header_only()
        .map(drop)
}

fn read_header(reader: &mut io::Take<&mut dyn Read>) -> Result<Header> {
    let mut preamble = [0; 8];
    reader.read_exact(&mut preamble).map_err(file_error)?;
    let length_bytes = match preamble {
        [0x93, b'N', b'U', b'M', b'P', b'Y', major, minor] => match (major, minor) {
            (1, 0) => 2,
            (2 | 3, 0) => 4,
            _ => {
                return Err(error!(
                    File,
                    "its .npy version is {major}.{minor}, not 1.0, 2.0 or 3.0"
                ));
            }
        },
        _ => return Err(error!(File, "it is not a NumPy array")),
    };
    let mut length = [0; 4];
    reader.read_exact(&mut length[..length_bytes]).map_err(file_error)?;
    let text = header_bytes(reader, u32::from_le_bytes(length).into(), MAX_HEADER_BYTES)?;
    Header::parse(&String::from_utf8_lossy(&text))
}

fn type_char(dtype: DType) -> TypeChar {
    match dtype {
        DType::Bool => TypeChar::Bool,
        // What NumPy writes for the bfloat16 of ml_dtypes.
        DType::BF16 => TypeChar::RawData,
        _ if dtype.is_float() => TypeChar::Float,
        _ if dtype.is_signed_integer() => TypeChar::Int,
        _ => TypeChar::Uint,
    }
}
