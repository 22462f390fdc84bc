//! Tensors, from a model or from the files beside it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use tilery_tensor::{DType, Result, Tensor, TensorType, Tuple, ensure, error};

use super::proto;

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

/// `folder` is the model's, if it came from a file.
pub(super) fn read(tensor: &proto::Tensor, folder: Option<&Path>) -> Result<Tensor> {
    let shape =
        tensor.dims.iter().map(|&len| usize::try_from(len).ok()).collect::<Option<Vec<_>>>();
    let shape = shape.ok_or_else(|| error!(File, "its shape is {}", Tuple(&tensor.dims)))?;
    let ty = TensorType::new(dtype(tensor.data_type.into())?, shape)?;
    if tensor.is_external {
        return external(ty, &tensor.external_data, folder);
    }

    let width = ty.dtype().width();
    let listed: Vec<u8> = match ty.dtype() {
        DType::F32 => tensor.float_data.iter().flat_map(|it| it.to_le_bytes()).collect(),
        DType::F64 => tensor.double_data.iter().flat_map(|it| it.to_le_bytes()).collect(),
        DType::I64 => tensor.int64_data.iter().flat_map(|it| it.to_le_bytes()).collect(),
        DType::U32 | DType::U64 => tensor
            .uint64_data
            .iter()
            .flat_map(|it| it.to_le_bytes().into_iter().take(width))
            .collect(),
        _ => tensor
            .int32_data
            .iter()
            .flat_map(|it| it.to_le_bytes().into_iter().take(width))
            .collect(),
    };
    let bytes = if listed.is_empty() { &tensor.raw_data[..] } else { &listed };
    ensure!(bytes.len() == ty.nbytes(), File,
        "it is {ty}, which takes {} bytes, but it has {}", ty.nbytes(), bytes.len();
        "the file is damaged: export the model again");
    Tensor::from_bytes(ty, bytes)
}

fn external(ty: TensorType, entries: &[proto::Entry], folder: Option<&Path>) -> Result<Tensor> {
    let entry = |key: &str| entries.iter().find(|it| it.key == key).map(|it| it.value.as_str());
    let location = entry("location").unwrap_or_default();
    let folder = folder.ok_or_else(|| {
        error!(File, "its data is in the file {location:?}, but the model came from bytes";
            "load the model by its path")
    })?;
    let unreadable = |cause: std::io::Error| {
        error!(File, "its data file {location:?} can't be read: {cause}";
            "keep the weight files in the model's folder")
    };
    // Links are followed first, so that none can lead out of the folder.
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    ensure!(path.starts_with(folder) && path.is_file(), File,
        "its data file {location:?} is not a file inside the model's folder";
        "copy the weights into that folder, rather than linking to them");

    let number = |key: &str, default: usize| match entry(key) {
        Some(text) => text.parse().map_err(|_| error!(File, "its {key} is {text:?}")),
        None => Ok(default as u64),
    };
    let (offset, length): (u64, u64) = (number("offset", 0)?, number("length", ty.nbytes())?);
    let mut file = File::open(path).map_err(unreadable)?;
    let available = file.metadata().map_err(unreadable)?.len().saturating_sub(offset).min(length);
    ensure!(length == ty.nbytes() as u64 && available == length, File,
        "it is {ty}, which takes {} bytes, but {location:?} has {available} for it", ty.nbytes();
        "the file is damaged: export the model again");
    file.seek(SeekFrom::Start(offset)).map_err(unreadable)?;
    Tensor::filled(ty, |bytes| file.read_exact(bytes).map_err(unreadable))
}
