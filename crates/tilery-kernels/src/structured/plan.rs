//! A planned computation on one shard, and the adaptors that prepare its operands in scratch.
//!
//! A core kernel wants one dtype and one layout. Adaptors supply them, so that a conversion or a
//! transpose is paid for only by the calls that need it.

use smallvec::SmallVec;
use tilery_ir::op::Seeds;
use tilery_tensor::{DType, Result, TensorType};

use super::layout::Rearrangement;
use crate::{Elementwise, SimdLevel};

/// The memory of one run.
pub struct Call<'a, 'b> {
    pub inputs: &'a [&'a [u8]],
    pub outputs: &'a mut [&'b mut [u8]],
    pub scratch: &'a mut [u8],
    pub seeds: Option<&'a mut Seeds>,
}

type Body = dyn Fn(Call<'_, '_>) -> Result<()> + Send + Sync;

pub struct Plan {
    pub scratch_bytes: usize,
    pub body: Box<Body>,
    /// Whether the body takes any number of shards, end to end.
    pub takes_stacks: bool,
}

/// Splits `bytes` off the front of `scratch`, and leaves the rest aligned.
pub fn carve<'a>(scratch: &mut &'a mut [u8], bytes: usize) -> &'a mut [u8] {
    let part = scratch.split_off_mut(..aligned(bytes)).expect("the plan declared this scratch");
    &mut part[..bytes]
}

fn aligned(bytes: usize) -> usize {
    bytes.next_multiple_of(64)
}

impl Plan {
    pub fn new(body: impl Fn(Call<'_, '_>) + Send + Sync + 'static) -> Self {
        Self::fallible(0, move |call| {
            body(call);
            Ok(())
        })
    }

    pub fn fallible(
        scratch_bytes: usize,
        body: impl Fn(Call<'_, '_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { scratch_bytes, body: Box::new(body), takes_stacks: false }
    }

    pub fn taking_stacks(self) -> Self {
        Self { takes_stacks: true, ..self }
    }

    pub fn nothing() -> Self {
        Self::new(|_| ())
    }

    /// Declares one part of the scratch, which the body will [`carve`].
    pub fn with_scratch(self, bytes: usize) -> Self {
        Self { scratch_bytes: self.scratch_bytes + aligned(bytes), ..self }
    }

    /// Replaces operand `position` with the `bytes` that `prepare` makes of it.
    pub fn with_prepared(
        self,
        position: usize,
        bytes: usize,
        prepare: impl Fn(&[u8], &mut [u8]) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let Self { scratch_bytes, body, .. } = self.with_scratch(bytes);
        let body = move |Call { inputs, outputs, mut scratch, seeds }: Call<'_, '_>| {
            let prepared = carve(&mut scratch, bytes);
            prepare(inputs[position], prepared)?;
            let mut inputs = SmallVec::<[&[u8]; 3]>::from_slice(inputs);
            inputs[position] = prepared;
            body(Call { inputs: &inputs, outputs, scratch, seeds })
        };
        Self::fallible(scratch_bytes, body)
    }

    /// Has the body write `bytes` to scratch, from which `finish` makes result `position`.
    pub fn with_finished(
        self,
        position: usize,
        bytes: usize,
        finish: impl Fn(&[u8], &mut [u8]) + Send + Sync + 'static,
    ) -> Self {
        let Self { scratch_bytes, body, .. } = self.with_scratch(bytes);
        let body = move |Call { inputs, outputs, mut scratch, seeds }: Call<'_, '_>| {
            let mut outputs: SmallVec<[_; 2]> = outputs.iter_mut().map(|out| &mut **out).collect();
            let result = std::mem::replace(&mut outputs[position], carve(&mut scratch, bytes));
            body(Call { inputs, outputs: &mut outputs, scratch, seeds })?;
            finish(outputs[position], result);
            Ok(())
        };
        Self::fallible(scratch_bytes, body)
    }

    /// Gives the body operand `position`, whose type is `operand`, as `dtype`.
    pub fn reading_as(
        self,
        level: SimdLevel,
        position: usize,
        operand: &TensorType,
        dtype: DType,
    ) -> Self {
        if operand.dtype() == dtype || (operand.dtype(), dtype) == (DType::Bool, DType::U8) {
            return self;
        }
        let convert = match (operand.dtype(), dtype) {
            // The body takes any NaN, so this can skip making them canonical.
            (half @ (DType::F16 | DType::BF16), DType::F32) => Elementwise::widening(level, half),
            (stored, _) => Elementwise::conversion(level, stored, dtype),
        };
        self.with_prepared(position, operand.size() * dtype.width(), move |from, to| {
            convert.run(&[from], to);
            Ok(())
        })
    }

    /// Has the body write result `position`, whose type is `result`, as `dtype`.
    pub fn writing_as(
        self,
        level: SimdLevel,
        position: usize,
        result: &TensorType,
        dtype: DType,
    ) -> Self {
        if result.dtype() == dtype {
            return self;
        }
        let convert = Elementwise::conversion(level, dtype, result.dtype());
        let bytes = result.size() * dtype.width();
        self.with_finished(position, bytes, move |from, to| convert.run(&[from], to))
    }

    /// Gives the body operand `position` in another layout.
    pub fn reading_rearranged(self, position: usize, layout: Rearrangement) -> Self {
        if layout.is_identity() {
            return self;
        }
        self.with_prepared(position, layout.bytes(), move |from, to| {
            layout.apply(from, to);
            Ok(())
        })
    }
}
