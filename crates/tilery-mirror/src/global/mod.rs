//! Global ops, evaluated on whole arrays. Neither the planner's split nor its lowering takes part.

mod storage;

use tilery_ir::ValueType;
use tilery_ir::global::{GlobalNode, GlobalOp};
use tilery_ir::op::Op;
use tilery_tensor::{DType, IntoTensor, Result, Tensor, stoppable};

use crate::{Mirror, movement, ops};

impl Mirror {
    /// From the data of the operands' carriers to that of the results'.
    pub(crate) fn global(&self, node: &GlobalNode, carriers: &[Tensor]) -> Result<Vec<Tensor>> {
        match (&node.op, &node.lowered) {
            (_, None) => return Ok(carriers.to_vec()),
            // Random numbers have no meaning apart from the tiles that draw them.
            (GlobalOp::Op(op), Some(lowered)) if op.uses_generator() => {
                return self.run(lowered, carriers.to_vec());
            }
            _ => {}
        }
        stoppable(|| {
            let operands = node.operands.iter().zip(carriers).map(|(ty, it)| storage::load(ty, it));
            let results = self.meaning(node, &operands.collect::<Result<Vec<_>>>()?)?;
            node.results.iter().zip(results).map(|(ty, whole)| storage::store(ty, whole)).collect()
        })
    }

    fn meaning(&self, node: &GlobalNode, operands: &[Tensor]) -> Result<Vec<Tensor>> {
        let Some(x) = operands.first().cloned() else {
            let GlobalOp::Op(source) = &node.op else { unreachable!("{} has operands", node.op) };
            return self.whole_op(source.clone(), &[]);
        };
        let rank = x.shape().len();
        match &node.op {
            GlobalOp::Op(op) => {
                let results: Vec<_> = node.results.iter().map(|ty| ty.whole().clone()).collect();
                ops::evaluate(op, operands, &results, self.flush_denormals, None)
            }
            GlobalOp::View(_) | GlobalOp::Bind | GlobalOp::Reshard(_) | GlobalOp::Read => {
                Ok(vec![x])
            }
            GlobalOp::ReduceAs(op, dtype) => {
                self.whole_op(op.clone(), &self.whole_op(Op::convert(*dtype), &[x])?)
            }
            GlobalOp::Adopt(dtype) => self.whole_op(Op::convert(*dtype), &[x]),
            GlobalOp::Pad { widths, fill } => {
                let amounts = widths.iter().map(|&(low, high)| (low as isize, high as isize, 0));
                let fill = fill.to_tensor(x.dtype())?;
                self.whole_op(Op::Pad { padding_config: amounts.collect() }, &[x, fill])
            }
            GlobalOp::Update { corner } => {
                let corner: Vec<_> = corner.iter().map(|&at| at as i64).collect();
                self.whole_op(
                    Op::DynamicUpdateSlice,
                    &[x, operands[1].clone(), corner.into_tensor()?],
                )
            }
            GlobalOp::DynamicSlice { axis, .. } => {
                let slice_sizes = node.results[0].whole().shape().to_vec();
                self.whole_op(
                    Op::DynamicSlice { slice_sizes },
                    &[x, starts(&operands[1], *axis, rank)?],
                )
            }
            GlobalOp::DynamicUpdate { axis } => {
                let starts = starts(&operands[2], *axis, rank)?;
                self.whole_op(Op::DynamicUpdateSlice, &[x, operands[1].clone(), starts])
            }
            GlobalOp::TakeConstant { axis, positions, .. } => {
                self.whole_op(Op::Take { axis: *axis as isize }, &[x, positions.tensor().clone()])
            }
            GlobalOp::Positions { len } => {
                let nothing = self.whole_op(Op::full([*len, 0], 0, DType::U8), &[])?.remove(0);
                self.whole_op(Op::Take { axis: 0 }, &[nothing, x.clone()])?;
                let indices = self.whole_op(Op::convert(DType::I64), &[x])?.remove(0);
                self.whole_op(Op::Remainder, &[indices, (*len as i64).into_tensor()?])
            }
            &GlobalOp::Sort { axis, index_dtype } => {
                let (shape, dimension) = (x.shape().to_vec(), axis as isize);
                let counts =
                    self.whole_op(Op::Iota { dtype: index_dtype, size: shape[axis] }, &[])?;
                let spread = Op::BroadcastInDim { shape, broadcast_dimensions: vec![dimension] };
                let positions = self.whole_op(spread, &counts)?.remove(0);
                self.whole_op(Op::SortKeyVal { dimension }, &[x, positions])
            }
            GlobalOp::Blocks => {
                let layout = node.operands[0].form().and_then(|form| form.layout.as_ref());
                let blocks = node.results[0].whole();
                Ok(vec![storage::cut(&x, layout.expect("it is on tiles"), blocks, None)?])
            }
            GlobalOp::Send(exchange) => {
                let source = ValueType::host(x.ty().clone());
                Ok(vec![movement::exchange(exchange, &[&source], &[x], &node.results[0])?])
            }
        }
    }

    fn whole_op(&self, op: Op, operands: &[Tensor]) -> Result<Vec<Tensor>> {
        let types: Vec<_> = operands.iter().map(|operand| operand.ty().clone()).collect();
        ops::evaluate(&op, operands, &op.result_types(&types)?, self.flush_denormals, None)
    }
}

/// A start for each of `rank` axes, which is 0 on all but `axis`.
fn starts(start: &Tensor, axis: usize, rank: usize) -> Result<Tensor> {
    let start = start.number(0).and_then(|start| start.to_integer()).unwrap_or(0);
    let mut starts = vec![0; rank];
    starts[axis] = i64::try_from(start).unwrap_or(i64::MAX);
    starts.into_tensor()
}
