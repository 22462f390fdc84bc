//! Loops and branches, whose graphs are planned like any other.

use std::sync::Arc;

use tilery_ir::global::{Destination, Form, GlobalOp, Guidance};
use tilery_ir::{Cond, Graph, Loop, Node, NodeKind, Origin, ValueId, ValueType};
use tilery_tensor::Result;

use super::{Builder, Frame};
use crate::outline::{Outline, can_restore};

impl<'b> Builder<'_, 'b> {
    pub(super) fn control(
        &mut self,
        frame: &mut Frame,
        node: &Node,
        outlines: &[Outline],
        operands: Vec<ValueId>,
    ) -> Result<Vec<ValueId>> {
        match &node.kind {
            NodeKind::Loop(repeated) => self.repeat(frame, node, repeated, outlines, operands),
            NodeKind::Cond(cond) => {
                let (types, traced) = (frame.types(&operands), &cond.on_true);
                let results: Vec<_> = traced.outputs.iter().map(|&it| traced[it].clone()).collect();
                let [if_true, if_false] = cond.split(&types);
                let on_true =
                    self.ending_as(&outlines[0], if_true.into(), &results, &node.origin)?.0;
                let on_false =
                    self.ending_as(&outlines[1], if_false.into(), &results, &node.origin)?.0;
                let kind = NodeKind::Cond(Box::new(Cond { on_true, on_false }));
                Ok(frame.push(kind, &operands, &results, &node.origin))
            }
            kind => unreachable!("{kind} holds no graph"),
        }
    }

    /// The carry keeps one layout throughout: the traced one, or the one that a trip leads to.
    fn repeat(
        &mut self,
        frame: &mut Frame,
        node: &Node,
        repeated: &Loop,
        outlines: &[Outline],
        mut operands: Vec<ValueId>,
    ) -> Result<Vec<ValueId>> {
        let (types, body) = (frame.types(&operands), &outlines[outlines.len() - 1]);
        let types = repeated.split(&types);
        let inputs = |carry: &[ValueType]| {
            [&types.bounds[..types.bounds.len().min(1)], carry, types.body].concat()
        };
        let mut carry: Vec<_> =
            repeated.body.outputs.iter().map(|&it| repeated.body[it].clone()).collect();

        if self.recipe.searches {
            let dealer = self.dealer.clone();
            let trip = self.graph(body, inputs(&carry), None)?;
            let led_to = carry
                .iter()
                .zip(trip.types(&trip.graph.outputs))
                .map(|(old, new)| as_carry(old, &new));
            let led_to = led_to.collect::<Result<Vec<_>>>()?;
            let cycles = self.finish(trip, &carry, &node.origin)?.1;
            self.dealer = dealer.clone();
            if led_to != carry
                && self.ending_as(body, inputs(&led_to), &led_to, &node.origin)?.1 < cycles
            {
                carry = led_to;
            }
            self.dealer = dealer;
        }

        let test = repeated
            .test
            .as_ref()
            .map(|_| self.graph(&outlines[0], [&carry, types.test].concat(), None));
        let test = test.transpose()?.map(|it| it.graph);
        let (body, _) = self.ending_as(body, inputs(&carry), &carry, &node.origin)?;
        for (operand, model) in operands[types.bounds.len()..].iter_mut().zip(&carry) {
            *operand = self.restored(frame, *operand, model, &node.origin)?;
        }
        Ok(frame.push(
            NodeKind::Loop(Box::new(Loop { test, body })),
            &operands,
            &carry,
            &node.origin,
        ))
    }

    fn ending_as(
        &mut self,
        outline: &Outline,
        inputs: Vec<ValueType>,
        models: &[ValueType],
        origin: &Arc<Origin>,
    ) -> Result<(Graph, u64)> {
        let frame = self.graph(outline, inputs, None)?;
        self.finish(frame, models, origin)
    }

    /// The graph with its outputs in the types of `models`, and the cycles that the search expects.
    fn finish(
        &mut self,
        mut frame: Frame<'b>,
        models: &[ValueType],
        origin: &Arc<Origin>,
    ) -> Result<(Graph, u64)> {
        for (position, model) in models.iter().enumerate() {
            let output = frame.graph.outputs[position];
            if self.recipe.searches && frame.graph[output] != *model {
                let op = GlobalOp::Reshard(Destination::Like(model.clone()));
                let priced =
                    self.lowerings.priced(&op, &frame.types(&[output]), &Guidance::default())?;
                frame.cycles = frame.cycles.saturating_add(priced.map_or(0, |it| it.1));
            }
            frame.graph.outputs[position] = self.restored(&mut frame, output, model, origin)?;
        }
        Ok((frame.graph, frame.cycles))
    }
}

/// The type of a carry that lies as `new` does, if it can and the user didn't place it.
fn as_carry(old: &ValueType, new: &ValueType) -> Result<ValueType> {
    match old.form().zip(new.form()).filter(|_| can_restore(old) && can_restore(new)) {
        Some((old, new)) if !old.hints.given && !new.hints.is_weight => ValueType::global(
            Form { padding: None, is_weak: old.is_weak, ..Form::clone(new) }.into(),
        ),
        _ => Ok(old.clone()),
    }
}
