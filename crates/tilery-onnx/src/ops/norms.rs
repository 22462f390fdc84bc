//! The normalisations that have no running statistics, and losses.

use tilery_global::{GlobalArray, Keep, nn};
use tilery_tensor::{DType, Result, ensure};

use super::arrays::{check_rank, signed, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, resolve_all};

pub const OPERATORS: &[Operator] = &[
    op("RMSNormalization", "axis epsilon stash_type", root_mean_square),
    op("InstanceNormalization", "epsilon", |it| in_groups(it, it.ty(1)?.size())),
    op("GroupNormalization", "epsilon num_groups stash_type", |it| {
        in_groups(it, it.required("num_groups")?)
    }),
    op("MeanVarianceNormalization", "axes epsilon", mean_and_variance),
    op("LpNormalization", "axis p", by_norm),
    op("NegativeLogLikelihoodLoss", "ignore_index reduction", |it| one(loss(it, &it.input(0)?))),
    op("SoftmaxCrossEntropyLoss", "ignore_index reduction", |it| {
        let logs = nn::log_softmax(&it.input(0)?, 1)?;
        Ok(vec![loss(it, &logs)?, logs])
    }),
];

fn root_mean_square(step: &Step) -> Outputs {
    let (x, scale) = (widened(&step.input(0)?)?, step.input(1)?);
    let axes: Vec<_> = (step.axis(-1, x.ndim())?..x.ndim()).collect();
    let size = (x.square()?.mean(Keep(signed(&axes)))? + step.float("epsilon", 1e-5)?)?.sqrt()?;
    one((x / size)?.astype(scale.dtype())? * scale)
}

fn in_groups(step: &Step, groups: usize) -> Outputs {
    let x = step.input(0)?;
    check_rank(&x, 2..)?;
    let (batch, channels) = (x.shape()[0], x.shape()[1]);
    ensure!(
        groups > 0 && channels % groups == 0,
        Shape,
        "{} has no {groups} groups of channels",
        x.aval()
    );
    let grouped = widened(&x)?.reshape([
        batch,
        groups,
        channels / groups * x.shape()[2..].iter().product::<usize>(),
    ])?;
    let y = nn::layer_norm(&grouped, None, None, 2, step.float("epsilon", 1e-5)?)?
        .reshape(x.shape())?;
    // In opset 18 there is one for each group.
    let parameter = |position| {
        let given = step.input(position)?.astype(y.dtype())?;
        given.repeat(channels / given.size().max(1), 0)?.along(1, x.ndim())
    };
    one(((&y * parameter(1)?)? + parameter(2)?)?.astype(x.dtype()))
}

fn mean_and_variance(step: &Step) -> Outputs {
    let x = widened(&step.input(0)?)?;
    let axes = signed(&resolve_all(Some(step.get_or("axes", [0, 2, 3])?), x.ndim())?);
    let spread = (x.std(Keep(&axes[..]), 0)? + step.float("epsilon", 1e-9)?)?;
    one(((&x - x.mean(Keep(&axes[..]))?)? / spread)?.astype(step.ty(0)?.dtype()))
}

fn by_norm(step: &Step) -> Outputs {
    let x = widened(&step.input(0)?)?;
    let axis = step.axis(-1, x.ndim())? as isize;
    if x.size() == 0 {
        return one(step.input(0));
    }
    let unless_zero = |size: GlobalArray| size.equal(0)?.select(1, &size);
    // Scaled first, so that no power overflows.
    let scaled = (&x / unless_zero(x.abs()?.max(Keep(axis))?)?)?;
    let norm = scaled.norm(step.get_or::<usize>("p", 2usize)? as f64, Keep(axis))?;
    one((scaled / unless_zero(norm)?)?.astype(step.ty(0)?.dtype()))
}

/// `logs` has the logarithm of each class's probability along axis 1.
fn loss(step: &Step, logs: &GlobalArray) -> Result<GlobalArray> {
    let (wide, classes) = (widened(logs)?, step.input(1)?.astype(DType::I64)?);
    let counts = match step.get::<i64>("ignore_index")? {
        Some(ignored) => classes.not_equal(ignored)?,
        None => GlobalArray::full(step.device(), classes.shape(), true, DType::Bool)?,
    };
    let classes = counts.select(classes, 0)?;
    let weights = match step.optional(2)? {
        Some(weights) => counts.select(widened(&weights)?.take(&classes, 0)?, 0)?,
        None => counts.astype(wide.dtype())?,
    };
    let chosen = wide.take_along_axis(&classes.expand_dims([1])?, 1)?.squeeze(1)?;
    let losses = counts.select(((-chosen)? * &weights)?, 0)?;
    let total = |x: &GlobalArray| x.ravel()?.sum(0);
    let result = match step.choice("reduction", &["mean", "sum", "none"])? {
        "mean" => (total(&losses)? / total(&weights)?)?,
        "sum" => total(&losses)?,
        _ => losses,
    };
    result.astype(logs.dtype())
}
