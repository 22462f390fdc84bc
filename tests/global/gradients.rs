//! Derivatives against finite differences, and the Rust API around them.

use tilery::autodiff::{checkpoint, custom_vjp, grad, stop_gradient, value_and_grad, vjp};
use tilery::prelude::*;
use tilery::{Param, Params};
use tilery_ir::op::catalog;

/// Points on both sides of zero and of one, and away from every kink and jump.
const POINTS: [[f64; 6]; 3] = [
    [0.31, -0.62, 1.74, 0.83, -2.35, 3.16],
    [0.87, 0.45, -1.21, 0.29, -0.73, 2.42],
    [1.13, -0.91, 0.57, 2.71, 0.39, 2.93],
];

#[test]
fn every_element_wise_derivative_is_the_slope() -> Result<()> {
    const STEP: f64 = 1e-6;
    let (device, mut checked) = (Device::new(Spec::mk2()), 0);
    for info in
        catalog().iter().filter(|it| it.dtypes.contains(&DType::F64) && it.variadic.is_none())
    {
        let exponent = info.params.iter().filter(|it| it.name == "y");
        let params: Params = exponent.map(|it| (it.name.to_owned(), Param::from(-3))).collect();
        let Some(op) = Op::from_name(info.name, &params).ok().filter(Op::is_elementwise) else {
            continue;
        };
        let run = |operands: Vec<GlobalArray>| GlobalArray::map(op.clone(), operands);
        let moved = |position: usize, by: f64| {
            let each = |at: usize| {
                shard(&device, POINTS[at].map(|x| if at == position { x + by } else { x }), None)
            };
            (0..info.operands.len()).map(each).collect::<Result<Vec<_>>>()
        };
        if op == Op::Select || run(moved(0, 0.0)?)?.dtype() != DType::F64 {
            continue;
        }
        let (_, pullback) = vjp(&device, run, moved(0, 0.0)?)?;
        let gradients = pullback.apply(GlobalArray::full(&device, [6], 2, DType::F64)?)?;
        for (position, gradient) in gradients.iter().enumerate() {
            let rise = (run(moved(position, STEP)?)? - run(moved(position, -STEP)?)?)?;
            let pairs = rise.to_ndarray::<f64>()?.into_iter().zip(gradient.to_ndarray::<f64>()?);
            for (rise, gradient) in pairs.filter(|(rise, _)| rise.is_finite()) {
                let error = (rise / STEP - gradient).abs();
                assert!(error < 1e-7 * (1.0 + gradient.abs()), "{op}, operand {position}: {error}");
                checked += 1;
            }
        }
    }
    assert!(checked > 400, "only {checked} slopes were checked");
    Ok(())
}

#[test]
fn a_gradient_compiles_nests_and_keeps_its_tiles() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let x = device.tile_put_sharded([1f32, 2.], [7, 3])?;
    let cube = |x: TileShardedArray| (&x * stop_gradient(&device, x.clone())?)? * (&x * &x)?;
    let slope =
        |x: TileShardedArray| grad(&device, |x| checkpoint(&device, cube, x)?.array().sum(..), x);
    let second = |x: TileShardedArray| grad(&device, |x| slope(x)?.array().sum(..), x);
    let program = device.compile(|_, x| second(x.clone()), &x)?;
    let curvature = program.run(&x)?;
    assert_eq!(curvature.to_tensor()?, [6f32, 24.].into_tensor()?);
    assert_eq!(curvature.tiles(), x.tiles());
    Ok(())
}

#[test]
fn a_custom_rule_replaces_an_error() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let halved = |x: GlobalArray| x.device().clone().while_loop(|x| x.greater(1), |x| x / 2, x);
    let x = shard(&device, 6f32, None)?;
    let error = grad(&device, halved, x.clone()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains(file!()), "{error}");

    let backward = |x: GlobalArray, y: GlobalArray, g: GlobalArray| g * (y / x)?;
    let (value, slope) = value_and_grad(&device, |x| custom_vjp(&device, halved, backward, x), x)?;
    assert_eq!(
        [value.to_tensor()?, slope.to_tensor()?],
        [0.75f32.into_tensor()?, 0.125f32.into_tensor()?]
    );
    Ok(())
}
