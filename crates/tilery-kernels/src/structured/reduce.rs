//! Reductions and scans.

use std::slice::ChunksExact;

use pulp::{Simd, WithSimd};
use tilery_tensor::{DType, Shape};

use super::fold::{And, Combine, Fold, Or, with_fold};
use super::layout::Rearrangement;
use super::partials::{self, Float};
use super::{Lanes, Plan, Types, resolve_axes};
use crate::SimdLevel;
use crate::value::{Value, cast, cast_mut, with_integer};

/// Rows shorter than this are not worth a loop of their own.
const SHORT_ROW: usize = 16;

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
    let is_reordered = lanes.inner == 1 && lanes.len > 1 && !matches!(fold, Fold::Product);
    let plan = match fold {
        _ if is_reordered && dtype == DType::F32 => reduce_floats::<f32>(level, fold, lanes.len),
        _ if is_reordered && dtype == DType::F64 => reduce_floats::<f64>(level, fold, lanes.len),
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
    if len == 0 {
        totals.fill(F::identity());
    } else if len == 1 {
        totals
            .iter_mut()
            .zip(x)
            .for_each(|(total, &only)| *total = F::combine(F::identity(), only));
    } else if inner == 1 {
        for (total, lane) in totals.iter_mut().zip(x.chunks_exact(len)) {
            let mut so_far = F::identity();
            for &next in lane {
                so_far = F::combine(so_far, next);
            }
            *total = so_far;
        }
    } else {
        for (totals, block) in totals.chunks_exact_mut(inner).zip(x.chunks_exact(len * inner)) {
            reduce_rows::<T, F>(block, totals);
        }
    }
}

/// A float sum adds whole rows in order, so its bits don't depend on how long they are.
#[inline(always)]
fn reduce_rows<T: Value, F: Combine<T>>(block: &[T], totals: &mut [T]) {
    let (row, mut partials) = (totals.len(), [F::identity(); 4 * SHORT_ROW]);
    let mut block = block;
    totals.fill(F::identity());
    if row < SHORT_ROW && F::IN_ORDER {
        // A short row is read with what follows it, whose totals are dropped.
        let mut wide = [F::identity(); SHORT_ROW];
        while let Some(next) = block.first_chunk::<SHORT_ROW>() {
            F::accumulate(&mut wide, next);
            block = &block[row..];
        }
        totals.copy_from_slice(&std::hint::black_box(wide)[..row]);
    } else if row < SHORT_ROW && block.len() > 2 * partials.len() {
        // Several short rows make one that is worth a vector.
        let partials = &mut partials[..4 * SHORT_ROW / row * row];
        for rows in block.chunks(partials.len()) {
            F::accumulate(partials, rows);
        }
        block = partials;
    }
    for next in block.chunks_exact(row) {
        F::accumulate(totals, next);
    }
}

/// Float sums, maxima and minima of contiguous lanes. The compiler may reorder none of them.
struct FloatLanes<'a, T> {
    fold: Fold,
    lanes: ChunksExact<'a, T>,
    totals: &'a mut [T],
}

impl<T: Float> WithSimd for FloatLanes<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (total, lane) in self.totals.iter_mut().zip(self.lanes) {
            *total = match self.fold {
                Fold::Max => T::extreme::<true>(lane),
                Fold::Min => T::extreme::<false>(lane),
                _ => partials::sum(simd, [lane]),
            };
        }
    }
}

fn reduce_floats<T: Float>(level: SimdLevel, fold: Fold, len: usize) -> Plan {
    Plan::new(move |call| {
        let lanes = cast::<T>(call.inputs[0]).chunks_exact(len);
        level.0.dispatch(FloatLanes { fold, lanes, totals: cast_mut(call.outputs[0]) });
    })
    .taking_stacks()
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
