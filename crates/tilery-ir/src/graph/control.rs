//! The nodes that hold graphs: loops, branches and regions.

use std::any::Any;
use std::sync::Arc;

use tilery_tensor::{DType, Result, ensure, error};

use super::Graph;
use crate::ValueType;

/// A graph that is repeated, each trip's outputs being the next trip's carry.
///
/// A counted loop's operands are its two bounds, the carry, and what the body captures. The body
/// takes the index, the carry and its captures.
///
/// A loop with a test has the carry, the test's captures and the body's captures as operands. Each
/// graph takes the carry and its own captures.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Gives the predicate before each trip. `None` for a counted loop.
    pub test: Option<Graph>,
    /// One trip.
    pub body: Graph,
}

/// A loop's operands, by their role.
pub struct LoopOperands<'a, T> {
    /// The lower and upper bound, or nothing if the loop has a test.
    pub bounds: &'a [T],
    /// The carry before the first trip.
    pub carry: &'a [T],
    /// What the test captures.
    pub test: &'a [T],
    /// What the body captures.
    pub body: &'a [T],
}

impl Loop {
    /// Splits anything that has an entry for each operand.
    pub fn split<'a, T>(&self, operands: &'a [T]) -> LoopOperands<'a, T> {
        let carried = self.body.outputs.len();
        let (bounds, rest) = take(operands, if self.test.is_some() { 0 } else { 2 });
        let (carry, rest) = take(rest, carried);
        let tested = self.test.as_ref().map_or(0, |test| test.inputs.len().saturating_sub(carried));
        let (test, body) = take(rest, tested);
        LoopOperands { bounds, carry, test, body }
    }

    pub(super) fn result_types(&self, operands: &[&ValueType]) -> Result<Vec<ValueType>> {
        let LoopOperands { bounds, carry, test, body } = self.split(operands);
        if let Some(graph) = &self.test {
            check_inputs(graph, &[carry, test])?;
            ensure!(graph.outputs.len() == 1, Type, "the test must give one predicate");
            check_predicate(&graph[graph.outputs[0]])?;
        } else {
            Self::check_bounds(bounds)?;
        }
        check_inputs(&self.body, &[take(bounds, 1).0, carry, body])?;
        Self::check_carry(carry, &self.body.types(&self.body.outputs))?;
        Ok(carry.iter().copied().cloned().collect())
    }

    /// Fails unless these are two `i32` scalars that every tile knows.
    fn check_bounds(bounds: &[&ValueType]) -> Result<()> {
        let index = ValueType::everywhere(DType::I32);
        ensure!(bounds == [&index, &index], Type, "the bounds of a counted loop are {bounds:?}";
            "count with integers that are known when tracing, or a loop index; \
             while_loop can test an array");
        Ok(())
    }

    /// Fails unless a trip leaves the carry's types as they were.
    pub fn check_carry(before: &[&ValueType], after: &[&ValueType]) -> Result<()> {
        check_same_types(("the initial carry", before), ("the body's result", after))
    }
}

/// A choice between two graphs.
///
/// The operands are the predicate, then the inputs of each branch.
#[derive(Clone, Debug)]
pub struct Cond {
    /// Runs if the predicate holds.
    pub on_true: Graph,
    /// Runs if it doesn't.
    pub on_false: Graph,
}

impl Cond {
    /// The inputs of each branch, from anything that has an entry for each operand.
    pub fn split<'a, T>(&self, operands: &'a [T]) -> [&'a [T]; 2] {
        take(take(operands, 1).1, self.on_true.inputs.len()).into()
    }

    pub(super) fn result_types(&self, operands: &[&ValueType]) -> Result<Vec<ValueType>> {
        check_predicate(
            operands.first().ok_or_else(|| error!(Argument, "there is no predicate"))?,
        )?;
        let [on_true, on_false] = self.split(operands);
        check_inputs(&self.on_true, &[on_true])?;
        check_inputs(&self.on_false, &[on_false])?;
        let results = self.on_true.types(&self.on_true.outputs);
        Self::check_branches(&results, &self.on_false.types(&self.on_false.outputs))?;
        Ok(results.into_iter().cloned().collect())
    }

    /// Fails unless the branches give the same types.
    pub fn check_branches(on_true: &[&ValueType], on_false: &[&ValueType]) -> Result<()> {
        check_same_types(("the true branch", on_true), ("the false branch", on_false))
    }
}

/// Nodes that are differentiated by a rule of their own. Only a trace for a derivative has any.
#[derive(Clone, Debug)]
pub struct Region {
    /// It takes the node's operands.
    pub body: Graph,
    /// How many of those are arguments. The others were captured.
    pub arguments: usize,
    /// The runtime's rule, whose type this crate can't name.
    pub rule: Arc<dyn Any + Send + Sync>,
}

impl Region {
    pub(super) fn result_types(&self, operands: &[&ValueType]) -> Result<Vec<ValueType>> {
        check_inputs(&self.body, &[operands])?;
        Ok(self.body.types(&self.body.outputs).into_iter().cloned().collect())
    }
}

/// Splits off up to `count` items, so that a malformed node fails a check rather than panics.
fn take<T>(items: &[T], count: usize) -> (&[T], &[T]) {
    items.split_at(count.min(items.len()))
}

fn check_inputs(graph: &Graph, operands: &[&[&ValueType]]) -> Result<()> {
    check_same_types(("the graph", &graph.types(&graph.inputs)), ("the node", &operands.concat()))
}

/// Fails unless `predicate` is one `bool`, on one tile or known to all.
pub fn check_predicate(predicate: &ValueType) -> Result<()> {
    if !predicate.is_everywhere() {
        predicate.require_tiles()?;
    }
    ensure!(predicate.dtype() == DType::Bool, Type, "the predicate is {predicate}, not bool";
        "compare it with something");
    ensure!(predicate.whole().size() == 1, Shape, "the predicate is {predicate}, not one value";
        "reduce it to one element on one shard; if all its shards agree, slice out the first");
    Ok(())
}

/// Fails unless two named lists of values agree in number, dtypes, shapes and tiles.
pub fn check_same_types(
    (first_name, first): (&str, &[&ValueType]),
    (second_name, second): (&str, &[&ValueType]),
) -> Result<()> {
    const REMEDY: &str = "both must have the same shapes, dtypes and tiles";
    ensure!(first.len() == second.len(), Shape,
        "{first_name} has {} arrays, but {second_name} has {}", first.len(), second.len();
        "{REMEDY}");
    for (position, (a, b)) in first.iter().zip(second).enumerate() {
        let difference =
            || format!("array {position} is {a} in {first_name}, but {b} in {second_name}");
        ensure!(a.dtype() == b.dtype(), Type, "{}", difference(); "{REMEDY}");
        ensure!(a.whole() == b.whole(), Shape, "{}", difference(); "{REMEDY}");
        ensure!(a.place() == b.place(), Tiles, "{}", difference(); "{REMEDY}");
    }
    Ok(())
}
