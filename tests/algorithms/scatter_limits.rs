//! Scatters that are large for their device.

use tilery::ScatterReduction::{self, Max, Sum};
use tilery::prelude::*;

use crate::scatter_cases::Case;
use crate::{assert_fails, global, read};

const TILE_BYTES: u64 = 4096;

fn small_device() -> Device {
    Device::new(Spec::mk2().with_tiles(16).unwrap().with_tile_bytes(TILE_BYTES).unwrap())
}

fn case(reduction: ScatterReduction, [rows, columns, slots]: [usize; 3], spread: usize) -> Case {
    let index = Array2::from_shape_fn((rows, 1), |(i, _)| (slots - 1 - i * 7919 % spread) as i64);
    Case {
        reduction,
        src: Array2::from_shape_fn((rows, columns), |(i, j)| ((i * 31 + j) % 17) as f64).into_dyn(),
        full_index: index.broadcast((rows, columns)).unwrap().to_owned().into_dyn(),
        index: index.into_dyn(),
        initial: None,
        axis: 0,
        slots,
        groups: 1,
        broadcast: true,
    }
}

#[test]
fn a_source_larger_than_the_device_streams_into_an_output_larger_than_a_tile() -> Result<()> {
    let device = small_device();
    for reduction in [Sum, Max, ScatterReduction::None] {
        for (sizes, spread) in [([6000, 3, 500], 500), ([6000, 3, 500], 1), ([20_000, 1, 1], 1)] {
            let case = case(reduction, sizes, spread);
            let (src, index, options) = case.call(&device, DType::F32);
            let (result, profile) = device.profile(|| scatter_reduce(&src, &index, &options))?;
            assert_eq!(read(&result), case.naive());
            assert!(profile.host_bytes() > 16 * TILE_BYTES, "{profile}");
        }
    }
    Ok(())
}

#[test]
fn a_compiled_program_streams_too() -> Result<()> {
    let (device, case) = (small_device(), case(Max, [6000, 3, 500], 500));
    let (_, index, options) = case.call(&device, DType::F64);
    let scatter = |_: &Device, src: &HostArray| scatter_reduce(&src.array(), &index, &options);
    assert_eq!(read(&device.compile(scatter, &case.src)?.run(&case.src)?), case.naive());
    Ok(())
}

#[test]
fn a_gradient_is_streamed_too() -> Result<()> {
    let device = small_device();
    for reduction in [Sum, ScatterReduction::None] {
        let case = case(reduction, [1500, 2, 601], 601);
        let (src, index, options) = case.call(&device, DType::F32);
        let grad = Array2::from_shape_fn((601, 2), |(slot, j)| (2 * slot + j) as f32);
        let (d_src, _) = scatter_reduce_backward(&global(&device, &grad), &src, &index, &options)?;
        let expected = Array2::from_shape_fn((1500, 2), |(i, j)| {
            let is_overwritten = reduction != Sum && i + 601 < 1500;
            if is_overwritten { 0.0 } else { grad[[case.index[[i, 0]] as usize, j]].into() }
        });
        assert_eq!(read(&d_src), expected.into_dyn());
    }
    Ok(())
}

#[test]
fn an_output_too_large_for_the_tiles_is_an_error_that_leaks_nothing() {
    let device = small_device();
    let (src, index, options) = case(Sum, [4, 1, 20_000], 1).call(&device, DType::F32);
    assert_fails(scatter_reduce(&src, &index, &options), ErrorKind::TileMemory, "out of memory");
    assert_eq!(device.memory_used(), [0; 16]);
}

#[test]
fn work_stays_on_the_given_tiles_and_small_work_on_one() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let busy = |sizes| {
        let (src, index, options) = case(Sum, sizes, 2).call(&device, DType::F32);
        let options = options.tiles(&(100..108).into_tiles()?);
        let (_, profile) = device.profile(|| scatter_reduce(&src, &index, &options))?;
        Ok::<Vec<_>, Error>((0..1472).filter(|&tile| profile.peak_bytes()[tile] > 0).collect())
    };
    assert_eq!(busy([5, 2, 3])?, [100]);
    assert_eq!(busy([4000, 2, 3])?, Vec::from_iter(100..108));
    Ok(())
}

#[test]
fn a_large_scatter_is_planned_without_data_and_fits_a_chip() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let scatter = |options: Scatter, rows: usize| {
        let function = |_: &Device, (src, index): &(HostArray, HostArray)| {
            scatter_reduce(&src.array(), &index.array(), &options)
        };
        let src = Placeholder::host(DType::F32, [rows, 32])?;
        device.compile(function, (src, Placeholder::host(DType::I64, [rows])?))?.estimate()
    };
    let profile = scatter(Scatter::new(Sum).axis(0).axis_size(20_000), 200_000)?;
    // One tile would take a cycle or more for each of the 6.4 million elements.
    assert!(profile.device_cycles() < 200_000 && profile.exchange_bytes() > 0, "{profile}");
    assert_fails(scatter(Scatter::new(Sum).axis(0), 10), ErrorKind::Argument, "give axis_size");
    let endless = Scatter::new(Sum).axis(0).axis_size(9).tiles(&[0].into_tiles()?);
    assert_fails(scatter(endless, 1 << 31), ErrorKind::Limit, "passes");
    Ok(())
}

#[test]
fn empty_arrays_scatter_to_empty_arrays() -> Result<()> {
    use ScatterReduction::{Mean, Min, Mul};
    let none = Array1::<i64>::zeros(0);
    for device in [small_device(), Device::host(Spec::mk2())] {
        for reduction in [Sum, Mean, Mul, Max, Min, ScatterReduction::None] {
            for dtype in [DType::F64, DType::F32, DType::I64, DType::U64, DType::U8] {
                let src = global(&device, Tensor::zeros(TensorType::new(dtype, [0])?)?);
                let options = Scatter::new(reduction).axis_size(0);
                let result = scatter_reduce(&src, &none, &options)?;
                assert_eq!(result.to_tensor()?, src.to_tensor()?);
                if dtype.is_float() {
                    let (d_src, _) = scatter_reduce_backward(&result, &src, &none, &options)?;
                    assert_eq!(d_src.to_tensor()?, src.to_tensor()?);
                }
            }
        }
    }
    Ok(())
}
