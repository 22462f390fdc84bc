//! Times one workload three ways in the same run, and keeps the medians for a table of ratios.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use tilery::prelude::*;

pub struct Contest {
    criterion: Criterion,
    rows: Vec<String>,
}

impl Contest {
    pub fn new() -> Self {
        let criterion = Criterion::default()
            .sample_size(15)
            .warm_up_time(Duration::from_millis(500))
            .measurement_time(Duration::from_secs(3));
        Self { criterion: criterion.configure_from_args(), rows: Vec::new() }
    }

    /// Checks that `on_tiles` and `by_hand` agree within `tolerance`, and then times them.
    ///
    /// `by_hand` writes a buffer, which `arrange` puts in the order of the tile array's elements.
    pub fn workload<const N: usize, B>(
        &mut self,
        name: &str,
        inputs: &[TileShardedArray; N],
        on_tiles: impl Fn(&Device, &[TileShardedArray; N]) -> Result<TileShardedArray>,
        (mut buffer, by_hand, arrange): (B, impl Fn(&mut B), impl Fn(&B) -> Vec<f32>),
        tolerance: f32,
    ) -> Result<()> {
        let device = inputs[0].device();
        let program = device.compile(&on_tiles, inputs.each_ref())?;
        by_hand(&mut buffer);
        let expected = arrange(&buffer);
        for result in [on_tiles(device, inputs)?, program.run(inputs.each_ref())?] {
            let result = result.to_ndarray::<f32>()?;
            let agree = result.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance);
            assert!(agree && result.len() == expected.len(), "{name}: the contenders disagree");
        }

        let mut group = self.criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        let rayon = median(&mut group, "rayon", || by_hand(black_box(&mut buffer)));
        let compiled = median(&mut group, "compiled", || {
            drop(program.run(inputs.each_ref()).expect("it ran before"))
        });
        let eager =
            median(&mut group, "eager", || drop(on_tiles(device, inputs).expect("it ran before")));
        group.finish();

        if let (Some(rayon), Some(compiled), Some(eager)) = (rayon, compiled, eager) {
            let against_rayon = |time: f64| format!("{time:.2} ({:.2}x)", time / rayon);
            self.rows.push(format!(
                "| {name} | {rayon:.2} | {} | {} |",
                against_rayon(compiled),
                against_rayon(eager)
            ));
        }
        Ok(())
    }

    pub fn print_ratios(self) {
        println!("| Workload | rayon, ms | Compiled, ms | Eager, ms |\n| --- | --- | --- | --- |");
        self.rows.iter().for_each(|row| println!("{row}"));
    }
}

/// In milliseconds, or `None` if the command line filtered it out.
fn median(group: &mut BenchmarkGroup<WallTime>, name: &str, mut work: impl FnMut()) -> Option<f64> {
    let mut times = Vec::new();
    group.bench_function(name, |bencher| {
        bencher.iter(|| {
            let start = Instant::now();
            work();
            times.push(start.elapsed());
        });
    });
    times.sort();
    times.get(times.len() / 2).map(|time| time.as_secs_f64() * 1e3)
}
