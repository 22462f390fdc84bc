//! ONNX's numbers for dtypes.

use tilery_tensor::{DType, Result, error};

/// The dtype with ONNX's number `code`. Fails if Tilery has none.
pub(crate) fn dtype(code: i64) -> Result<DType> {
    let name = match code {
        1 => "f32",
        2 => "u8",
        3 => "i8",
        4 => "u16",
        5 => "i16",
        6 => "i32",
        7 => "i64",
        8 => "string",
        9 => "bool",
        10 => "f16",
        11 => "f64",
        12 => "u32",
        13 => "u64",
        14 | 15 => "complex",
        16 => "bf16",
        17..=20 | 24 => "8-bit float",
        21..=23 | 25.. => "narrower than a byte",
        _ => "undefined",
    };
    name.parse().map_err(|_| error!(Unsupported, "ONNX's dtype {code} ({name})"))
}
