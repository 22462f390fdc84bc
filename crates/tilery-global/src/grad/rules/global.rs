//! The primitives that only global arrays have.
//!
//! Padding is no part of an array, so it gets no cotangent and gives none. Where a layout has
//! copies of a block, the first stands for all, and whatever is computed from any of them counts.

use tilery_ir::global::{Destination, Form, GlobalOp, LazyView, ViewMap};
use tilery_ir::op::Op;
use tilery_ir::{Affine, Constant, Run, ValueType};
use tilery_runtime::{Call, TileShardedArray, Value};
use tilery_tensor::{IntoTensor, Result, ensure};

use super::{Step, block_runs, other_axes};
use crate::grad::array::Array;
use crate::grad::cotangent::conformed;
use crate::lower::{emit, position_dtype};
use crate::{GlobalArray, Layout};

impl Step {
    pub(super) fn of_global(
        &self,
        call: &Call,
        op: &GlobalOp,
        position: usize,
        total: &mut Option<Value>,
    ) -> Result<Option<Array>> {
        let (g, x) = (self.cotangent(), &self.operands[position]);
        let whole = |array: &Array| GlobalArray::of(array.0.clone());
        let applied = |op, others: &[&Array]| {
            let others: Vec<_> = others.iter().map(|it| whole(it)).collect();
            whole(g).apply(op, &others.iter().collect::<Vec<_>>()).map(Array::from)
        };
        let partial = match op {
            GlobalOp::Op(op) => return self.of_op(op, position, total),
            GlobalOp::Send(exchange) => return self.of_exchange(call, exchange, position, total),
            GlobalOp::Reshard(_) | GlobalOp::Read | GlobalOp::Adopt(_) => g.astype(x.dtype()),
            GlobalOp::ReduceAs(op @ Op::ReduceSum { axes }, _) => {
                super::reduce::reduction(op, x, x, &g.astype(x.dtype())?, &super::resolved(axes, x))
            }
            GlobalOp::ReduceAs(op, dtype) => {
                let (operands, results) = (vec![x.astype(*dtype)?], self.results.clone());
                let converted = Self { operands, results, cotangents: self.cotangents.clone() };
                return converted.of_op(op, 0, total)?.map(|it| it.astype(x.dtype())).transpose();
            }
            GlobalOp::View(view) => unviewed(g, view, x.shape()),
            GlobalOp::Pad { widths, .. } => {
                g.slice(&block_runs(widths.iter().map(|it| it.0), x.shape()))
            }
            GlobalOp::Update { .. } | GlobalOp::DynamicUpdate { .. } if position == 0 => {
                let zeros = g.zeros_like(&self.operands[1])?;
                applied(
                    op.clone(),
                    &[&zeros].into_iter().chain(self.operands.get(2)).collect::<Vec<_>>(),
                )
            }
            GlobalOp::Update { corner } => g.slice(&block_runs(corner.iter().copied(), x.shape())),
            &GlobalOp::DynamicUpdate { axis } => {
                applied(GlobalOp::DynamicSlice { axis, len: x.shape()[axis] }, &[&self.operands[2]])
            }
            &GlobalOp::DynamicSlice { axis, .. } => {
                let total = total.take().map_or_else(|| conformed(call, None, x.0.ty()), Ok)?;
                add_slice(&GlobalArray::of(total), &whole(g), &whole(&self.operands[1]), axis)
                    .map(Array::from)
            }
            &GlobalOp::Sort { axis, .. } => {
                let [_, places] =
                    whole(&self.results[1]).sorted(axis, position_dtype(x.shape()[axis]))?;
                applied(GlobalOp::Op(Op::TakeAlongAxis { axis: axis as isize }), &[&places.into()])
            }
            GlobalOp::TakeConstant { axis, positions, .. } => {
                super::table::of_constant_take(g, *axis, positions, x.shape())
            }
            GlobalOp::Blocks | GlobalOp::Bind => rebound(call, g, self.results[0].0.ty(), x.0.ty()),
            GlobalOp::Positions { .. } => unreachable!("it takes integers"),
        };
        partial.map(Some)
    }
}

/// `total`, with `block` added from `start` on along an axis.
pub(super) fn add_slice(
    total: &GlobalArray,
    block: &GlobalArray,
    start: &GlobalArray,
    axis: usize,
) -> Result<GlobalArray> {
    let before =
        total.apply(GlobalOp::DynamicSlice { axis, len: block.shape()[axis] }, &[start])?;
    total.apply(GlobalOp::DynamicUpdate { axis }, &[&(before + block)?, start])
}

/// The cotangent of an array of `shape`, from that of a view of it.
fn unviewed(g: &Array, view: &LazyView, shape: &[usize]) -> Result<Array> {
    let ViewMap::Strided(coords) = &view.map else { return g.reshape(shape) };
    let moves = |coord: &Affine| (0..g.ndim()).find(|&it| g.shape()[it] > 1 && coord.step(it) != 0);
    let follows: Vec<_> = coords.iter().map(moves).collect();
    let used: Vec<_> = (0..g.ndim()).filter(|it| follows.contains(&Some(*it))).collect();
    let repeated: Vec<_> =
        other_axes(g, &used).into_iter().filter(|&it| g.shape()[it] > 1).collect();
    let summed = g.sum(&repeated)?.reshape(&super::lengths(g, &used))?;

    let runs = coords.iter().zip(&follows).map(|(coord, axis)| {
        let (step, len) = axis.map_or((1, 1), |it| (coord.step(it), g.shape()[it]));
        let first = coord.offset.min(coord.offset + step * (len as i64 - 1));
        Run { first: first as usize, step: step.abs() as isize, len }
    });
    let runs: Vec<_> = runs.collect();
    let lens: Vec<_> = runs.iter().map(|run| run.len).collect();
    let leader = |axis: usize| follows.iter().position(|&it| it == Some(axis));
    let mut dense: Array =
        GlobalArray::of(summed.0).relabelled(&lens, used.iter().map(|&it| leader(it)))?.into();
    let mut backwards = Vec::new();
    for (axis, own) in follows.iter().enumerate().filter_map(|(axis, it)| Some((axis, (*it)?))) {
        backwards.extend((coords[axis].step(own) < 0).then_some(axis));
        if let Some(leader) = leader(own).filter(|&it| it != axis) {
            let is_on_diagonal =
                g.positions(&lens, axis, None)?.equal(&g.positions(&lens, leader, None)?)?;
            dense = dense.masked(&is_on_diagonal)?;
        }
    }
    dense.flip(&backwards)?.unslice(&runs, shape)
}

/// From the cotangent of a value of type `seen`, to that of one of type `source` with the same
/// data.
fn rebound(call: &Call, g: &Array, seen: &ValueType, source: &ValueType) -> Result<Array> {
    let (seen_form, source_form) = (Form::of(seen), Form::of(source));
    let essence = |form: &Form| (form.layout.clone(), form.views.clone());
    if seen_form.as_ref().map(essence) == source_form.as_ref().map(essence) {
        return Ok(g.clone());
    }
    let of_data = match &seen_form {
        Some(form) => {
            let mut views = form.views.chain.iter().enumerate().rev();
            let stored = views.try_fold(g.clone(), |g, (at, view)| {
                unviewed(&g, view, form.views.source_shape(at))
            })?;
            into_blocks(call, stored, form)?
        }
        None => g.clone(),
    };
    let Some(form) = &source_form else { return Ok(of_data) };
    ensure!(form.views.is_empty(), Unsupported, "the blocks behind a view have no gradient"; "take its shards");
    form.layout.as_ref().map_or(Ok(of_data.clone()), |layout| from_blocks(of_data, layout, form))
}

/// The mesh axes along which a layout has copies.
fn copy_axes(layout: &Layout) -> Vec<usize> {
    let (shape, split) = (layout.mesh().shape(), layout.splits.concat());
    (0..shape.len()).filter(|axis| shape[*axis] > 1 && !split.contains(axis)).collect()
}

/// The cotangent of the carrier, from that of the stored array.
fn into_blocks(call: &Call, g: Array, form: &Form) -> Result<Array> {
    let Some(layout) = &form.layout else { return Ok(g) };
    let model = Form::placed(form.carrier.clone(), g.shape(), layout.clone(), form.hints.clone());
    let model = ValueType::global(Form { padding: Some(0.into()), ..model }.into())?;
    let placed = GlobalArray::of(g.0).sent_to(Destination::Like(model))?;
    let blocks = Array(emit(call.device(), GlobalOp::Blocks, &[&placed])?.remove(0))
        .reshape(form.carrier.shard().shape())?;
    let copies = copy_axes(layout);
    if copies.is_empty() {
        return Ok(blocks);
    }
    let copy_of_each_tile = layout.with_splits(vec![copies]).part_of_each_tile(0);
    let is_first: Vec<_> = copy_of_each_tile.into_iter().map(|copy| copy == 0).collect();
    blocks.masked(&Array(
        call.constant(Constant::Sharded(is_first.into_tensor()?, layout.tiles().clone()))?,
    ))
}

/// The cotangent of the stored array, from that of the carrier.
fn from_blocks(g: Array, layout: &Layout, form: &Form) -> Result<Array> {
    let (blocks, copies, shape) =
        (TileShardedArray::from_value(g.0), copy_axes(layout), &form.views.stored);
    if copies.is_empty() {
        return GlobalArray::on_tiles(&blocks, shape, layout.clone(), form.hints.clone())
            .map(Array::from);
    }
    let stacked = layout.with_splits([&[copies][..], &layout.splits].concat());
    let shape = [&[stacked.parts(0)][..], shape].concat();
    Array::from(GlobalArray::on_tiles(&blocks, &shape, stacked, form.hints.clone())?).sum(&[0])
}
