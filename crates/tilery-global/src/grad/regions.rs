//! Work that is differentiated by a rule of its own.

use tilery_ir::global::GlobalOp;
use tilery_ir::{Graph, Region, View};
use tilery_runtime::{Call, Cotangents, Pullback, Purpose, Rule, Value, rerun};
use tilery_tensor::{Result, ensure, error};

use super::cotangent::{check_fits, conformed, filled, has_cotangent};
use super::flow::draws;
use super::tape::{Pending, Tape};
use crate::GlobalArray;

type Body<'a> = &'a mut dyn FnMut(Vec<Value>) -> Result<Vec<Value>>;

/// From a cotangent for each result to those of the arguments.
pub type Backward = Box<dyn FnOnce(Vec<Value>) -> Result<Cotangents>>;

/// The same values, which count as constants.
pub fn stop_gradient(call: &Call, values: Vec<Value>) -> Result<Vec<Value>> {
    call.region(Rule::Stop, values, Ok)
}

/// Runs `body`, which the backward pass runs again.
pub fn checkpoint(call: &Call, body: Body, arguments: Vec<Value>) -> Result<Vec<Value>> {
    call.region(Rule::Checkpoint, arguments, body)
}

/// Runs `body`. If a gradient flows through it, `forward` runs instead, and gives the way back.
pub fn custom_vjp(
    call: &Call,
    body: Body,
    forward: impl Fn(Vec<Value>) -> Result<(Vec<Value>, Backward)> + Send + Sync + 'static,
    arguments: Vec<Value>,
) -> Result<Vec<Value>> {
    if !call.device().is_differentiating() {
        return body(arguments);
    }
    let rule = move |arguments: Vec<Value>| {
        let (results, backward) = forward(arguments.clone())?;
        let kept = results.clone();
        let pullback = move |call: &Call, cotangents: Cotangents| {
            let given = cotangents.into_iter().zip(&kept).map(|(it, result)| match result.ty() {
                ty if has_cotangent(ty) => conformed(call, it, ty),
                ty if ty.is_everywhere() => Ok(result.clone()),
                ty => filled(call, &ty.without_padding(), 0),
            });
            checked(backward(given.collect::<Result<_>>()?)?, &arguments)
        };
        Ok((results, Box::new(pullback) as Pullback))
    };
    // What runs in the body's place can then be made like it.
    let settled = |value: Value| match value.ty().tiles() {
        Some(_) => Ok(value),
        None => call.as_library(|| GlobalArray::of(value).into_leaf(Purpose::Carry)),
    };
    call.region(Rule::Custom(Box::new(rule)), arguments, |arguments| {
        body(arguments)?.into_iter().map(settled).collect()
    })
}

fn checked(cotangents: Cotangents, arguments: &[Value]) -> Result<Cotangents> {
    ensure!(cotangents.len() == arguments.len(), Shape,
        "the backward function gives {} gradients for {} arrays", cotangents.len(), arguments.len();
        "give one for each argument");
    let check = |(cotangent, argument): (Option<Value>, &Value)| {
        let cotangent = cotangent.filter(|_| has_cotangent(argument.ty()));
        cotangent.map(|it| check_fits(it, argument.ty())).transpose()
    };
    cotangents.into_iter().zip(arguments).map(check).collect()
}

pub(super) fn forward(pending: Pending, region: &Region) -> Result<(Vec<Value>, Pullback)> {
    let (rule, device) = (Rule::of(region), pending.call.device());
    match &*rule {
        Rule::Stop => unreachable!("no gradient flows through it"),
        Rule::Checkpoint => recomputed(pending, &region.body),
        Rule::Refuse(what, remedy) => {
            Err(error!(Unsupported, "{what} has no gradient"; "{remedy}"))
        }
        Rule::Given(_) => {
            let results = rerun(device, pending.node, pending.operands.clone())?;
            let (operands, kept) = (pending.operands, results.clone());
            let pullback = move |_: &Call, cotangents| match &*rule {
                Rule::Given(pullback) => pullback(&operands, &kept, cotangents),
                _ => unreachable!("it has just been matched"),
            };
            Ok((results, Box::new(pullback)))
        }
        Rule::Custom(forward) => {
            ensure!(!pending.wanted[region.arguments..].contains(&true), Unsupported,
                "the function closes over an array that is being differentiated";
                "pass it as an argument, so that the backward function can give its gradient");
            let (results, pullback) = forward(pending.operands[..region.arguments].into())?;
            Ok((like_outputs(pending.call, results, &region.body)?, pullback))
        }
    }
}

fn like_outputs(call: &Call, results: Vec<Value>, body: &Graph) -> Result<Vec<Value>> {
    let [given, expected] = [results.iter().map(Value::ty).collect(), body.types(&body.outputs)]
        .map(|types| types.iter().map(|ty| ty.whole().to_string()).collect::<Vec<_>>().join(", "));
    ensure!(given == expected, Type, "the forward function gives {given}, not {expected}";
        "its first result is what the function itself gives");
    let pairs = results.into_iter().zip(&body.outputs);
    let like = pairs.map(|(result, &id)| match body[id].tiles() {
        _ if *result.ty() == body[id] => Ok(result),
        Some(tiles) => call.put_sharded(&GlobalArray::of(result), tiles.clone()),
        None => GlobalArray::of(result).into_leaf(Purpose::Like(&body[id])),
    });
    like.collect()
}

/// Runs the node as it is. The backward pass runs its `body` again, and goes back over that.
pub(super) fn recomputed(pending: Pending, body: &Graph) -> Result<(Vec<Value>, Pullback)> {
    let Pending { call, node, operands, wanted, seeded } = pending;
    ensure!(!draws(node), Unsupported, "it draws random numbers, which a second run would change";
        "draw them outside the checkpoint, and pass them in");
    let (results, body) = (rerun(call.device(), node, operands.clone())?, body.clone());
    let pullback = move |call: &Call, cotangents| {
        let inputs = operands.iter().map(|it| disguised(call, it)).collect::<Result<_>>()?;
        Tape::record(call.device(), &body, inputs, [&wanted, &seeded])?
            .pull_back(cotangents, Vec::new())
    };
    Ok((results, Box::new(pullback)))
}

/// The same value behind a free view. Otherwise a program would see that the work is repeated, and
/// keep its first results after all.
fn disguised(call: &Call, value: &Value) -> Result<Value> {
    let carrier = value.ty().carrier();
    if carrier.tiles().is_none() || value.ty().form().is_some_and(|it| !it.views.is_empty()) {
        return Ok(value.clone());
    }
    let data = value.reinterpreted(GlobalOp::Bind, carrier.clone());
    let seen = call.view(View::Reshape(carrier.shard().shape().into()), &[&data])?;
    Ok(seen.reinterpreted(GlobalOp::Bind, value.ty().clone()))
}
