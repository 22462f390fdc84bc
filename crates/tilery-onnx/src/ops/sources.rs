//! Operators that make arrays.

use tilery_global::GlobalArray;
use tilery_ir::op::Op;
use tilery_tensor::{DType, IntoTensor, Number, Tensor, TensorType, ensure, error};

use super::arrays::map;
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, lengths};

pub const OPERATORS: &[Operator] = &[
    op("Constant", "value value_float value_floats value_int value_ints", constant),
    op("ConstantOfShape", "value", |it| {
        let value: Tensor = it.get_or("value", 0f32.into_tensor()?)?;
        one(it.constant(value.reshape([])?)?.broadcast_to(lengths(&it.required_ints(0, "shape")?)?))
    })
    .fixing(&[0]),
    op("Range", "stash_type", range).fixing(&[0, 1, 2]),
    op("EyeLike", "dtype k", |it| {
        let Ok(shape) = it.ty(0)?.shape().try_into() else {
            return Err(error!(Shape, "{} is not a matrix", it.ty(0)?));
        };
        let (k, dtype) = (it.get_or::<i64>("k", 0)?, it.get_or("dtype", it.ty(0)?.dtype())?);
        one(GlobalArray::eye(it.device(), shape, k as isize, dtype))
    })
    .not_reading(&[0]),
    op("RandomUniform", "dtype high low seed shape", uniform),
    op("RandomUniformLike", "dtype high low seed", uniform).not_reading(&[0]),
    op("RandomNormal", "dtype mean scale seed shape", normal),
    op("RandomNormalLike", "dtype mean scale seed", normal).not_reading(&[0]),
];

fn uniform(step: &Step) -> Outputs {
    let (low, high) = (step.float("low", 0.0)?.into(), step.float("high", 1.0)?.into());
    random(step, |shape, dtype| Op::RandomUniform { shape, dtype, low, high })
}

fn normal(step: &Step) -> Outputs {
    let (mean, stddev) = (step.float("mean", 0.0)?.into(), step.float("scale", 1.0)?.into());
    random(step, |shape, dtype| Op::RandomNormal { shape, dtype, mean, stddev })
}

fn constant(step: &Step) -> Outputs {
    let data = match step.attributes.keys().min().map(String::as_str) {
        Some("value_float") => (step.required::<f64>("value_float")? as f32).into_tensor(),
        Some("value_floats") => step.required::<Vec<f32>>("value_floats")?.into_tensor(),
        Some("value_int") => step.required::<i64>("value_int")?.into_tensor(),
        Some("value_ints") => step.required::<Vec<i64>>("value_ints")?.into_tensor(),
        _ => step.required("value"),
    };
    one(step.constant(data?))
}

fn range(step: &Step) -> Outputs {
    let scalar = |position| match step.numbers(position)?.as_deref() {
        Some(&[number]) => Ok(number),
        _ => Err(error!(Shape, "input {position} must be one number")),
    };
    let (start, limit, delta, dtype) = (scalar(0)?, scalar(1)?, scalar(2)?, step.ty(0)?.dtype());
    ensure!(delta.to_f64() != 0.0, Argument, "its delta is 0");
    let (count, wide) = match (start, limit, delta) {
        (Number::Int(start), Number::Int(limit), Number::Int(delta)) => (
            ((limit - start + delta - delta.signum()) / delta).clamp(0, 1 << 62) as usize,
            DType::I64,
        ),
        _ => (((limit.to_f64() - start.to_f64()) / delta.to_f64()).ceil() as usize, DType::F64),
    };
    let counts = GlobalArray::arange(step.device(), count, wide)?;
    one(map(Op::ScaledAdd, (start, counts, delta))?.astype(dtype))
}

/// Each tile draws its own block.
fn random(step: &Step, draw: impl Fn(Vec<usize>, DType) -> Op) -> Outputs {
    let ty = match step.ty(0) {
        Ok(like) => TensorType::new(step.get_or("dtype", like.dtype())?, like.shape())?,
        Err(_) => TensorType::new(
            step.get_or("dtype", DType::F32)?,
            step.required::<Vec<usize>>("shape")?,
        )?,
    };
    one(GlobalArray::generated(step.device(), draw(ty.shape().into(), ty.dtype())))
}
