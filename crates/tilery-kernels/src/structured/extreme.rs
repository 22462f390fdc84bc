//! The position of the largest or smallest element of each lane.

use tilery_tensor::DType;

use super::partials::Float;
use super::{Lanes, Plan, Types};
use crate::SimdLevel;
use crate::value::{Value, cast, cast_mut, with_value, working_dtype};

pub fn position(types: Types<'_>, lanes: Lanes, largest: bool) -> Plan {
    let Types { level, operands, result } = types;
    let dtype = working_dtype(operands[0].dtype());
    let is_vectorized = lanes.inner == 1 && u32::try_from(lanes.len).is_ok();
    let plan = match (dtype, largest) {
        (DType::F32, true) if is_vectorized => first_equal_to_best::<f32, true>(level, lanes.len),
        (DType::F32, false) if is_vectorized => first_equal_to_best::<f32, false>(level, lanes.len),
        (_, true) => with_value!(dtype, T => first_best::<T>(lanes, |next, best| next <= best)),
        (_, false) => with_value!(dtype, T => first_best::<T>(lanes, |next, best| next >= best)),
    };
    plan.reading_as(level, 0, &operands[0], dtype).writing_as(level, 0, result, DType::U64)
}

/// Two passes with no branch are quicker than one that the processor can't predict.
fn first_equal_to_best<T: Float, const GREATEST: bool>(level: SimdLevel, len: usize) -> Plan {
    Plan::new(move |call| {
        let lanes = cast::<T>(call.inputs[0]).chunks_exact(len);
        let positions = cast_mut::<u64>(call.outputs[0]).iter_mut().zip(lanes);
        level.vectorize(
            #[inline(always)]
            || {
                for (position, lane) in positions {
                    let (best, mut first) = (T::extreme::<GREATEST>(lane), u32::MAX);
                    for (step, &next) in lane.iter().enumerate() {
                        let is_best = (next == best) | next.is_unordered();
                        first = first.min(if is_best { step as u32 } else { u32::MAX });
                    }
                    *position = first.into();
                }
            },
        );
    })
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
