//! Global ops at the interception point: lowered once for each op and types, and then recorded,
//! evaluated on the mirror, or run as their tile nodes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;
use tilery_ir::global::{GlobalNode, GlobalOp};
use tilery_ir::{Exchange, Graph, NodeKind, Origin, ValueType};
use tilery_tensor::{Result, TensorType};

use crate::origin::outside_scopes;
use crate::trace::{Role, trace};
use crate::{Call, Device, Input, Value};

/// Emits the tile nodes of an op, given stand-ins for its operands, and returns its results.
pub type Lowering = fn(&Device, &GlobalOp, Vec<Value>) -> Result<Vec<Value>>;

impl Call<'_> {
    /// A global op. `lower` is only called if the device hasn't lowered it for these types before.
    pub fn global(&self, op: GlobalOp, operands: &[&Value], lower: Lowering) -> Result<Vec<Value>> {
        self.check_usable(operands.iter().copied())?;
        let key = (op, operands.iter().map(|operand| operand.ty().clone()).collect());
        let node = match self.device.0.lowerings.get(&key) {
            Some(node) => node,
            None => self.device.0.lowerings.insert(self.lower(key, lower)?),
        };
        self.apply_to(NodeKind::Global(node), operands.iter().copied())
    }

    fn lower(&self, (op, operands): Key, lower: Lowering) -> Result<GlobalNode> {
        let wholes: SmallVec<[TensorType; 3]> =
            operands.iter().map(|ty| ty.whole().clone()).collect();
        op.result_types(&wholes)?;
        let mut results = Vec::new();
        let emit = |carriers: Vec<Value>| {
            let stand_ins = carriers.into_iter().zip(&operands).map(|(it, ty)| it.carrying(ty));
            let outputs = outside_scopes(|| lower(self.device, &op, stand_ins.collect()))?;
            results = outputs.iter().map(|output| output.ty().clone()).collect();
            Ok(outputs.iter().map(|output| output.carrier().clone()).collect())
        };
        let carriers = operands.iter().map(|ty| ty.carrier().clone());
        let traced = trace(self.device, &self.origin, Role::Lowering, carriers, emit)?;
        Ok(GlobalNode::lowered(op, operands, results, traced.graph))
    }

    /// Makes the calls of a global op's tile nodes.
    pub(crate) fn run_lowered(&self, node: &GlobalNode, operands: &[Input]) -> Result<Vec<Value>> {
        let carriers = operands.iter().map(|operand| operand.value.carrier().clone()).collect();
        let results = match &node.lowered {
            Some(graph) => replay(self.device, graph, carriers, Some(&self.origin))?,
            None => carriers,
        };
        Ok(results.into_iter().zip(&node.results).map(|(result, ty)| result.carrying(ty)).collect())
    }
}

/// Makes a call for each node of a graph, and drops each value at its last use.
///
/// The nodes keep their own origins, or else take the line and the scope of `caller`.
pub(crate) fn replay(
    device: &Device,
    graph: &Graph,
    inputs: Vec<Value>,
    caller: Option<&Origin>,
) -> Result<Vec<Value>> {
    let (mut values, mut uses_left) = (vec![None; graph.value_count()], graph.use_counts());
    graph.inputs.iter().zip(inputs).for_each(|(id, input)| values[id.index()] = Some(input));
    for node in &graph.nodes {
        let operands = node.operands.iter().filter_map(|id| {
            uses_left[id.index()] -= 1;
            let slot: &mut Option<Value> = &mut values[id.index()];
            if uses_left[id.index()] == 0 { slot.take() } else { slot.clone() }
        });
        let operands: SmallVec<[_; 4]> = operands.collect();
        let inputs: SmallVec<[_; 4]> =
            operands.iter().map(|value| Input { value, handed_over: true }).collect();
        let origin =
            caller.map_or_else(|| node.origin.clone(), |it| it.around(&node.origin).into());
        let results = Call { device, origin }.apply(node.kind.clone(), &inputs)?;
        for (id, result) in node.results.iter().zip(results) {
            values[id.index()] = Some(result).filter(|_| uses_left[id.index()] > 0);
        }
    }
    Ok(graph.outputs.iter().filter_map(|id| values[id.index()].clone()).collect())
}

type Key = (GlobalOp, Vec<ValueType>);

/// The ops that a device has lowered. It only saves time, so no thread ever waits for it.
#[derive(Default)]
pub(crate) struct LoweringCache(Mutex<Lowered>);

#[derive(Default)]
struct Lowered {
    nodes: HashMap<Key, Arc<GlobalNode>>,
    bytes: usize,
}

impl LoweringCache {
    /// It starts afresh when it has about this many bytes.
    const CAPACITY: usize = 16 << 20;

    fn get(&self, key: &Key) -> Option<Arc<GlobalNode>> {
        self.0.try_lock().ok()?.nodes.get(key).cloned()
    }

    fn insert(&self, node: GlobalNode) -> Arc<GlobalNode> {
        let (bytes, node) = (node.lowered.as_ref().map_or(0, rough_bytes), Arc::new(node));
        if bytes < Self::CAPACITY
            && let Ok(mut lowered) = self.0.try_lock()
        {
            if lowered.bytes + bytes > Self::CAPACITY {
                *lowered = Lowered::default();
            }
            lowered.bytes += bytes;
            lowered.nodes.insert((node.op.clone(), node.operands.clone()), node.clone());
        }
        node
    }
}

fn rough_bytes(graph: &Graph) -> usize {
    /// For the key and the types, or for a node or a piece with its lists.
    const ENTRY_BYTES: usize = 1024;
    let each = graph.nodes.iter().map(|node| match &node.kind {
        NodeKind::Constant(constant) => ENTRY_BYTES + constant.data().ty().nbytes(),
        NodeKind::Exchange(Exchange::Pieces { pieces, .. }) => ENTRY_BYTES * (1 + pieces.len()),
        _ => ENTRY_BYTES,
    });
    ENTRY_BYTES + each.sum::<usize>()
}
