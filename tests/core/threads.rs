//! Host threads: sharing a device, nesting rayon, and stopping.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use tilery::prelude::*;

use crate::ways::{assert_error, counting, device, run_on, spec};

#[test]
fn work_large_enough_to_split_is_the_same_on_any_thread_count() {
    let data = counting(&[1472, 300]);
    let outcome = run_on(Spec::mk2(), |device| {
        let x = device.tile_put_sharded(&data, (0..1472).rev())?;
        let shifted =
            Exchange::onto(x.tiles(), [300]).piece(&x, 1..1472, |[t]| route!([t - 1] => [t]));
        device.tile_map(Op::reduce_sum([0]), ((&x + &x)? - device.tile_exchange(shifted)?)?)
    });
    let sums = data.sum_axis(Axis(1));
    outcome.is(Array1::from_shape_fn(1472, |t| 2 * sums[t] - if t == 0 { 0 } else { sums[t - 1] }));
}

fn parallel_sum() -> FnVertex {
    vertex("parallel_sum", |x: &[i32], out: &mut [i32]| out[0] = x.par_iter().sum())
        .output_shapes(|_| [[]])
}

#[test]
fn a_vertex_that_uses_rayon_does_not_deadlock_even_when_called_from_rayon() {
    let expected = counting(&[16, 500]).sum_axis(Axis(1));
    for threads in [1, 2] {
        let device = Device::builder(spec()).threads(threads).build().unwrap();
        let x = device.tile_put_sharded(counting(&[16, 500]), 0..16).unwrap();
        (0..64).into_par_iter().for_each(|_| {
            assert_eq!(
                device.tile_map(parallel_sum(), &x).unwrap().to_ndarray::<i32>().unwrap(),
                expected
            );
        });
    }
}

#[test]
fn a_program_runs_from_any_thread() {
    let device = device();
    let sum = |device: &Device, data: &HostArray| {
        device.tile_map(parallel_sum(), device.tile_put_replicated(data, 0..4)?)
    };
    let program = device.compile(sum, array![0, 0]).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..6 {
            let program = &program;
            scope.spawn(move || {
                for run in 0..50 {
                    let sums = program.run(array![thread * 100, run]).unwrap().to_tensor().unwrap();
                    assert_eq!(sums, [thread * 100 + run; 4].into_tensor().unwrap());
                }
            });
        }
    });
    assert_eq!(device.memory_used(), [0; 16]);
}

#[test]
fn a_vertex_that_calls_the_device_gets_an_error_rather_than_a_deadlock() {
    let device = device();
    let inner = device.clone();
    let reenter = vertex("reenter", move |_: &[i32], _: &mut [i32]| {
        inner.tile_put_replicated(1, [0]).map(drop)
    });
    let error = device.tile_map(reenter, device.tile_put_replicated(1, 0..4).unwrap()).unwrap_err();
    assert_error(&error, ErrorKind::Vertex, &["can't run work on a device"]);
}

#[test]
fn an_interrupt_stops_an_endless_program_and_the_device_carries_on() -> Result<()> {
    for (host, with_vertex) in [(true, false), (false, false), (false, true)] {
        let stop = Arc::new(AtomicBool::new(false));
        let flag = stop.clone();
        let check = move || {
            if flag.load(Ordering::Relaxed) {
                Err(Error::new(ErrorKind::Interrupted, "enough"))
            } else {
                Ok(())
            }
        };
        let device = Device::builder(spec()).host(host).interrupt(check).build()?;
        let x = device.tile_put_sharded([1, 2], 0..2)?;
        let body = |x| if with_vertex { device.tile_map(parallel_sum(), x) } else { x + 1 };
        let endless =
            device.compile(|device, x| device.while_loop(|_| Ok(true), body, x.clone()), &x)?;

        stop.store(true, Ordering::Relaxed);
        assert_error(&endless.run(&x).unwrap_err(), ErrorKind::Interrupted, &["enough"]);
        stop.store(false, Ordering::Relaxed);
        assert_eq!((x + 1)?.to_tensor()?, [2, 3].into_tensor()?);
        assert_eq!(device.memory_used(), [0; 16]);
    }
    Ok(())
}
