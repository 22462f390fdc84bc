//! Sorting, and finding the largest or smallest elements of each lane.
//!
//! Every dtype maps to `u64` keys that sort as it does. With the element's position below the key
//! in a `u128`, no two entries tie, so an unstable sort gives the stable order without allocating.

use bytemuck::Pod;
use half::{bf16, f16};
use tilery_tensor::{DType, TensorType};

use super::plan::carve;
use super::{Lanes, Plan, Types};
use crate::value::{
    Value, canonicalizer, cast, cast_mut, with_integer, with_value, with_width, working_dtype,
};

pub fn extreme_position(types: Types<'_>, lanes: Lanes, largest: bool) -> Plan {
    let Types { level, operands, result } = types;
    let dtype = working_dtype(operands[0].dtype());
    let plan = with_value!(dtype, T => match largest {
        true => first_best::<T>(lanes, |next, best| next <= best),
        false => first_best::<T>(lanes, |next, best| next >= best),
    });
    plan.reading_as(level, 0, &operands[0], dtype).writing_as(level, 0, result, DType::U64)
}

fn first_best<T: Value>(
    lanes: Lanes,
    loses: impl Fn(T, T) -> bool + Send + Sync + 'static,
) -> Plan {
    Plan::new(move |call| {
        let x = cast::<T>(call.inputs[0]);
        for (position, start) in cast_mut::<u64>(call.outputs[0]).iter_mut().zip(lanes.starts()) {
            let mut best = (0, x[start]);
            for step in 0..lanes.len {
                let next = x[start + step * lanes.inner];
                if !loses(next, best.1) {
                    best = (step, next);
                    if next.is_unordered() {
                        break;
                    }
                }
            }
            *position = best.0 as u64;
        }
    })
}

/// Reads the key of one element.
type Key = fn(&[u8], usize) -> u64;

/// Zeros are equal. So are NaNs, which are above everything else.
fn sort_key(dtype: DType) -> Key {
    fn float<T: Pod + Into<f64>>(x: &[u8], at: usize) -> u64 {
        let value: f64 = cast::<T>(x)[at].into();
        float_key(canonicalizer()(value + 0.0).to_bits())
    }
    match dtype {
        DType::F16 => float::<f16>,
        DType::BF16 => float::<bf16>,
        DType::F32 => float::<f32>,
        DType::F64 => float::<f64>,
        _ => total_order_key(dtype),
    }
}

/// Floats go by IEEE 754's total order, in which only equal bits are equal.
fn total_order_key(dtype: DType) -> Key {
    fn float<Bits: Pod + Into<u64>>(x: &[u8], at: usize) -> u64 {
        float_key(cast::<Bits>(x)[at].into() << (64 - 8 * size_of::<Bits>()))
    }
    if dtype.is_float() {
        return with_width!(dtype.width(), Bits => float::<Bits>);
    }
    with_integer!(working_dtype(dtype), T => {
        |x, at| (i128::from(cast::<T>(x)[at]) - i128::from(T::MIN)) as u64
    })
}

/// Takes the bits of a float of any width, with its sign in the top bit.
fn float_key(bits: u64) -> u64 {
    if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }
}

fn entry(key: u64, position: usize) -> u128 {
    u128::from(key) << 64 | position as u128
}

fn position_of(entry: u128) -> usize {
    entry as u64 as usize
}

/// Writes the elements of `x` at `sources` to the lane of `output` that begins at `start`.
fn write_lane(
    width: usize,
    x: &[u8],
    sources: impl Iterator<Item = usize>,
    output: &mut [u8],
    start: usize,
    stride: usize,
) {
    with_width!(width, T => {
        let (x, lane) = (cast::<T>(x), cast_mut::<T>(output)[start..].iter_mut().step_by(stride));
        lane.zip(sources).for_each(|(element, source)| *element = x[source]);
    });
}

pub fn sort(operands: &[TensorType], lanes: Lanes, num_keys: usize) -> Plan {
    let keys: Vec<_> = operands[..num_keys].iter().map(|x| sort_key(x.dtype())).collect();
    let widths: Vec<_> = operands.iter().map(|x| x.dtype().width()).collect();
    let [entry_bytes, order_bytes] = [size_of::<u128>(), size_of::<usize>()].map(|n| n * lanes.len);
    let plan = Plan::new(move |mut call| {
        let entries = cast_mut::<u128>(carve(&mut call.scratch, entry_bytes));
        let order = cast_mut::<usize>(carve(&mut call.scratch, order_bytes));
        for start in lanes.starts() {
            order.iter_mut().zip(0..).for_each(|(at, step)| *at = start + step * lanes.inner);
            // Stable sorts by each key, from the last to the first, give the lexicographic order.
            for (key, x) in keys.iter().zip(call.inputs).rev() {
                for (rank, (slot, &at)) in entries.iter_mut().zip(&*order).enumerate() {
                    *slot = entry(key(x, at), rank);
                }
                entries.sort_unstable();
                entries.iter_mut().for_each(|slot| *slot = entry(0, order[position_of(*slot)]));
                order.iter_mut().zip(&*entries).for_each(|(at, &slot)| *at = position_of(slot));
            }
            for ((&width, x), output) in widths.iter().zip(call.inputs).zip(&mut *call.outputs) {
                write_lane(width, x, order.iter().copied(), output, start, lanes.inner);
            }
        }
    });
    plan.with_scratch(entry_bytes).with_scratch(order_bytes)
}

pub fn top_k(dtype: DType, lanes: Lanes, k: usize) -> Plan {
    let (key, entry_bytes) = (total_order_key(dtype), size_of::<u128>() * lanes.len);
    let plan = Plan::new(move |mut call| {
        let entries = cast_mut::<u128>(carve(&mut call.scratch, entry_bytes));
        let (x, stride) = (call.inputs[0], lanes.inner);
        for (from, to) in lanes.starts().zip(Lanes { len: k, ..lanes }.starts()) {
            for (step, slot) in entries.iter_mut().enumerate() {
                *slot = entry(!key(x, from + step * stride), step);
            }
            entries.select_nth_unstable(k - 1).0.sort_unstable();
            let steps = entries[..k].iter().map(|&slot| position_of(slot));
            let sources = steps.clone().map(|step| from + step * stride);
            write_lane(dtype.width(), x, sources, call.outputs[0], to, stride);
            let positions = cast_mut::<i32>(call.outputs[1])[to..].iter_mut().step_by(stride);
            positions.zip(steps).for_each(|(position, step)| *position = step as i32);
        }
    });
    plan.with_scratch(entry_bytes)
}
