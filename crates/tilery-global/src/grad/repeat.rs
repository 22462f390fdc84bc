//! The derivative of a counted loop is a loop that visits its trips in reverse.
//!
//! Each trip writes what its backward pass needs into one row of a stack, on the tiles where that
//! lies.

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_ir::{Exchange, Graph, IntoMapping, Loop, Node, NodeKind, ValueType};
use tilery_runtime::{Call, Cotangents, Pullback, Value};
use tilery_tensor::{Number, Result, ensure, error};

use super::array::{Array, map};
use super::cotangent::{conformed, filled};
use super::flow::{draws, table_op, varying_carry};
use super::passes::{Passes, StoringPasses, Wanted};
use super::tape::Pending;
use super::{chosen, in_places};

/// A loop whose forward pass has been made.
struct Trips {
    passes: StoringPasses,
    bounds: [Value; 2],
    first_carry: Vec<Value>,
    captured: Vec<Value>,
    stacks: Vec<Value>,
}

pub(super) fn forward(pending: Pending, repeated: &Loop) -> Result<(Vec<Value>, Pullback)> {
    let Pending { call, operands, wanted, .. } = pending;
    ensure!(repeated.test.is_none(), Unsupported,
        "a loop that arrays end has no gradient, since there is no telling how much it must store";
        "use scan or fori_loop with fixed bounds, or give it a rule with custom_vjp");
    let split = repeated.split(&operands);
    let bounds = [split.bounds[0].clone(), split.bounds[1].clone()];
    let count = count_trips(&bounds)?;

    let (carry, captured) =
        (varying_carry(repeated, &wanted), repeated.split(&wanted).body.to_vec());
    let inputs = [&[false][..], &carry, &captured].concat();
    let totals = [vec![false; 1 + carry.len()], captured].concat();
    let passes = Passes::new(
        call,
        &repeated.body,
        &Wanted { inputs: inputs.clone(), outputs: carry.clone(), totals },
    )?;
    let changes = changes(&passes.forward.graph, carry.len());
    let arrays = split.carry.iter().map(|it| !it.ty().is_everywhere());
    let is_lost: Vec<_> = [false].into_iter().chain(arrays).collect();
    let passes = StoringPasses::new(passes, carry.len(), &is_lost, |node| {
        let most =
            node.operands.iter().map(|id| changes[id.index()]).max().unwrap_or(Change::Never);
        most == Change::Never || (most == Change::WithIndex && picks_rows(node))
    });

    let stacks = passes.stored.iter().map(|&id| empty_stack(call, &passes.graph()[id], count));
    let init = [split.carry.to_vec(), stacks.collect::<Result<_>>()?].concat();
    let mut trip = |index: Value, mut carry: Vec<Value>| {
        let (row, stacks) = (row_of(&index, &bounds)?, carry.split_off(split.carry.len()));
        let [mut next, stored] =
            passes.forward(call.device(), &[&[index][..], &carry, split.body].concat())?;
        for (stack, value) in stacks.into_iter().zip(stored) {
            next.push(with_row(Array(stack), &value, &row)?);
        }
        Ok(next)
    };
    let mut results = call.fori_loop(bounds.clone(), &mut trip, init)?;
    let stacks = results.split_off(carry.len());
    let trips = Trips {
        passes,
        bounds,
        first_carry: split.carry.into(),
        captured: split.body.into(),
        stacks,
    };
    Ok((results, Box::new(move |call, cotangents| trips.backward(call, cotangents, &inputs[1..]))))
}

impl Trips {
    /// `wanted` has a flag for each part of the carry, and then for each captured value.
    fn backward(
        &self,
        call: &Call,
        mut cotangents: Cotangents,
        wanted: &[bool],
    ) -> Result<Cotangents> {
        cotangents.resize(wanted.len(), None);
        let pairs: Vec<_> =
            cotangents.into_iter().zip(self.first_carry.iter().chain(&self.captured)).collect();
        let init =
            chosen(&pairs, wanted).map(|(it, value)| conformed(call, it.clone(), value.ty()));
        let [lower, upper] = self.bounds.clone().map(Array);
        let mut trip = |counter: Value, given| {
            let done = map(Op::Sub, &[&Array(counter), &lower])?;
            let index = map(Op::Sub, &[&map(Op::Sub, &[&upper, &1])?, &done])?.0;
            let row = row_of(&index, &self.bounds)?;
            let stored = self.stacks.iter().zip(&self.passes.stored);
            let stored = stored.map(|(stack, &id)| read_row(stack, &row, &self.passes.graph()[id]));
            let inputs = self.inputs(index.clone(), self.numbers_before(call, &index)?);
            self.passes.backward(call.device(), inputs, stored.collect::<Result<_>>()?, given)
        };
        let pulled =
            call.fori_loop(self.bounds.clone(), &mut trip, init.collect::<Result<_>>()?)?;
        Ok([vec![None; 2], in_places(&mut pulled.into_iter(), wanted)].concat())
    }

    fn is_number(&self) -> Vec<bool> {
        self.first_carry.iter().map(|it| it.ty().is_everywhere()).collect()
    }

    /// What is known of a trip's inputs, given the plain numbers in its carry.
    fn inputs(&self, index: Value, numbers: Vec<Value>) -> Vec<Option<Value>> {
        let carry = in_places(&mut numbers.into_iter(), &self.is_number());
        [Some(index)]
            .into_iter()
            .chain(carry)
            .chain(self.captured.iter().cloned().map(Some))
            .collect()
    }

    /// The plain numbers in the carry at the start of a trip, if the backward pass reads any.
    ///
    /// No tile can store one, but they cost nothing to work out again from the start.
    fn numbers_before(&self, call: &Call, index: &Value) -> Result<Vec<Value>> {
        let is_number = self.is_number();
        if !chosen(&self.passes.reads[1..], &is_number).any(|&is_read| is_read) {
            return Ok(Vec::new());
        }
        let outputs: Vec<_> = chosen(&self.passes.graph().outputs, &is_number).copied().collect();
        let mut trip = |index, numbers| {
            self.passes.compute(call.device(), self.inputs(index, numbers), Vec::new(), &outputs)
        };
        let init = chosen(&self.first_carry, &is_number).cloned().collect();
        call.fori_loop([self.bounds[0].clone(), index.clone()], &mut trip, init)
    }
}

fn count_trips(bounds: &[Value; 2]) -> Result<usize> {
    let known = |bound: &Value| bound.peek().ok()?.number(0).and_then(Number::to_integer);
    let (lower, upper) = known(&bounds[0]).zip(known(&bounds[1])).ok_or_else(|| {
        error!(Unsupported, "a loop whose bounds vary has no gradient";
            "give it fixed bounds, and skip the extra trips with cond")
    })?;
    Ok((upper - lower).max(1) as usize)
}

/// When a value of a loop's body changes from trip to trip.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Never,
    WithIndex,
    WithCarry,
}

fn changes(body: &Graph, carried: usize) -> Vec<Change> {
    let mut changes = vec![Change::Never; body.value_count()];
    changes[body.inputs[0].index()] = Change::WithIndex;
    body.inputs[1..=carried].iter().for_each(|id| changes[id.index()] = Change::WithCarry);
    for node in &body.nodes {
        let least = if draws(node) { Change::WithCarry } else { Change::Never };
        let most = node.operands.iter().map(|id| changes[id.index()]).fold(least, Ord::max);
        node.results.iter().for_each(|id| changes[id.index()] = most);
    }
    changes
}

/// Storing what such a node gives would only copy its operand.
fn picks_rows(node: &Node) -> bool {
    match &node.kind {
        NodeKind::Global(global) => matches!(global.op, GlobalOp::DynamicSlice { .. }),
        NodeKind::Exchange(exchange) => matches!(exchange, Exchange::Pick { .. }),
        _ => matches!(table_op(node), Some(Op::DynamicSlice { .. })),
    }
}

fn row_of(index: &Value, [lower, _]: &[Value; 2]) -> Result<Array> {
    map(Op::Sub, &[&Array(index.clone()), &Array(lower.clone())])
}

fn empty_stack(call: &Call, ty: &ValueType, rows: usize) -> Result<Value> {
    let (carrier, tiles) = (ty.carrier(), ty.carrier().require_tiles()?);
    let shard = tilery_tensor::TensorType::new(ty.dtype(), [rows, carrier.shard().size()])?;
    filled(call, &ValueType::sharded(shard, tiles.clone())?, 0)
}

fn with_row(stack: Array, value: &Value, row: &Array) -> Result<Value> {
    let data = Array(value.reinterpreted(GlobalOp::Bind, value.ty().carrier().clone()));
    let data = data.reshape(&[1, stack.shape()[1]])?;
    Ok(stack.on_shards(Op::DynamicUpdateSlice.in_place(), &[&stack, &data, row, &0])?.remove(0).0)
}

fn read_row(stack: &Value, row: &Array, ty: &ValueType) -> Result<Value> {
    let (stack, shard) = (Array(stack.clone()), ty.carrier().shard());
    let slice = Op::dynamic_slice([1, shard.size()]).into_mapping();
    let data = stack.on_shards(slice, &[&stack, row, &0])?.remove(0).reshape(shard.shape())?;
    Ok(data.0.reinterpreted(GlobalOp::Bind, ty.clone()))
}
