//! NumPy's `.npy`: a Python dictionary that describes one array, then its elements.

use std::fmt::Display;
use std::io::{self, Read, Write};

use npyz::{Endianness, NpyHeader, Order, TypeChar, TypeStr, WriteOptions, WriterBuilder};

use super::{elements, header_bytes, io_error};
use crate::{DType, Error, Result, Tensor, error};

/// NumPy's own limit. The header of a plain array takes a few hundred bytes.
const MAX_HEADER_BYTES: u64 = 10_000;

/// Reads one array from a reader that holds `len` bytes. Like NumPy, ignores what follows it.
pub(super) fn read(reader: &mut dyn Read, len: u64) -> Result<Tensor> {
    let mut reader = reader.take(len);
    let header = read_header(&mut reader)?;
    let npyz::DType::Plain(code) = header.dtype() else { return Err(structured()) };
    let shape: Vec<_> = header.shape().iter().map(|&length| length as usize).collect();
    let ty = elements::stated_type(dtype_of(&code)?, &shape)?;

    let left = reader.limit();
    let stored = elements::read(&mut reader, left, ty, code.endianness() == Endianness::Big)?;
    match header.order() {
        Order::C => Ok(stored),
        Order::Fortran => elements::from_column_major(&stored),
    }
}

pub(super) fn write(writer: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    let dtype = tensor.dtype();
    let byte_order =
        if dtype.width() == 1 { Endianness::Irrelevant } else { Endianness::of_machine() };
    let code = format!("{}{}{}", byte_order.to_str(), type_char(dtype).to_str(), dtype.width());
    let shape: Vec<_> = tensor.shape().iter().map(|&length| length as u64).collect();
    WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(code.parse().expect("NumPy has this code")))
        .shape(&shape)
        .writer(writer)
        .write_header_only()?
        .write_all(tensor.as_bytes())
}

fn read_header(reader: &mut io::Take<&mut dyn Read>) -> Result<NpyHeader> {
    let mut preamble = [0; 8];
    reader.read_exact(&mut preamble).map_err(io_error)?;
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
    reader.read_exact(&mut length[..length_bytes]).map_err(io_error)?;
    let text = header_bytes(reader, u32::from_le_bytes(length).into(), MAX_HEADER_BYTES)?;

    screen(&String::from_utf8_lossy(&text))?;
    let header = [&preamble[..], &length[..length_bytes], &text].concat();
    NpyHeader::from_reader(header.as_slice()).map_err(|cause| {
        let error = match cause.to_string().strip_prefix("invalid type string: ") {
            Some(reason) => lacking(format_args!("a dtype that Tilery lacks ({reason})")),
            None => damaged(),
        };
        error.caused_by(cause)
    })
}

/// Refuses what `npyz` must not see: its parser takes exponential time over nested brackets, and
/// it multiplies the lengths unchecked. A plain array's header has one dictionary and one tuple.
fn screen(header: &str) -> Result<()> {
    if header.contains("[(") {
        return Err(structured());
    }
    if header.contains("M8[") || header.contains("m8[") {
        return Err(lacking("dates or durations"));
    }
    if header.matches(['{', '(', '[']).ne(["{", "("]) {
        return Err(damaged());
    }
    let tuple = header.split_once('(').and_then(|(_, rest)| rest.split_once(')'));
    let lengths = tuple.ok_or_else(damaged)?.0.split(',').map(str::trim);
    let shape: Result<Vec<_>, _> =
        lengths.filter(|text| !text.is_empty()).map(str::parse).collect();
    elements::stated_type(DType::U8, &shape.map_err(|_| damaged())?).map(drop)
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

fn dtype_of(code: &TypeStr) -> Result<DType> {
    let coded = |&dtype: &DType| {
        type_char(dtype) == code.type_char() && dtype.width() as u64 == code.size_field()
    };
    DType::ALL.iter().copied().find(coded).ok_or_else(|| match code.type_char() {
        TypeChar::Object => {
            error!(File, "it holds pickled Python objects, which Tilery never runs";
            "save an array of numbers, such as a.astype(float)")
        }
        TypeChar::Complex => error!(File, "it holds complex numbers ({code}), which Tilery lacks";
            "save a.real and a.imag as two arrays"),
        _ => lacking(format_args!("the NumPy dtype {code}, which Tilery lacks")),
    })
}

fn lacking(what: impl Display) -> Error {
    error!(File, "it holds {what}";
        "convert it with astype to bool, an integer or a float of 16 to 64 bits")
}

fn structured() -> Error {
    error!(File, "it holds a structured array"; "save each field as an array of its own")
}

fn damaged() -> Error {
    error!(File, "its .npy header is damaged"; "copy or save the file again")
}
