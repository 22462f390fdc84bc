//! What a benchmark runs, and what it reports.

use std::sync::{Arc, Mutex};

use tilery::BenchmarkOptions;

use super::*;

#[test]
fn it_warms_up_and_runs_on_seeded_inputs() -> Result<()> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let spy = vertex("spy", move |x: &[f32], _: &mut [f32]| log.lock().unwrap().push(x.to_vec()));
    let x = Placeholder::sharded(DType::F32, [1, 8], [0])?;
    let program = device().compile(|device, x| device.tile_map(spy, x), x)?;
    let inputs_of = |options| {
        program.benchmark_with(options).map(|_| std::mem::take(&mut *seen.lock().unwrap()))
    };
    let inputs = inputs_of(BenchmarkOptions::new(3))?;
    assert!(inputs.len() == 4 && inputs[0][0] != inputs[0][1]);
    assert_eq!(inputs_of(BenchmarkOptions::new(1).evict_caches(true))?, inputs[..2]);
    assert_ne!(inputs_of(BenchmarkOptions::new(1).seed(1))?, inputs[..2]);
    assert_error(program.benchmark(0), ErrorKind::Argument, "at least one iteration");
    Ok(())
}

#[test]
fn integer_inputs_are_valid_indices() -> Result<()> {
    for device in [device(), Device::host(Spec::mk2())] {
        for rows in [1, 3, 200] {
            let take =
                |_: &Device, [table, at]: &[HostArray; 2]| table.array().take(&at.array(), 0);
            let types =
                [Placeholder::host(DType::F16, [rows, 4])?, Placeholder::host(DType::I64, [50])?];
            let program = device.compile(take, types)?;
            let (times, estimate) = (program.benchmark(4)?, program.estimate()?);
            assert_eq!(
                (times.cycles, times.simulated_seconds),
                (estimate.cycles(), estimate.seconds())
            );
            assert!(times.iterations == 4 && times.min <= times.median.min(times.mean));
        }
    }
    Ok(())
}
