//! A tile's six generators, and the ops that draw from them.

use std::f64::consts::TAU;

use tilery_ir::op::{Op, Seeds};
use tilery_tensor::{Number, Result, Tensor, TensorType};

use super::convert;
use super::float_format::FloatFormat;
use super::value::{Bits, Element, store_all};

pub fn evaluate(
    op: &Op,
    operands: &[Tensor],
    results: &[TensorType],
    seeds: &mut Seeds,
) -> Result<Vec<Tensor>> {
    let result = match (op, operands, results) {
        (Op::SetSeeds, [words], []) => {
            seeds.as_flattened_mut().copy_from_slice(words.as_slice()?);
            return Ok(Vec::new());
        }
        (Op::GetSeeds, [], [ty]) => {
            store_all(seeds.as_flattened().iter().map(|&word| Bits::from(word)), ty)
        }
        (&Op::RandomUniform { low, high, .. }, [], [ty]) if ty.dtype().is_float() => {
            uniform_floats(low, high, ty, seeds)
        }
        (&Op::RandomUniform { low, high, .. }, [], [ty]) => uniform_integers(low, high, ty, seeds),
        (&Op::RandomNormal { mean, stddev, .. }, [], [ty]) => normal(mean, stddev, ty, seeds),
        (Op::StochasticRound, [x], [ty]) => stochastic_round(x, ty, seeds),
        _ => unreachable!("{op} uses no generator"),
    };
    Ok(vec![result?])
}

/// One step of xoroshiro128aox, by the worker whose turn `element` is.
fn draw(seeds: &mut Seeds, element: usize) -> u64 {
    let words = &mut seeds[element % seeds.len()];
    let [s0, s1] = [0, 2].map(|low| u64::from(words[low]) | (u64::from(words[low + 1]) << 32));
    let (either, both) = (s0 ^ s1, s0 & s1);
    let (s0, s1) = (s0.rotate_left(55) ^ either ^ (either << 14), either.rotate_left(36));
    *words = [s0, s0 >> 32, s1, s1 >> 32].map(|word| word as u32);
    either ^ (both.rotate_left(1) | both.rotate_left(2))
}

/// The top `digits` bits of a draw, as a fraction from 0 up to 1.
fn fraction(draw: u64, digits: i32) -> f64 {
    libm::ldexp((draw >> (64 - digits)) as f64, -digits)
}

fn uniform_integers(
    low: Number,
    high: Number,
    ty: &TensorType,
    seeds: &mut Seeds,
) -> Result<Tensor> {
    let [low, high] = [low, high].map(|bound| bound.to_integer().expect("the bounds are whole"));
    let scaled = |draw: u64| ((u128::from(draw) * high.abs_diff(low)) >> 64) as i128;
    store_all((0..ty.size()).map(|element| low + scaled(draw(seeds, element))), ty)
}

fn uniform_floats(low: Number, high: Number, ty: &TensorType, seeds: &mut Seeds) -> Result<Tensor> {
    let format = FloatFormat::of(ty.dtype());
    let [low, high] = [low.to_tensor(ty.dtype())?, high.to_tensor(ty.dtype())?];
    let [low, high] = [f64::load(&low)?[[]], f64::load(&high)?[[]]];
    let values = (0..ty.size()).map(|element| {
        let value = low + (high - low) * fraction(draw(seeds, element), format.digits);
        if format.nearest(value) == high { low } else { value }
    });
    convert::from_floats(values, ty)
}

/// The Box-Muller transform.
fn normal(mean: Number, stddev: Number, ty: &TensorType, seeds: &mut Seeds) -> Result<Tensor> {
    let values = (0..ty.size()).map(|element| {
        let u = fraction(draw(seeds, element), 53) + libm::ldexp(1.0, -53);
        let v = fraction(draw(seeds, element), 53);
        mean.to_f64() + stddev.to_f64() * ((-2.0 * libm::log(u)).sqrt() * libm::cos(TAU * v))
    });
    convert::from_floats(values, ty)
}

fn stochastic_round(x: &Tensor, ty: &TensorType, seeds: &mut Seeds) -> Result<Tensor> {
    let format = FloatFormat::of(ty.dtype());
    let values = f64::load(x)?.into_iter().enumerate().map(|(element, x)| {
        let chance = fraction(draw(seeds, element), 24);
        let [below, above] = [f64::floor, f64::ceil].map(|way| format.round_with(x.abs(), way));
        (if chance * (above - below) < x.abs() - below { above } else { below }).copysign(x)
    });
    store_all(values, ty)
}
