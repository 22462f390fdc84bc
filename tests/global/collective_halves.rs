//! Sums and products of halves are rounded once, at the end, and their partial results cost `f32`.

use tilery::collectives::*;
use tilery::prelude::*;

use crate::ways::run_on;

const ALGORITHMS: [Algorithm; 4] =
    [Algorithm::Ring, Algorithm::Tree, Algorithm::ScatterGather, Algorithm::RowColumn];

fn spec(tiles: usize, chips: usize) -> Spec {
    Spec::mk2().with_tiles(tiles).and_then(|spec| spec.with_chips(chips)).unwrap()
}

/// Checks every collective on shards that each repeat one of `values`. `totals` are the running
/// results, which `dtype` must hold exactly, or else as an infinity.
#[track_caller]
fn check(spec: &Spec, dtype: DType, op: Reduction, values: &[f32], totals: &[f32]) {
    let n = values.len();
    let rows = |each: &[f32]| Array::from_shape_fn((each.len(), n), |(shard, _)| each[shard]);
    let run = |collective: &dyn Fn(&TileShardedArray) -> Result<TileShardedArray>| {
        run_on(spec.clone(), |device| {
            let result = collective(&device.tile_put_sharded(rows(values), 0..n)?.astype(dtype)?)?;
            assert_eq!(result.dtype(), dtype);
            result.astype(DType::F32)
        })
    };
    let everywhere = vec![totals[n - 1]; n];
    for algorithm in ALGORITHMS {
        run(&|x| all_reduce_with(x, op, Along::ALL, algorithm)).is(rows(&everywhere));
    }
    run(&|x| all_reduce(x, op, Along::ALL)).is(rows(&everywhere));
    run(&|x| reduce(x, op, n - 1, Along::ALL)).is(rows(&everywhere[..1]));
    run(&|x| reduce_scatter(x, op, Along::ALL)).is(everywhere.clone());
    run(&|x| scan(x, op, Along::ALL)).is(rows(totals));
    let identity = if op == Reduction::Sum { 0. } else { 1. };
    run(&|x| exclusive_scan(x, op, Along::ALL)).is(rows(&[&[identity], &totals[..n - 1]].concat()));
}

#[test]
fn nothing_overflows_or_rounds_part_way() {
    const INFINITY: f32 = f32::INFINITY;
    for spec in [spec(4, 1), spec(3, 2), spec(2, 2), spec(1, 4)] {
        let sum = |dtype, values, totals| check(&spec, dtype, Reduction::Sum, values, totals);
        sum(DType::F16, &[6e4, 6e4, -6e4, -6e4], &[6e4, INFINITY, 6e4, 0.]);
        sum(DType::F16, &[2048., 1., -2048., 1.], &[2048., 2048., 1., 2.]);
        sum(DType::BF16, &[256., 1., -256., 1.], &[256., 256., 1., 2.]);
        let (large, small) = (1024., 1. / 1024.);
        let factors = [large, large, small, small];
        check(&spec, DType::F16, Reduction::Prod, &factors, &[large, INFINITY, large, 1.]);
    }
}

#[test]
fn a_long_ring_counts_past_256() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let ones = device.tile_put_replicated(1f32, 0..600)?.astype(DType::BF16)?;
    let total = all_reduce_with(&ones, Reduction::Sum, Along::ALL, Algorithm::Ring)?;
    assert_eq!(total.astype(DType::F32)?.to_tensor()?, vec![600f32; 600].into_tensor()?);
    Ok(())
}

#[test]
fn only_partial_results_travel_in_f32() -> Result<()> {
    const LEN: u64 = 64;
    let bytes_an_element = |spec: Spec, op, algorithm| -> Result<u64> {
        let x = Placeholder::sharded(DType::F16, [8, LEN as usize], 0..8)?;
        let collective = |_: &Device, x: &_| all_reduce_with(x, op, Along::ALL, algorithm);
        Ok(Device::new(spec).compile(collective, x)?.estimate()?.exchange_bytes() / LEN)
    };
    // Seven shards' worth goes in, and seven finished ones come back.
    for (algorithm, inward) in ALGORITHMS.into_iter().zip([4, 4, 2]) {
        assert_eq!(bytes_an_element(spec(8, 1), Reduction::Sum, algorithm)?, 7 * inward + 7 * 2);
        assert_eq!(bytes_an_element(spec(8, 1), Reduction::Max, algorithm)?, 7 * 2 + 7 * 2);
    }
    // One of the seven is a chip's partial sum.
    let on_two_chips = bytes_an_element(spec(4, 2), Reduction::Sum, Algorithm::ScatterGather)?;
    assert_eq!(on_two_chips, 6 * 2 + 4 + 7 * 2);
    Ok(())
}
