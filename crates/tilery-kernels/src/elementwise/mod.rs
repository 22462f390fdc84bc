//! Kernels in which each element of the result depends on the same element of the operands.

mod convert;
mod double;
#[cfg(target_arch = "x86_64")]
mod f16c;
mod floored;
mod halves;
mod integer;
mod loops;
mod pairs;
mod polynomial;
mod select;
mod single;
mod special;
mod table;
mod trigonometry;
mod widened;

use std::fmt;
use std::sync::Arc;

use tilery_ir::op::Op;
use tilery_tensor::{DType, TensorType};

use crate::SimdLevel;
use crate::value::{cast_mut, infinity_bits, with_width};

/// A loop over operands and a result that have the same number of elements.
type Loop = Arc<dyn Fn(&[&[u8]], &mut [u8]) + Send + Sync>;

/// The kernel of an op for which [`Op::is_elementwise`] holds.
#[derive(Clone)]
pub struct Elementwise(Loop);

impl Elementwise {
    /// Plans `op` for operands of these dtypes.
    ///
    /// # Panics
    /// If the op is not element-wise, or its shape rule refuses the dtypes.
    pub fn new(op: &Op, operand_dtypes: &[DType], flush_denormals: bool) -> Self {
        Self::at_level(SimdLevel::best(), op, operand_dtypes, flush_denormals)
    }

    /// Like [`new`](Self::new), with the instructions of `level` and no wider ones.
    pub fn at_level(level: SimdLevel, op: &Op, dtypes: &[DType], flush_denormals: bool) -> Self {
        let body = match *op {
            Op::Copy => Arc::new(|inputs: &[&[u8]], output: &mut [u8]| {
                output.copy_from_slice(inputs[0]);
            }),
            Op::Select => select::by_flag(level, dtypes[1]),
            Op::SelectN => select::by_number(dtypes[0], dtypes[1]),
            Op::ConvertElementType { new_dtype } => convert::plan(level, dtypes[0], new_dtype),
            _ => table::plan(level, op, dtypes[0]),
        };
        if !(flush_denormals && op.is_arithmetic()) {
            return Self(body);
        }
        let operands: Vec<_> = dtypes.iter().copied().map(TensorType::scalar).collect();
        let result = op.result_types(&operands).expect("the shape rule has passed")[0].dtype();
        Self(Arc::new(move |inputs, output| {
            body(inputs, output);
            flush(result, output);
        }))
    }

    pub(crate) fn conversion(level: SimdLevel, from: DType, to: DType) -> Self {
        Self(convert::plan(level, from, to))
    }

    /// Computes `output` from `inputs`, each of which has as many elements as it has.
    #[inline]
    pub fn run(&self, inputs: &[&[u8]], output: &mut [u8]) {
        (self.0)(inputs, output);
    }
}

impl fmt::Debug for Elementwise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Elementwise").finish_non_exhaustive()
    }
}

/// Replaces each subnormal with a zero of the same sign.
pub(crate) fn flush(dtype: DType, elements: &mut [u8]) {
    let Some(exponent) = infinity_bits(dtype) else { return };
    with_width!(dtype.width(), Bits => {
        for bits in cast_mut::<Bits>(elements) {
            let sign = *bits & !(Bits::MAX >> 1);
            *bits = if *bits & exponent as Bits == 0 { sign } else { *bits };
        }
    });
}
