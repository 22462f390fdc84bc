//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use tilery_global::GlobalArray;
use tilery_ir::op::Op;
use tilery_tensor::{Number, Result, error};

use super::arrays::{flattened, kept, map, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::Step;

pub const OPERATORS: &[Operator] = &[
    op("Relu", "", named),
    op("Sigmoid", "", named),
    op("Softplus", "", named),
    op("Softsign", "", named),
    op("Elu", "alpha", named),
    op("LeakyRelu", "alpha", named),
    op("ThresholdedRelu", "alpha", named),
    op("HardSigmoid", "alpha beta", named),
    op("HardSwish", "", |it| {
        let x = it.input(0)?;
        one(&x * activate("HardSigmoid", &x, Some(1.0 / 6.0), None)?)
    }),
    op("Selu", "alpha gamma", |it| {
        let alpha = it.float("alpha", 1.673_263_2)?;
        one(activate("Elu", &it.input(0)?, Some(alpha), None)? * it.float("gamma", 1.050_701)?)
    }),
    op("PRelu", "", |it| {
        let x = it.input(0)?;
        one(map(Op::Lt, (&x, 0))?.select((&x * it.input(1)?)?, &x))
    }),
    op("Shrink", "bias lambd", shrink),
    op("Clip", "min max", clip),
    op("Gelu", "approximate", gelu),
    op("Softmax", "axis", |it| softmax(it, false)),
    op("LogSoftmax", "axis", |it| softmax(it, true)),
];

fn named(step: &Step) -> Outputs {
    one(activate(step.operator_name, &step.input(0)?, step.get("alpha")?, step.get("beta")?))
}

/// The activations that recurrent layers can name too. A parameter that isn't given has its
/// default.
pub fn activate(
    name: &str,
    x: &GlobalArray,
    alpha: Option<f64>,
    beta: Option<f64>,
) -> Result<GlobalArray> {
    let affine = |alpha_default, beta_default| {
        (x * alpha.unwrap_or(alpha_default))? + beta.unwrap_or(beta_default)
    };
    let if_negative = |value: GlobalArray| map(Op::Lt, (x, 0))?.select(value, x);
    match name {
        "Relu" => map(Op::Max, (x, 0)),
        "Tanh" => map(Op::Tanh, [x]),
        "Sigmoid" => map(Op::Logistic, [x]),
        "Softplus" => {
            let tail = map(Op::Log1p, [map(Op::Exp, [(-map(Op::Abs, [x])?)?])?])?;
            map(Op::Max, (x, 0))? + tail
        }
        "Softsign" => x / (map(Op::Abs, [x])? + 1)?,
        "Elu" => if_negative((map(Op::Expm1, [x])? * alpha.unwrap_or(1.0))?),
        "LeakyRelu" => if_negative((x * alpha.unwrap_or(0.01))?),
        "ThresholdedRelu" => map(Op::Gt, (x, alpha.unwrap_or(1.0)))?.select(x, 0),
        "HardSigmoid" => map(Op::Clamp, (0, affine(0.2, 0.5)?, 1)),
        "Affine" => affine(1.0, 0.0),
        "ScaledTanh" => map(Op::Tanh, [(x * beta.unwrap_or(1.0))?])? * alpha.unwrap_or(1.0),
        _ => Err(error!(Unsupported, "there is no activation {name:?}")),
    }
}

fn shrink(step: &Step) -> Outputs {
    let (bias, threshold) = (step.float("bias", 0.0)?, step.float("lambd", 0.5)?);
    let x = widened(&step.input(0)?)?;
    let above = map(Op::Gt, (&x, threshold))?.select((&x - bias)?, 0)?;
    one(map(Op::Lt, (&x, -threshold))?.select((&x + bias)?, above)?.astype(step.ty(0)?.dtype()))
}

fn clip(step: &Step) -> Outputs {
    let mut x = step.input(0)?;
    for (position, attribute, op) in [(1, "min", Op::Max), (2, "max", Op::Min)] {
        if step.has_input(position) {
            x = map(op, (&x, step.term(position, x.aval())?))?;
        } else if let Some(bound) = step.get::<f64>(attribute)? {
            // Old models spell "no bound" as the largest f32, which a narrower float can't hold.
            let fits = Number::from(bound).to_tensor(x.dtype()).is_ok();
            x = map(op, (&x, if fits { bound } else { bound * f64::INFINITY }))?;
        }
    }
    Ok(vec![x])
}

fn gelu(step: &Step) -> Outputs {
    let x = widened(&step.input(0)?)?;
    let gate = match step.choice("approximate", &["none", "tanh"])? {
        "none" => map(Op::Erf, [(&x * FRAC_1_SQRT_2)?])?,
        _ => {
            let cubic = map(Op::ScaledAdd, (&x, map(Op::IntegerPow { y: 3 }, [&x])?, 0.044_715))?;
            map(Op::Tanh, [(cubic * FRAC_2_PI.sqrt())?])?
        }
    };
    one(((x * 0.5)? * (gate + 1)?)?.astype(step.ty(0)?.dtype()))
}

fn softmax(step: &Step, logarithmic: bool) -> Outputs {
    let input = step.input(0)?;
    // Until opset 13, all the axes from `axis` on count as one.
    let (x, axis) = match step.opset {
        ..13 => (flattened(&input, step.axis(1, input.ndim())?)?, 1),
        _ => (input.clone(), step.axis(-1, input.ndim())?),
    };
    if x.size() == 0 {
        return Ok(vec![input]);
    }
    // The total is at most the length of the axis, which even an f16 can usually hold.
    let x = if logarithmic || x.shape()[axis] > 1 << 15 { widened(&x)? } else { x };
    let sum = |terms: &GlobalArray| kept(&terms.sum(axis as isize)?, &x, &[axis]);
    let shifted = (&x - kept(&x.max(axis as isize)?, &x, &[axis])?)?;
    let powers = map(Op::Exp, [&shifted])?;
    let result = if logarithmic {
        // The greatest power is 1. It is left out of the sum, where it would drown small ones.
        let ones = map(Op::Eq, (&shifted, 0))?.astype(x.dtype())?;
        let rest = (sum(&(powers - &ones)?)? + (sum(&ones)? - 1)?)?;
        shifted - map(Op::Log1p, [rest])?
    } else {
        &powers / sum(&powers)?
    };
    one(result?.astype(input.dtype())?.reshape(input.shape()))
}
