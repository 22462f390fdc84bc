//! Compiling and running.

use tilery::prelude::*;

use crate::ways::{assert_error, counting, device, spec};

fn both() -> [Device; 2] {
    [device(), Device::host(spec())]
}

#[test]
fn a_program_takes_host_data_and_tile_arrays_and_runs_many_times() -> Result<()> {
    for device in both() {
        let scale = |device: &Device, (data, x): &(HostArray, TileShardedArray)| {
            device.tile_put_replicated(data, x.tiles())? * x
        };
        let x = device.tile_put_sharded(counting(&[2, 2]), [3, 1])?;
        let program = device.compile(scale, (array![0, 0], &x))?;
        for k in 0..3 {
            assert_eq!(
                program.run((array![k, 10], &x))?.to_tensor()?,
                array![[0, 10], [2 * k, 30]].into_tensor()?
            );
        }
    }
    Ok(())
}

#[test]
fn inputs_may_be_unused_or_returned_unchanged() -> Result<()> {
    let device = device();
    let (x, unused) =
        (device.tile_put_sharded(counting(&[2, 2]), 0..2)?, device.tile_put_replicated(1, [5])?);
    let program = device.compile(
        |_, arrays: &Vec<TileShardedArray>| Ok(vec![arrays[1].clone(), arrays[1].slice(s![1])?]),
        vec![&unused, &x],
    )?;
    let [whole, view] = <[_; 2]>::try_from(program.run(vec![&unused, &x])?).unwrap();
    assert_eq!(
        (whole.to_tensor()?, device.memory_used()[..2].to_vec()),
        (x.to_tensor()?, vec![8, 8])
    );
    drop((x, whole));
    assert_eq!(
        (view.to_tensor()?, device.memory_used()[..2].to_vec()),
        (array![[2, 3]].into_tensor()?, vec![0, 8])
    );
    Ok(())
}

#[test]
fn a_program_keeps_the_arrays_that_it_captures() -> Result<()> {
    for device in both() {
        let (weights, x) =
            (device.tile_put_sharded([2, 3], 0..2)?, device.tile_put_sharded([10, 10], 0..2)?);
        let program = device.compile(|_, x| (&weights + &weights)? * x, &x)?;
        drop(weights);
        assert_eq!(program.run(&x)?.to_tensor()?, [40, 60].into_tensor()?);
    }
    Ok(())
}

#[test]
fn a_program_run_inside_a_trace_becomes_part_of_it() -> Result<()> {
    for device in both() {
        let x = device.tile_put_sharded([1, 2], 0..2)?;
        let double = device.compile(|_, x| x + x, &x)?;
        let cube = device
            .compile(|device, x| device.fori_loop(0, 3, |_, x| double.run(x), x.clone()), &x)?;
        assert_eq!(cube.run(&x)?.to_tensor()?, [8, 16].into_tensor()?);
    }
    Ok(())
}

#[test]
fn arguments_must_match_those_compiled_for() -> Result<()> {
    for device in both() {
        let x = device.tile_put_sharded([1, 2], 0..2)?;
        let program = device.compile(|_, x| x + 1, &x)?;
        assert_error(
            &program.run(device.tile_put_sharded([1, 2], 1..3)?).unwrap_err(),
            ErrorKind::Tiles,
            &["[0, 1]", "[1, 2]"],
        );
        assert_error(
            &program.run(device.tile_put_sharded([1u8, 2], 0..2)?).unwrap_err(),
            ErrorKind::Type,
            &["u8"],
        );
        assert_error(&program.run((&x, &x)).unwrap_err(), ErrorKind::Shape, &["has 2"]);
        assert_error(
            &program.run(Placeholder::sharded(DType::I32, [2], 0..2)?).unwrap_err(),
            ErrorKind::Argument,
            &["no data"],
        );
    }
    Ok(())
}

#[test]
fn arrays_of_two_devices_do_not_mix() -> Result<()> {
    for other in both() {
        let device = device();
        let (x, y) = (device.tile_put_replicated(1, [0])?, other.tile_put_replicated(1, [0])?);
        let program = device.compile(|_, x| x + 1, &x)?;
        for error in [
            (&x + &y).unwrap_err(),
            program.run(&y).unwrap_err(),
            device.compile(|_, x| x + &y, &x).unwrap_err(),
        ] {
            assert_error(&error, ErrorKind::Device, &["another device"]);
        }
    }
    Ok(())
}

#[test]
fn a_traced_value_has_no_data_and_no_life_outside_its_trace() -> Result<()> {
    for device in both() {
        let (x, mut escaped) = (device.tile_put_replicated(1, [0])?, None);
        let reading = device.compile(|_, x| x.to_tensor().map(drop), &x);
        assert_error(&reading.unwrap_err(), ErrorKind::Trace, &["traced", "return it"]);

        device.compile(|_, x| (x + 1).map(|sum| escaped = Some(sum)), &x)?;
        let escaped = escaped.unwrap();
        for error in [
            (&escaped + 1).unwrap_err(),
            escaped.to_tensor().unwrap_err(),
            device.compile(|_, _| Ok(escaped.clone()), &x).unwrap_err(),
        ] {
            assert_error(&error, ErrorKind::Trace, &["outside its trace"]);
        }
    }
    Ok(())
}

#[test]
fn a_panic_while_tracing_ends_the_trace() -> Result<()> {
    let device = device();
    let compile = std::panic::AssertUnwindSafe(|| {
        device.compile(|_, ()| -> Result<()> { panic!("in user code") }, ())
    });
    assert!(std::panic::catch_unwind(compile).is_err());
    assert_eq!(device.tile_put_replicated(1, [0])?.to_tensor()?, [1].into_tensor()?);
    Ok(())
}

#[test]
fn an_estimate_needs_no_data_and_equals_the_run() -> Result<()> {
    let work =
        |device: &Device, x: &TileShardedArray| device.tile_gather(&(x * x)?, [1, 0], x.tiles());
    let device = device();
    let program = device.compile(work, Placeholder::sharded(DType::I32, [2, 50], [0, 7])?)?;
    let estimate = program.estimate()?;
    assert_eq!(device.memory_used(), [0; 16]);
    let x = device.tile_put_sharded(counting(&[2, 50]), [0, 7])?;
    assert_eq!(device.profile(|| program.run(&x))?.1, estimate);
    assert_eq!(estimate.peak_bytes()[7], 600);
    Ok(())
}

#[test]
fn a_program_prints_its_graph_and_its_schedule() -> Result<()> {
    let blur =
        vertex("blur", |_: &[f32], _: &[f32], _: &mut [f32]| {}).param("radius", 1).cycles(|_| 500);
    let work = |device: &Device, data: &HostArray| {
        let step = |_, x: TileShardedArray| {
            let edge = Exchange::onto(0..4, []).piece(&x, 1..4, |[t]| route!([t - 1, 7] => [t]));
            let edge = scope("halo", || device.tile_exchange(edge))?;
            device.tile_map(&blur, [&x, &edge])
        };
        device.fori_loop(0, 10, step, device.tile_put_sharded(data, 0..4)?)?.slice(s![..;2, 2..4])
    };
    let program = device().compile(work, Placeholder::host(DType::F32, [4, 8])?)?;
    insta::assert_snapshot!("lowered", program.lowered());
    let without_lines = program
        .schedule()
        .lines()
        .map(|line| line.split(" at ").next().unwrap())
        .collect::<Vec<_>>()
        .join("\n");
    insta::assert_snapshot!("schedule", without_lines);
    Ok(())
}
