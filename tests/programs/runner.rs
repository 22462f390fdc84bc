//! Jobs: their results, their failures and their order.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::*;

const SOON: Duration = Duration::from_millis(20);

/// Doubles two numbers, and refuses a negative one. `hook` runs first.
fn doubler(device: &Device, hook: impl Fn() + Send + Sync + 'static) -> Program<TileShardedArray> {
    let double = vertex("double", move |x: &[i32], y: &mut [i32]| {
        hook();
        y.iter_mut().zip(x).for_each(|(y, x)| *y = 2 * x);
        if x[0] < 0 { Err(format!("refused {}.", x[0])) } else { Ok(()) }
    });
    let x = Placeholder::sharded(DType::I32, [1, 2], [3]).unwrap();
    device.compile(|device, x| device.tile_map(double, x), x).unwrap()
}

/// Each job says that it has started, and then waits to be let through.
fn gated(depth: usize) -> (Runner, Receiver<()>, Sender<()>) {
    let ((started, has_started), (open, gate)) = (channel(), channel());
    let gate = Mutex::new(gate);
    let program = doubler(&device(), move || _ = (started.send(()), gate.lock().unwrap().recv()));
    (Runner::builder(&program).queue_depth(depth).build().unwrap(), has_started, open)
}

fn submit(runner: &Runner, x: i32) -> (tilery::Job, TensorBuffer) {
    let outputs = runner.get_outputs().unwrap();
    (runner.execute_async([array![[x, 1]]], &outputs).unwrap(), outputs[0].clone())
}

fn first(buffer: &TensorBuffer) -> i32 {
    buffer.to_tensor().as_slice().unwrap()[0]
}

#[test]
fn ten_thousand_jobs_from_eight_threads() {
    let runner = Runner::new(&doubler(&device(), || ())).unwrap();
    let work = |thread: i32| {
        let numbers =
            (1..=1250).map(|n| thread * 1250 + n).map(|n| if n % 7 == 0 { -n } else { n });
        let jobs: Vec<_> = numbers.map(|n| (n, submit(&runner, n))).collect();
        for (n, (job, output)) in jobs.iter().rev() {
            match runner.wait(job, None) {
                Ok(()) => assert!(*n > 0 && first(output) == 2 * n),
                Err(error) => {
                    assert!(error.to_string().contains(&format!("refused {n}.")), "{error}");
                    assert_eq!(output.to_tensor(), array![[0, 0]].into_tensor().unwrap());
                }
            }
        }
        jobs.iter().map(|(_, (job, _))| job.id()).collect::<Vec<_>>()
    };
    let ids: std::collections::HashSet<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(ids.len(), 10_000);
}

#[test]
fn waits_time_out_repeat_and_choose() -> Result<()> {
    let (runner, has_started, open) = gated(4);
    let [(a, from_a), (b, from_b), (c, _)] = [1, 2, -3].map(|x| submit(&runner, x));
    has_started.recv().unwrap();
    assert_error(runner.wait(&a, SOON), ErrorKind::Timeout, "has not ended");
    assert_error(runner.wait_any(&[a.clone(), b.clone()], SOON), ErrorKind::Timeout, "none of 2");
    assert_eq!([&a, &b, &b].map(|job| runner.cancel(job).unwrap()), [false, true, false]);
    drop(open);
    for _ in 0..2 {
        runner.wait(&a, None)?;
        assert_error(runner.wait(&b, None), ErrorKind::Interrupted, "cancelled");
        assert_error(runner.wait(&c, None), ErrorKind::Vertex, "refused -3");
    }
    assert_eq!([first(&from_a), first(&from_b)], [2, 0]);
    assert_eq!(runner.wait_any(&[c, a.clone(), b], Duration::ZERO)?, 2);
    assert_error(gated(1).0.wait(&a, None), ErrorKind::Argument, "unknown");
    assert_error(runner.wait_any(&[], None), ErrorKind::Argument, "no job");
    Ok(())
}

#[test]
fn a_full_queue_makes_the_caller_wait() {
    let (runner, has_started, open) = gated(1);
    let _running_and_queued = [1, 2].map(|x| submit(&runner, x));
    has_started.recv().unwrap();
    let (accepted, is_accepted) = channel();
    std::thread::scope(|scope| {
        scope.spawn(|| accepted.send(submit(&runner, 3)));
        assert!(is_accepted.recv_timeout(3 * SOON).is_err());
        drop(open);
        let (job, output) = is_accepted.recv().unwrap();
        runner.wait(&job, None).unwrap();
        assert_eq!(first(&output), 6);
    });
}

#[test]
fn dropping_the_runner_cancels_its_queue() {
    let (runner, has_started, open) = gated(4);
    let [_, (queued, output)] = [1, 2].map(|x| submit(&runner, x));
    has_started.recv().unwrap();
    drop((runner, open));
    // This ends when the thread has dropped the program, and the vertex with it.
    assert_eq!(has_started.iter().count(), 0);
    assert!(queued.is_done() && first(&output) == 0);
}

#[test]
fn closing_stops_an_endless_job() -> Result<()> {
    for device in [device(), Device::host(Spec::mk2())] {
        let forever = |device: &Device, x: &TileShardedArray| {
            device.while_loop(|x| device.tile_map(Op::Eq, (x, x)), |x| x + 1, x.clone())
        };
        let runner =
            Runner::new(&device.compile(forever, Placeholder::sharded(DType::I32, [1], [0])?)?)?;
        let job = runner.execute_async([[0]], &runner.get_outputs()?)?;
        assert_error(runner.wait(&job, SOON), ErrorKind::Timeout, "wait again");
        runner.close()?;
        assert_error(runner.wait(&job, None), ErrorKind::Interrupted, "");
        assert_error(
            runner.execute_async([[0]], &runner.get_outputs()?),
            ErrorKind::Argument,
            "closed",
        );
    }
    Ok(())
}

#[test]
fn a_job_that_nobody_waits_for_leaves_nothing() -> Result<()> {
    let (device, input) = (device(), array![[1, 2]].into_tensor()?);
    let runner = Runner::new(&doubler(&device, || ()))?;
    for _ in 0..100 {
        runner.execute_async([&input], &runner.get_outputs()?)?;
    }
    runner.wait(&submit(&runner, 1).0, None)?;
    assert_eq!(Arc::strong_count(input.buffer()), 1);
    assert!(device.memory_used().iter().all(|&bytes| bytes == 0));
    Ok(())
}

#[test]
fn jobs_are_checked_and_take_their_inputs_at_once() -> Result<()> {
    let (runner, _has_started, open) = gated(4);
    let (inputs, outputs) = (runner.get_inputs()?, runner.get_outputs()?);
    assert_error(runner.execute_async(&inputs, &[]), ErrorKind::Argument, "got 0 outputs");
    assert_error(
        runner.execute_async([array![[1f32, 2.]]], &outputs),
        ErrorKind::Type,
        "\"input0\"",
    );
    assert_error(runner.execute_async([[1, 2]], &outputs), ErrorKind::Shape, "i32[1, 2]");
    assert_error(
        runner.execute_async_dynamic(&inputs, &outputs),
        ErrorKind::Argument,
        "isn't batched",
    );
    assert_error(inputs[0].write([1]), ErrorKind::Shape, "\"input0\"");
    inputs[0].edit(|mut view| view.fill(4))?;
    let job = runner.execute_async(&inputs, &outputs)?;
    inputs[0].write(array![[-1, -1]])?;
    drop(open);
    runner.wait(&job, None)?;
    assert_eq!(outputs[0].to_tensor(), array![[8, 8]].into_tensor()?);
    Ok(())
}

#[test]
fn no_row_is_dropped() -> Result<()> {
    let device = device();
    let add = |_: &Device, [x, bias]: &[HostArray; 2]| x.array() + bias.array();
    let types = [Placeholder::host(DType::I32, [3, 2])?, Placeholder::host(DType::I32, [2])?];
    let program = device.compile(add, types)?.with_names(["x", "bias"], ["y"])?;
    let builder = Runner::builder(&program).batched(["x", "y"]);
    assert_error(builder.clone().batched(["bias"]).build(), ErrorKind::Shape, "has 2 rows");
    assert_error(builder.clone().batched(["z"]).build(), ErrorKind::Argument, "no tensor \"z\"");
    assert_error(builder.clone().queue_depth(0).build(), ErrorKind::Limit, "not 0");
    for runner in [builder.clone().build()?, builder.device(&Device::host(Spec::mk2())).build()?] {
        for rows in 0..11 {
            let (x, bias) =
                (Array::from_shape_fn((rows, 2), |(i, j)| (2 * i + j) as i32), array![100, 200]);
            let inputs = [(&x).into_tensor()?, (&bias).into_tensor()?];
            let output = |rows| {
                TensorBuffer::with_type(&runner.get_output_tensors()[0], DType::I32, [rows, 2])
            };
            assert_eq!(runner.execute_async(&inputs, &[output(rows)?]).is_ok(), rows == 3);
            assert_error(
                runner.execute_async_dynamic(&inputs, &[output(rows + 1)?]),
                ErrorKind::Shape,
                "rows",
            );
            let outputs = [output(rows)?];
            runner.wait(&runner.execute_async_dynamic(&inputs, &outputs)?, None)?;
            assert_eq!(outputs[0].to_tensor(), (x + bias).into_tensor()?);
        }
    }
    Ok(())
}

#[test]
fn fixed_point_rounds_half_up_and_saturates() -> Result<()> {
    let x = [0.625, -0.625, 40., -40., f32::NAN, f32::INFINITY, 0.125f32.next_down()];
    let for_i8 = [3, -2, 127, -128, 0, 127, 0];
    for (dtype, q) in [(DType::I8, for_i8), (DType::I16, [3, -2, 160, -160, 0, 32767, 0])] {
        let program =
            device().compile(|_, x: &HostArray| Ok(x.clone()), Placeholder::host(dtype, [7])?)?;
        let runner =
            Runner::builder(&program).fix_point("input0", 2).fix_point("output0", -1).build()?;
        let raw = runner.get_outputs()?;
        let floats = [TensorBuffer::with_type(raw[0].get_tensor(), DType::F32, [7])?];
        for outputs in [&raw[..], &floats] {
            runner.wait(&runner.execute_async([x], outputs)?, None)?;
        }
        assert!((0..7).all(|at| raw[0].to_tensor().number(at) == Some(q[at].into())), "{raw:?}");
        assert_eq!(floats[0].to_tensor(), q.map(|q| 2. * q as f32).into_tensor()?);
    }
    let wide = Runner::builder(&doubler(&device(), || ())).fix_point("input0", 2);
    assert_error(wide.build(), ErrorKind::Type, "fixed-point");
    Ok(())
}
