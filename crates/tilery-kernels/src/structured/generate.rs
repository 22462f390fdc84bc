//! The ops that make their results from nothing, or from a tile's random generators.

use std::f64::consts::TAU;

use half::f16;
use tilery_ir::op::Seeds;
use tilery_tensor::{DType, Number, Tensor};

use super::{Plan, Types};
use crate::strided::fill;
use crate::value::{cast, cast_mut, with_width};

pub fn iota(types: Types<'_>) -> Plan {
    let plan = Plan::new(|call| {
        cast_mut::<u64>(call.outputs[0]).iter_mut().zip(0..).for_each(|(out, count)| *out = count);
    });
    types.computing_in(DType::U64, &[], plan)
}

fn stored(number: Number, dtype: DType) -> Tensor {
    number.to_tensor(dtype).expect("the shape rule has passed")
}

pub fn full(value: Number, dtype: DType) -> Plan {
    let element = stored(value, dtype);
    Plan::new(move |call| fill(call.outputs[0], element.as_bytes()))
}

fn required(seeds: Option<&mut Seeds>) -> &mut Seeds {
    seeds.expect("an op that uses the generator is given the seeds")
}

pub fn get_seeds() -> Plan {
    Plan::new(|call| call.outputs[0].copy_from_slice(bytemuck::bytes_of(required(call.seeds))))
}

pub fn set_seeds() -> Plan {
    Plan::new(|call| bytemuck::bytes_of_mut(required(call.seeds)).copy_from_slice(call.inputs[0]))
}

/// One worker's xoroshiro128aox.
#[derive(Clone, Copy)]
struct Generator(u64, u64);

impl Generator {
    fn load(words: [u32; 4]) -> Self {
        let [a, b, c, d] = words.map(u64::from);
        Self(a | b << 32, c | d << 32)
    }

    fn store(self) -> [u32; 4] {
        [self.0, self.0 >> 32, self.1, self.1 >> 32].map(|word| word as u32)
    }

    #[inline(always)]
    fn draw(&mut self) -> u64 {
        let (either, both) = (self.0 ^ self.1, self.0 & self.1);
        *self = Self(self.0.rotate_left(55) ^ either ^ (either << 14), either.rotate_left(36));
        either ^ (both.rotate_left(1) | both.rotate_left(2))
    }
}

/// Sets each element from its position and from the generator of the worker whose turn it is.
fn deal<T>(seeds: Option<&mut Seeds>, output: &mut [T], make: impl Fn(usize, &mut Generator) -> T) {
    let seeds = required(seeds);
    let mut workers = seeds.map(Generator::load);
    for (round, elements) in output.chunks_mut(seeds.len()).enumerate() {
        for (turn, (element, worker)) in elements.iter_mut().zip(&mut workers).enumerate() {
            *element = make(round * seeds.len() + turn, worker);
        }
    }
    *seeds = workers.map(Generator::store);
}

/// The top `bits` of a draw, as a number from 0 up to 1.
fn fraction(draw: u64, bits: u32) -> f64 {
    (draw >> (64 - bits)) as f64 / (1u64 << bits) as f64
}

pub fn uniform(types: Types<'_>, low: Number, high: Number) -> Plan {
    let dtype = types.result.dtype();
    let bits = match dtype {
        DType::BF16 => 8,
        DType::F16 => 11,
        DType::F32 => 24,
        DType::F64 => 53,
        _ => return uniform_integers(dtype, low, high),
    };
    let ends = [low, high].map(|end| stored(end, dtype));
    let [low, high] = ends.each_ref().map(|end| end.number(0).map_or(0.0, Number::to_f64));
    let draws = Plan::new(move |call| {
        let between =
            |_, worker: &mut Generator| low + (high - low) * fraction(worker.draw(), bits);
        deal(call.seeds, cast_mut(call.outputs[0]), between);
    });
    let rounded = types.computing_in(DType::F64, &[], draws);
    with_width!(dtype.width(), T => {
        let [low, high] = ends.map(|end| cast::<T>(end.as_bytes())[0]);
        // Either zero equals a `high` of zero.
        let significant = if high << 1 == 0 { T::MAX >> 1 } else { T::MAX };
        rounded.with_finished(0, types.result.nbytes(), move |from, to| {
            for (to, &from) in cast_mut::<T>(to).iter_mut().zip(cast::<T>(from)) {
                *to = if (from ^ high) & significant == 0 { low } else { from };
            }
        })
    })
}

fn uniform_integers(dtype: DType, low: Number, high: Number) -> Plan {
    let [low, high] = [low, high].map(|end| end.to_integer().expect("the shape rule has passed"));
    let span = high.abs_diff(low);
    with_width!(dtype.width(), T => Plan::new(move |call| {
        deal(call.seeds, cast_mut(call.outputs[0]), |_, worker| {
            (low as T).wrapping_add(((u128::from(worker.draw()) * span) >> 64) as T)
        });
    }))
}

pub fn normal(types: Types<'_>, mean: Number, stddev: Number) -> Plan {
    let (mean, stddev) = (mean.to_f64(), stddev.to_f64());
    let plan = Plan::new(move |call| {
        deal(call.seeds, cast_mut(call.outputs[0]), |_, worker| {
            let above_zero = fraction(worker.draw(), 53) + f64::EPSILON / 2.0;
            let angle = TAU * fraction(worker.draw(), 53);
            mean + stddev * ((-2.0 * libm::log(above_zero)).sqrt() * libm::cos(angle))
        });
    });
    types.computing_in(DType::F64, &[], plan)
}

pub fn stochastic_round() -> Plan {
    Plan::new(|call| {
        let x = cast::<f32>(call.inputs[0]);
        let round = |at: usize, worker: &mut Generator| round_at_random(x[at], worker.draw());
        deal(call.seeds, cast_mut(call.outputs[0]), round);
    })
}

fn round_at_random(x: f32, draw: u64) -> f16 {
    if x.is_nan() {
        return f16::NAN;
    }
    // The gap between neighbouring `f16` is a power of two, so counting in gaps is exact.
    let size = f64::from(x.abs());
    let binade = f32::from_bits(x.to_bits() & f32::INFINITY.to_bits());
    let gap = f64::from(binade.clamp(f16::MIN_POSITIVE.to_f32(), 65536.0)) / 1024.0;
    let gaps = size.min(65536.0) / gap;
    let below = f64::from(gaps as u32);
    let rounded = if fraction(draw, 24) < gaps - below { below + 1.0 } else { below };
    f16::from_f32(((rounded * gap) as f32).copysign(x))
}
