//! A global op, for operands of known types.

use tilery_tensor::{Result, TensorType, ensure};

use super::{Decision, GlobalOp};
use crate::{Code, Graph, NodeKind, Spec, Useful, ValueType, check_same_types};

/// What an op means, beside how it runs. The mirror follows `op`, and the tiles follow `lowered`.
#[derive(Debug)]
pub struct GlobalNode {
    /// The meaning.
    pub op: GlobalOp,
    /// The types that it was planned for.
    pub operands: Vec<ValueType>,
    /// The types of the results, with the layouts that the planner chose.
    pub results: Vec<ValueType>,
    /// Tile nodes, from the operands' carriers to the results'. A free op has none: its result
    /// shares its operand's carrier.
    pub lowered: Option<Graph>,
    /// How the planner split it, if it had to.
    pub decision: Option<Decision>,
}

impl GlobalNode {
    /// An op that only sees its operand's carrier in another way.
    pub fn free(op: GlobalOp, operand: ValueType, result: ValueType) -> Self {
        Self { op, operands: vec![operand], results: vec![result], lowered: None, decision: None }
    }

    /// A node whose tile nodes count the op's useful operations once, without padding, copies or
    /// the merging of partial results. The first map that runs the op itself carries the count.
    pub fn lowered(
        op: GlobalOp,
        operands: Vec<ValueType>,
        results: Vec<ValueType>,
        mut graph: Graph,
        decision: Option<Decision>,
    ) -> Self {
        let mut uncounted = match &op {
            GlobalOp::Op(op) | GlobalOp::ReduceAs(op, _) => {
                Some((op.name(), op.flops(&wholes(&operands), &wholes(&results))))
            }
            _ => None,
        };
        for node in &mut graph.nodes {
            if let NodeKind::Map(map) = &mut node.kind
                && let Code::Op(local) = &map.code
            {
                let own = uncounted.take_if(|(name, _)| *name == local.name());
                let copies = decision.as_ref().map_or(1, |it| it.copies);
                map.useful = Some(Useful { flops: own.map_or(0, |(_, flops)| flops), copies });
            }
        }
        Self { op, operands, results, lowered: Some(graph), decision }
    }

    pub(crate) fn result_types(&self, operands: &[&ValueType]) -> Result<Vec<ValueType>> {
        let planned: Vec<_> = self.operands.iter().collect();
        check_same_types(("the plan", &planned), ("the node", operands))?;
        Ok(self.results.clone())
    }

    /// Fails unless the results follow the op's rule, and the lowering is a valid graph between
    /// the carriers.
    pub(crate) fn verify(&self, spec: &Spec) -> Result<()> {
        if let Some(expected) = self.op.result_types(&wholes(&self.operands))? {
            let results = wholes(&self.results);
            ensure!(results == expected, Shape, "the rule gives {expected:?}, not {results:?}");
        }
        self.results.iter().filter_map(ValueType::form).try_for_each(|form| form.verify())?;

        let [operands, results] = [&self.operands, &self.results]
            .map(|types| types.iter().map(ValueType::carrier).collect::<Vec<_>>());
        let Some(lowered) = &self.lowered else {
            return check_same_types(("the operand", &operands), ("the result", &results));
        };
        ensure!(!lowered.is_global(), Argument, "the lowering of {} has global ops", self.op);
        lowered.verify(spec)?;
        check_same_types(("the op", &operands), ("its lowering", &lowered.types(&lowered.inputs)))?;
        check_same_types(("the op", &results), ("its lowering", &lowered.types(&lowered.outputs)))
    }
}

fn wholes(types: &[ValueType]) -> Vec<TensorType> {
    types.iter().map(|ty| ty.whole().clone()).collect()
}
