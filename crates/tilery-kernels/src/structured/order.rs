//! Sorting, and finding the largest elements of each lane.
//!
//! Every dtype maps to unsigned keys that sort as it does. An entry is some keys, with the
//! element's position below them. So no two entries tie, and an unstable sort gives the stable
//! order without allocating.

use std::ops::{BitOr, Range, Shl};

use bytemuck::Pod;
use tilery_tensor::{DType, TensorType};

use super::merge::merged_order;
use super::plan::{Call, carve};
use super::{Lanes, Plan};
use crate::SimdLevel;
use crate::value::{cast, cast_mut, infinity_bits, with_width};

/// `u64`, or `u128` for keys that need it.
trait Entry: Pod + Ord + From<u64> + Shl<u32, Output = Self> + BitOr<Output = Self> {
    fn low_bits(self, count: u32) -> usize;
}

impl Entry for u64 {
    fn low_bits(self, count: u32) -> usize {
        (self & ((1 << count) - 1)) as usize
    }
}

impl Entry for u128 {
    fn low_bits(self, count: u32) -> usize {
        (self as u64).low_bits(count)
    }
}

/// How the bits of an element become its key.
#[derive(Clone, Copy)]
struct Key {
    dtype: DType,
    /// Whether zeros are equal, and NaNs are equal and last. Otherwise it is IEEE 754's total
    /// order.
    by_value: bool,
}

impl Key {
    fn bits(self) -> u32 {
        8 * self.dtype.width() as u32
    }

    /// Shifts into `keys` those of the lane of `x` that begins at `start`, as their lowest bits.
    #[inline(never)]
    fn read(self, level: SimdLevel, x: &[u8], start: usize, stride: usize, keys: &mut [u64]) {
        with_width!(self.dtype.width(), Bits => {
            let (lane, sign) = (&cast::<Bits>(x)[start..], !(Bits::MAX >> 1));
            let infinity = infinity_bits(self.dtype).map(|bits| bits as Bits);
            let of_float = |bits: Bits| if bits < sign { bits | sign } else { !bits };
            match infinity {
                Some(infinity) if self.by_value => map_lane(level, lane, stride, keys, |bits| {
                    let number = if bits & !sign == 0 { sign } else { of_float(bits) };
                    if bits & !sign > infinity { Bits::MAX } else { number }
                }),
                Some(_) => map_lane(level, lane, stride, keys, of_float),
                None => {
                    let is_signed = self.dtype.is_integer() && !self.dtype.is_unsigned_integer();
                    map_lane(level, lane, stride, keys, |bits| if is_signed { bits ^ sign } else { bits });
                }
            }
        });
    }
}

fn map_lane<T: Copy + Into<u64>>(
    level: SimdLevel,
    lane: &[T],
    stride: usize,
    keys: &mut [u64],
    key: impl Fn(T) -> T,
) {
    let shifted = |slot: u64| slot.unbounded_shl(8 * size_of::<T>() as u32);
    if stride > 1 {
        let pairs = keys.iter_mut().zip(lane.iter().step_by(stride));
        return pairs.for_each(|(slot, &bits)| *slot = shifted(*slot) | key(bits).into());
    }
    level.vectorize(
        #[inline(always)]
        || {
            for (slot, &bits) in keys.iter_mut().zip(lane) {
                *slot = shifted(*slot) | key(bits).into();
            }
        },
    );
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
        let (x, lane) = (cast::<T>(x), &mut cast_mut::<T>(output)[start..]);
        match stride {
            1 => lane.iter_mut().zip(sources).for_each(|(element, source)| *element = x[source]),
            _ => sources.enumerate().for_each(|(step, source)| lane[step * stride] = x[source]),
        }
    });
}

struct Sort {
    level: SimdLevel,
    lanes: Lanes,
    keys: Vec<Key>,
    /// The keys that share an entry, from the last to the first. Stable sorts by each in turn give
    /// the lexicographic order.
    passes: Vec<Range<usize>>,
    position_bits: u32,
    widths: Vec<usize>,
}

pub fn sort(level: SimdLevel, operands: &[TensorType], lanes: Lanes, num_keys: usize) -> Plan {
    let keys = operands[..num_keys].iter().map(|x| Key { dtype: x.dtype(), by_value: true });
    let (keys, position_bits) = (keys.collect::<Vec<_>>(), lanes.len.next_power_of_two().ilog2());
    let entry_bits = |keys: &[Key]| keys.iter().map(|key| key.bits()).sum::<u32>() + position_bits;
    let mut passes: Vec<Range<usize>> = Vec::new();
    for key in (0..num_keys).rev() {
        match passes.last_mut() {
            Some(pass) if entry_bits(&keys[key..pass.end]) <= u128::BITS => pass.start = key,
            _ => passes.push(key..key + 1),
        }
    }
    let is_narrow = entry_bits(&keys) <= u64::BITS;
    let widths = operands.iter().map(|x| x.dtype().width()).collect();
    let sort = Sort { level, lanes, keys, passes, position_bits, widths };
    if is_narrow { sort.into_plan::<u64>() } else { sort.into_plan::<u128>() }
}

impl Sort {
    fn into_plan<E: Entry>(self) -> Plan {
        let len = self.lanes.len;
        let parts = [(2 * len + 1) * size_of::<E>(), (3 * len + 1) * size_of::<u64>()];
        let plan = Plan::new(move |mut call| {
            let [entries, words] = parts.map(|bytes| carve(&mut call.scratch, bytes));
            let (order, keys) = cast_mut::<u64>(words).split_at_mut(len);
            for start in self.lanes.starts() {
                if !self.merge(&call, start, keys, order) {
                    self.find_order(&call, start, cast_mut::<E>(entries), &mut keys[..len], order);
                }
                let columns = self.widths.iter().zip(call.inputs).zip(&mut *call.outputs);
                for ((&width, x), output) in columns {
                    let stride = self.lanes.inner;
                    let sources = order.iter().map(move |&step| start + step as usize * stride);
                    write_lane(width, x, sources, output, start, stride);
                }
            }
        });
        plan.with_scratch(parts[0]).with_scratch(parts[1])
    }

    /// The quick way to fill `order`, for keys that fit in one word and are bitonic.
    fn merge(
        &self,
        call: &Call<'_, '_>,
        start: usize,
        keys: &mut [u64],
        order: &mut [u64],
    ) -> bool {
        if self.keys.iter().map(|key| key.bits()).sum::<u32>() > u64::BITS {
            return false;
        }
        let (keys, spare) = keys.split_at_mut(order.len());
        keys.fill(0);
        for (key, x) in self.keys.iter().zip(call.inputs) {
            key.read(self.level, x, start, self.lanes.inner, keys);
        }
        merged_order(keys, spare, order)
    }

    /// Fills `order` with the steps along one lane, sorted by their keys.
    fn find_order<E: Entry>(
        &self,
        call: &Call<'_, '_>,
        start: usize,
        entries: &mut [E],
        keys: &mut [u64],
        order: &mut [u64],
    ) {
        let (entries, spare) = entries.split_at_mut(order.len());
        order.iter_mut().enumerate().for_each(|(step, slot)| *slot = step as u64);
        for pass in &self.passes {
            entries.iter_mut().enumerate().for_each(|(rank, slot)| *slot = E::from(rank as u64));
            let mut shift = self.position_bits;
            for operand in pass.clone().rev() {
                keys.fill(0);
                self.keys[operand].read(
                    self.level,
                    call.inputs[operand],
                    start,
                    self.lanes.inner,
                    keys,
                );
                for (entry, &step) in entries.iter_mut().zip(&*order) {
                    *entry = *entry | E::from(keys[step as usize]) << shift;
                }
                shift += self.keys[operand].bits();
            }
            if !merged_order(entries, spare, keys) {
                entries.sort_unstable();
                let ranks = entries.iter().map(|entry| entry.low_bits(self.position_bits) as u64);
                keys.iter_mut().zip(ranks).for_each(|(slot, rank)| *slot = rank);
            }
            keys.iter_mut().for_each(|rank| *rank = order[*rank as usize]);
            order.copy_from_slice(keys);
        }
    }
}

pub fn top_k(level: SimdLevel, dtype: DType, lanes: Lanes, k: usize) -> Plan {
    let parts = [size_of::<u128>(), size_of::<u64>()].map(|bytes| bytes * lanes.len);
    let plan = Plan::new(move |mut call| {
        let [entries, keys] = parts.map(|bytes| carve(&mut call.scratch, bytes));
        let (entries, keys) = (cast_mut::<u128>(entries), cast_mut::<u64>(keys));
        let (x, stride) = (call.inputs[0], lanes.inner);
        for (from, to) in lanes.starts().zip(Lanes { len: k, ..lanes }.starts()) {
            keys.fill(0);
            Key { dtype, by_value: false }.read(level, x, from, stride, keys);
            for (step, (entry, &key)) in entries.iter_mut().zip(&*keys).enumerate() {
                *entry = u128::from(!key) << 64 | step as u128;
            }
            entries.select_nth_unstable(k - 1).0.sort_unstable();
            let steps = entries[..k].iter().map(|&entry| entry as u64 as usize);
            let sources = steps.clone().map(|step| from + step * stride);
            write_lane(dtype.width(), x, sources, call.outputs[0], to, stride);
            let positions = cast_mut::<i32>(call.outputs[1])[to..].iter_mut().step_by(stride);
            positions.zip(steps).for_each(|(position, step)| *position = step as i32);
        }
    });
    plan.with_scratch(parts[0]).with_scratch(parts[1])
}
