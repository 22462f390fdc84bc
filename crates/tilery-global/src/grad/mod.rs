//! Reverse-mode differentiation, on untyped values. `typed` has the Rust API.
//!
//! A function is traced, and its graph is turned into two: a forward pass that also gives what must
//! be remembered, and a backward pass. Both are then made as ordinary calls, so they run eagerly,
//! join a program, or are differentiated again. `docs/gradients.md` has the rules.

mod array;
mod branch;
mod cotangent;
mod flow;
mod passes;
mod regions;
mod repeat;
mod rules;
mod tape;
pub mod typed;

pub use regions::{Backward, checkpoint, custom_vjp, stop_gradient};
pub(crate) use rules::put_along_axis;
use tilery_ir::{Graph, ValueType};
use tilery_runtime::{Call, Traced, Value, evaluate};
use tilery_tensor::{Result, ensure};

use self::cotangent::{check_fits, conformed, filled, has_cotangent};
use self::passes::{Passes, Wanted};

/// Gives a function's results, and how many of the first of them are differentiated.
pub type Function<'a> = &'a mut dyn FnMut(Vec<Value>) -> Result<(Vec<Value>, usize)>;

/// The backward pass of one call, with the values that it needs from the forward one.
pub struct BackwardPass {
    graph: Graph,
    residuals: Vec<Value>,
    /// The type of each result that is differentiated.
    results: Vec<ValueType>,
}

/// The function's results, and the way back from their cotangents to those of the arguments.
pub fn vjp(
    call: &Call,
    function: Function,
    arguments: Vec<Value>,
) -> Result<(Vec<Value>, BackwardPass)> {
    call.check_usable(&arguments)?;
    for ty in arguments.iter().map(Value::ty) {
        ensure!(ty.dtype().is_float(), Type, "an argument is {ty}, which has no gradient";
            "convert it to a float dtype, or leave it out of the arguments that are differentiated");
        ensure!(!ty.is_everywhere(), Type, "an argument is a loop index, which has no gradient";
            "make it a 0-d array with shard");
    }
    let mut differentiated = 0;
    let types = arguments.iter().map(|it| it.ty().clone()).collect();
    let Traced { graph, captures } = call.trace_derivative(types, &mut |arguments| {
        let results;
        (results, differentiated) = function(arguments)?;
        Ok(results)
    })?;

    let results: Vec<_> =
        graph.outputs[..differentiated].iter().map(|&it| graph[it].clone()).collect();
    let mut outputs: Vec<_> = results.iter().map(has_cotangent).collect();
    outputs.resize(graph.outputs.len(), false);
    let inputs: Vec<_> = (0..graph.inputs.len()).map(|it| it < arguments.len()).collect();
    let passes = Passes::new(call, &graph, &Wanted { inputs, outputs, totals: Vec::new() })?;

    let inputs = [arguments, captures, passes.forward.captures].concat();
    let mut outputs = evaluate(call.device(), &passes.forward.graph, inputs)?;
    let residuals = outputs.split_off(graph.outputs.len());
    Ok((outputs, BackwardPass { graph: passes.backward, residuals, results }))
}

/// The function's results, and the gradient of the first. Fails unless that is one float.
pub fn value_and_grad(
    call: &Call,
    function: &mut dyn FnMut(Vec<Value>) -> Result<Vec<Value>>,
    arguments: Vec<Value>,
) -> Result<[Vec<Value>; 2]> {
    let mut checked = |arguments| {
        let results = function(arguments)?;
        ensure!(!results.is_empty(), Type, "the function gives no array"; "return the loss");
        let loss = results[0].ty();
        ensure!(loss.whole().size() == 1, Shape, "the function gives {loss}, not one element";
            "sum it, or use vjp");
        ensure!(loss.dtype().is_float(), Type, "the function gives {loss}, which has no gradient";
            "return a float");
        Ok((results, 1))
    };
    let (results, BackwardPass { graph, residuals, .. }) = vjp(call, &mut checked, arguments)?;
    let seeds = graph.inputs[..graph.inputs.len() - residuals.len()].iter();
    let ones = seeds.map(|&seed| call.as_library(|| filled(call, &graph[seed], 1)));
    let inputs = ones.chain(residuals.into_iter().map(Ok)).collect::<Result<_>>()?;
    Ok([results, evaluate(call.device(), &graph, inputs)?])
}

impl BackwardPass {
    /// The cotangents of the arguments, given one for each result. Those of integers are ignored.
    pub fn run(&self, call: &Call, cotangents: &[Value]) -> Result<Vec<Value>> {
        call.check_usable(cotangents.iter().chain(&self.residuals))?;
        ensure!(cotangents.len() == self.results.len(), Shape,
            "there are {} cotangents for {} results", cotangents.len(), self.results.len();
            "give one for each");
        let seeds = cotangents.iter().zip(&self.results).filter(|(_, ty)| has_cotangent(ty));
        let seeds = seeds.map(|(cotangent, ty)| {
            call.as_library(|| conformed(call, Some(check_fits(cotangent.clone(), ty)?), ty))
        });
        let inputs = seeds.chain(self.residuals.iter().cloned().map(Ok)).collect::<Result<_>>()?;
        evaluate(call.device(), &self.graph, inputs)
    }
}

/// The items whose flag is set.
fn chosen<'a, T>(items: &'a [T], flags: &'a [bool]) -> impl Iterator<Item = &'a T> {
    items.iter().zip(flags).filter_map(|(item, &flag)| flag.then_some(item))
}

/// Undoes [`chosen`].
fn in_places<T>(items: &mut impl Iterator<Item = T>, flags: &[bool]) -> Vec<Option<T>> {
    flags.iter().map(|&flag| if flag { items.next() } else { None }).collect()
}
