//! Builds files byte by byte, and loads them.

use std::io::{Cursor, Write};

use tilery_tensor::{Result, Tensor, load_tensors};
use zip::write::SimpleFileOptions;

pub fn npy_with_header(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32 + 1).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), b"\n", data].concat()
}

pub fn header(code: &str, fortran_order: &str, shape: &str) -> String {
    format!("{{'descr': '{code}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}")
}

pub fn npy(code: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy_with_header(1, &header(code, "False", shape), data)
}

pub fn zip(options: SimpleFileOptions, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in members {
        archive.start_file(name, options).unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn stored() -> SimpleFileOptions {
    SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored)
}

pub fn deflated() -> SimpleFileOptions {
    SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated)
}

pub fn safetensors(json: &str, data: &[u8]) -> Vec<u8> {
    [&(json.len() as u64).to_le_bytes(), json.as_bytes(), data].concat()
}

pub fn load_all(contents: &[u8]) -> Result<Vec<(String, Tensor)>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("INPUT.NPY");
    std::fs::write(&path, contents).unwrap();
    load_tensors(path)
}
