//! Tensors, from a model or from the files beside it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

use prost::Message;
use prost::bytes::{Buf, Bytes};
use tilery_tensor::{
    DType, Interruptible, Result, Tensor, TensorType, Tuple, ensure, error, io_error, stop_point,
    try_with_capacity,
};

use super::proto::{self, not_a_model};
use crate::dtype::dtype;

/// If the model came from a file: its folder, and the one that it really lies in, if it is a link.
pub(super) type Folders<'a> = Option<&'a [PathBuf; 2]>;

/// A tensor of the model, whose elements are yet to be read.
pub(super) struct Stored {
    fields: proto::Tensor,
    encoded: Bytes,
}

impl Stored {
    pub fn decode(encoded: Bytes) -> Result<Self> {
        Ok(Self { fields: proto::Tensor::decode(encoded.clone()).map_err(not_a_model)?, encoded })
    }

    pub fn name(&self) -> &str {
        &self.fields.name
    }

    pub fn read(&self, folder: Folders) -> Result<Tensor> {
        let proto::Tensor { dims, data_type, raw_data, .. } = &self.fields;
        let shape = dims.iter().map(|&len| usize::try_from(len).ok()).collect::<Option<Vec<_>>>();
        let shape = shape.ok_or_else(|| error!(File, "its shape is {}", Tuple(dims)))?;
        let ty = TensorType::new(dtype((*data_type).into())?, shape)?;
        if self.fields.is_external {
            return external(ty, &self.fields.external_data, folder);
        }
        let listed = match ty.dtype() {
            DType::F32 => self.listed(&ty, |it| &mut it.float_data, f32::to_le_bytes),
            DType::F64 => self.listed(&ty, |it| &mut it.double_data, f64::to_le_bytes),
            DType::I64 => self.listed(&ty, |it| &mut it.int64_data, i64::to_le_bytes),
            DType::U32 | DType::U64 => self.listed(&ty, |it| &mut it.uint64_data, u64::to_le_bytes),
            _ => self.listed(&ty, |it| &mut it.int32_data, i32::to_le_bytes),
        };
        listed?.map_or_else(
            || check_len(&ty, raw_data.len()).and_then(|()| Tensor::from_bytes(ty, raw_data)),
            Ok,
        )
    }

    /// The tensor whose elements are the low bytes of the numbers in `field`, if that has any.
    fn listed<T: Copy, const WIDTH: usize>(
        &self,
        ty: &TensorType,
        field: fn(&mut proto::Listed) -> &mut Vec<T>,
        to_bytes: fn(T) -> [u8; WIDTH],
    ) -> Result<Option<Tensor>> {
        let mut lists = proto::Listed::default();
        // Each number takes a byte at least.
        let most = ty.size().min(self.encoded.len() - self.fields.raw_data.len());
        *field(&mut lists) = try_with_capacity(most)?;
        lists.merge(Stoppable(&self.encoded)).map_err(not_a_model)?;
        let (numbers, width) = (field(&mut lists), ty.dtype().width());
        if numbers.is_empty() {
            return Ok(None);
        }
        check_len(ty, numbers.len() * width)?;
        let fill = |bytes: &mut [u8]| {
            for (element, &number) in bytes.chunks_exact_mut(width).zip(&*numbers) {
                stop_point(1);
                element.copy_from_slice(&to_bytes(number)[..width]);
            }
            Ok(())
        };
        Tensor::filled(ty.clone(), fill).map(Some)
    }
}

/// Bytes with a stop point at each step through them.
struct Stoppable<'a>(&'a [u8]);

impl Buf for Stoppable<'_> {
    fn remaining(&self) -> usize {
        self.0.len()
    }

    fn chunk(&self) -> &[u8] {
        self.0
    }

    fn advance(&mut self, count: usize) {
        stop_point(1);
        self.0.advance(count);
    }
}

fn check_len(ty: &TensorType, len: usize) -> Result<()> {
    ensure!(len == ty.nbytes(), File,
        "it is {ty}, which takes {} bytes, but it has {len}", ty.nbytes();
        "the file is damaged: export the model again");
    Ok(())
}

fn external(ty: TensorType, entries: &[proto::Entry], folder: Folders) -> Result<Tensor> {
    let entry = |key: &str| entries.iter().find(|it| it.key == key).map(|it| it.value.as_str());
    let location = entry("location").unwrap_or_default();
    let [folder, real] = folder.ok_or_else(|| {
        error!(File, "its data is in the file {location:?}, but the model came from bytes";
            "load the model by its path")
    })?;
    let unreadable = |cause| {
        io_error(cause, |cause| {
            error!(File, "its data file {location:?} can't be read: {cause}";
                "keep the weight files in the model's folder")
        })
    };
    // Links are followed first, so that none can lead out of the folder.
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    ensure!((path.starts_with(folder) || path.starts_with(real)) && path.is_file(), File,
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
    Tensor::filled(ty, |bytes| Interruptible(file).read_exact(bytes).map_err(unreadable))
}
