//! The derivatives of ops, views and exchanges. Ties, kinks and zeros follow JAX.

mod elementwise;
mod exchange;
mod global;
mod index;
mod pieces;
mod product;
mod reduce;
mod table;
mod window;

pub(crate) use index::put_along_axis;
use tilery_ir::op::{Op, resolve_axis};
use tilery_ir::{NodeKind, Run};
use tilery_runtime::{Call, Cotangents, Value};
use tilery_tensor::{Result, error};

use super::array::{Array, whole_runs};

/// One node's values, on the way back.
pub(super) struct Step {
    operands: Vec<Array>,
    results: Vec<Array>,
    /// Those of the results. At least one is there.
    cotangents: Vec<Option<Array>>,
}

impl Step {
    pub fn new(operands: Vec<Value>, results: Vec<Value>, cotangents: Cotangents) -> Self {
        let [operands, results] = [operands, results].map(|it| it.into_iter().map(Array).collect());
        Self {
            operands,
            results,
            cotangents: cotangents.into_iter().map(|it| it.map(Array)).collect(),
        }
    }

    /// The cotangent of one operand. A rule that only touches a part of the operand takes its
    /// `total` so far, and adds to that in place.
    pub fn partial(
        &self,
        call: &Call,
        kind: &NodeKind,
        position: usize,
        total: &mut Option<Value>,
    ) -> Result<Option<Value>> {
        if self.results[0].0.ty().whole().size() == 0 {
            return Ok(None);
        }
        let partial = match kind {
            NodeKind::View(view) => Some(self.of_view(view, position)?),
            NodeKind::Exchange(exchange) => self.of_exchange(call, exchange, position, total)?,
            NodeKind::Global(node) => self.of_global(call, &node.op, position, total)?,
            _ => self.of_op(kind.op().expect("only ops are left"), position, total)?,
        };
        Ok(partial.map(|it| it.0))
    }

    /// The cotangent of the only result that has one.
    fn cotangent(&self) -> &Array {
        self.cotangents.iter().flatten().next().expect("a result has a cotangent")
    }

    fn of_op(&self, op: &Op, position: usize, total: &mut Option<Value>) -> Result<Option<Array>> {
        let (g, x) = (self.cotangent(), &self.operands[position]);
        let partial = match op {
            _ if op.is_elementwise() => return self.of_elementwise(op, position),
            Op::StochasticRound => g.astype(x.dtype()),
            Op::Rotation2d => self.of_rotation(position),
            Op::ReduceSum { axes }
            | Op::ReduceProd { axes }
            | Op::ReduceMax { axes }
            | Op::ReduceMin { axes } => {
                reduce::reduction(op, x, &self.results[0], g, &resolved(axes, x))
            }
            &(Op::Cumsum { axis, reverse }
            | Op::Cumprod { axis, reverse }
            | Op::Cummax { axis, reverse }
            | Op::Cummin { axis, reverse }) => {
                reduce::running(op, x, &self.results[0], g, (resolve_axis(axis, x.ndim()), reverse))
            }
            Op::ReduceWindowSum { .. }
            | Op::ReduceWindowMax { .. }
            | Op::ReduceWindowMin { .. } => window::pool(op, x, &self.results[0], g),
            Op::ConvGeneralDilated { .. } => window::convolution(op, &self.operands, g, position),
            Op::DotGeneral { dimension_numbers, .. } => {
                product::dot(dimension_numbers, &self.operands, g, position)
            }
            Op::DynamicSlice { .. } => self.of_dynamic_slice(op, total),
            Op::DynamicUpdateSlice => self.of_dynamic_update(position),
            Op::Sort { .. } | Op::SortKeyVal { .. } => return self.of_sort(op, position),
            &Op::TopK { axis, .. } => {
                index::along_axis(g, &self.results[1], resolve_axis(axis, x.ndim()), x.shape())
            }
            _ if let Some(axis) = op.indexed_axis() => {
                self.of_indexed(op, resolve_axis(axis, self.operands[0].ndim()), position)
            }
            _ => self.of_rearrangement(op, position),
        };
        partial.map(Some)
    }

    fn of_rearrangement(&self, op: &Op, position: usize) -> Result<Array> {
        let (g, x) = (self.cotangent(), &self.operands[position]);
        match op {
            Op::Reshape { dimensions: None, .. } => g.reshape(x.shape()),
            Op::Reshape { dimensions: Some(axes), .. } | Op::Transpose { permutation: axes } => {
                let axes = resolved(axes, x);
                g.reshape(&lengths(x, &axes))?.unpermute(&axes)
            }
            Op::BroadcastInDim { broadcast_dimensions, .. } => {
                let kept = resolved(broadcast_dimensions, g);
                g.permute(&[other_axes(g, &kept), kept].concat())?.sum_to(x.shape())
            }
            Op::Rev { dimensions } => g.flip(&resolved(dimensions, x)),
            Op::Pad { padding_config } if position == 0 => g.unpad(padding_config, x.shape()),
            Op::Pad { padding_config } => {
                let zeros = g.zeros_like(&self.operands[0])?;
                g.mul(&zeros.pad(padding_config, 1.into())?)?.sum_to(x.shape())
            }
            Op::Slice { start_indices, strides, .. } => {
                let run = |axis: usize| {
                    let step = strides.as_ref().map_or(1, |it| it[axis] as isize);
                    Run { first: start_indices[axis], step, len: g.shape()[axis] }
                };
                g.unslice(&(0..x.ndim()).map(run).collect::<Vec<_>>(), x.shape())
            }
            &Op::Concatenate { dimension } => {
                let axis = resolve_axis(dimension, x.ndim());
                let start = self.operands[..position].iter().map(|it| it.shape()[axis]).sum();
                g.narrow(axis, start..start + x.shape()[axis])
            }
            _ => Err(error!(Unsupported, "{op} has no derivative"; "give it one with custom_vjp")),
        }
    }
}

fn resolved(axes: &[isize], x: &Array) -> Vec<usize> {
    axes.iter().map(|&axis| resolve_axis(axis, x.ndim())).collect()
}

fn other_axes(x: &Array, axes: &[usize]) -> Vec<usize> {
    (0..x.ndim()).filter(|axis| !axes.contains(axis)).collect()
}

fn lengths(x: &Array, axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|&axis| x.shape()[axis]).collect()
}

/// The positions of a block of `shape`, which starts at `corner`.
fn block_runs(corner: impl Iterator<Item = usize>, shape: &[usize]) -> Vec<Run> {
    whole_runs(shape).into_iter().zip(corner).map(|(run, first)| Run { first, ..run }).collect()
}
