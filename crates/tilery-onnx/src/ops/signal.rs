//! Fourier transforms and their windows. A complex tensor has a last axis of two parts.

use std::f64::consts::TAU;

use tilery_algorithms::fft::Fft;
use tilery_global::{ComplexArray, GlobalArray};
use tilery_tensor::{DType, Result, ensure, error};

use super::arrays::{check_rank, keyed, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, lengths, resolve};

pub const OPERATORS: &[Operator] = &[
    op("DFT", "axis inverse onesided", transform).fixing(&[1, 2]),
    op("STFT", "onesided", short_time).fixing(&[1, 3]),
    op("HannWindow", "output_datatype periodic", |it| window(it, &[0.5, -0.5])).fixing(&[0]),
    op("BlackmanWindow", "output_datatype periodic", |it| window(it, &[0.42, -0.5, 0.08]))
        .fixing(&[0]),
    op("HammingWindow", "alpha beta output_datatype periodic", |it| match it.opset {
        ..29 => window(it, &[25.0 / 46.0, -21.0 / 46.0]),
        _ => window(it, &[it.float("alpha", 0.54)?, -it.float("beta", 0.46)?]),
    })
    .fixing(&[0]),
];

fn length(step: &Step, position: usize) -> Result<Option<usize>> {
    Ok(lengths(&step.ints(position, "a length")?.unwrap_or_default())?.first().copied())
}

fn complex(x: &GlobalArray) -> Result<ComplexArray> {
    check_rank(x, 2..)?;
    let (wide, last) = (widened(x)?, x.ndim() - 1);
    ensure!(
        matches!(x.shape()[last], 1 | 2),
        Shape,
        "the last axis of {} isn't one or two parts",
        x.aval()
    );
    ComplexArray::of(
        keyed(&wide, last, 0)?,
        (x.shape()[last] == 2).then(|| keyed(&wide, last, 1)).transpose()?,
    )
}

/// The parts on a last axis. With `half`, that axis loses its negative frequencies.
fn stored(z: &ComplexArray, half: Option<usize>, dtype: DType) -> Outputs {
    let parts = GlobalArray::stack([z.real(), &z.imag()?], -1)?.astype(dtype)?;
    one(half.iter().try_fold(parts, |x, &axis| keyed(&x, axis, ..x.shape()[axis] / 2 + 1)))
}

fn transform(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let axis = match step.opset {
        ..20 => step.get_or("axis", 1)?,
        _ => step.ints(2, "axis")?.and_then(|it| it.first().copied()).unwrap_or(-2),
    };
    let (z, axis) = (complex(&x)?, resolve(axis, x.ndim())?);
    let fft =
        length(step, 1)?.iter().fold(Fft::along([axis as isize]), |fft, &len| fft.lengths([len]));
    match (step.flag("inverse", false)?, step.flag("onesided", false)?) {
        (true, true) => one(fft.real_inverse(&z)?.expand_dims([-1])?.astype(x.dtype())),
        (true, false) => stored(&fft.inverse(&z)?, None, x.dtype()),
        (false, is_half) => stored(&fft.forward(&z)?, is_half.then_some(axis), x.dtype()),
    }
}

fn short_time(step: &Step) -> Outputs {
    let (x, window) = (step.input(0)?, step.optional(2)?);
    let z = complex(&if x.ndim() == 2 { x.expand_dims([2])? } else { x.clone() })?;
    let hop = length(step, 1)?
        .filter(|it| *it > 0)
        .ok_or_else(|| error!(Argument, "its frame step isn't positive"))?;
    let len = x.shape()[1];
    let frame = length(step, 3)?.or(window.as_ref().map(GlobalArray::size)).unwrap_or(len);
    ensure!(frame <= len && x.ndim() <= 3, Shape, "{} has no frames of {frame}", x.aval());
    let count = |len| GlobalArray::arange(step.device(), len, DType::I64);
    let places = ((count((len - frame) / hop + 1)? * hop)?.expand_dims([1])? + count(frame)?)?;
    let frames = z.each(|part| {
        window.iter().try_fold(part.take(&places, 1)?, |x, window| x * widened(window)?)
    })?;
    stored(&Fft::along([2]).forward(&frames)?, step.flag("onesided", true)?.then_some(2), x.dtype())
}

/// A sum of cosines, with one coefficient for each harmonic.
fn window(step: &Step, coefficients: &[f64]) -> Outputs {
    let len = length(step, 0)?.ok_or_else(|| error!(Shape, "its size is empty"))?;
    let period = len as f64 - f64::from(!step.flag("periodic", true)?);
    let angles = (GlobalArray::arange(step.device(), len, DType::F64)? * (TAU / period))?;
    let first = GlobalArray::full(step.device(), [len], 0, DType::F64)?;
    let sum = (0..)
        .zip(coefficients)
        .try_fold(first, |sum, (order, &it)| sum + ((&angles * order)?.cos()? * it)?)?;
    one(sum.astype(step.get_or("output_datatype", DType::F32)?))
}
