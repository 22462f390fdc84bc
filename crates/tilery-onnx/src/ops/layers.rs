//! Products and normalisations.

use tilery_algorithms::linalg::det;
use tilery_global::nn::{self, Sliding, avg_pool};
use tilery_global::{GlobalArray, Keep, einsum};
use tilery_ir::op::{Op, Padding};
use tilery_tensor::{DType, Number, ensure};

use super::arrays::{check_rank, map, signed, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::Step;

pub const OPERATORS: &[Operator] = &[
    op("MatMul", "", |it| one(it.input(0)?.matmul(&it.input(1)?))),
    op("Gemm", "alpha beta transA transB", gemm),
    op("Det", "", |it| one(det(&widened(&it.input(0)?)?)?.astype(it.ty(0)?.dtype()))),
    op("Einsum", "equation", |it| {
        one(einsum(&it.required::<String>("equation")?, &it.all_inputs()?))
    }),
    op("BatchNormalization", "epsilon momentum spatial training_mode", batch_norm),
    op("LayerNormalization", "axis epsilon stash_type", layer_norm),
    op("LRN", "alpha beta bias size", local_response_norm),
    op("Dropout", "ratio seed", dropout),
];

fn gemm(step: &Step) -> Outputs {
    let (mut a, mut b) = (step.input(0)?, step.input(1)?);
    check_rank(&b, 2..=2)?;
    if step.flag("transA", false)? && a.ndim() >= 2 {
        a = a.swapaxes(-1, -2)?;
    }
    if step.flag("transB", false)? {
        b = b.t();
    }
    // A product of halves may only fit them once it is scaled.
    let dtype = a.dtype();
    if dtype.is_float() && step.float("alpha", 1.0)? != 1.0 {
        (a, b) = (widened(&a)?, widened(&b)?);
    }
    let scaled = |x: GlobalArray, factor| match step.float(factor, 1.0)? {
        1.0 => Ok(x),
        factor if x.dtype().is_float() => x * factor,
        factor => (widened(&x)? * factor)?.astype(x.dtype()),
    };
    let product = scaled(a.matmul(&b)?, "alpha")?;
    match step.optional(2)? {
        Some(c) if step.float("beta", 1.0)? != 0.0 => {
            one((product + scaled(c.astype(a.dtype())?, "beta")?)?.astype(dtype))
        }
        _ => one(product.astype(dtype)),
    }
}

fn batch_norm(step: &Step) -> Outputs {
    let x = widened(&step.input(0)?)?;
    check_rank(&x, 1..)?;
    // A vector has one channel.
    let x = if x.ndim() == 1 { x.expand_dims([1])? } else { x };
    ensure!(
        step.opset >= 14 || !(1..5).any(|it| step.wants_output(it)),
        Unsupported,
        "it is in training mode, which needs opset 14"
    );
    // Before opset 9, the parameters may have the spatial axes too.
    let parameter = |position| match step.input(position)?.astype(x.dtype())? {
        vector if vector.ndim() == 1 => vector.along(1, x.ndim()),
        array => Ok(array),
    };
    let (mut running, training) = (Vec::new(), step.flag("training_mode", false)?);
    let (deviations, variance) = if training {
        let axes: Vec<_> = (0..x.ndim() as isize).filter(|&axis| axis != 1).collect();
        let (mean, variance) = (x.mean(Keep(&axes[..]))?, x.var(Keep(&axes[..]), 0)?);
        let momentum = step.float("momentum", 0.9)?;
        for (position, current) in [(3, &mean), (4, &variance)] {
            let updated =
                map(Op::ScaledAdd, ((parameter(position)? * momentum)?, current, 1.0 - momentum))?;
            running.push(updated.reshape([-1])?.astype(step.ty(position)?.dtype())?);
        }
        ((&x - mean)?, variance)
    } else {
        ((&x - parameter(3)?)?, parameter(4)?)
    };
    let gain = (parameter(1)? / map(Op::Sqrt, [(variance + step.float("epsilon", 1e-5)?)?])?)?;
    let y = map(Op::ScaledAdd, (parameter(2)?, deviations, gain))?.astype(step.ty(0)?.dtype())?;
    Ok([vec![y.reshape(step.ty(0)?.shape())?], running].concat())
}

fn layer_norm(step: &Step) -> Outputs {
    let (x, epsilon) = (step.input(0)?, step.float("epsilon", 1e-5)?);
    let axes: Vec<_> = (step.axis(-1, x.ndim())?..x.ndim()).collect();
    let (scale, bias) = (step.input(1)?, step.optional(2)?);
    let y = nn::layer_norm(&x, Some(&scale), bias.as_ref(), signed(&axes), epsilon)?;
    if !step.wants_output(1) && !step.wants_output(2) {
        return Ok(vec![y]);
    }
    let (x, stash) = (widened(&x)?, step.get_or("stash_type", DType::F32)?);
    let mean = x.mean(Keep(signed(&axes)))?;
    let inverse_deviation = map(Op::Rsqrt, [(x.var(Keep(signed(&axes)), 0)? + epsilon)?])?;
    Ok(vec![y, mean.astype(stash)?, inverse_deviation.astype(stash)?])
}

/// The mean square of neighbouring channels is a pooling, with the channels seen as an axis of
/// space.
fn local_response_norm(step: &Step) -> Outputs {
    let (x, size) = (widened(&step.input(0)?)?, step.required::<usize>("size")?);
    check_rank(&x, 2..)?;
    let image = [x.shape()[0], 1, x.shape()[1], x.shape()[2..].iter().product()];
    let squares = map(Op::Square, [&x])?.reshape(image)?;
    let sliding = Sliding::new().stride([1]).padding(Padding::Same);
    let mean = avg_pool(&squares, [size, 1], &sliding, true)?.reshape(x.shape())?;
    let base = ((mean * step.float("alpha", 1e-4)?)? + step.float("bias", 1.0)?)?;
    let divisor = map(Op::Pow, (base, step.float("beta", 0.75)?))?;
    one((x / divisor)?.astype(step.ty(0)?.dtype()))
}

fn dropout(step: &Step) -> Outputs {
    let is_off = |position| {
        Ok::<_, tilery_tensor::Error>(step.number(position)?.map(Number::to_f64) == Some(0.0))
    };
    ensure!(!step.has_input(2) || is_off(2)? || (step.has_input(1) && is_off(1)?), Unsupported,
        "it may be in training mode, where its result is random";
        "export the model for inference");
    let x = step.input(0)?;
    let dtype = if step.opset < 10 { x.dtype() } else { DType::Bool };
    let mask = step.wants_output(1).then(|| GlobalArray::full(step.device(), x.shape(), 1, dtype));
    [Ok(x)].into_iter().chain(mask).collect()
}
