//! Activation functions.

use tilery_global::nn::{self, Gelu};
use tilery_global::{AnyTerm, GlobalArray, Keep, Term};
use tilery_ir::op::Op;
use tilery_tensor::{Result, error};

use super::arrays::{flattened, map, positions, signed, widened};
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
    op("Celu", "alpha", |it| {
        let alpha = it.float("alpha", 1.0)?;
        in_floats(it, |x| x.maximum(0)? + ((x / alpha)?.expm1()? * alpha)?.minimum(0)?)
    }),
    op("Mish", "", |it| in_floats(it, |x| x * x.logaddexp(0)?.tanh()?)),
    op("Swish", "alpha", |it| in_floats(it, |x| swish(it, x))),
    op("SwiGLU", "alpha", |it| in_floats(it, |x| swish(it, x)? * widened(&it.input(1)?)?)),
    op("GeGLU", "approximate", |it| in_floats(it, |x| gelu(it, x)? * widened(&it.input(1)?)?)),
    op("Hardmax", "axis", hardmax),
    op("Shrink", "bias lambd", shrink),
    op("Clip", "min max", clip),
    op("Gelu", "approximate", |it| one(gelu(it, &it.input(0)?))),
    op("Softmax", "axis", |it| softmax(it, nn::softmax)),
    op("LogSoftmax", "axis", |it| softmax(it, nn::log_softmax)),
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
        "Softplus" => x.logaddexp(0),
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
    let x = step.input(0)?;
    let bound = |position, attribute| match step.has_input(position) {
        true => step.term(position, x.aval()).map(Some),
        false => Ok(step.get::<f64>(attribute)?.map(Term::into_any)),
    };
    one(x.clip::<AnyTerm>(bound(1, "min")?, bound(2, "max")?))
}

/// A function of several steps, which halves take in `f32`.
fn in_floats(step: &Step, function: impl Fn(&GlobalArray) -> Result<GlobalArray>) -> Outputs {
    one(function(&widened(&step.input(0)?)?)?.astype(step.ty(0)?.dtype()))
}

fn swish(step: &Step, x: &GlobalArray) -> Result<GlobalArray> {
    x * map(Op::Logistic, [(x * step.float("alpha", 1.0)?)?])?
}

fn gelu(step: &Step, x: &GlobalArray) -> Result<GlobalArray> {
    let is_exact = step.choice("approximate", &["none", "tanh"])? == "none";
    nn::gelu(x, if is_exact { Gelu::Exact } else { Gelu::Tanh })
}

fn hardmax(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let (lanes, axis) = match step.opset {
        ..13 => (flattened(&x, step.axis(1, x.ndim())?)?, 1),
        _ => (x.clone(), step.axis(-1, x.ndim())?),
    };
    let is_first = lanes.argmax(Keep(axis as isize))?.equal(positions(&lanes, axis)?)?;
    one(is_first.astype(x.dtype())?.reshape(x.shape()))
}

fn softmax(step: &Step, form: fn(&GlobalArray, Vec<isize>) -> Result<GlobalArray>) -> Outputs {
    let x = step.input(0)?;
    // Until opset 13, all the axes from `axis` on count as one.
    let axes = match step.opset {
        ..13 => (step.axis(1, x.ndim())?..x.ndim()).collect(),
        _ => vec![step.axis(-1, x.ndim())?],
    };
    one(form(&x, signed(&axes)))
}
