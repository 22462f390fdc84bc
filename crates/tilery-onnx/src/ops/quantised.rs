//! Quantised tensors: integers with a scale and a zero point.
//!
//! The chip has no products of bytes, so those run, and are charged, in `i32`.

use tilery_global::GlobalArray;
use tilery_ir::op::{Op, RoundingMethod};
use tilery_tensor::{DType, Result, ensure};

use super::arrays::{keyed, map, widened};
use super::windows::convolved;
use crate::operator::{Operator, Outputs, one, op};
use crate::step::Step;

const CONV: &str = "auto_pad dilations group kernel_shape pads strides";

pub const OPERATORS: &[Operator] = &[
    op("QuantizeLinear", "axis block_size output_dtype precision saturate", quantise),
    op("DequantizeLinear", "axis block_size output_dtype", dequantise),
    op("DynamicQuantizeLinear", "", quantise_by_range),
    op("MatMulInteger", "", |it| one(product(it, [0, 2, 1, 3]))),
    op("ConvInteger", CONV, |it| one(convolution(it, [0, 2, 1, 3]))),
    op("QLinearMatMul", "", |it| {
        let scale = (of_rows(&widened(&it.input(1)?)?)? * widened(&it.input(4)?)?)?;
        requantised(it, &product(it, [0, 2, 3, 5])?, &scale)
    }),
    op("QLinearConv", CONV, |it| {
        let sums = convolution(it, [0, 2, 3, 5])?;
        let of_channels = |x: GlobalArray| x.ravel()?.along(1, sums.ndim());
        let scale = (it.input(1)? * of_channels(it.input(4)?)?)?;
        requantised(
            it,
            &it.optional(8)?
                .into_iter()
                .try_fold(sums.clone(), |y, bias| y + of_channels(bias)?)?,
            &scale,
        )
    }),
];

/// A scale or a zero point, which may differ along an axis, in a shape that broadcasts to `x`.
fn parameter(step: &Step, given: &GlobalArray, x: &GlobalArray) -> Result<GlobalArray> {
    match step.get_or("block_size", 0usize)? {
        _ if given.size() == 1 => given.reshape([0usize; 0]),
        0 => given.along(step.axis(1, x.ndim())?, x.ndim()),
        block => {
            let axis = step.axis(1, x.ndim())?;
            keyed(
                &given.repeat(block.min(x.shape()[axis]), axis as isize)?,
                axis,
                ..x.shape()[axis],
            )
        }
    }
}

/// The dtype that an attribute names, unless it is 0.
fn named_dtype(step: &Step, name: &str) -> Result<Option<DType>> {
    if step.get_or::<i64>(name, 0)? == 0 { Ok(None) } else { step.get(name) }
}

/// Rounds to the nearest even, adds the zero point and saturates.
fn to_integers(x: &GlobalArray, zero: Option<&GlobalArray>, dtype: DType) -> Result<GlobalArray> {
    ensure!(dtype.is_integer(), Type, "it can't quantise to {dtype}");
    let rounded =
        widened(&map(Op::Round { rounding_method: RoundingMethod::ToNearestEven }, [x])?)?;
    zero.iter()
        .try_fold(rounded.clone(), |sum, zero| sum + zero.astype(rounded.dtype())?)?
        .astype(dtype)
}

fn quantise(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let precision = named_dtype(step, "precision")?.unwrap_or(step.ty(1)?.dtype());
    let scale = parameter(step, &step.input(1)?, &x)?.astype(precision)?;
    let zero = step.optional(2)?.map(|it| parameter(step, &it, &x)).transpose()?;
    let dtype = zero.as_ref().map(GlobalArray::dtype).or(named_dtype(step, "output_dtype")?);
    one(to_integers(&(x.astype(precision)? / scale)?, zero.as_ref(), dtype.unwrap_or(DType::U8)))
}

fn dequantise(step: &Step) -> Outputs {
    let (x, scale) = (step.input(0)?, step.input(1)?);
    let steps = centred(step, [0, 2], |zero| parameter(step, zero, &x))?.astype(DType::F32)?;
    let y = (steps * parameter(step, &scale, &x)?.astype(DType::F32)?)?;
    one(y.astype(named_dtype(step, "output_dtype")?.unwrap_or(scale.dtype())))
}

fn quantise_by_range(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let (low, high) = (x.ravel()?.min(0)?.minimum(0)?, x.ravel()?.max(0)?.maximum(0)?);
    let scale = low.equal(&high)?.select(1, ((high - &low)? / 255)?)?;
    let zero = to_integers(&((-low)? / &scale)?, None, DType::U8)?;
    Ok(vec![to_integers(&(x / &scale)?, Some(&zero), DType::U8)?, scale, zero])
}

/// An input less its zero point, if it has one.
fn centred(
    step: &Step,
    [x, zero]: [usize; 2],
    shaped: impl Fn(&GlobalArray) -> Result<GlobalArray>,
) -> Result<GlobalArray> {
    let x = step.input(x)?.astype(DType::I32)?;
    step.optional(zero)?.iter().try_fold(x, |x, zero| x - shaped(zero)?.astype(DType::I32)?)
}

/// A vector of parameters for the left operand has one for each row.
fn of_rows(x: &GlobalArray) -> Result<GlobalArray> {
    if x.ndim() == 1 && x.size() > 1 { x.expand_dims([1]) } else { Ok(x.clone()) }
}

fn product(step: &Step, [a, a_zero, b, b_zero]: [usize; 4]) -> Result<GlobalArray> {
    centred(step, [a, a_zero], of_rows)?.matmul(&centred(step, [b, b_zero], |it| Ok(it.clone()))?)
}

fn convolution(step: &Step, [x, x_zero, filters, zero]: [usize; 4]) -> Result<GlobalArray> {
    let rank = step.ty(filters)?.ndim().max(1);
    let filters = centred(step, [filters, zero], |it| it.ravel()?.along(0, rank))?;
    convolved(step, &centred(step, [x, x_zero], |it| Ok(it.clone()))?, &filters)
}

/// Inputs 6 and 7 are the result's scale and zero point.
fn requantised(step: &Step, sums: &GlobalArray, scale: &GlobalArray) -> Outputs {
    let (factor, zero) = ((scale / widened(&step.input(6)?)?)?, step.input(7)?);
    one(to_integers(&(sums.astype(factor.dtype())? * factor)?, Some(&zero), zero.dtype()))
}
