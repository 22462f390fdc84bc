//! The text of a `.npy` header: a Python dictionary, in any spelling that NumPy reads.
//!
//! NumPy evaluates it as a literal, and gives `descr` to `numpy.dtype`. So files from Python 2 and
//! from other languages' writers differ in their quotes, numbers and dtype codes.

use std::ffi::c_long;
use std::fmt::Display;

use crate::{DType, Error, Result, TensorType, error};

pub(super) struct Header {
    /// For complex numbers, that of one part.
    pub ty: TensorType,
    pub is_complex: bool,
    pub big_endian: bool,
    pub fortran_order: bool,
}

impl Header {
    pub fn parse(text: &str) -> Result<Self> {
        let mut text = Scanner(text);
        let (mut code, mut fortran_order, mut shape) = (None, None, None);
        text.expect('{')?;
        text.items('}', |text| {
            let key = text.string()?;
            text.expect(':')?;
            match key {
                "descr" if text.eat('[') => return Err(structured()),
                "descr" => code = Some(text.string()?),
                "fortran_order" => fortran_order = Some(text.boolean()?),
                "shape" => shape = Some(text.shape()?),
                _ => return Err(damaged(format_args!("it has the key {key:?}"))),
            }
            Ok(())
        })?;
        if !text.rest().is_empty() {
            return Err(text.unexpected("its end"));
        }
        let (Some(code), Some(fortran_order), Some(shape)) = (code, fortran_order, shape) else {
            return Err(damaged("it needs the keys descr, fortran_order and shape"));
        };
        let part = match code.strip_prefix(['<', '>', '=', '|']).unwrap_or(code) {
            "c8" | "F" | "complex64" => Some(DType::F32),
            "c16" | "D" | "complex" | "complex128" => Some(DType::F64),
            _ => None,
        };
        let ty = TensorType::new(part.map_or_else(|| dtype(code), Ok)?, shape)
            .map_err(|limit| damaged(limit.message()))?;
        let big_endian =
            code.starts_with('>') || (cfg!(target_endian = "big") && !code.starts_with('<'));
        Ok(Self { ty, is_complex: part.is_some(), big_endian, fortran_order })
    }
}

/// The text that is yet to be read.
struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    /// Skips blanks and comments.
    fn rest(&mut self) -> &'a str {
        while let Some(comment) = self.0.trim_start().strip_prefix('#') {
            self.0 = comment.split_once('\n').map_or("", |(_, rest)| rest);
        }
        self.0 = self.0.trim_start();
        self.0
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.rest().strip_prefix(symbol).inspect(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, symbol: char) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected(format_args!("{symbol:?}"))) }
    }

    /// Reads items with commas between them, and perhaps after them, up to `close`.
    fn items(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(',') {
                return self.expect(close);
            }
        }
        Ok(())
    }

    /// Reads a name or a number, if `meaning` has one for it.
    fn word<T>(&mut self, expected: &str, meaning: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let text = self.rest();
        let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let value = meaning(&text[..text.len() - rest.len()]);
        value.inspect(|_| self.0 = rest).ok_or_else(|| self.unexpected(expected))
    }

    fn string(&mut self) -> Result<&'a str> {
        let text = self.rest();
        let quoted = text.strip_prefix(['u', 'U', 'r', 'R']).unwrap_or(text);
        let mut quotes = ["'''", "\"\"\"", "'", "\""].into_iter();
        let found = quotes.find_map(|quote| quoted.strip_prefix(quote)?.split_once(quote));
        let (string, rest) = found.ok_or_else(|| self.unexpected("text in quotes"))?;
        self.0 = rest;
        Ok(string)
    }

    fn boolean(&mut self) -> Result<bool> {
        self.word("True or False", |word| match word {
            "True" => Some(true),
            "False" => Some(false),
            _ => None,
        })
    }

    fn shape(&mut self) -> Result<Vec<usize>> {
        let mut shape = Vec::new();
        self.expect('(')?;
        self.items(')', |text| text.length().map(|length| shape.push(length)))?;
        Ok(shape)
    }

    /// Python 2 ends a long integer with `L`.
    fn length(&mut self) -> Result<usize> {
        self.eat('+');
        let length = self.word("an axis's length", |word| {
            let digits = word.strip_suffix('L').unwrap_or(word).replace('_', "").to_lowercase();
            let mut bases = [("0x", 16), ("0o", 8), ("0b", 2), ("", 10)].into_iter();
            bases.find_map(|(mark, base)| {
                usize::from_str_radix(digits.strip_prefix(mark)?, base).ok()
            })
        });
        self.eat('L');
        length
    }

    fn unexpected(&mut self, expected: impl Display) -> Error {
        let found: String = self.rest().trim_end().chars().take(24).collect();
        damaged(format_args!("it has {found:?} in place of {expected}"))
    }
}

/// A byte order, and then a kind with a width in bytes, the letter of a C type, or a name.
fn dtype(code: &str) -> Result<DType> {
    const WIDE_LONG: bool = size_of::<c_long>() == 8;
    let name = code.strip_prefix(['<', '>', '=', '|']).unwrap_or(code);
    Ok(match name {
        "b1" | "?" | "bool" | "bool_" => DType::Bool,
        "i1" | "b" | "int8" | "byte" => DType::I8,
        "u1" | "B" | "uint8" | "ubyte" => DType::U8,
        "i2" | "h" | "int16" | "short" => DType::I16,
        "u2" | "H" | "uint16" | "ushort" => DType::U16,
        "l" | "long" if WIDE_LONG => DType::I64,
        "L" | "ulong" if WIDE_LONG => DType::U64,
        "i4" | "i" | "int32" | "intc" | "l" | "long" => DType::I32,
        "u4" | "I" | "uint32" | "uintc" | "L" | "ulong" => DType::U32,
        "i8" | "q" | "n" | "p" | "int64" | "longlong" | "intp" | "int" | "int_" => DType::I64,
        "u8" | "Q" | "N" | "P" | "uint64" | "ulonglong" | "uintp" | "uint" => DType::U64,
        "f2" | "e" | "float16" | "half" => DType::F16,
        "V2" | "bfloat16" => DType::BF16,
        "f4" | "f" | "float32" | "single" => DType::F32,
        "f8" | "d" | "float64" | "double" | "float" => DType::F64,
        "O" | "O4" | "O8" | "object" | "object_" => {
            return Err(error!(File, "it holds pickled Python objects, which Tilery never runs";
                "save an array of numbers, such as a.astype(float)"));
        }
        _ if name.starts_with(['M', 'm']) => return Err(lacking("dates or durations")),
        _ => return Err(lacking(format_args!("a dtype that Tilery lacks ({code:?})"))),
    })
}

fn lacking(what: impl Display) -> Error {
    error!(File, "it holds {what}";
        "convert it with astype to bool, an integer or a float of 16 to 64 bits")
}

fn structured() -> Error {
    error!(File, "it holds a structured array"; "save each field as an array of its own")
}

fn damaged(reason: impl Display) -> Error {
    error!(File, "its .npy header is damaged: {reason}"; "copy or save the file again")
}
