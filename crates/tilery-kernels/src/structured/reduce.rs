//! Reductions and scans.

use std::array;

use tilery_tensor::Shape;

use super::fold::{And, Combine, Fold, Or, with_fold};
use super::layout::Rearrangement;
use super::{Lanes, Plan, Types, resolve_axes};
use crate::SimdLevel;
use crate::value::{Value, cast, cast_mut, with_integer};

/// The partial results of a contiguous reduction. It is the same at every SIMD level, and so is
/// the order of the additions.
pub const PARTIALS: usize = 32;

pub fn reduction(types: Types<'_>, fold: Fold, axes: &[isize]) -> Plan {
    let (level, dtype) = (types.level, types.working());
    let x = types.operands[0].with_dtype(dtype);
    let reduced = resolve_axes(axes, &x);
    let (dropped, kept): (Shape, Shape) =
        (0..x.ndim()).filter(|&axis| x.shape()[axis] != 1).partition(|axis| reduced.contains(axis));
    // Kept axes after the last reduced one stay innermost. The rest go first, which moves
    // nothing unless some lie between reduced ones.
    let (outer, inner) = kept.split_at(kept.partition_point(|axis| Some(axis) < dropped.last()));
    let size = |axes: &[usize]| axes.iter().map(|&axis| x.shape()[axis]).product();
    let lanes = Lanes { outer: size(outer), len: size(&dropped), inner: size(inner) };
    let plan = match fold {
        Fold::And => with_integer!(dtype, T => reduce::<T, And>(level, lanes)),
        Fold::Or => with_integer!(dtype, T => reduce::<T, Or>(level, lanes)),
        _ => with_fold!(fold, [Sum, Product, Max, Min], dtype, reduce(level, lanes)),
    };
    let layout = Rearrangement::transpose(&x, &[outer, &dropped, inner].concat());
    types.computing_in(dtype, &[0], plan.reading_rearranged(0, layout))
}

fn reduce<T: Value, F: Combine<T>>(level: SimdLevel, lanes: Lanes) -> Plan {
    Plan::new(move |call| {
        let (x, totals) = (cast::<T>(call.inputs[0]), cast_mut::<T>(call.outputs[0]));
        // Integers are left to the portable vectors, which keeps the build short.
        if T::IS_FLOAT {
            level.vectorize(
                #[inline(always)]
                || reduce_lanes::<T, F>(lanes, x, totals),
            );
        } else {
            reduce_lanes::<T, F>(lanes, x, totals);
        }
    })
    .taking_stacks()
}

#[inline(always)]
fn reduce_lanes<T: Value, F: Combine<T>>(
    Lanes { len, inner, .. }: Lanes,
    x: &[T],
    totals: &mut [T],
) {
    if len <= 1 {
        totals.fill(F::identity());
        F::accumulate(totals, x);
    } else if inner == 1 {
        for (total, lane) in totals.iter_mut().zip(x.chunks_exact(len)) {
            *total = reduce_contiguous::<T, F>(lane);
        }
    } else {
        for (totals, block) in totals.chunks_exact_mut(inner).zip(x.chunks_exact(len * inner)) {
            reduce_rows::<T, F>(block, totals);
        }
    }
}

#[inline(always)]
fn reduce_rows<T: Value, F: Combine<T>>(block: &[T], totals: &mut [T]) {
    let mut block = block;
    totals.fill(F::identity());
    let mut partials = [F::identity(); 2 * PARTIALS];
    // Several short rows make one that is worth a vector.
    if !F::IN_ORDER && totals.len() < PARTIALS / 2 && block.len() > 2 * partials.len() {
        let partials = &mut partials[..2 * PARTIALS / totals.len() * totals.len()];
        for rows in block.chunks(partials.len()) {
            F::accumulate(partials, rows);
        }
        block = partials;
    }
    for row in block.chunks_exact(totals.len()) {
        F::accumulate(totals, row);
    }
}

#[inline(always)]
fn reduce_contiguous<T: Value, F: Combine<T>>(mut lane: &[T]) -> T {
    let mut total = F::identity();
    // The compiler reorders integers by itself.
    if T::IS_FLOAT && !F::IN_ORDER && lane.len() >= PARTIALS {
        let mut partials = [total; PARTIALS];
        let (rows, rest) = lane.as_chunks::<PARTIALS>();
        for row in rows {
            F::accumulate(&mut partials, row);
        }
        (total, lane) = (join_partials::<T, F>(partials), rest);
    }
    for &next in lane {
        total = F::combine(total, next);
    }
    total
}

#[inline(always)]
pub fn join_partials<T: Value, F: Combine<T>>(partials: [T; PARTIALS]) -> T {
    // Seeing the narrow steps below, the compiler would narrow the caller's loop to match.
    let partials = std::hint::black_box(partials);
    let mut eight = *partials.first_chunk::<8>().expect("there are more partials than that");
    for next in &partials.as_chunks::<8>().0[1..] {
        F::accumulate(&mut eight, next);
    }
    let [a, b, c, d] = array::from_fn(|lane| F::combine(eight[lane], eight[lane + 4]));
    F::combine(F::combine(a, c), F::combine(b, d))
}

pub fn scan(types: Types<'_>, fold: Fold, lanes: Lanes, reverse: bool) -> Plan {
    let plan = with_fold!(fold, [Sum, Product, Max, Min], types.working(), running(lanes, reverse));
    types.computing_in(types.working(), &[0], plan)
}

fn running<T: Value, F: Combine<T>>(Lanes { len, inner, .. }: Lanes, reverse: bool) -> Plan {
    Plan::new(move |call| {
        call.outputs[0].copy_from_slice(call.inputs[0]);
        let position = |step: usize| if reverse { len - 1 - step } else { step };
        for block in cast_mut::<T>(call.outputs[0]).chunks_exact_mut(len * inner) {
            if inner == 1 {
                let mut total = F::identity();
                for step in 0..len {
                    total = F::combine(total, block[position(step)]);
                    block[position(step)] = total;
                }
                continue;
            }
            for first in &mut block[position(0) * inner..][..inner] {
                *first = F::combine(F::identity(), *first);
            }
            for step in 1..len {
                let rows = [step, step - 1].map(|step| position(step) * inner);
                let [next, totals] = block
                    .get_disjoint_mut(rows.map(|start| start..start + inner))
                    .expect("neighbouring rows don't overlap");
                F::accumulate(next, totals);
            }
        }
    })
}
