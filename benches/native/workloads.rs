//! The Rust contenders under Criterion, for following one workload while you tune it.

mod by_hand;
mod entry;
mod on_tiles;

use criterion::Criterion;
use entry::TILES;
use on_tiles::Way;
use tilery::prelude::*;

/// Each with the shapes of its inputs.
const WORKLOADS: [(&str, &[&[usize]]); 6] = [
    ("chain", &[&[TILES, 4096], &[TILES, 4096]]),
    ("ring", &[&[TILES, 64]]),
    ("tanh", &[&[TILES, 4096]]),
    ("matmul", &[&[TILES, 64, 64], &[TILES, 64, 64]]),
    ("heat", &[&[2944, 2048]]),
    ("all_reduce", &[&[TILES, 4096]]),
];
const TOLERANCE: f32 = 1e-3;

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut random = fastrand::Rng::with_seed(0);
    for (workload, shapes) in WORKLOADS {
        let uniform = |&shape: &&[usize]| {
            ArrayD::from_shape_simple_fn(shape, || 4.0 * random.f32() - 2.0).into_tensor()
        };
        let inputs = shapes.iter().map(uniform).collect::<Result<Vec<_>>>()?;
        let mut entries = [
            ("rayon", by_hand::entry(workload, inputs.clone())?),
            ("compiled", on_tiles::entry(workload, &inputs, Way::Compiled)?),
            ("profiled", on_tiles::entry(workload, &inputs, Way::Profiled)?),
            ("eager", on_tiles::entry(workload, &inputs, Way::Eager)?),
        ];
        let expected = entries[0].1.result()?;
        let mut group = criterion.benchmark_group(workload);
        for (name, entry) in &mut entries {
            let result = entry.result()?;
            let mut pairs = result.as_slice::<f32>()?.iter().zip(expected.as_slice::<f32>()?);
            assert!(pairs.all(|(a, b)| (a - b).abs() <= TOLERANCE), "{workload}: {name} disagrees");
            group.bench_function(*name, |timer| timer.iter(|| entry.run().expect("it ran before")));
        }
    }
    criterion.final_summary();
    Ok(())
}
