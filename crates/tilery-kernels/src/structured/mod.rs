//! Kernels that see a whole shard: everything but the element-wise ops.

mod accumulate;
mod convolve;
mod extreme;
mod fold;
mod generate;
mod indexing;
mod layout;
mod matrix;
mod merge;
mod order;
mod partials;
mod plan;
mod product;
mod reduce;
mod row_totals;
mod window;

use std::fmt;

use tilery_ir::op::{Op, Seeds, resolve_axis};
use tilery_tensor::{DType, Result, TensorType};

pub use self::accumulate::Accumulator;
use self::fold::Fold;
use self::layout::Rearrangement;
use self::plan::{Call, Plan};
pub use self::row_totals::RowTotals;
use crate::SimdLevel;
use crate::elementwise::flush;
use crate::value::{Value, canonicalizer, cast_mut, has_nan, working_dtype};

/// The kernel of an op that is not element-wise, for shards of given types.
pub struct Kernel {
    plan: Plan,
    level: SimdLevel,
    /// The dtype of the results, if they are computed and so must be tidied.
    computed: Option<DType>,
    flush_denormals: bool,
}

impl Kernel {
    /// Plans `op` for the types that [`Op::result_types`] took and gave.
    ///
    /// # Panics
    /// If the op is element-wise, or the types are not from its shape rule.
    pub fn new(
        op: &Op,
        operands: &[TensorType],
        results: &[TensorType],
        flush_denormals: bool,
    ) -> Self {
        Self::at_level(SimdLevel::best(), op, operands, results, flush_denormals)
    }

    /// Like [`new`](Self::new), with the instructions of `level` and no wider ones.
    pub fn at_level(
        level: SimdLevel,
        op: &Op,
        operands: &[TensorType],
        results: &[TensorType],
        flush_denormals: bool,
    ) -> Self {
        let plan = match results {
            [] => generate::set_seeds(),
            [result, ..] => {
                let types = Types { level, operands, result };
                let plan = if result.size() == 0 { Plan::nothing() } else { types.plan(op) };
                indexing::with_checked_indices(plan, op, operands)
            }
        };
        let computed = results.first().map(TensorType::dtype).filter(|_| op.is_arithmetic());
        Self { plan, level, computed, flush_denormals }
    }

    /// The bytes of scratch that a run needs.
    pub fn scratch_bytes(&self) -> usize {
        self.plan.scratch_bytes
    }

    /// Whether one run may take several shards, end to end. Such a kernel never fails.
    pub fn takes_stacks(&self) -> bool {
        self.plan.takes_stacks
    }

    /// Runs on one shard. `scratch` starts on a 64-byte boundary, and `seeds` is the tile's state
    /// if the op [uses the generator](Op::uses_generator).
    ///
    /// Fails if an index is out of range.
    pub fn run(
        &self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        scratch: &mut [u8],
        seeds: Option<&mut Seeds>,
    ) -> Result<()> {
        (self.plan.body)(Call { inputs, outputs, scratch, seeds })?;
        let Some(dtype) = self.computed else { return Ok(()) };
        for output in outputs {
            // Halves got their one NaN when they were rounded.
            match dtype {
                DType::F32 => canonicalize::<f32>(self.level, cast_mut(output)),
                DType::F64 => canonicalize::<f64>(self.level, cast_mut(output)),
                _ => {}
            }
            if self.flush_denormals {
                flush(dtype, output);
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("scratch_bytes", &self.scratch_bytes())
            .finish_non_exhaustive()
    }
}

fn canonicalize<T: Value>(level: SimdLevel, values: &mut [T]) {
    if has_nan(level, values) {
        let canonical = canonicalizer();
        values.iter_mut().for_each(|value| *value = canonical(*value));
    }
}

/// What an op is planned for. The first result is never empty.
#[derive(Clone, Copy)]
struct Types<'a> {
    level: SimdLevel,
    operands: &'a [TensorType],
    result: &'a TensorType,
}

impl Types<'_> {
    fn plan(self, op: &Op) -> Plan {
        let Self { operands, result, .. } = self;
        let x = operands.first().unwrap_or(result);
        let lanes = |axis: &isize| Lanes::along(x, *axis);
        match op {
            Op::Rotation2d => product::rotation(self),

            Op::ReduceSum { axes } => reduce::reduction(self, Fold::Sum, axes),
            Op::ReduceProd { axes } => reduce::reduction(self, Fold::Product, axes),
            Op::ReduceMax { axes } => reduce::reduction(self, Fold::Max, axes),
            Op::ReduceMin { axes } => reduce::reduction(self, Fold::Min, axes),
            Op::ReduceAnd { axes } => reduce::reduction(self, Fold::And, axes),
            Op::ReduceOr { axes } => reduce::reduction(self, Fold::Or, axes),
            Op::Argmax { axis, .. } => extreme::position(self, lanes(axis), true),
            Op::Argmin { axis, .. } => extreme::position(self, lanes(axis), false),
            Op::Cumsum { axis, reverse } => reduce::scan(self, Fold::Sum, lanes(axis), *reverse),
            Op::Cumprod { axis, reverse } => {
                reduce::scan(self, Fold::Product, lanes(axis), *reverse)
            }
            Op::Cummax { axis, reverse } => reduce::scan(self, Fold::Max, lanes(axis), *reverse),
            Op::Cummin { axis, reverse } => reduce::scan(self, Fold::Min, lanes(axis), *reverse),
            Op::ReduceWindowSum { .. } => window::pool(self, Fold::Sum, op),
            Op::ReduceWindowMax { .. } => window::pool(self, Fold::Max, op),
            Op::ReduceWindowMin { .. } => window::pool(self, Fold::Min, op),

            Op::BitcastConvertType { .. } | Op::Reshape { dimensions: None, .. } => {
                Plan::new(|call| call.outputs[0].copy_from_slice(call.inputs[0]))
            }
            Op::Reshape { dimensions: Some(order), .. } | Op::Transpose { permutation: order } => {
                Rearrangement::transpose(x, &resolve_axes(order, x)).into_plan()
            }
            Op::BroadcastInDim { shape, broadcast_dimensions } => {
                let along = resolve_axes(broadcast_dimensions, result);
                Rearrangement::broadcast(x, shape, &along).into_plan()
            }
            Op::Rev { dimensions } => {
                Rearrangement::reverse(x, &resolve_axes(dimensions, x)).into_plan()
            }
            Op::Slice { start_indices, strides, .. } => {
                Rearrangement::slice(x, result.shape(), start_indices, strides.as_deref())
                    .into_plan()
            }
            Op::Pad { padding_config } => window::pad(x, result, padding_config),
            Op::DynamicSlice { .. } => indexing::dynamic_slice(x, result, &operands[1..]),
            Op::DynamicUpdateSlice => indexing::dynamic_update(x, &operands[1], &operands[2..]),
            Op::Concatenate { dimension } => layout::concatenate(operands, result, *dimension),

            Op::Take { axis } => indexing::take(x, lanes(axis)),
            Op::TakeAlongAxis { axis } => indexing::take_along_axis(self, *axis),
            Op::Scatter { axis } => indexing::scatter(self, None, *axis),
            Op::ScatterAdd { axis } => indexing::scatter(self, Some(Fold::Sum), *axis),
            Op::ScatterMul { axis } => indexing::scatter(self, Some(Fold::Product), *axis),
            Op::ScatterMin { axis } => indexing::scatter(self, Some(Fold::Min), *axis),
            Op::ScatterMax { axis } => indexing::scatter(self, Some(Fold::Max), *axis),

            Op::DotGeneral { dimension_numbers, .. } => product::dot(self, dimension_numbers),
            Op::ConvGeneralDilated { .. } => convolve::plan(self, op),
            Op::Sort { dimension, num_keys } => {
                order::sort(self.level, operands, lanes(dimension), *num_keys)
            }
            Op::SortKeyVal { dimension } => order::sort(self.level, operands, lanes(dimension), 1),
            Op::TopK { k, axis } => order::top_k(self.level, x.dtype(), lanes(axis), *k),

            Op::Iota { .. } => generate::iota(self),
            Op::Full { fill_value, .. } => generate::full(*fill_value, result.dtype()),
            Op::GetSeeds => generate::get_seeds(),
            Op::RandomUniform { low, high, .. } => generate::uniform(self, *low, *high),
            Op::RandomNormal { mean, stddev, .. } => generate::normal(self, *mean, *stddev),
            Op::StochasticRound => generate::stochastic_round(),
            _ => panic!("{op} is element-wise"),
        }
    }

    /// The dtype that the result is computed in.
    fn working(self) -> DType {
        working_dtype(self.result.dtype())
    }

    /// Adapts `plan`, which has the operands at `positions` and its result in `dtype`.
    fn computing_in(self, dtype: DType, positions: &[usize], plan: Plan) -> Plan {
        let plan = plan.writing_as(self.level, 0, self.result, dtype);
        (positions.iter())
            .fold(plan, |plan, &at| plan.reading_as(self.level, at, &self.operands[at], dtype))
    }
}

fn resolve_axes(axes: &[isize], x: &TensorType) -> Vec<usize> {
    axes.iter().map(|&axis| resolve_axis(axis, x.ndim())).collect()
}

/// A shard seen as `[outer, len, inner]`: lanes of `len` elements that lie `inner` apart.
#[derive(Clone, Copy)]
struct Lanes {
    outer: usize,
    len: usize,
    inner: usize,
}

impl Lanes {
    fn along(x: &TensorType, axis: isize) -> Self {
        let (before, rest) = x.shape().split_at(resolve_axis(axis, x.ndim()));
        Self { outer: before.iter().product(), len: rest[0], inner: rest[1..].iter().product() }
    }

    /// The position of each lane's first element.
    fn starts(self) -> impl Iterator<Item = usize> {
        let block = self.len * self.inner;
        (0..self.outer).flat_map(move |outer| outer * block..outer * block + self.inner)
    }
}
