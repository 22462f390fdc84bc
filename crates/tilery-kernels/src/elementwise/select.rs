//! Choosing among operands, which depends only on the width of their elements.

use std::sync::Arc;

use bytemuck::Pod;
use tilery_tensor::DType;

use super::Loop;
use crate::SimdLevel;
use crate::value::{cast, cast_mut, with_integer, with_width, working_dtype};

pub fn by_flag(level: SimdLevel, dtype: DType) -> Loop {
    with_width!(dtype.width(), T => Arc::new(move |inputs, output| {
        let branches = cast::<T>(inputs[1]).iter().zip(cast::<T>(inputs[2]));
        let choices = cast_mut::<T>(output).iter_mut().zip(inputs[0]).zip(branches);
        level.vectorize(
            #[inline(always)]
            || {
                for ((chosen, &flag), (&on_true, &on_false)) in choices {
                    *chosen = std::hint::select_unpredictable(flag != 0, on_true, on_false);
                }
            },
        );
    }))
}

pub fn by_number(which: DType, dtype: DType) -> Loop {
    with_integer!(working_dtype(which), N => {
        with_width!(dtype.width(), T => Arc::new(pick::<N, T>))
    })
}

fn pick<N: Pod + Into<i128>, T: Pod>(inputs: &[&[u8]], output: &mut [u8]) {
    let (which, cases) = (cast::<N>(inputs[0]), &inputs[1..]);
    for (position, (chosen, &number)) in cast_mut::<T>(output).iter_mut().zip(which).enumerate() {
        let case = number.into().clamp(0, cases.len() as i128 - 1);
        *chosen = cast(cases[case as usize])[position];
    }
}
