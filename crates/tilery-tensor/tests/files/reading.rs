//! Every way to store an array gives the same values.

use ndarray::{Array3, array};
use tilery_tensor::{DType, IntoTensor, Tensor, bf16, f16};

use crate::bytes::*;

fn load(contents: &[u8]) -> Tensor {
    let [(name, tensor)] = load_all(contents).unwrap().try_into().unwrap();
    assert_eq!(name, "arr_0");
    tensor
}

fn tensor(data: impl IntoTensor) -> Tensor {
    data.into_tensor().unwrap()
}

#[test]
fn every_dtype_loads_in_both_byte_orders() {
    let cases: [(&str, &[u8], Tensor); 13] = [
        ("b1", &[1], tensor(true)),
        ("i1", &[0xfe], tensor(-2i8)),
        ("i2", &[0xff, 0xfe], tensor(-2i16)),
        ("i4", &[0xff, 0xff, 0xff, 0xfe], tensor(-2i32)),
        ("i8", &[0x80, 0, 0, 0, 0, 0, 0, 0], tensor(i64::MIN)),
        ("u1", &[200], tensor(200u8)),
        ("u2", &[1, 2], tensor(0x0102u16)),
        ("u4", &[1, 2, 3, 4], tensor(0x0102_0304u32)),
        ("u8", &[1, 2, 3, 4, 5, 6, 7, 8], tensor(0x0102_0304_0506_0708u64)),
        ("f2", &[0x3c, 0], tensor(f16::ONE)),
        ("V2", &[0x3f, 0x80], tensor(bf16::ONE)),
        ("f4", &[0x3f, 0x80, 0, 0], tensor(1f32)),
        ("f8", &[0x3f, 0xf0, 0, 0, 0, 0, 0, 0], tensor(1f64)),
    ];
    for (code, big, expected) in cases {
        let little: Vec<u8> = big.iter().rev().copied().collect();
        assert_eq!(load(&npy(&format!(">{code}"), "()", big)), expected);
        assert_eq!(load(&npy(&format!("<{code}"), "()", &little)), expected);
    }
}

#[test]
fn header_versions_agree() {
    for version in 1..=3 {
        let file = npy_with_header(version, &header("|u1", "False", "(2, 2)"), &[1, 2, 3, 4]);
        assert_eq!(load(&file), tensor(array![[1u8, 2], [3, 4]]));
    }
}

#[test]
fn fortran_order_varies_the_first_axis_fastest() {
    let data: Vec<u8> = (0..24i16).flat_map(i16::to_be_bytes).collect();
    let file = npy_with_header(1, &header(">i2", "True", "(2, 3, 4)"), &data);
    let expected = Array3::from_shape_fn((2, 3, 4), |(i, j, k)| (i + 2 * j + 6 * k) as i16);
    assert_eq!(load(&file), tensor(expected));
}

#[test]
fn empty_arrays_keep_their_shape() {
    for order in ["False", "True"] {
        let empty = load(&npy_with_header(1, &header("<f8", order, "(3, 0, 2)"), &[]));
        assert_eq!((empty.dtype(), empty.shape()), (DType::F64, &[3, 0, 2][..]));
    }
}

#[test]
fn any_non_zero_bool_is_true() {
    assert_eq!(load(&npy("|b1", "(3,)", &[0, 1, 7])), tensor([false, true, true]));
}

#[test]
fn archives_load_in_order_however_they_are_packed() {
    let (z, a) = (npy("|u1", "(2,)", &[1, 2]), npy("<u2", "(500000,)", &[0; 1_000_000]));
    let expected =
        [("z".into(), tensor([1u8, 2])), ("layer/a".into(), tensor(vec![0u16; 500_000]))];
    for options in [stored(), deflated(), stored().large_file(true), deflated().large_file(true)] {
        let file = zip(options, &[("z.npy", &z), ("layer/", &[]), ("layer/a.npy", &a)]);
        assert_eq!(load_all(&file).unwrap(), expected);
    }
}

#[test]
fn safetensors_load_in_the_order_of_their_data() {
    let json = r#"{"__metadata__": {"format": "pt"},
        "a": {"dtype": "BF16", "shape": [], "data_offsets": [1, 3]},
        "none": {"dtype": "F32", "shape": [0], "data_offsets": [1, 1]},
        "b": {"dtype": "I8", "shape": [1, 1], "data_offsets": [0, 1]}}"#;
    let expected = [
        ("b".into(), tensor(array![[-1i8]])),
        ("none".into(), tensor([0f32; 0])),
        ("a".into(), tensor(bf16::ONE)),
    ];
    assert_eq!(load_all(&safetensors(json, &[0xff, 0x80, 0x3f])).unwrap(), expected);
}
