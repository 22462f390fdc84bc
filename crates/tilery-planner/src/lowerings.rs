//! Each op's lowerings and their true prices, worked out once for all the layers that repeat it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use tilery_ir::global::{Allowance, GlobalNode, GlobalOp, Guidance, Layout};
use tilery_ir::{Exchange, NodeKind, Spec, ValueType};
use tilery_machine::{Charge, Operation, Prices};
use tilery_tensor::{ErrorKind, Result, Tensor, check_interrupt};

use crate::Library;

type Question = (GlobalOp, Vec<ValueType>, Guidance);

/// A lowering, and its cycles.
pub(crate) type Priced = (Arc<GlobalNode>, u64);

pub(crate) struct Lowerings<'a> {
    pub spec: &'a Spec,
    pub library: &'a dyn Library,
    known: HashMap<Question, Option<Priced>>,
    /// Each weight of the traced graph, by its address there, cut into so many parts along each
    /// axis.
    blocks: HashMap<(*const Tensor, Vec<usize>), Tensor>,
}

impl<'a> Lowerings<'a> {
    pub fn new(spec: &'a Spec, library: &'a dyn Library) -> Self {
        Self { spec, library, known: HashMap::new(), blocks: HashMap::new() }
    }

    /// All the plans that are tried share one copy of a weight's blocks.
    pub fn blocks(&mut self, weight: &Tensor, layout: &Layout) -> Result<Tensor> {
        let parts = (0..weight.ty().shape().len()).map(|axis| layout.parts(axis)).collect();
        Ok(match self.blocks.entry((weight, parts)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(slot) => slot.insert(self.library.blocks(weight, layout)?).clone(),
        })
    }

    /// There is none if the op doesn't fit in this way.
    pub fn priced(
        &mut self,
        op: &GlobalOp,
        operands: &[ValueType],
        guidance: &Guidance,
    ) -> Result<Option<Priced>> {
        let question = (op.clone(), operands.to_vec(), guidance.clone());
        if let Some(known) = self.known.get(&question) {
            return Ok(known.clone());
        }
        check_interrupt()?;
        let priced = match self.library.lower(op, operands, guidance) {
            Ok(node) => Some((node.clone(), cycles(self.spec, &node, guidance.allowance))),
            Err(error) if matches!(error.kind(), ErrorKind::TileMemory | ErrorKind::Limit) => None,
            Err(error) => return Err(error),
        };
        Ok(self.known.entry(question).or_insert(priced).clone())
    }
}

/// The cycles of an op's tile nodes, one after another, as the later passes will leave them.
///
/// Exchanges in a row share a sync, and those of weights may be done when the program is loaded. An
/// element-wise op that needs no exchange is likely to fuse with the one before it.
fn cycles(spec: &Spec, node: &GlobalNode, allowance: Allowance) -> u64 {
    let Some(graph) = &node.lowered else { return 0 };
    let is_weight = |value| {
        let operand =
            graph.inputs.iter().position(|input| input == value).map(|it| &node.operands[it]);
        operand.and_then(ValueType::form).is_some_and(|form| form.hints.is_weight)
    };
    let (mut total, mut has_synced, mut has_moved) = (0u64, false, false);
    for step in &graph.nodes {
        if let (NodeKind::Exchange(Exchange::Pieces { result, .. }), [source]) =
            (&step.kind, &step.operands[..])
            && is_weight(source)
            && allowance.covers(result.shard().nbytes(), graph[*source].whole().nbytes())
        {
            continue;
        }
        let cost = Charge::alone(spec, &Operation::of(graph, step));
        let saved = match &step.kind {
            NodeKind::Exchange(_) if cost.exchange_bytes > 0 => {
                has_moved = true;
                if std::mem::replace(&mut has_synced, true) { Prices(spec).sync() } else { 0 }
            }
            NodeKind::Map(map) => {
                has_synced = false;
                if map.is_elementwise() && !has_moved { Prices(spec).vertex(0) } else { 0 }
            }
            _ => 0,
        };
        total = total.saturating_add(cost.cycles.saturating_sub(saved));
    }
    total
}
