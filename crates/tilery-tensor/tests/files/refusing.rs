//! Bad files get an error that names the file and the cause.

use std::error::Error as _;
use std::io;

use tilery_tensor::{ErrorKind, Tensor, save_tensors};

use crate::bytes::*;

#[track_caller]
fn assert_refused(contents: &[u8], cause: &str) {
    let error = load_all(contents).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::File, "{error}");
    assert!(error.message().contains("INPUT.NPY") && error.message().contains(cause), "{error}");
}

fn one_tensor(dtype: &str, shape: &str, bytes: u64) -> String {
    format!(r#"{{"x": {{"dtype": "{dtype}", "shape": {shape}, "data_offsets": [0, {bytes}]}}}}"#)
}

fn small_files() -> [Vec<u8>; 4] {
    let array = npy("<u2", "(2,)", &[1, 0, 2, 0]);
    [
        zip(stored(), &[("x.npy", &array)]),
        zip(deflated().large_file(true), &[("x.npy", &array)]),
        safetensors(&one_tensor("U16", "[2]", 4), &[1, 0, 2, 0]),
        array,
    ]
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for file in small_files() {
        for len in 9..file.len() {
            assert_refused(&file[..len], "cut short");
        }
    }
}

#[test]
fn a_changed_byte_loads_or_is_a_file_error() {
    for file in small_files() {
        for (position, byte) in (0..file.len()).flat_map(|at| [(at, 0), (at, b'9'), (at, 0xff)]) {
            let mut changed = file.clone();
            changed[position] = byte;
            if let Err(error) = load_all(&changed) {
                assert_eq!(error.kind(), ErrorKind::File, "{error}");
            }
        }
    }
}

#[test]
fn promises_are_checked_before_allocating() {
    let terabytes = npy("<f4", "(1000000, 1000000)", &[0; 8]);
    let cause = "f32[1000000, 1000000] takes 4000000000000 bytes, and only 8 are there";
    assert_refused(&terabytes, cause);
    assert_refused(&zip(deflated(), &[("x.npy", &terabytes)]), cause);
    let json = one_tensor("U8", "[1000000000000]", 1_000_000_000_000);
    assert_refused(&safetensors(&json, &[0; 8]), "1000000000000 bytes, and only 8 are there");
    assert_refused(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "its header takes 4294967295 bytes");
    assert_refused(b"\xff\xff\xff\xff\0\0\0\0{", "its header takes 4294967295 bytes");
}

#[test]
fn absurd_shapes_are_refused() {
    assert_refused(&npy("|u1", "(4294967296, 4294967296)", &[]), "too large");
    assert_refused(&npy("|u1", &format!("({})", "1, ".repeat(33)), &[0]), "33 axes");
    for shape in ["(-1,)", "(2.5,)", "(0xffffffffff, 0xffffffffff)", "(99999999999999999999,)", "3"]
    {
        assert_refused(&npy("|u1", shape, &[0; 3]), "header is damaged");
    }
    for bracket in ["(", "[", "{"] {
        assert_refused(&npy("|u1", &bracket.repeat(5000), &[]), "header is damaged");
    }
}

#[test]
fn dtypes_that_tilery_lacks_are_named() {
    assert_refused(&npy("|O", "(1,)", b"\x80\x04."), "pickled");
    assert_refused(&npy("<c8", "(1,)", &[0; 8]), "complex");
    assert_refused(&npy("<U2", "(1,)", &[0; 8]), "<U2");
    assert_refused(&npy("<f16", "(1,)", &[0; 16]), "<f16");
    assert_refused(&npy("<f1", "(1,)", &[0]), "a dtype that Tilery lacks");
    assert_refused(&npy("<M8[s]", "(1,)", &[0; 8]), "dates");
    let fields = "{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (1,), }";
    assert_refused(&npy_with_header(1, fields, &[0; 4]), "structured");
    assert_refused(&safetensors(&one_tensor("C64", "[1]", 8), &[0; 8]), "complex");
    assert_refused(&safetensors(&one_tensor("F8_E4M3", "[1]", 1), &[0]), "F8_E4M3");
}

#[test]
fn other_kinds_of_file_are_refused() {
    assert_refused(b"", "empty");
    assert_refused(b"1.0,2.0\n3.0,4.0\n", "not a .npy, .npz or .safetensors file");
    assert_refused(b"\x80\x04\x95\x05\0\0\0\0\0\0\0]\x94.", "pickle");
    assert_refused(b"\x93NUMPY\x04\x00\0\0\0\0", "version is 4.0");
    let notes = zip(stored(), &[("notes.txt", b"some plain text")]);
    assert_refused(&notes, r#"member "notes.txt": it is not a NumPy array"#);
}

#[test]
fn an_archive_with_a_wrong_checksum_is_refused() {
    let mut file = zip(stored(), &[("x.npy", &npy("|u1", "(4,)", b"data"))]);
    let position = file.windows(4).position(|bytes| bytes == b"data").unwrap();
    file[position] ^= 1;
    assert_refused(&file, "checksum");
}

#[test]
fn safetensors_must_match_their_header() {
    assert_refused(&safetensors(&one_tensor("F32", "[3]", 4), &[0; 4]), "header is damaged");
    assert_refused(&safetensors(&one_tensor("F32", "[1]", 4), &[0; 5]), "4 bytes of data, and 5");
}

#[test]
fn a_missing_file_keeps_its_io_error() {
    let folder = tempfile::tempdir().unwrap();
    let error = Tensor::load(folder.path().join("absent.npy")).unwrap_err();
    let cause = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert_eq!((error.kind(), cause.kind()), (ErrorKind::File, io::ErrorKind::NotFound));
    assert!(error.message().contains("absent.npy"));
    assert!(Tensor::load(folder.path()).unwrap_err().message().ends_with("it is a folder"));
}

#[test]
fn loading_one_of_several_tensors_lists_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pair.npz");
    save_tensors(&path, [("a", 1), ("b", 2)]).unwrap();
    let error = Tensor::load(&path).unwrap_err();
    assert!(error.message().ends_with(r#"it holds 2 tensors ("a", "b"), not one"#), "{error}");
}
