//! Scatter-reduce, linear algebra and FFTs, against naive loops and their defining equations.

mod dense;
mod linalg;
mod products;
mod scatter;
mod scatter_cases;
mod scatter_limits;
mod sparse;

use tilery::prelude::*;

/// A device on which syncs are nearly free, so that even small work is spread over its tiles.
fn eager_to_spread(tiles: usize, tile_bytes: u64) -> Device {
    let toml =
        format!("tiles = {tiles}\ntile_bytes = {tile_bytes}\nsync_cycles = 1\nlaunch_cycles = 1");
    Device::new(Spec::from_toml(&toml).unwrap())
}

fn global(device: &Device, data: impl IntoTensor) -> GlobalArray {
    data.into_global(device).unwrap()
}

/// `data` in `dtype`, converted by the mirror.
fn converted(data: impl IntoTensor, dtype: DType) -> Tensor {
    let mirror = Device::host(Spec::mk2());
    let data = data.into_tensor().unwrap();
    let on_tile = mirror.tile_put_replicated(&data, [0]).unwrap();
    let result = mirror.tile_map(Op::convert(dtype), on_tile).unwrap();
    result.to_tensor().unwrap().reshape(data.shape()).unwrap()
}

fn read(array: &GlobalArray) -> ArrayD<f64> {
    converted(array.to_tensor().unwrap(), DType::F64).to_ndarray().unwrap()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, phrase: &str) {
    let error = outcome.err().expect("it should fail");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(phrase), "no {phrase:?} in: {error}");
    assert!(error.source_line().is_some_and(|it| it.file().contains("tests/")), "{error}");
}
