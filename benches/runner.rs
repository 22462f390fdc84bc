//! The runner's memory as jobs pile up, and its cost beside plain calls of the same program.
//!
//! `cargo bench -p tilery-benches --bench runner`

use std::time::Instant;

use sysinfo::{ProcessesToUpdate, System, get_current_pid};
use tilery::prelude::*;

const THREADS: usize = 8;
const JOBS: usize = 10_000;
const ROUNDS: usize = 10;

fn resident_mib() -> f64 {
    let (mut system, process) = (System::new(), get_current_pid().expect("processes have ids"));
    system.refresh_processes(ProcessesToUpdate::Some(&[process]), false);
    system.process(process).map_or(f64::NAN, |it| it.memory() as f64 / f64::from(1 << 20))
}

/// One job in seven fails, and nobody waits for any but each thread's last.
fn feed(runner: &Runner, table: &Tensor) -> Result<()> {
    let submit = |index: i32| {
        let inputs = [table.clone(), Array::from_elem(4, index).into_tensor()?];
        runner.execute_async(inputs, &runner.get_outputs()?)
    };
    for job in 1..JOBS / THREADS {
        submit(if job % 7 == 0 { 1 << 20 } else { 1 })?;
    }
    runner.wait(&submit(0)?, None)
}

fn main() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let (table, index) =
        (Array::<f32, _>::ones((4, 8, 256)).into_tensor()?, Array::<i32, _>::ones(4));
    let placed = (device.tile_put_sharded(&table, 0..4)?, device.tile_put_sharded(&index, 0..4)?);
    let take = |device: &Device, (table, index): &(_, _)| {
        device.tile_map(Op::Take { axis: 0 }, (table, index))
    };
    let program: Program<TileShardedArray> = device.compile(take, placed)?;

    let start = Instant::now();
    for _ in 0..JOBS {
        let placed =
            (device.tile_put_sharded(&table, 0..4)?, device.tile_put_sharded(&index, 0..4)?);
        program.run(placed)?.to_tensor()?;
    }
    let plain = start.elapsed();

    let runner = Runner::new(&program)?;
    println!("{:>8} {:>14} {:>12} {:>18}", "jobs", "resident MiB", "µs a job", "of a plain call");
    for round in 1..=ROUNDS {
        let start = Instant::now();
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                (0..THREADS).map(|_| scope.spawn(|| feed(&runner, &table))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("it doesn't panic"))
        })?;
        let time = start.elapsed();
        let (each, ratio) = (time.as_secs_f64() * 1e6 / JOBS as f64, time.div_duration_f64(plain));
        println!("{:>8} {:>14.1} {each:>12.1} {ratio:>17.2}x", round * JOBS, resident_mib());
    }
    Ok(())
}
