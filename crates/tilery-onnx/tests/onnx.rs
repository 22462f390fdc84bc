//! The Rust calls, on a model that is encoded here field by field. Python tests the operators.

use ndarray::array;
use prost::encoding::{bytes, int64};
use tilery_ir::Spec;
use tilery_onnx::{MemoryOrder, Model, operator_table};
use tilery_runtime::Device;
use tilery_tensor::ErrorKind;

fn field(tag: u32, parts: &[&[u8]]) -> Vec<u8> {
    let mut encoded = Vec::new();
    bytes::encode(tag, &parts.concat(), &mut encoded);
    encoded
}

fn number(tag: u32, value: i64) -> Vec<u8> {
    let mut encoded = Vec::new();
    int64::encode(tag, &value, &mut encoded);
    encoded
}

/// `y = op(x, x)`, where `x` is `f32[n, 2]`.
fn model(op: &str) -> tilery_tensor::Result<Model> {
    let (x, y) = (field(1, &[b"x"]), field(2, &[b"y"]));
    let node = field(1, &[&x, &x, &y, &field(4, &[op.as_bytes()])]);
    let shape = field(2, &[&field(1, &[&field(2, &[b"n"])]), &field(1, &[&number(1, 2)])]);
    let input = field(11, &[&x, &field(2, &[&field(1, &[&number(1, 1), &shape])])]);
    let output = field(12, &[&field(1, &[b"y"])]);
    Model::from_bytes([field(7, &[&node, &input, &output]), field(8, &[&number(2, 21)])].concat())
}

#[test]
fn a_model_runs_and_compiles() {
    let (device, square) = (Device::new(Spec::mk2()), model("Mul").unwrap());
    assert_eq!(square.inputs()[0].to_string(), "x: f32[n, 2]");
    assert_eq!(square.compile(&device).unwrap_err().kind(), ErrorKind::Argument);

    let x = array![[1f32, 2.], [3., 4.], [5., 6.]];
    let square = square.with_dim("n", 3).unwrap().with_layout(MemoryOrder::ColumnMajor);
    let inputs = square.by_name([("x", &x)]).unwrap();
    let y = square.run_to_ndarrays::<f32>(&device, &inputs).unwrap().remove(0);
    assert_eq!((y.strides(), &y), (&[1, 3][..], &(&x * &x).into_dyn()));

    let outputs = square.compile(&device).unwrap().run(inputs).unwrap();
    assert_eq!(outputs[0].to_ndarray::<f32>().unwrap(), y);
    assert_eq!(square.compilations(), 1);
}

#[test]
fn an_unknown_operator_is_refused_by_name() {
    let error = model("Kronecker").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("the operator Kronecker, in node \"Kronecker_0\""));
}

#[test]
fn the_manual_has_the_table_of_operators() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/onnx.md");
    let table = operator_table();
    assert!(std::fs::read_to_string(manual).unwrap().contains(&table), "it should have:\n{table}");
}
