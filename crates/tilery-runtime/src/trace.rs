//! Tracing: while a function is compiled, its thread's calls on the device become graph nodes.
//!
//! A loop's body or a branch is a trace within a trace. Whatever a trace uses from outside, it
//! captures as a further input.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;
use tilery_ir::global::{GlobalNode, GlobalOp};
use tilery_ir::{Constant, Graph, Node, NodeKind, Origin, Place, ValueId, ValueType};
use tilery_tensor::{Error, Result, ensure, error};

use crate::value::Contents;
use crate::{Device, Value};

/// How deep loops and branches may nest. Tracing, planning and running all recurse into them.
const MAX_DEPTH: usize = 64;

/// What a trace records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Program,
    /// A loop's test or body, or a branch.
    Body,
    /// The tile nodes of one global op.
    Lowering,
    /// A function that is being differentiated, or a pass of its derivative.
    Derivative,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TraceId(u64);

thread_local! {
    /// The traces in progress, outermost first.
    static TRACES: RefCell<Vec<Trace>> = const { RefCell::new(Vec::new()) };
}

/// A finished trace.
pub struct Traced {
    /// What was recorded.
    pub graph: Graph,
    /// What it used from outside, which are the graph's last inputs.
    pub captures: Vec<Value>,
}

struct Trace {
    id: TraceId,
    role: Role,
    /// The call that started it.
    origin: Arc<Origin>,
    device: Device,
    graph: Graph,
    captures: Vec<Value>,
    /// The outside values seen so far, by address. Holding them keeps the addresses unique.
    imported: HashMap<usize, (Value, ValueId)>,
}

/// Ends the innermost trace, even if the traced function panics.
struct Open(usize);

impl Drop for Open {
    fn drop(&mut self) {
        TRACES.with_borrow_mut(|traces| traces.truncate(self.0));
    }
}

/// Calls `function` on stand-ins of the given types, and records what it does.
pub(crate) fn trace(
    device: &Device,
    origin: &Arc<Origin>,
    role: Role,
    inputs: impl IntoIterator<Item = ValueType>,
    function: impl FnOnce(Vec<Value>) -> Result<Vec<Value>>,
) -> Result<Traced> {
    static TRACES_STARTED: AtomicU64 = AtomicU64::new(0);
    let id = TraceId(TRACES_STARTED.fetch_add(1, Ordering::Relaxed));
    let mut graph = Graph::default();
    let stand_in =
        |ty: ValueType| Value::new(device, ty.clone(), Contents::Traced(id, graph.add_input(ty)));
    let inputs = inputs.into_iter().map(stand_in).collect();

    let open = Open(TRACES.with_borrow(Vec::len));
    let outermost = TRACES.with_borrow(|traces| traces.first().map_or(role, |trace| trace.role));
    let depth = open.0 + usize::from(outermost == Role::Body);
    ensure!(depth <= MAX_DEPTH || role == Role::Lowering, Limit, "loops and branches are nested more than {MAX_DEPTH} deep";
        "a traced function can't recurse on data: use a loop");
    let (captures, imported) = Default::default();
    TRACES.with_borrow_mut(|traces| {
        traces.push(Trace {
            id,
            role,
            origin: origin.clone(),
            device: device.clone(),
            graph,
            captures,
            imported,
        });
    });

    let outputs = function(inputs)?;
    outputs.iter().try_for_each(|output| check_usable(device, output))?;
    let mut trace = TRACES.with_borrow_mut(Vec::pop).expect("the trace is still open");
    trace.graph.outputs = outputs.iter().map(|output| trace.import(output, origin)).collect();
    Ok(Traced { graph: trace.graph, captures: trace.captures })
}

impl Device {
    /// Whether this thread's calls on the device are being recorded rather than run.
    #[doc(hidden)]
    pub fn is_tracing(&self) -> bool {
        TRACES.with_borrow(|traces| traces.iter().any(|trace| trace.device == *self))
    }

    /// Whether they are being recorded in order to be differentiated.
    #[doc(hidden)]
    pub fn is_differentiating(&self) -> bool {
        TRACES.with_borrow(|traces| {
            let decisive = traces.iter().rfind(|it| it.device == *self && it.role != Role::Body);
            decisive.is_some_and(|trace| trace.role == Role::Derivative)
        })
    }

    /// What this thread's calls on the device are being recorded for, if they are.
    pub(crate) fn tracing_role(&self) -> Option<Role> {
        TRACES.with_borrow(|traces| Some(traces.iter().rfind(|trace| trace.device == *self)?.role))
    }
}

/// Fails if `value` is of another device, or of a trace that isn't in progress on this thread.
pub(crate) fn check_usable(device: &Device, value: &Value) -> Result<()> {
    ensure!(value.device() == device, Device,
        "{} belongs to another device, {:?}", value.ty(), value.device();
        "an array stays with the device that made it: read it to the host, and put it on this one");
    match value.carrier().contents() {
        Contents::Traced(id, _)
            if !TRACES.with_borrow(|all| all.iter().any(|trace| trace.id == *id)) =>
        {
            Err(escaped(value))
        }
        _ => Ok(()),
    }
}

fn escaped(value: &Value) -> Error {
    error!(Trace, "{} is a traced value, used outside its trace", value.ty();
        "return it from the function that made it, rather than keeping it or passing it to a thread")
}

/// Adds a checked node to the innermost trace of `device`, of which there must be one.
pub(crate) fn record<'a>(
    device: &Device,
    origin: &Arc<Origin>,
    kind: NodeKind,
    operands: impl Iterator<Item = &'a Value>,
    results: Vec<ValueType>,
) -> Vec<Value> {
    TRACES.with_borrow_mut(|traces| {
        let trace =
            traces.iter_mut().rfind(|trace| trace.device == *device).expect("it is tracing");
        let operands = operands.map(|operand| trace.import(operand, origin)).collect();
        let ids = results.iter().map(|ty| trace.graph.declare(ty.clone())).collect();
        let node = Node {
            kind,
            operands,
            results: ids,
            origin: origin.clone(),
            is_generated: false,
            is_preloaded: false,
        };
        let stand_in = |(ty, &id)| Value::new(device, ty, Contents::Traced(trace.id, id));
        let values = results.into_iter().zip(&node.results).map(stand_in).collect();
        trace.graph.nodes.push(node);
        values
    })
}

/// Adds a free global op to the trace of its operand, so that the result lives as long as that.
///
/// A lowering needs no node for it, and nor does a trace that has ended.
pub(crate) fn record_free(
    trace: TraceId,
    operand: ValueId,
    op: GlobalOp,
    result: &ValueType,
) -> Option<ValueId> {
    TRACES.with_borrow_mut(|traces| {
        let trace = traces.iter_mut().rfind(|it| it.id == trace && it.role != Role::Lowering)?;
        Some(trace.free(op, operand, result))
    })
}

/// Where a traced value comes from.
#[expect(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
pub(crate) enum Definition {
    /// From outside its trace.
    Capture(Value),
    Node(NodeKind, SmallVec<[ValueId; 3]>),
}

/// There is none for an argument, or for what is not an integer scalar.
pub(crate) fn definition(trace: TraceId, value: ValueId) -> Option<Definition> {
    TRACES.with_borrow(|traces| {
        let Trace { graph, imported, .. } = traces.iter().rfind(|it| it.id == trace)?;
        if graph[value].whole().ndim() > 0 || !graph[value].dtype().is_integer() {
            return None;
        }
        match graph.nodes.iter().rfind(|node| node.results.contains(&value)) {
            Some(node) if node.kind.graphs().is_empty() => {
                Some(Definition::Node(node.kind.clone(), node.operands.clone()))
            }
            Some(_) => None,
            None => {
                Some(Definition::Capture(imported.values().find(|it| it.1 == value)?.0.clone()))
            }
        }
    })
}

impl Trace {
    /// The value's name in this graph. Host data and scalars become constants.
    fn import(&mut self, value: &Value, origin: &Arc<Origin>) -> ValueId {
        if let Some(&(_, id)) = self.imported.get(&value.address()) {
            return id;
        }
        let id = match (value.contents(), value.ty().place()) {
            (Contents::Traced(trace, id), _) if *trace == self.id => return *id,
            (Contents::Plain(data), Place::Host) => {
                self.constant(value, Constant::Host(data.clone()), origin)
            }
            (Contents::Plain(data), Place::Everywhere) => {
                self.constant(value, Constant::Everywhere(data.clone()), origin)
            }
            (Contents::Carried(carrier), _) => {
                let carrier = self.import(carrier, origin);
                self.free(GlobalOp::Bind, carrier, value.ty())
            }
            _ => {
                self.captures.push(value.clone());
                self.graph.add_input(value.ty().clone())
            }
        };
        self.imported.insert(value.address(), (value.clone(), id));
        id
    }

    fn constant(&mut self, value: &Value, constant: Constant, origin: &Arc<Origin>) -> ValueId {
        self.push(NodeKind::Constant(constant), &[], value.ty(), origin.clone())
    }

    fn free(&mut self, op: GlobalOp, operand: ValueId, result: &ValueType) -> ValueId {
        let node = GlobalNode::free(op, self.graph[operand].clone(), result.clone());
        self.push(NodeKind::Global(node.into()), &[operand], result, self.origin.clone())
    }

    fn push(
        &mut self,
        kind: NodeKind,
        operands: &[ValueId],
        result: &ValueType,
        origin: Arc<Origin>,
    ) -> ValueId {
        let id = self.graph.declare(result.clone());
        self.graph.nodes.push(Node::new(kind, operands, &[id], origin));
        id
    }
}
