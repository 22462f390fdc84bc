//! Splits a graph into a forward and a backward pass, and decides what is stored between them.

use tilery_ir::global::GlobalNode;
use tilery_ir::{Graph, Node, NodeKind, ValueId};
use tilery_runtime::{Call, Device, Traced, Value, evaluate, rerun};
use tilery_tensor::{Result, error};

use super::cotangent::{conformed, cotangent_type};
use super::flow::draws;
use super::tape::Tape;
use super::{chosen, in_places};

/// Which values of a graph have cotangents.
pub(super) struct Wanted {
    pub inputs: Vec<bool>,
    pub outputs: Vec<bool>,
    /// The inputs whose cotangents are added to a total, which the backward pass is given.
    pub totals: Vec<bool>,
}

pub(super) struct Passes {
    /// It gives the graph's outputs, and then the residuals: what the backward pass needs.
    pub forward: Traced,
    /// From the outputs' cotangents, the totals and the residuals to the inputs' cotangents.
    pub backward: Graph,
}

impl Passes {
    pub fn new(call: &Call, graph: &Graph, wanted: &Wanted) -> Result<Self> {
        let given =
            chosen(&graph.outputs, &wanted.outputs).chain(chosen(&graph.inputs, &wanted.totals));
        let given: Vec<_> =
            given.map(|&id| cotangent_type(call, &graph[id])).collect::<Result<_>>()?;
        let inputs = graph.inputs.iter().map(|&id| graph[id].clone()).collect();
        let mut backward = Graph::default();
        let forward = call.trace_derivative(inputs, &mut |inputs| {
            let tape =
                Tape::record(call.device(), graph, inputs, [&wanted.inputs, &wanted.outputs])?;
            let (outputs, mut tape) = (tape.values(&graph.outputs), Some(tape));
            // Whatever this trace captures from the one around it is a residual.
            let traced = call.trace_derivative(given.clone(), &mut |given| {
                let given = &mut given.into_iter();
                let (seeds, totals) =
                    (in_places(given, &wanted.outputs), in_places(given, &wanted.totals));
                let cotangents =
                    tape.take().expect("it is traced once").pull_back(seeds, totals)?;
                let pairs: Vec<_> = cotangents.into_iter().zip(&graph.inputs).collect();
                let conform = |(cotangent, id): &(Option<Value>, &ValueId)| {
                    call.as_library(|| conformed(call, cotangent.clone(), &graph[**id]))
                };
                chosen(&pairs, &wanted.inputs).map(conform).collect()
            })?;
            backward = traced.graph;
            Ok([outputs, traced.captures].concat())
        })?;
        Ok(Self { forward, backward })
    }
}

/// The passes of a loop's body or of a branch, whose residuals can't simply be kept as they are.
pub(super) struct StoringPasses {
    /// It gives the outputs, and then the `stored` values.
    forward: Traced,
    backward: Graph,
    residuals: Vec<ValueId>,
    /// The residuals follow from these, and from inputs that the backward pass still has.
    pub stored: Vec<ValueId>,
    /// Which of the inputs it needs.
    pub reads: Vec<bool>,
}

impl StoringPasses {
    /// The first `outputs` of the forward pass are the graph's own. `is_lost` flags the inputs that
    /// the backward pass won't have, and `is_cheap` the nodes that it may as well run again.
    pub fn new(
        Passes { mut forward, backward }: Passes,
        outputs: usize,
        is_lost: &[bool],
        is_cheap: impl Fn(&Node) -> bool,
    ) -> Self {
        let graph = &mut forward.graph;
        let residuals = graph.outputs.split_off(outputs);
        let (mut is_needed, mut stored) = (vec![false; graph.value_count()], Vec::new());
        residuals.iter().for_each(|id| is_needed[id.index()] = true);
        for node in graph.nodes.iter().rev() {
            let needed = node.results.iter().filter(|id| is_needed[id.index()]);
            let needed: Vec<ValueId> = needed.copied().collect();
            if !needed.is_empty() && (is_free(graph, node) || is_cheap(node)) && !draws(node) {
                node.operands.iter().for_each(|id| is_needed[id.index()] = true);
            } else {
                stored.extend(needed);
            }
        }
        stored.extend(chosen(&graph.inputs, is_lost).filter(|id| is_needed[id.index()]));
        graph.outputs.extend(&stored);
        let reads = super::flow::flags(&is_needed, &graph.inputs);
        Self { forward, backward, residuals, stored, reads }
    }

    pub fn graph(&self) -> &Graph {
        &self.forward.graph
    }

    /// The outputs, and the values to store.
    pub fn forward(&self, device: &Device, inputs: &[Value]) -> Result<[Vec<Value>; 2]> {
        let mut outputs =
            evaluate(device, self.graph(), [inputs, &self.forward.captures].concat())?;
        let stored = outputs.split_off(outputs.len() - self.stored.len());
        Ok([outputs, stored])
    }

    /// The inputs' cotangents, from those that are `given`.
    pub fn backward(
        &self,
        device: &Device,
        inputs: Vec<Option<Value>>,
        stored: Vec<Value>,
        given: Vec<Value>,
    ) -> Result<Vec<Value>> {
        let residuals = self.compute(device, inputs, stored, &self.residuals)?;
        evaluate(device, &self.backward, [given, residuals].concat())
    }

    /// Runs only the nodes of the forward pass that lead from what is known to what is `wanted`.
    pub fn compute(
        &self,
        device: &Device,
        inputs: Vec<Option<Value>>,
        stored: Vec<Value>,
        wanted: &[ValueId],
    ) -> Result<Vec<Value>> {
        let graph = self.graph();
        let mut values = vec![None; graph.value_count()];
        let inputs = inputs.into_iter().chain(self.forward.captures.iter().cloned().map(Some));
        let stored = self.stored.iter().zip(stored.into_iter().map(Some));
        graph.inputs.iter().zip(inputs).chain(stored).for_each(|(id, it)| values[id.index()] = it);

        let (mut is_needed, mut nodes) = (vec![false; graph.value_count()], Vec::new());
        wanted.iter().for_each(|id| is_needed[id.index()] = true);
        for node in graph.nodes.iter().rev() {
            if node.results.iter().any(|id| is_needed[id.index()] && values[id.index()].is_none()) {
                node.operands.iter().for_each(|id| is_needed[id.index()] = true);
                nodes.push(node);
            }
        }
        let look_up = |values: &[Option<Value>], ids: &[ValueId]| {
            ids.iter().map(|id| values[id.index()].clone()).collect::<Option<Vec<_>>>().ok_or_else(|| {
                error!(Unsupported, "the gradient needs a number of the carry that arrays decide";
                    "carry it as a 0-d array")
            })
        };
        for node in nodes.into_iter().rev() {
            let results = rerun(device, node, look_up(&values, &node.operands)?)?;
            node.results.iter().zip(results).for_each(|(id, it)| values[id.index()] = Some(it));
        }
        look_up(&values, wanted)
    }
}

/// Whether the node takes no cycles, or gives what no tile could store.
fn is_free(graph: &Graph, node: &Node) -> bool {
    match &node.kind {
        NodeKind::Constant(_) | NodeKind::View(_) => true,
        NodeKind::Global(global) if matches!(**global, GlobalNode { lowered: None, .. }) => true,
        _ => node.results.iter().any(|&result| graph[result].carrier().tiles().is_none()),
    }
}
