//! Rewrites global ops on one shard as the ops that do the same to every shard.

use std::sync::Arc;

use tilery_tensor::{DType, IntoTensor, Number, Result, Tensor, error, row_major_strides};

use super::Trace;
use crate::global::{GlobalNode, GlobalOp, LazyView, ViewMap};
use crate::op::Op;
use crate::{
    Affine, Code, Constant, Graph, Map, Node, NodeKind, Origin, Tiles, ValueId, ValueType, View,
};

pub(super) fn body(trace: &Trace, tiles: &Tiles, operands: &[&ValueType]) -> Result<Graph> {
    let (traced, mut body) = (&*trace.graph, Graph::default());
    let mut values = vec![None; traced.value_count()];
    for (input, &ty) in traced.inputs.iter().zip(operands) {
        values[input.index()] = Some(body.add_input(ty.clone()));
    }
    let origin = Origin { operation: trace.name.clone(), line: trace.line.clone(), scope: None };
    let mut writer = Writer { body: &mut body, tiles, origin: origin.into() };
    let uses = traced.use_counts();
    for (input, is_shard) in traced.inputs.iter().skip(operands.len()).zip([false, true]) {
        values[input.index()] =
            (uses[input.index()] > 0).then(|| writer.place(is_shard)).transpose()?;
    }

    for node in needed(traced) {
        writer.origin = node.origin.clone();
        let operands: Vec<_> = node.operands.iter().filter_map(|id| values[id.index()]).collect();
        let results = writer.node(&node.kind, &operands).map_err(|it| node.origin.blame(it))?;
        node.results.iter().zip(results).for_each(|(id, result)| values[id.index()] = Some(result));
    }
    for output in traced.outputs.iter().filter_map(|output| values[output.index()]) {
        let output = writer.output(output)?;
        writer.body.outputs.push(output);
    }
    Ok(body)
}

/// The nodes that the outputs depend on.
fn needed(traced: &Graph) -> Vec<&Node> {
    let mut is_needed = vec![false; traced.value_count()];
    traced.outputs.iter().for_each(|output| is_needed[output.index()] = true);
    let mut nodes = Vec::new();
    for node in traced.nodes.iter().rev() {
        if node.results.iter().any(|result| is_needed[result.index()]) {
            node.operands.iter().for_each(|operand| is_needed[operand.index()] = true);
            nodes.push(node);
        }
    }
    nodes.reverse();
    nodes
}

/// Adds the nodes for one traced node.
struct Writer<'a> {
    body: &'a mut Graph,
    tiles: &'a Tiles,
    origin: Arc<Origin>,
}

impl Writer<'_> {
    fn node(&mut self, kind: &NodeKind, operands: &[ValueId]) -> Result<Vec<ValueId>> {
        match kind {
            NodeKind::Constant(Constant::Host(data) | Constant::Everywhere(data)) => {
                Ok(vec![self.constant(data.clone())?])
            }
            NodeKind::Map(Map { code: Code::Op(op), tiles: None, .. }) => {
                self.ops(op.clone(), operands)
            }
            NodeKind::Global(node) => self.global(node, operands),
            kind => Err(refusal(kind)),
        }
    }

    fn global(&mut self, node: &GlobalNode, operands: &[ValueId]) -> Result<Vec<ValueId>> {
        let result = match (&node.op, operands) {
            (GlobalOp::Op(op), _) if !op.uses_generator() => return self.ops(op.clone(), operands),
            (GlobalOp::ReduceAs(op, dtype), &[x]) => {
                let converted = self.converted(x, *dtype)?;
                self.op(op.clone(), &[converted])?
            }
            (&GlobalOp::Adopt(dtype), &[x]) => self.converted(x, dtype)?,
            (GlobalOp::View(view), &[x]) => self.view(x, view)?,
            (GlobalOp::Bind, &[x]) => {
                let views =
                    |ty: &ValueType| ty.form().map(|it| it.views.chain.clone()).unwrap_or_default();
                let (before, after) = (views(&node.operands[0]), views(&node.results[0]));
                let more = after.strip_prefix(&before[..]).ok_or_else(|| refusal(&node.op))?;
                more.iter().try_fold(x, |x, view| self.view(x, view))?
            }
            (GlobalOp::Reshard(_) | GlobalOp::Read, &[x]) => x,
            (GlobalOp::Pad { widths, fill }, &[x]) => {
                let amounts = widths.iter().map(|&(low, high)| (low as isize, high as isize, 0));
                let fill = self.number(*fill, self.body[x].dtype())?;
                self.op(Op::Pad { padding_config: amounts.collect() }, &[x, fill])?
            }
            (GlobalOp::Update { corner }, &[x, update]) => {
                let starts = corner.iter().map(|&start| self.number(start.into(), DType::I64));
                let starts = starts.collect::<Result<Vec<_>>>()?;
                self.op(Op::DynamicUpdateSlice, &[&[x, update], &starts[..]].concat())?
            }
            (&GlobalOp::DynamicSlice { axis, .. }, &[x, start]) => {
                let slice_sizes = node.results[0].whole().shape().to_vec();
                let starts = self.starts(x, axis, start)?;
                self.op(Op::DynamicSlice { slice_sizes }, &[&[x], &starts[..]].concat())?
            }
            (&GlobalOp::DynamicUpdate { axis }, &[x, update, start]) => {
                let starts = self.starts(x, axis, start)?;
                self.op(Op::DynamicUpdateSlice, &[&[x, update], &starts[..]].concat())?
            }
            (GlobalOp::TakeConstant { axis, positions, .. }, &[x]) => {
                let positions = self.constant(positions.tensor().clone())?;
                self.op(Op::Take { axis: *axis as isize }, &[x, positions])?
            }
            (&GlobalOp::Positions { len }, &[indices]) => {
                let all = self.op(Op::Iota { dtype: DType::I64, size: len }, &[])?;
                self.op(Op::Take { axis: 0 }, &[all, indices])?
            }
            (&GlobalOp::Sort { axis, index_dtype }, &[x]) => {
                let (shape, dimension) = (self.shape(x), axis as isize);
                let counts = self.op(Op::Iota { dtype: index_dtype, size: shape[axis] }, &[])?;
                let spread = Op::BroadcastInDim { shape, broadcast_dimensions: vec![dimension] };
                let positions = self.op(spread, &[counts])?;
                return self.ops(Op::SortKeyVal { dimension }, &[x, positions]);
            }
            (op, _) => return Err(refusal(op)),
        };
        Ok(vec![result])
    }

    /// `start` along `axis` of `x`, and 0 along the others.
    fn starts(&mut self, x: ValueId, axis: usize, start: ValueId) -> Result<Vec<ValueId>> {
        let zero = self.number(Number::Int(0), self.body[start].dtype())?;
        Ok((0..self.shape(x).len()).map(|it| if it == axis { start } else { zero }).collect())
    }

    fn view(&mut self, x: ValueId, LazyView { shape, map }: &LazyView) -> Result<ValueId> {
        let ViewMap::Strided(coords) = map else { return self.reshaped(x, shape) };
        if shape.contains(&0) {
            return self.op(Op::full(shape.to_vec(), 0, self.body[x].dtype()), &[]);
        }
        let moving = |coord: &Affine| -> Vec<usize> {
            (0..shape.len()).filter(|&it| shape[it] > 1 && coord.step(it) != 0).collect()
        };
        // The view's axes that run along those of `x`, in the order of `x`.
        let runners: Vec<_> = coords.iter().flat_map(moving).collect();
        let mut sorted = runners.clone();
        sorted.sort_unstable();
        sorted.dedup();
        if sorted.len() < runners.len() || coords.iter().any(|coord| moving(coord).len() > 1) {
            return self.gathered(x, shape, coords);
        }

        let walk = |coord: &Affine| {
            moving(coord).first().map_or((1, 1), |&it| (shape[it], coord.step(it)))
        };
        let walks: Vec<_> = coords.iter().map(|coord| (coord.offset, walk(coord))).collect();
        let lens: Vec<_> = runners.iter().map(|&axis| shape[axis]).collect();
        let sliced = self.sliced(x, &walks)?;
        let mut x = self.reshaped(sliced, &lens)?;
        if runners != sorted {
            let position = |axis| runners.iter().position(|it| it == axis).map(|it| it as isize);
            x = self.op(
                Op::Transpose { permutation: sorted.iter().filter_map(position).collect() },
                &[x],
            )?;
        }
        if lens.iter().product::<usize>() < shape.iter().product() {
            let broadcast_dimensions = sorted.iter().map(|&axis| axis as isize).collect();
            x =
                self.op(Op::BroadcastInDim { shape: shape.to_vec(), broadcast_dimensions }, &[x])?;
        }
        self.reshaped(x, shape)
    }

    /// Along each axis, `len` elements from `first` by `step`. An unbroken piece is a free view.
    fn sliced(&mut self, x: ValueId, walks: &[(i64, (usize, i64))]) -> Result<ValueId> {
        let bounds = |&(first, (len, step)): &(i64, (usize, i64))| {
            let last = first + step * (len as i64 - 1);
            first.min(last) as usize..first.max(last) as usize + 1
        };
        let window: Vec<_> = walks.iter().map(bounds).collect();
        let strides: Vec<_> = walks.iter().map(|walk| walk.1.1.unsigned_abs() as usize).collect();
        let x = self.on_tiles(x)?;
        let shape = walks.iter().map(|walk| walk.1.0).collect();
        let view =
            View::Slice { shards: (0..self.tiles.len()).into(), window: window.clone(), shape };
        let x = match view.result_type(&[&self.body[x]]) {
            Ok(ty) if strides.iter().all(|&it| it == 1) => {
                self.push(NodeKind::View(view), &[x], vec![ty])[0]
            }
            _ => {
                let (start_indices, limit_indices) =
                    window.iter().map(|it| (it.start, it.end)).unzip();
                self.op(Op::Slice { start_indices, limit_indices, strides: Some(strides) }, &[x])?
            }
        };
        let dimensions: Vec<_> =
            (0..).zip(walks).filter(|it| it.1.1.1 < 0).map(|it| it.0).collect();
        if dimensions.is_empty() { Ok(x) } else { self.op(Op::Rev { dimensions }, &[x]) }
    }

    /// Any strided view, such as a diagonal, by a table of positions.
    fn gathered(&mut self, x: ValueId, shape: &[usize], coords: &[Affine]) -> Result<ValueId> {
        let source = self.shape(x);
        let strides = row_major_strides(&source).into_iter().map(|stride| stride as i64);
        let flat = Affine::weighted(0, strides.zip(coords));
        let positions = shape.iter().enumerate().fold(vec![flat.offset], |outer, (axis, &len)| {
            let line = |first: i64| {
                (0..len as i64).map({
                    let step = flat.step(axis);
                    move |at| first + at * step
                })
            };
            outer.into_iter().flat_map(line).collect()
        });
        let positions = self.constant(positions.into_tensor()?.reshape(shape)?)?;
        let elements = self.reshaped(x, &[source.iter().product()])?;
        self.op(Op::Take { axis: 0 }, &[elements, positions])
    }

    fn reshaped(&mut self, x: ValueId, shape: &[usize]) -> Result<ValueId> {
        if self.shape(x) == shape {
            return Ok(x);
        }
        let (x, view) = (self.on_tiles(x)?, View::Reshape(shape.into()));
        let ty = view.result_type(&[&self.body[x]])?;
        Ok(self.push(NodeKind::View(view), &[x], vec![ty])[0])
    }

    fn on_tiles(&mut self, x: ValueId) -> Result<ValueId> {
        if self.body[x].is_everywhere() { self.op(Op::Copy, &[x]) } else { Ok(x) }
    }

    fn converted(&mut self, x: ValueId, dtype: DType) -> Result<ValueId> {
        if self.body[x].dtype() == dtype { Ok(x) } else { self.op(Op::convert(dtype), &[x]) }
    }

    /// Each shard's own number, or else its tile.
    fn place(&mut self, is_shard: bool) -> Result<ValueId> {
        let numbers = self
            .tiles
            .iter()
            .enumerate()
            .map(|(shard, tile)| if is_shard { shard } else { tile } as i64);
        let data = numbers.collect::<Vec<_>>().into_tensor()?;
        let ty = ValueType::split(data.ty(), self.tiles.clone())?;
        Ok(self.push(
            NodeKind::Constant(Constant::Sharded(data, self.tiles.clone())),
            &[],
            vec![ty],
        )[0])
    }

    /// An op's result that no other output is, since each output has memory of its own.
    fn output(&mut self, x: ValueId) -> Result<ValueId> {
        let is_computed = |node: &Node| node.kind.op().is_some() && node.results.contains(&x);
        match self.body.nodes.iter().any(is_computed) && !self.body.outputs.contains(&x) {
            true => Ok(x),
            false => self.op(Op::Copy, &[x]),
        }
    }

    fn number(&mut self, number: Number, dtype: DType) -> Result<ValueId> {
        self.constant(number.to_tensor(dtype)?)
    }

    fn constant(&mut self, data: Tensor) -> Result<ValueId> {
        let (ty, constant) = match data.ty().ndim() {
            0 => (ValueType::everywhere(data.dtype()), Constant::Everywhere(data)),
            _ => (
                ValueType::sharded(data.ty().clone(), self.tiles.clone())?,
                Constant::Replicated(data, self.tiles.clone()),
            ),
        };
        Ok(self.push(NodeKind::Constant(constant), &[], vec![ty])[0])
    }

    fn op(&mut self, op: Op, operands: &[ValueId]) -> Result<ValueId> {
        Ok(self.ops(op, operands)?[0])
    }

    fn ops(&mut self, op: Op, operands: &[ValueId]) -> Result<Vec<ValueId>> {
        let tiles = Some(self.tiles.clone());
        let map = Map { code: Code::Op(op), tiles, sync: false, in_place: false, useful: None };
        let types = map.result_types(&self.body.types(operands))?;
        Ok(self.push(NodeKind::Map(map), operands, types))
    }

    fn push(
        &mut self,
        kind: NodeKind,
        operands: &[ValueId],
        types: Vec<ValueType>,
    ) -> Vec<ValueId> {
        let results: Vec<_> = types.into_iter().map(|ty| self.body.declare(ty)).collect();
        self.body.nodes.push(Node::new(kind, operands, &results, self.origin.clone()));
        results
    }

    fn shape(&self, x: ValueId) -> Vec<usize> {
        self.body[x].shard().shape().to_vec()
    }
}

fn refusal(what: impl std::fmt::Display) -> tilery_tensor::Error {
    error!(Trace, "it can't be traced, since {what} is no work on one shard";
        "use only NumPy, or give compile=\"numba\", or leave compile out")
}
