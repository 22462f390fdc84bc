//! Makes a graph's calls while remembering every value, and then goes back over them.
//!
//! It always works within a trace, so remembering costs nothing: only what the backward pass uses
//! is kept when the calls really run.

use tilery_ir::{Code, Graph, Map, Node, NodeKind, ValueId};
use tilery_runtime::{Call, Cotangents, Device, Pullback, Value, rerun};
use tilery_tensor::{Result, error};

use super::array::Array;
use super::cotangent::following;
use super::flow::{flags, flowing};
use super::{branch, regions, repeat, rules};

pub(super) struct Tape<'a> {
    device: &'a Device,
    graph: &'a Graph,
    flows: Vec<bool>,
    values: Vec<Option<Value>>,
    /// By node, for those that the rules of ops don't cover.
    pullbacks: Vec<Option<Pullback>>,
}

/// A node through which the gradient flows, before it runs.
pub(super) struct Pending<'a> {
    pub call: &'a Call<'a>,
    pub node: &'a Node,
    pub operands: Vec<Value>,
    /// Which of the operands get a cotangent.
    pub wanted: Vec<bool>,
    /// Which of the results may have one.
    pub seeded: Vec<bool>,
}

impl<'a> Tape<'a> {
    /// The forward pass. Gradients will flow from the flagged `outputs` to the `wanted` inputs.
    pub fn record(
        device: &'a Device,
        graph: &'a Graph,
        inputs: Vec<Value>,
        [wanted, outputs]: [&[bool]; 2],
    ) -> Result<Self> {
        let (flows, values) = (flowing(graph, wanted, outputs), vec![None; graph.value_count()]);
        let mut tape = Self { device, graph, flows, values, pullbacks: Vec::new() };
        tape.define(&graph.inputs, inputs);
        for node in &graph.nodes {
            let (results, pullback) = tape.forward(node)?;
            tape.define(&node.results, results);
            tape.pullbacks.push(pullback);
        }
        Ok(tape)
    }

    pub fn values(&self, ids: &[ValueId]) -> Vec<Value> {
        ids.iter().filter_map(|id| self.values[id.index()].clone()).collect()
    }

    fn define(&mut self, ids: &[ValueId], values: Vec<Value>) {
        ids.iter().zip(values).for_each(|(id, value)| self.values[id.index()] = Some(value));
    }

    fn forward(&self, node: &Node) -> Result<(Vec<Value>, Option<Pullback>)> {
        let (operands, seeded) = (self.values(&node.operands), flags(&self.flows, &node.results));
        let is_op = node.kind.graphs().is_empty()
            && !matches!(&node.kind, NodeKind::Map(map) if !matches!(map.code, Code::Op(_)));
        if is_op || !seeded.contains(&true) {
            return Ok((rerun(self.device, node, operands)?, None));
        }
        let wanted = flags(&self.flows, &node.operands);
        let (results, pullback) = Call::resume(self.device, &node.origin, "forward", |call| {
            let pending = Pending { call, node, operands, wanted, seeded };
            match &node.kind {
                NodeKind::Loop(repeated) => repeat::forward(pending, repeated),
                NodeKind::Cond(cond) => branch::forward(pending, cond),
                NodeKind::Region(region) => regions::forward(pending, region),
                NodeKind::Map(Map { code, .. }) if let Some(body) = code.body() => {
                    regions::recomputed(pending, body)
                }
                _ => Err(error!(Unsupported, "the gradient can't see inside this vertex";
                    "give it a rule with custom_vjp, or in Python make it with compile=\"trace\"; \
                     stop_gradient treats its operands as constants")),
            }
        })?;
        Ok((results, Some(pullback)))
    }

    /// The backward pass: adds the inputs' cotangents to their `totals` so far.
    pub fn pull_back(mut self, seeds: Cotangents, totals: Cotangents) -> Result<Cotangents> {
        let graph = self.graph;
        let mut cotangents = vec![None; graph.value_count()];
        graph.inputs.iter().zip(totals).for_each(|(id, total)| cotangents[id.index()] = total);
        for (id, seed) in graph.outputs.iter().zip(seeds) {
            add(&mut cotangents[id.index()], seed.filter(|_| self.flows[id.index()]))?;
        }
        for (node, pullback) in graph.nodes.iter().zip(std::mem::take(&mut self.pullbacks)).rev() {
            let own: Vec<_> = node.results.iter().map(|id| cotangents[id.index()].take()).collect();
            if own.iter().any(Option::is_some) {
                Call::resume(self.device, &node.origin, "grad", |call| {
                    self.backward(call, node, pullback, own, &mut cotangents)
                })?;
            }
        }
        Ok(graph.inputs.iter().map(|id| cotangents[id.index()].take()).collect())
    }

    fn backward(
        &self,
        call: &Call,
        node: &Node,
        pullback: Option<Pullback>,
        own: Cotangents,
        cotangents: &mut Cotangents,
    ) -> Result<()> {
        let mut given = pullback.map(|pullback| pullback(call, own.clone())).transpose()?;
        let step = rules::Step::new(self.values(&node.operands), self.values(&node.results), own);
        // An update reads its part of the cotangent before its first operand's rule overwrites
        // that.
        for (position, &id) in node.operands.iter().enumerate().rev() {
            let (total, ty) = (&mut cotangents[id.index()], &self.graph[id]);
            let partial = match &mut given {
                _ if !self.flows[id.index()] || ty.whole().size() == 0 => None,
                Some(given) => given.get_mut(position).and_then(Option::take),
                None => step.partial(call, &node.kind, position, total)?,
            };
            add(total, partial.map(|partial| following(call, partial, ty)).transpose()?)?;
        }
        Ok(())
    }
}

fn add(total: &mut Option<Value>, more: Option<Value>) -> Result<()> {
    *total = match (total.take(), more) {
        (Some(total), Some(more)) => Some(Array(total).add(&Array(more))?.0),
        (total, more) => total.or(more),
    };
    Ok(())
}
