//! Saved programs, the runner and benchmarks.

mod benchmark;
mod damage;
mod nesting;
mod own_vertices;
mod runner;
mod saving;

use tilery::prelude::*;

type Loaded = Program<Vec<GlobalArray>>;

fn device() -> Device {
    Device::new(Spec::mk2().with_tiles(8).unwrap())
}

fn read(arrays: Vec<GlobalArray>) -> Vec<Tensor> {
    arrays.iter().map(|array| array.to_tensor().unwrap()).collect()
}

/// A file that an early release wrote.
fn committed(name: &str) -> String {
    format!("{}/programs/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[track_caller]
fn assert_error<T>(outcome: Result<T>, kind: ErrorKind, phrase: &str) {
    let error = outcome.map(drop).expect_err("it should fail");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(phrase), "no {phrase:?} in: {error}");
}
