//! The layers of [`nn`](super::nn) that have no window. Halves are computed in `f32`, and rounded
//! once.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tilery_collectives::Reduction;
use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_runtime::{Value, library, with_pullback};
use tilery_tensor::{DType, Result, ensure};

use super::promote::float_for;
use crate::axes::{one_axis, signed};
use crate::grad::put_along_axis;
use crate::lower::emit;
use crate::{Axes, GlobalArray, Keep};

/// `exp(x)`, divided by its sum over `axes`.
#[track_caller]
pub fn softmax(x: &GlobalArray, axes: impl Axes) -> Result<GlobalArray> {
    library("softmax", || {
        let axes = axes.resolve(x.shape())?;
        let steps = |x: &GlobalArray| {
            let weights = below_peak(x, &axes)?.exp()?;
            &weights / weights.sum(Keep(signed(axes.iter().copied())))?
        };
        // The total is at most the number of terms, which even an `f16` can usually hold.
        let terms: usize = axes.iter().map(|&axis| x.shape()[axis]).product();
        if x.dtype().is_float() && terms <= 1 << 15 { steps(x) } else { on_floats(x, steps) }
    })
}

/// The logarithm of [`softmax`], which stays accurate where that underflows.
#[track_caller]
pub fn log_softmax(x: &GlobalArray, axes: impl Axes) -> Result<GlobalArray> {
    library("log_softmax", || {
        let axes = axes.resolve(x.shape())?;
        on_floats(x, |x| {
            let shifted = below_peak(x, &axes)?;
            let sum = |terms: GlobalArray| terms.sum(Keep(signed(axes.clone())));
            // The greatest power is 1. It is left out of the sum, where it would drown small ones.
            let ones = shifted.equal(0)?.converted(x.dtype())?;
            let rest = (sum((shifted.exp()? - &ones)?)? + (sum(ones)? - 1)?)?;
            shifted - rest.log1p()?
        })
    })
}

/// `log(sum(exp(x)))` over `axes`, without overflow on the way.
#[track_caller]
pub fn logsumexp(x: &GlobalArray, axes: impl Axes) -> Result<GlobalArray> {
    library("logsumexp", || {
        x.reducing(axes, |axes| {
            on_floats(x, |x| {
                let peak = x.fold(Reduction::Max, axes)?;
                let shift = peak.isfinite()?.select(&peak, 0)?;
                (x - x.with_axes_of(&shift, axes)?)?.exp()?.fold(Reduction::Sum, axes)?.log()?
                    + shift
            })
        })
    })
}

/// The two forms of [`gelu`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gelu {
    /// By the error function.
    Exact,
    /// The usual approximation by `tanh`.
    Tanh,
}

/// `x` times the probability that a standard normal variable is below it.
#[track_caller]
pub fn gelu(x: &GlobalArray, form: Gelu) -> Result<GlobalArray> {
    const CUBIC: f64 = 0.044_715;
    library("gelu", || {
        on_floats(x, |x| {
            let doubled_probability = match form {
                Gelu::Exact => GlobalArray::map(Op::Erfc, [(x * -FRAC_1_SQRT_2)?]),
                Gelu::Tanh => {
                    let inner = (x.square()?.affine(CUBIC, 1)? * x)?;
                    (inner * (FRAC_2_SQRT_PI * FRAC_1_SQRT_2))?.tanh()? + 1
                }
            };
            doubled_probability * (x * 0.5)?
        })
    })
}

/// `x` less its mean over `axes`, divided by `sqrt(variance + epsilon)`. Then `scale` multiplies it
/// and `bias` is added, if they are given. Both broadcast against `x`.
#[track_caller]
pub fn layer_norm(
    x: &GlobalArray,
    scale: Option<&GlobalArray>,
    bias: Option<&GlobalArray>,
    axes: impl Axes,
    epsilon: f64,
) -> Result<GlobalArray> {
    library("layer_norm", || {
        let axes = signed(axes.resolve(x.shape())?);
        on_floats(x, |x| {
            let centred = (x - x.mean(Keep(&axes[..]))?)?;
            let variance = centred.square()?.mean(Keep(&axes[..]))?;
            let mut result = (centred * GlobalArray::map(Op::Rsqrt, [(variance + epsilon)?])?)?;
            for (op, operand) in [(Op::Mul, scale), (Op::Add, bias)] {
                if let Some(operand) = operand {
                    result = GlobalArray::map(op, [result, operand.converted(x.dtype())?])?;
                }
            }
            Ok(result)
        })
    })
}

/// The `k` largest elements along `axis`, largest first, and their `i32` positions: the table's
/// `top_k`. Equal elements keep their order. Fails if the axis is shorter than `k`.
#[track_caller]
pub fn top_k(x: &GlobalArray, k: usize, axis: isize) -> Result<[GlobalArray; 2]> {
    library("top_k", || {
        let along = one_axis(axis, x.shape())?;
        let len = x.shape()[along];
        ensure!(k <= len, Shape, "k is {k}, but axis {along} of {} has {len} entries", x.aval();
            "give a k of at most {len}");
        ensure!(i32::try_from(len).is_ok(), Limit, "i32 can't count the {len} entries of the axis";
            "use argsort");
        let results = with_pullback(
            "top_k",
            vec![x.value.clone()],
            |mut operands| largest(&GlobalArray::of(operands.remove(0)), k, along),
            move |operands, results, cotangents| {
                let put = |g| put_along_axis(g, &results[1], along, &operands[0]);
                Ok(vec![cotangents[0].as_ref().map(put).transpose()?.map(GlobalArray::into_value)])
            },
        )?;
        Ok([0, 1].map(|it| GlobalArray::of(results[it].clone())))
    })
}

/// Floats are compared as integers, which no gradient could follow.
fn largest(x: &GlobalArray, k: usize, axis: usize) -> Result<Vec<Value>> {
    let selection = GlobalOp::Op(Op::TopK { k, axis: axis as isize });
    let mut results = emit(x.device(), selection, &[&ordered_bits(x)?])?;
    if x.dtype().is_float() {
        results[0] = bitcast(&folded(&GlobalArray::of(results[0].clone()))?, x.dtype())?.value;
    }
    Ok(results)
}

/// Integers that are ordered as IEEE 754's total order has the floats.
fn ordered_bits(x: &GlobalArray) -> Result<GlobalArray> {
    match x.dtype() {
        DType::F16 | DType::BF16 => folded(&bitcast(x, DType::I16)?),
        DType::F32 => folded(&bitcast(x, DType::I32)?),
        DType::F64 => folded(&bitcast(x, DType::I64)?),
        _ => Ok(x.clone()),
    }
}

/// Reverses the order of the negative integers. It is its own inverse.
fn folded(bits: &GlobalArray) -> Result<GlobalArray> {
    bits.less(0)?.select((bits ^ Reduction::Min.identity(bits.dtype()))?, bits)
}

fn bitcast(x: &GlobalArray, new_dtype: DType) -> Result<GlobalArray> {
    x.apply(GlobalOp::Op(Op::BitcastConvertType { new_dtype }), &[])
}

fn on_floats(
    x: &GlobalArray,
    steps: impl FnOnce(&GlobalArray) -> Result<GlobalArray>,
) -> Result<GlobalArray> {
    x.astype(float_for(x.dtype()))?.in_steps(steps)
}

fn below_peak(x: &GlobalArray, axes: &[usize]) -> Result<GlobalArray> {
    x - x.with_axes_of(&x.fold(Reduction::Max, axes)?, axes)?
}
