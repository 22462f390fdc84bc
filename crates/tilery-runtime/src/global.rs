//! Global ops at the interception point: lowered once for each op and types, and then recorded,
//! evaluated on the mirror, or run as their tile nodes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use smallvec::SmallVec;
use tilery_ir::global::{Decision, GlobalNode, GlobalOp, Guidance, Layout};
use tilery_ir::{Exchange, Graph, Node, NodeKind, Origin, ValueType};
use tilery_tensor::{Result, Tensor, TensorType};

use crate::origin::outside_scopes;
use crate::spread::roomier_start;
use crate::trace::{Role, trace};
use crate::{Call, Device, Input, Value};

/// The library of global ops, which is built on this crate.
pub trait Lowering: Sync {
    /// Emits the tile nodes of an op, given stand-ins for its operands, and returns its results.
    fn lower(
        &self,
        device: &Device,
        op: &GlobalOp,
        operands: Vec<Value>,
        guidance: &Guidance,
    ) -> Result<(Vec<Value>, Option<Decision>)>;

    /// The blocks of host data in `layout`, padded with zeros.
    fn blocks(&self, data: Value, layout: &Layout) -> Result<Tensor>;
}

impl tilery_planner::Library for Call<'_> {
    fn lower(
        &self,
        op: &GlobalOp,
        operands: &[ValueType],
        guidance: &Guidance,
    ) -> Result<Arc<GlobalNode>> {
        self.lowered((op.clone(), operands.into(), guidance.clone()))
    }

    fn blocks(&self, data: &Tensor, layout: &Layout) -> Result<Tensor> {
        self.library().blocks(Value::host(self.device, data.clone()), layout)
    }
}

impl Call<'_> {
    /// A global op. It is only lowered if the device hasn't done that for these types before.
    pub fn global(
        &self,
        op: GlobalOp,
        operands: &[Input],
        library: &'static dyn Lowering,
    ) -> Result<Vec<Value>> {
        self.check_usable(operands.iter().map(|it| it.value))?;
        let mut node =
            self.planned(op, operands.iter().map(|it| it.value.ty().clone()).collect(), library)?;
        if let first_tile @ Some(_) = roomier_start(self.device, &node) {
            let guidance = Guidance { first_tile, ..Guidance::default() };
            node = self.lowered((node.op.clone(), node.operands.clone(), guidance))?;
        }
        self.apply(NodeKind::Global(node), operands)
    }

    /// What [`global`](Self::global) would do for operands of these types.
    pub fn planned(
        &self,
        op: GlobalOp,
        operands: Vec<ValueType>,
        library: &'static dyn Lowering,
    ) -> Result<Arc<GlobalNode>> {
        self.device.0.lowerings.library.get_or_init(|| library);
        self.lowered((op, operands, Guidance::default()))
    }

    /// Whether any global op has been called on the device.
    pub(crate) fn can_plan(&self) -> bool {
        self.device.0.lowerings.library.get().is_some()
    }

    fn library(&self) -> &'static dyn Lowering {
        *self.device.0.lowerings.library.get().expect("a global op has been called")
    }

    /// A lowering within another follows that one's guidance, so it is not kept.
    fn lowered(&self, key: Key) -> Result<Arc<GlobalNode>> {
        let cache = &self.device.0.lowerings;
        match cache.get(&key) {
            _ if self.device.tracing_role() == Some(Role::Lowering) => {
                self.lower_anew(key).map(Arc::new)
            }
            Some(node) => Ok(node),
            None => Ok(cache.insert(key.2.clone(), self.lower_anew(key)?)),
        }
    }

    fn lower_anew(&self, (op, operands, guidance): Key) -> Result<GlobalNode> {
        let wholes: SmallVec<[TensorType; 3]> =
            operands.iter().map(|ty| ty.whole().clone()).collect();
        op.result_types(&wholes)?;
        let (mut results, mut decision) = (Vec::new(), None);
        let emit = |carriers: Vec<Value>| {
            let stand_ins = carriers.into_iter().zip(&operands).map(|(it, ty)| it.carrying(ty));
            let outputs;
            (outputs, decision) = outside_scopes(|| {
                self.library().lower(self.device, &op, stand_ins.collect(), &guidance)
            })?;
            results = outputs.iter().map(|output| output.ty().clone()).collect();
            Ok(outputs.iter().map(|output| output.carrier().clone()).collect())
        };
        let carriers = operands.iter().map(|ty| ty.carrier().clone());
        let traced = trace(self.device, &self.origin, Role::Lowering, carriers, emit)?;
        Ok(GlobalNode::lowered(op, operands, results, traced.graph, decision))
    }

    /// Makes the calls of a global op's tile nodes.
    pub(crate) fn run_lowered(&self, node: &GlobalNode, operands: &[Input]) -> Result<Vec<Value>> {
        let carriers = operands.iter().map(|operand| operand.value.carrier().clone()).collect();
        let spent = operands.first().filter(|it| it.handed_over && it.value.is_sole());
        let spent = spent
            .filter(|_| matches!(node.op, GlobalOp::Update { .. }))
            .map(|it| it.value.carrier());
        let results = match &node.lowered {
            Some(graph) => walk(graph, carriers, |node, mut operands| {
                let call =
                    Call { device: self.device, origin: self.origin.around(&node.origin).into() };
                // The caller's own handle stands in for ours, so that it is the only one.
                let spent = spent.filter(|it| {
                    !node.kind.overwritten_operands().is_empty()
                        && operands[0].address() == it.address()
                });
                operands.drain(..usize::from(spent.is_some()));
                let inputs = spent
                    .into_iter()
                    .chain(&operands)
                    .map(|value| Input { value, handed_over: true });
                call.apply(node.kind.clone(), &inputs.collect::<SmallVec<[_; 4]>>())
            })?,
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
    walk(graph, inputs, |node, operands| {
        let origin =
            caller.map_or_else(|| node.origin.clone(), |it| it.around(&node.origin).into());
        Call { device, origin }.hand_over(node.kind.clone(), &operands)
    })
}

/// Gets each node's results from `run`, which is given the only handle on an operand's last use.
pub(crate) fn walk(
    graph: &Graph,
    inputs: Vec<Value>,
    mut run: impl FnMut(&Node, Vec<Value>) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let (mut values, mut uses_left) = (vec![None; graph.value_count()], graph.use_counts());
    graph.inputs.iter().zip(inputs).for_each(|(id, input)| values[id.index()] = Some(input));
    for node in &graph.nodes {
        let operands = node.operands.iter().filter_map(|id| {
            uses_left[id.index()] -= 1;
            let slot: &mut Option<Value> = &mut values[id.index()];
            if uses_left[id.index()] == 0 { slot.take() } else { slot.clone() }
        });
        for (id, result) in node.results.iter().zip(run(node, operands.collect())?) {
            values[id.index()] = Some(result).filter(|_| uses_left[id.index()] > 0);
        }
    }
    Ok(graph.outputs.iter().filter_map(|id| values[id.index()].clone()).collect())
}

type Key = (GlobalOp, Vec<ValueType>, Guidance);

/// The ops that a device has lowered. It only saves time, so no thread ever waits for it.
#[derive(Default)]
pub(crate) struct LoweringCache {
    library: OnceLock<&'static dyn Lowering>,
    lowered: Mutex<Lowered>,
}

#[derive(Default)]
struct Lowered {
    nodes: HashMap<Key, Arc<GlobalNode>>,
    bytes: usize,
}

impl LoweringCache {
    /// It starts afresh when it has about this many bytes.
    const CAPACITY: usize = 16 << 20;

    fn get(&self, key: &Key) -> Option<Arc<GlobalNode>> {
        self.lowered.try_lock().ok()?.nodes.get(key).cloned()
    }

    fn insert(&self, guidance: Guidance, node: GlobalNode) -> Arc<GlobalNode> {
        let (bytes, node) = (node.lowered.as_ref().map_or(0, rough_bytes), Arc::new(node));
        if bytes < Self::CAPACITY
            && let Ok(mut lowered) = self.lowered.try_lock()
        {
            if lowered.bytes + bytes > Self::CAPACITY {
                *lowered = Lowered::default();
            }
            lowered.bytes += bytes;
            lowered.nodes.insert((node.op.clone(), node.operands.clone(), guidance), node.clone());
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
        // The op keeps its indices too.
        NodeKind::Exchange(Exchange::Take { table, .. }) => {
            ENTRY_BYTES + 2 * table.tensor().ty().nbytes()
        }
        _ => ENTRY_BYTES,
    });
    ENTRY_BYTES + each.sum::<usize>()
}
